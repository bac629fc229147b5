"""Which rows are sales, and what was paid for them."""

import math
import re

import polars as pl

from covey.errors import OptionError
from covey.mentions import mention
from covey.options import NONE
from covey.parsers import split_pairs
from covey.tables.names import listed, quoted
from covey.transactions.currencies import MINOR_UNITS, check_has_currency
from covey.transactions.log_roles import MATERIAL, Status, is_named
from covey.transactions.meanings import (
    STATUSES,
    Level,
    cell_is,
    given_key,
    is_ledger,
    is_mark,
    read_levels,
    suggests_undoing,
)
from covey.transactions.money import in_cents
from covey.transactions.review.findings import Review
from covey.wording import counted

_MOST_QUESTIONS = 12  # About one column's values. Beyond that, they are asked about as a whole
_FEWEST_ROWS = 5
# Refunds seldom reach this share of the sales. In a bank statement, the other side does.
_MOST_REFUNDED = 1 / 3
_CLEARLY_LESS = 0.9
_FEWEST_CENTS = 100  # Most sales are worth a whole unit at least
_MEANINGS = {
    "sale": "Sales",
    "cancelled": "No sales",
    "refund": "Money paid back",
    "refunded": "Sales that were refunded",
}
_DISCOUNTS = {
    "share": "a share",
    "percent": "a percentage",
    "sum": "a sum",
    "unit": "a sum for each item",
}


def statuses(review: Review) -> None:
    """Find what each status means, and doubt those that nothing explains."""
    meanings, ledger = {}, is_ledger(review.roles, review.tally.levels)
    read = {
        column: read_levels(column, levels, review.roles, ledger)
        for column, levels in review.tally.levels.items()
    }
    for column, words in read.items():
        if told := {value: STATUSES[word] for value, word in words.items() if STATUSES.get(word)}:
            meanings[column] = told
            reason = "it marks rows that are no plain sales"
            review.decide(f"Took {column!r} as a status", reason, mention("status"))
        _note_unpaid(review, column, [value for value in words if words[value] == "sale"])
        unexplained = [value for value, word in words.items() if word not in STATUSES]
        if column in review.roles.numbered:
            _doubt_series(review, column, unexplained)
        elif [words[value] for value in unexplained] == ["direction", "direction"]:
            _doubt_sides(review, column, unexplained)
        elif unexplained and not _restates(review, column, unexplained, read):
            _doubt_values(review, column, unexplained)
    review.rule(meanings=meanings)
    _note_unseen(review)


def _restates(
    review: Review, column: str, values: list[str], read: dict[str, dict[str, str]]
) -> bool:
    """Return whether a mark, such as a reason for return, is on the rows that a status explains."""
    if any(read[column][value] != "hinted" for value in values):
        return False
    levels = review.tally.levels
    marked = sum((levels[column][value] for value in values), Level())
    for other, words in read.items():
        undone = [levels[other][value] for value in words if STATUSES.get(words[value])]
        for size in (*undone, sum(undone, Level())):
            if size.rows == marked.rows and math.isclose(size.money, marked.money):
                return True
    return False


def _note_unpaid(review: Review, column: str, sales: list[str]) -> None:
    if owed := [value for value in sales if cell_is(value, "owed")]:
        rows = counted(sum(review.tally.levels[column][value].rows for value in owed), "row")
        choice = f"Counted {rows} with {listed(owed)} in {column!r} as sales"
        reason = "an order that stands is a sale before it is settled"
        review.decide(choice, reason, mention("status_means"))


def _doubt_series(review: Review, column: str, values: list[str]) -> None:
    for value in values:
        key = given_key(column, value, qualified=True)
        choices = {
            "Credit notes, to subtract": {"status_means": f"{key}=refund"},
            "Sales": {"status_means": f"{key}=sale"},
        }
        review.doubt(f"What are the rows whose {column!r} has the letters {value!r}?", choices)


def _doubt_sides(review: Review, column: str, values: list[str]) -> None:
    common, rare = sorted(values, key=lambda value: -review.tally.levels[column][value].rows)
    choices = {}
    for sale, other in ((common, rare), (rare, common)):
        for word, rest in (("cancelled", "no sales"), ("refund", "refunds")):
            pairs = f"{_key(review, column, sale)}=sale,{_key(review, column, other)}={word}"
            choices[f"{quoted(sale)} are purchases, and {quoted(other)} {rest}"] = {
                "status_means": pairs
            }
    both = ",".join(f"{_key(review, column, value)}=sale" for value in values)
    choices["Both are purchases"] = {"status_means": both}
    review.doubt(f"{column!r} says which way the money went. Which rows are purchases?", choices)


