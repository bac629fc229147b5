"""Whether a table is a log, and which of its columns are the customer, the date and the order."""

from dataclasses import replace

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError
from covey.features.logs import vocabulary as words
from covey.features.logs.candidates import Candidates
from covey.features.logs.lines import with_line_rules
from covey.features.logs.money import with_money
from covey.features.logs.options import LogOptions, LogRoles
from covey.features.logs.statuses import with_statuses
from covey.tables import Table, name_key
from covey.tables.cells import as_ids
from covey.tables.names import listed

_BY_VALUES = "no name says so, but only its values fit"


def find_roles(table: Table, options: LogOptions, required: bool = False) -> LogRoles | None:
    """The roles of a log's columns. None if it is no log, unless one is `required`."""
    required = required or options.names_a_role
    if not required and not any(
        words.tier(name, words.CUSTOMER) is not None for name in table.columns
    ):
        return None
    columns = Candidates(table)
    for role in ("order", "amount", "quantity", "price", "refund"):
        columns.named(role, getattr(options, role))
    customer = columns.named("customer", options.customer)
    date = columns.named("date", options.date)
    customers = [customer] if customer else _customer_candidates(columns)
    dates = [date] if date else _date_candidates(columns)
    if not required and not (customers and dates and _repeats(columns, customers[0])):
        return None
    date = date or _choose(columns, "date", dates, _dated(columns) if not dates else [])
    customer = customer or _choose(
        columns, "customer", customers, _recurring(columns) if not customers else []
    )
    roles = LogRoles(
        customer, date, _find_order(columns, options), guest_ids=_guests(columns, customer)
    )
    roles = with_line_rules(
        with_statuses(with_money(roles, columns, options), columns, options), columns, options
    )
    table.require(roles.columns)
    return replace(roles, decisions=tuple(columns.decisions))


def _choose(columns: Candidates, role: str, by_name: list[str], by_values: list[str]) -> str:
    if by_name:
        return columns.take(role, columns.only(role, by_name), f"the {role}")
    if by_values:
        return columns.take(role, columns.only(role, by_values), f"the {role}", _BY_VALUES)
    hint = ", and if its dates are unusual, give --date-format" if role == "date" else ""
    raise ColumnError(
        f"No column looks like the {role} of a transaction log. Name it with --{role}{hint}. "
        f"The columns are {listed(columns.table.columns, most=40)}."
    )


def _customer_candidates(columns: Candidates) -> list[str]:
    """An id is preferred to an email, and that to a name, unless it is nearly always blank."""

    def tells_apart(name: str) -> bool:
        return columns.filled(name) >= 0.1 and columns.ids(name).drop_nulls().n_unique() > 1

    return columns.best(words.CUSTOMER, tells_apart) or columns.best(words.CUSTOMER, lambda _: True)


def _date_candidates(columns: Candidates) -> list[str]:
    def fits(name: str) -> bool:
        return not words.is_called(name, words.OTHER_DATE) and columns.is_dated(name)

    found = columns.best(words.DATE, fits) or _dated(columns)
    # Shops that export both local time and UTC mean the local day.
    local = [name for name in found if not name_key(name).endswith(("utc", "gmt"))]
    return local or found


def _dated(columns: Candidates) -> list[str]:
    def fits(name: str) -> bool:
        compact = columns.ids(name).str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all()
        return columns.is_dated(name, numbered=compact)

    return [
        name for name in columns.free if not words.is_called(name, words.OTHER_DATE) and fits(name)
    ]


def _recurring(columns: Candidates) -> list[str]:
    """Columns that could hold customers: no fractions, and values that come back."""

    def fits(name: str) -> bool:
        ids = columns.ids(name).drop_nulls()
        return 1 < ids.n_unique() < len(ids) and not ids.str.contains(r"\d[.,]\d+\W*$").any()

    known = (*words.ORDER, *words.AMOUNT, *words.QUANTITY, *words.PRICE, words.STATUS)
    unknown = [name for name in columns.free if words.tier(name, known) is None and fits(name)]
    unnamed = all(name.startswith("column_") for name in unknown)
    coded = [name for name in unknown if columns.ids(name).str.contains(r"\d|@").all()]
    return unknown if unnamed else [name for name in coded if not _is_a_thing(name)]


