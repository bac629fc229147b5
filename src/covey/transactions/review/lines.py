"""How the lines of an order belong together, judged on the tally's sample of whole orders."""

import polars as pl

from covey.mentions import mention
from covey.options import NONE
from covey.transactions.log_roles import Status, is_named
from covey.transactions.reckoning import ROUNDING
from covey.transactions.review.findings import Review

NEARLY_ALL = 0.95
USUAL = 0.2  # The share of orders with several lines, in a log of lines
_FEWEST_LINES = 8
_SMALL_COUNT = 100


def continued(review: Review) -> None:
    """Find whether an order's later lines leave its fields to the first."""
    if review.roles.order is None:
        return
    lines = review.tally.orders.drop_nulls("amount").group_by("key", "customer")
    orders = lines.agg(pl.len(), told=pl.sum("has_status"))
    once = (orders["len"] > 1).any() and (orders["told"] == 1).all()
    # Neither is taken back: once the lines are filled, the log no longer shows the need.
    review.rule(status_once=review.rules.status_once or once)
    review.rule(continued=review.rules.continued or once or review.tally.leaning > 0)
    if review.rules.continued:
        choice = "Gave an order's later lines the customer, date and status of its first"
        review.decide(choice, "the export writes them only once", mention("order"))


def repeated_sums(review: Review) -> None:
    """Find the money columns that give a whole order's sum on each of its lines."""
    roles, repeated = review.roles, []
    if roles.order is None:
        return
    if roles.amount and _repeats_total(review, roles.amount):
        repeated.append(roles.amount)
    whole_orders = bool(repeated)
    refund = None if roles.refund_is_count else roles.refund
    if refund and (whole_orders or _repeats_deduction(review, "refund", refund)):
        repeated.append(refund)
    in_sums = review.rules.discount_as == "sum" and not whole_orders
    if roles.discount and in_sums and _repeats_deduction(review, "discount", roles.discount):
        repeated.append(roles.discount)
    review.rule(repeated=tuple(repeated))
    for name in repeated:
        reason = "every line of an order repeats it"
        review.decide(f"Counted {name!r} once for each order", reason, mention(amount_per="line"))


def _repeats_total(review: Review, amount: str) -> bool:
    """Return whether lines that differ share one amount. Identical rows prove nothing."""
    if review.roles.options.amount_per:
        return review.roles.options.amount_per == "order"
    orders = _orders(review, "amount")
    several = orders.filter(pl.col("lines") > 1)
    even = several.filter(pl.col("sums") == 1)
    if even.is_empty() or even.height < NEARLY_ALL * several.height or is_named(amount, "one_line"):
        return False
    telling = even.filter(pl.col("kinds") > 1)
    for cost, verdict in (("dearest", False), ("goods", True)):
        if 2 * ((telling[cost] - telling["sum"]).abs() < ROUNDING).sum() > telling.height:
            return verdict
    if is_named(amount, "whole_order"):
        return telling.height > 0 or several.height >= USUAL * orders.height
    if telling.height < 2 or orders["sum"].n_unique() <= 2 < orders.height:  # All at one price
        return False
    # Tickets for two people differ in much, and yet cost the same.
    if is_named(amount, "total") and (telling["wares"] > 1).sum() > 1:
        return True
    choices = {
        "The order's total": {"amount_per": "order"},
        "The line's own amount": {"amount_per": "line"},
    }
    review.doubt(f"The lines of an order all have the same {amount!r}. What is it?", choices)
    return False


def _repeats_deduction(review: Review, role: str, column: str) -> bool:
    several = _orders(review, role).filter(pl.col("lines") > 1)
    if (several["sums"] > 1).any() or review.roles.asked.amount_per == "line":
        return False
    return (several["kinds"] > 1).sum() > 1 or is_named(column, "whole_order")


def _orders(review: Review, column: str) -> pl.DataFrame:
    """Return a row for each sampled order with a sum in the column, and how its lines differ."""
    cost = pl.col("price") * pl.col("quantity").fill_null(1)
    sold = review.tally.orders.filter(
        pl.col("status") <= Status.REFUNDED.value, pl.col("amount") > 0
    )
    orders = (
        sold.drop_nulls(column)
        .group_by("key", "customer", "file")
        .agg(
            sum=pl.max(column),
            lines=pl.len(),
            sums=pl.n_unique(column),
            kinds=pl.n_unique("kind"),
            wares=pl.n_unique("wares"),
            goods=cost.sum(),
            dearest=cost.max(),
        )
    )
    return orders.filter(pl.col("sum") > 0)


def factors(review: Review) -> None:
    """Doubt an amount that may be a count or a price, and a price that may be the line's total."""
    roles, lines = review.roles, review.tally.orders.drop_nulls("amount")
    quantity, price = roles.factors.get("quantity"), roles.factors.get("price")
    if roles.export or roles.asked.given(("amount", "quantity", "price")) or roles.spend is None:
        return
    as_total = {f"{roles.spend!r} is the line's total": {"amount": roles.spend}}
    if roles.amount and price and not quantity and is_named(roles.amount, "perhaps_count"):
        sizes = lines["amount"].abs()
        small = (sizes <= _SMALL_COUNT).sum() >= NEARLY_ALL * len(sizes)
        if small and (sizes == sizes.floor()).all():
            as_count = {"It counts the items": {"quantity": roles.amount, "price": price}}
            as_count[f"{price!r} is the line's total"] = {"amount": price}
            text = f"{roles.amount!r} holds small whole numbers and stands beside {price!r}."
            review.doubt(f"{text} What is it?", as_total | as_count)
    elif quantity and _may_be_either(lines, roles.spend, is_amount=roles.amount is not None):
        as_price = {"It is the price of one item": {"quantity": quantity, "price": roles.spend}}
        text = (
            f"{roles.spend!r} stands beside {quantity!r}. Is it the price of one item or the total?"
        )
        review.doubt(text, as_total | as_price if roles.amount else as_price | as_total)


def unused_discount(review: Review) -> None:
    """Doubt an amount that is the quantity times the price even where there is a discount."""
    roles, discount = review.roles, review.roles.factors.get("discount")
    if not (discount and roles.amount) or roles.discount or roles.export or roles.asked.amount:
        return
    lines = review.tally.orders.filter(pl.col("discount") > 0, pl.col("amount") > 0)
    gaps = lines["amount"] - lines["price"] * lines["quantity"].fill_null(1)
    if roles.asked.discount is None and (gaps.abs() < ROUNDING).sum() > NEARLY_ALL * len(gaps):
        choices = {"It is": {"discount": discount}, "The price allows for it": {"discount": NONE}}
        text = (
            f"{roles.amount!r} is the quantity times the price. Is {discount!r} still to come off?"
        )
        review.doubt(text, choices)


def _may_be_either(lines: pl.DataFrame, column: str, is_amount: bool) -> bool:
    """Return whether the values go against the role. A total divides by its quantity."""
    value = pl.col("amount" if is_amount else "price")
    cents = value * 100 / pl.col("quantity")
    divides = ((cents - cents.round()).abs() < 0.01).alias("divides")
    if is_amount:
        named = is_named(column, "money")
        several = lines.filter(pl.col("quantity") > 1).select(divides).to_series()
        return not named and (~several).sum() > 0.1 * len(several)
    # Round prices divide by 2 and by 5 all the same.
    odd = lines.filter(pl.col("quantity") > 1, 10_000 % pl.col("quantity") != 0)
    telling = odd.select(value, divides).unique()
    enough = telling.height >= _FEWEST_LINES and not is_named(column, "says_unit")
    return enough and telling["divides"].sum() >= NEARLY_ALL * telling.height
