"""Which columns of a log give its money: the amount or its factors, and what comes off."""

from covey.decisions import Decision
from covey.errors import ColumnError
from covey.mentions import mention
from covey.options import NONE
from covey.tables.names import listed
from covey.tables.vocabulary import called
from covey.transactions.amounts import Choices, find_amount
from covey.transactions.casting import Casting
from covey.transactions.log_roles import Doubt, is_named, named_as
from covey.transactions.reckoning import Reckoning
from covey.transactions.scoring import NAMED


def find_factors(casting: Casting) -> dict[str, str]:
    """Return the columns of the quantity, price and discount, as far as the log has them."""
    taken, factors = casting.scorer.taken, {}
    for role in ("quantity", "price", "discount"):
        found = [taken[role]] if role in taken else casting.scorer.best(role, by_values=False)
        if found:
            factors[role] = found[0]
    return factors


def cast_money(casting: Casting, factors: dict[str, str]) -> str | None:
    """Cast the roles of money, and return the amount's column or else the price's."""
    multiplied = casting.options.given(("quantity", "price"))
    spend, replaced = (None, None) if multiplied else _cast_amount(casting, factors)
    if spend is None and casting.options.amount is None and (spend := casting.cast("price", False)):
        quantity = casting.cast("quantity", by_values=False)
        if not (quantity or multiplied):
            _doubt_unused(casting, [spend], f"Is {spend!r} the price of one, or the total?", {})
    if spend is None:
        if multiplied:
            raise ColumnError(
                f"No column looks like the price to multiply by. Name it with {mention('price')}."
            )
        if casting.options.amount is None:
            _doubt_no_amount(casting)
        choice, reason = "Measured recency and frequency only", "no column is an amount"
        casting.decisions.append(Decision(choice, reason, mention("amount")))
        return None
    # A 'net' that is exactly an amount less its discount is not net of refunds.
    is_net = is_named(replaced or spend, "after_refunds")
    if not is_net and not _cast_returned_items(casting, factors):
        _cast_deduction(casting, "refund", "sums that were paid back")
    is_price = "amount" not in casting.scorer.taken and not is_named(spend, "after_discount")
    if is_price or is_named(spend, "before_discount") or casting.exported("discount"):
        _cast_deduction(casting, "discount", "discounts that are still to come off")
        _doubt_further_discounts(casting)
    return spend


def _cast_amount(casting: Casting, factors: dict[str, str]) -> tuple[str | None, str | None]:
    """Return the amount's column, and the one that it replaced, if the arithmetic chose it."""
    if casting.options.amount is not None or casting.exported_with_values("amount"):
        column, replaced = casting.cast("amount"), None
    elif amount := find_amount(casting.scorer):
        if len(amount.choices) > 1:
            casting.doubts.append(amount.doubt)
        replaced = amount.replaces
        reason = replaced and f"it is {replaced!r} as the customer paid it"
        column = casting.take("amount", amount.column, reason)
    else:
        return None, None
    of_orders = casting.table.orders.table.columns if casting.table.orders else ()
    if column in of_orders and any(name not in of_orders for name in factors.values()):
        # An order's total is as good as named: its lines' quantities cast no doubt on it.
        casting.asked = casting.asked.with_defaults({"amount": column})
    return column, replaced


def _doubt_no_amount(casting: Casting) -> None:
    """Doubt that a log has no amounts, where a column is named like some kind of money."""
    scorer = casting.scorer
    named = set(named_as(scorer.free, "perhaps_money"))
    named -= {*named_as(named, "tax_or_shipping"), *named_as(named, "identifier")}
    sums = [name for name in scorer.free if name in named and not scorer.is_flag(name)]
    text = "No column is named as an amount. What did the customer pay?"
    none = {"The log does not say": {"amount": NONE}}
    _doubt_unused(casting, list(filter(scorer.is_numeric, sums)), text, none)


def _doubt_unused(casting: Casting, sums: list[str], text: str, further: Choices) -> None:
    """Offer each sum as the total, and as the price of each measure, such as hours or kilos."""
    scorer = casting.scorer
    measures = list(filter(scorer.is_numeric, named_as(scorer.free, "perhaps_quantity")))
    choices: Choices = {}
    for name in sums:
        for measure in measures:
            choices[f"{measure!r} times {name!r}"] = {"quantity": measure, "price": name}
        choices[f"{name!r} is the total"] = {"amount": name}
    if len(choices | further) > 1:
        casting.doubts.append(Doubt(text, choices | further))


def _doubt_further_discounts(casting: Casting) -> None:
    scorer, first = casting.scorer, casting.scorer.taken.get("discount")
    if not first or casting.options.discount or casting.export:
        return
    named = called(scorer.name_points("discount"), ".*<discount>.*")
    sums = [name for name in named if not scorer.is_flag(name)]
    reckoning = Reckoning(casting.table)
    if further := [name for name in sums if reckoning.is_further_discount(name, first)]:
        text = (
            f"{listed([first, *further])} all hold discounts, and Covey takes off one column. "
            "Add them up in the file, or choose one."
        )
        choices = {f"Only {name!r}": {"discount": name} for name in (first, *further)}
        casting.doubts.append(Doubt(text, choices, tolerance=None))


def _cast_returned_items(casting: Casting, factors: dict[str, str]) -> bool:
    """Return whether a count of returned items took the refund's role, for want of a sum."""
    scorer = casting.scorer
    counts = list(filter(scorer.ever_filled, named_as(scorer.free, "returned_count")))
    if casting.options.refund or casting.export or not (counts and factors.keys() - {"discount"}):
        return False
    column = counts[0]
    is_words = scorer.filled(column) and not scorer.is_numeric(column)
    if is_words or set(scorer.best("refund", by_values=False)) - set(counts):
        return False
    scorer.taken["refund"] = column
    choice = f"Took off the price of the items in {column!r}"
    casting.decisions.append(Decision(choice, "they were returned", mention(refund=NONE)))
    quantity = factors.get("quantity")
    sold = scorer.numbers(quantity).abs().sum() if quantity else casting.table.sample.height
    # An amount may already be net of them. And where most things come back, they were hired.
    if "amount" in scorer.taken or 2 * scorer.numbers(column).abs().sum() > sold:
        choices = {"It is": {"refund": column}, "It is not": {"refund": NONE}}
        text = f"Is the price of the items in {column!r} still to come off?"
        casting.doubts.append(Doubt(text, choices))
    return True


def _cast_deduction(casting: Casting, role: str, meaning: str) -> None:
    """Cast a refund or a discount, and doubt it if its name only hints at that."""
    points = casting.scorer.name_points(role)
    column = casting.cast(role, by_values=False)
    if column and points.get(column, NAMED) < NAMED and column not in casting.exported(role):
        choices = {"It does": {role: column}, "It does not": {role: NONE}}
        casting.doubts.append(Doubt(f"Does {column!r} hold {meaning}?", choices))
