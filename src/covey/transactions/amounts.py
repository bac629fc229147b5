"""Which column is what the customer paid.

Names and values rank the columns, and the log's arithmetic may speak for rivals to the first. A
rival takes its place only if the arithmetic is exact and its name is no bar. Any other is asked
about.
"""

from typing import Any, NamedTuple

from covey.errors import Question, QuestionError
from covey.tables.names import listed
from covey.transactions.log_roles import Doubt, is_named, named_as
from covey.transactions.reckoning import Reckoning, Rival
from covey.transactions.scoring import NAMED, Scorer

Choices = dict[str, dict[str, Any]]  # Each answer's label and options


class Amount(NamedTuple):
    column: str
    choices: Choices  # Every likely reading, with this column first
    replaces: str | None = None  # The column that ranked first, if the arithmetic overruled it

    @property
    def doubt(self) -> Doubt:
        columns = (
            options[role]
            for options in self.choices.values()
            for role in ("amount", "price")
            if role in options
        )
        text = f"The columns {listed(list(dict.fromkeys(columns)))} could each be the amount."
        return Doubt(f"{text} Which is it?", self.choices)


def find_amount(scorer: Scorer) -> Amount | None:
    """Return the log's amount. Orders that were joined to their lines keep their own."""
    orders = scorer.table.orders
    if orders is None:
        return _weigh(scorer)
    alone = Scorer(orders.table)
    alone.taken = {
        role: name for role, name in scorer.taken.items() if name in orders.table.columns
    }
    amount = _weigh(alone, by_values=False) or _weigh(scorer)
    if amount is None:
        return None
    if alone.name_points("amount").get(amount.column, NAMED) < NAMED and not amount.replaces:
        amount.choices.update(_of_lines(scorer, orders.table.columns))
    if any(options.get("amount") in orders.repeated for options in amount.choices.values()):
        # The join shares a column among the lines once it is named. Till then it has no figures.
        text = "Which column is what the customer paid for a whole order?"
        raise QuestionError([Question(text, tuple(amount.doubt.answers))])
    return amount


def _weigh(scorer: Scorer, by_values: bool = True) -> Amount | None:
    """Return the column that ranks first, or the rival that the arithmetic proves."""
    if not (ranked := scorer.best("amount", by_values)):
        return None
    first, reckoning, factors = ranked[0], Reckoning(scorer.table), scorer.factors
    others = [name for name in scorer.free if name != first]
    discounts = scorer.best("discount", by_values=False)
    rivals = reckoning.rivals(first, others, discounts)
    if "price" in factors:
        named = [name for name in scorer.candidates("amount") if name != first]
        rivals += reckoning.rivals_by_price(first, named, **factors)
    proven = [rival for rival in rivals if rival.is_exact and not _is_barred(rival, first)]
    if len({rival.cause for rival in proven}) == 1:  # Else they tell different stories.
        amount = Amount(proven[0].column, _choices([proven[0].column]), replaces=first)
    else:
        amount = Amount(first, _choices([*ranked, *(rival.column for rival in rivals)]))
        for discount in filter(None, (rival.discount for rival in rivals)):
            label = f"It is {first!r}, less {discount!r}"
            amount.choices[label] = {"amount": first, "discount": discount}
    only_fees_explain = len(factors) == 2 and named_as(others, "fee") and not discounts
    if only_fees_explain and reckoning.is_below_goods(amount.column, **factors):
        amount.choices.update(_multiplied(factors))
    return amount


def _is_barred(rival: Rival, amount: str) -> bool:
    """Return whether the names speak against putting a rival in the amount's place."""
    name, is_total = rival.column, is_named(amount, "stated_total")
    if is_named(name, "not_paid") or (rival.cause != "fee" and is_named(name, "before_discount")):
        return True
    if rival.cause == "price":  # A deep discount looks the same as a weight under a vague name.
        return is_total or not is_named(name, "surely_paid")
    return is_total and not is_named(name, "perhaps_paid")


def _choices(columns: list[str]) -> Choices:
    choices: Choices = {f"It is {name!r}": {"amount": name} for name in columns}
    if len(sides := named_as(dict.fromkeys(columns), "one_side")) == 2:
        for name, other in (sides, sides[::-1]):
            label = f"It is {name!r}, and {other!r} holds refunds"
            choices[label] = {"amount": name, "refund": other}
    return choices


def _multiplied(factors: dict[str, str]) -> Choices:
    return {"It is " + " times ".join(map(repr, factors.values())): dict(factors)}


def _of_lines(scorer: Scorer, of_orders: tuple[str, ...]) -> Choices:
    """Return the lines' own money, which rivals a column of the orders that has a vague name."""
    points = scorer.name_points("amount")
    named = [name for name in scorer.candidates("amount") if points[name] >= NAMED]
    if own := [name for name in named if name not in of_orders]:
        return _choices(own)
    price = scorer.factors.get("price")
    return _multiplied(scorer.factors) if price and price not in of_orders else {}