def _doubt_values(review: Review, column: str, values: list[str]) -> None:
    levels, sales = review.tally.levels[column], review.tally.sales
    size = sum((levels[value] for value in values), Level())
    if size.rows <= MATERIAL * sales.rows and size.money <= MATERIAL * sales.money:
        # Reports are shared, and a rare value may name someone.
        choice = f"Counted {counted(size.rows, 'row')} with an unknown {column!r} as sales"
        review.decide(choice, "they are too few to ask about", mention("status_means"))
    elif len(values) > _MOST_QUESTIONS:
        text = (
            f"{column!r} has values that Covey does not know: {listed(values, most=20)}. Give "
            f"those that are no sales to {mention('status_means')}, before this answer."
        )
        rest = {"status_means": f"{given_key(column, '*', True)}=sale"}
        choices = {"The rest are sales": rest}
        if is_mark(column):
            choices = _meanings_offered(column, "*", given_key(column, "*", True))
        review.doubt(text, choices, tolerance=None)
    else:
        # Values that differ only in case or padding share a key, and so a question.
        keys = {_key(review, column, value).lower(): value for value in sorted(values)}
        for value in sorted(keys.values(), key=lambda value: -levels[value].rows):
            _doubt_value(review, column, value)


def _meanings_offered(column: str, value: str, key: str) -> dict[str, dict[str, str]]:
    """Return the answers about a value, with the one that its words suggest first."""
    is_flag = is_named(column, "flag") or is_named(column, "stamp")
    offered = ["sale", "cancelled", "refunded" if is_flag else "refund"]
    if is_named(column, "refund_stamp"):
        offered.remove("cancelled")
    text = column if is_mark(column) and not suggests_undoing(value) else value
    if cell_is(text, "later_refunded"):
        offered.insert(0, "refunded")
    elif cell_is(text, "called_off"):
        offered.insert(0, "cancelled")
    elif suggests_undoing(text):
        # The row may be the money going back, or the sale that it went back for.
        offered = ["refunded", *offered] if is_flag else ["refund", "refunded", *offered]
    return {_MEANINGS[word]: {"status_means": f"{key}={word}"} for word in offered}


def _doubt_value(review: Review, column: str, value: str) -> None:
    choices = _meanings_offered(column, value, _key(review, column, value))
    held = "no date" if is_named(column, "paid_stamp") else quoted(value)
    review.doubt(f"What are the rows with {held} in {column!r}?", choices, tolerance=0)


def _key(review: Review, column: str, value: str) -> str:
    """Return the value for `status_means`, with its column where another could be meant."""
    others = [levels for name, levels in review.tally.levels.items() if name != column]
    shared = any(value.lower() in map(str.lower, levels) for levels in others)
    is_flag = is_named(column, "flag") or is_mark(column) or cell_is(value, "yes_or_no")
    unworded = is_flag or is_named(column, "stamp") or not value[0].isalnum()
    return given_key(column, value, qualified=shared or unworded)


def _note_unseen(review: Review) -> None:
    """Note the given statuses that are absent. A saved one may be missing this month."""
    seen = {
        given_key(column, value, qualified).lower()
        for column, levels in review.tally.levels.items()
        for value in (*levels, "*")
        for qualified in (True, False)
    }
    if unseen := sorted(split_pairs(review.roles.options.status_means).keys() - seen):
        reason = "check the spelling, if it should be there"
        review.decide(f"Found no status {listed(unseen)}", reason, mention("status_means"))


def refunds(review: Review) -> None:
    roles, found = review.roles, review.tally.refunds
    if found.typed:
        choice = f"Counted {counted(found.typed, 'row')} as money paid back"
        review.decide(choice, "the status or type says so", mention(status=NONE))
    review.rule(refunded_is_zero=not (found.have_own_rows or _refunds_on_other_lines(review)))
    if not len(found.marked) or not roles.has_amount or roles.refund or roles.options.refund:
        return
    marked = f"{counted(len(found.marked), 'row')} marked as refunded"
    if found.have_own_rows:
        reason = "their refunds have rows of their own"
        review.decide(f"Kept the amounts of {marked}", reason, mention("status_means"))
    else:
        reason = "no column gives the sum paid back"
        review.decide(f"Counted {marked} with no spend", reason, mention(refund=NONE))


def _refunds_on_other_lines(review: Review) -> bool:
    """Return whether a line that is marked as refunded leaves the sum to another of its order."""
    if review.roles.refund is None or review.roles.refund_is_count:
        return False
    has_sum = pl.col("refund").fill_null(0) > 0
    marked = (pl.col("status") == Status.REFUNDED.value) & (pl.col("amount") > 0)
    elsewhere = marked & ~has_sum & has_sum.any().over("key", "customer")
    return not review.tally.orders.filter(elsewhere).is_empty()