def _is_a_thing(name: str) -> bool:
    return words.is_called(name, ".*(?:product|item|sku|stock|store|shop|zip|postal|year|month).*")


def _repeats(columns: Candidates, customer: str) -> bool:
    """Whether customers come back. A row that was merely pasted twice does not count."""
    ids = columns.ids(customer)
    again = columns.sample.filter(ids.is_duplicated() & ids.is_not_null())
    if again.height:
        return again.n_unique() > again[customer].n_unique()
    if all(part.is_small for part in columns.table.parts) and len(columns.table.parts) == 1:
        return False
    parts = [part for part in columns.table.parts if customer in part.columns]
    seen = pl.Series(dtype=pl.UInt64)
    for block in (block for part in parts for block in part.blocks()):
        seen = pl.concat([seen, as_ids(block.read([customer])[customer]).drop_nulls().hash()])
        if seen.n_unique() < 0.999 * len(seen):
            return True
    return False


def _find_order(columns: Candidates, options: LogOptions) -> str | None:
    if options.order is not None:
        return columns.named("order", options.order)

    def fits(name: str) -> bool:
        ids = columns.ids(name).drop_nulls()
        is_id = not ids.str.contains(r"^-?\d+[.,]\d\d?$").any() and ids.str.contains(r"\d").any()
        return is_id and columns.filled(name) >= 0.2 and ids.n_unique() >= min(len(ids) / 200, 50)

    if found := _orders_by_values(columns):
        return columns.take("order", found[0], "the order", "its values are order numbers")
    if found := columns.best(words.ORDER, fits):
        return columns.take("order", _finest_alike(columns, found), "the order")
    reason = "no column looks like an order number"
    columns.decisions.append(
        Decision("Counted each day with a purchase as one order", reason, "--order")
    )
    return None


def _orders_by_values(columns: Candidates) -> list[str]:
    """Shopify's 'Name' holds #1001, and Stripe's 'id' holds ch_3Mx."""
    is_shopify = bool(columns.called("lineitem.*|financialstatus"))
    patterns = {
        "name": r"\d" if is_shopify else r"^#\w*\d",
        "id": r"^(?:ch|py|pi|in|txn)_|^(?i:ord|inv)",
    }
    if columns.best(words.ORDER[:2], lambda name: columns.filled(name) > 0.5):
        return []
    return [
        name
        for called, pattern in patterns.items()
        for name in columns.called(called)
        if columns.filled(name) and columns.ids(name).str.contains(pattern).all()
    ]


def _finest_alike(columns: Candidates, names: list[str]) -> str:
    """An order's id and its number group the rows alike, so either will do."""
    groups = columns.sample.select(names).n_unique()
    alike = [name for name in names if columns.sample[name].n_unique() == groups]
    return alike[0] if alike else columns.only("order", names)


def _guests(columns: Candidates, customer: str) -> tuple[str, ...]:
    """WooCommerce and others file all guests under 0."""
    ids = columns.ids(customer)
    others = [name for name in columns.free if words.tier(name, words.CUSTOMER[4:7]) is not None]
    guests = []
    for placeholder in ("0", "-1"):
        rows = (ids == placeholder).fill_null(False)
        if not rows.any():
            continue
        many_people = any(
            columns.ids(name).filter(rows).drop_nulls().n_unique() > 2 for name in others
        )
        busiest = ids.filter(~rows).drop_nulls().unique_counts().max()
        if many_people or (isinstance(busiest, int) and rows.sum() > max(5 * busiest, 20)):
            guests.append(placeholder)
            choice = f"Took the customer {placeholder} as no customer"
            columns.decisions.append(Decision(choice, "it stands for many guests", "--customer"))
    return tuple(guests)