def direction(review: Review) -> None:
    """Doubt the signs, where the rows below zero are too many to be refunds."""
    options, sales, against = review.roles.options, review.tally.sales, review.tally.against
    heavy = against.money > _MOST_REFUNDED * sales.money and against.rows >= _FEWEST_ROWS
    if not (heavy or (against.rows and not sales.rows)):
        return
    negates = sorted((False, True), reverse=against.rows > sales.rows)
    choices = {}
    for negate in negates if options.negate is None else [options.negate]:
        side = "Negative" if negate else "Positive"
        for opposite, rest in (("refund", "refunds"), ("skip", "no sales")):
            if options.opposite in (None, opposite):
                label = f"{side} rows are purchases, and the others are {rest}"
                choices[label] = {"negate": negate, "opposite": opposite}
    text = f"Much of {review.roles.spend!r} runs the other way, as in a bank statement."
    review.doubt(f"{text} Which rows are purchases?", choices)


def minor_units(review: Review) -> None:
    """Doubt the unit of amounts that are all whole, under headers such as an API writes."""
    roles, spend = review.roles, review.roles.spend
    if spend is None or roles.export or roles.options.cents is not None or in_cents(roles):
        return
    amounts = review.tally.orders["amount"].drop_nulls().abs()
    is_large = (amounts >= _FEWEST_CENTS).sum() > len(amounts) / 2
    has_cents = any(MINOR_UNITS.get(code) != 1 for code in review.tally.currencies or [""])
    is_nested = re.fullmatch(r"[a-z]\w+(\.[a-z]\w+)+", spend)
    if (is_nested or roles.has_small_codes) and is_large and has_cents and (amounts % 1 == 0).all():
        choices = {"In cents": {"cents": True}, "In whole units": {"cents": False}}
        review.doubt(f"{spend!r} holds only whole numbers. What unit is it in?", choices)


def discounts(review: Review) -> None:
    """Find whether a discount is a share, a percentage or a sum."""
    roles = review.roles
    if in_cents(roles) and roles.spend:
        choice = f"Turned {roles.spend!r} into whole units of the currency"
        review.decide(choice, "it is written in the smallest", mention(cents=False))
    if roles.discount is None:
        return
    kind = roles.options.discount_as or _discount_kind(review, roles.discount)
    if kind == "unit" and not roles.quantity:
        raise OptionError(
            f"{mention(discount_as='unit')} needs {mention('quantity')} and {mention('price')}."
        )
    review.rule(discount_as=kind)
    choice = f"Took {roles.discount!r} off as {_DISCOUNTS[kind]}"
    review.decide(choice, "the price is before it", mention("discount_as"))


def _discount_kind(review: Review, column: str) -> str:
    facts = review.tally.discounts
    is_share = is_named(column, "share") or "%" in column
    if "percent sign" in facts:
        return "percent"
    if is_share or not (is_named(column, "sum") or is_named(column, "per_unit")):
        if "above one" not in facts:
            return "share"
        if is_share or ("above the line" in facts and "like money" not in facts):
            return "percent"
        if "like money" not in facts:
            choices = {"Sums": {"discount_as": "sum"}, "Percentages": {"discount_as": "percent"}}
            review.doubt(f"Does {column!r} hold sums of money or percentages?", choices)
            return "sum"
    return _line_or_unit(review, column) if review.roles.quantity else "sum"


def _line_or_unit(review: Review, column: str) -> str:
    """Return the kind of a discount in money. Doubt one that follows the price of one item."""
    if is_named(column, "per_unit"):
        return "unit"
    discount, price, quantity = pl.col("discount"), pl.col("price"), pl.col("quantity")
    lines = review.tally.orders.filter(discount > 0, price > 0, quantity > 0)
    if (lines["quantity"] > 1).sum() < _FEWEST_ROWS:
        return "sum"
    bases = {"flat": pl.lit(1), "unit": price, "line": price * quantity}
    scatter = {
        name: lines.select((discount / base).log().std()).item() for name, base in bases.items()
    }
    if scatter["unit"] < _CLEARLY_LESS * min(scatter["flat"], scatter["line"]):
        choices = {"Off each item": {"discount_as": "unit"}, "Off the line": {"discount_as": "sum"}}
        review.doubt(f"{column!r} does not grow with the quantity. What does it come off?", choices)
    return "sum"


def currencies(review: Review) -> None:
    """Ask which currency to keep. Different ones are never added up."""
    roles, found = review.roles, review.tally.currencies
    if roles.options.currency is not None:
        check_has_currency(found, roles.options.currency)
    elif len(found) > 1:
        choices = {f"Use {name!r}": {"amount": name} for name in roles.converted}
        for code in sorted(found, key=lambda code: (-found[code], code))[:_MOST_QUESTIONS]:
            choices[f"Keep only {code}"] = {"currency": code}
        codes = listed(sorted(found))
        text = f"{roles.spend!r} is in several currencies ({codes}), which cannot be added up."
        review.doubt(text, choices, tolerance=None)
