"""Whether a table is a log, and which of its columns are the customer and the date."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError
from covey.features.logs import vocabulary as words
from covey.features.logs.candidates import Candidates
from covey.features.logs.lines import with_line_rules
from covey.features.logs.money import with_money
from covey.features.logs.options import LogOptions, LogRoles
from covey.features.logs.orders import find_order
from covey.features.logs.statuses import with_statuses
from covey.tables import Table, name_key
from covey.tables.cells import as_ids
from covey.tables.names import listed

Search = Callable[[Candidates], list[str]]

_ROLES = ("customer", "date", "order", "amount", "quantity", "price", "refund")
_FEW_REPEATS = 0.03
_FEW_LEVELS = 12


def find_roles(table: Table, options: LogOptions, required: bool = False) -> LogRoles | None:
    """The roles of a log's columns. None if it is no log, unless one is `required`."""
    required = required or options.names_a_role
    if not required and not words.called(table.columns, *words.CUSTOMER):
        return None
    columns = Candidates(table)
    if not required and not _is_log(columns):
        return None
    # What the user named is spoken for, before anything is looked for.
    named = {role: columns.named(role, getattr(options, role)) for role in _ROLES}
    date = named["date"] or _choose(columns, "date", _named_dates, _dated_or_unread)
    customer = named["customer"] or _choose(columns, "customer", _named_customers, _recurring)
    order = named["order"] if options.order else find_order(columns)
    roles = LogRoles(customer, date, order, guest_ids=_guests(columns, customer))
    for complete in (with_money, with_statuses, with_line_rules):
        roles = complete(roles, columns, options)
    table.require(roles.columns)
    return replace(roles, decisions=tuple(columns.decisions))


def _is_log(columns: Candidates) -> bool:
    customers = _named_customers(columns)
    if not customers or not _tells_people_apart(columns, customers[0]):
        return False
    dates = _named_dates(columns) or _dated(columns)
    # In a list of customers, a few namesakes or shared addresses are no repeat purchases.
    of_sales = words.called(dates, *words.SALE_DATE) or columns.called(*words.ORDER)
    return bool(dates) and _repeats(columns, customers[0], least=0 if of_sales else _FEW_REPEATS)


def _choose(columns: Candidates, role: str, by_name: Search, by_values: Search) -> str:
    if found := by_name(columns):
        return columns.take(role, columns.only(role, found), f"the {role}")
    if found := by_values(columns):
        reason = "no name says so, but only its values fit"
        return columns.take(role, columns.only(role, found), f"the {role}", reason)
    hint = ", and if its dates are unusual, give --date-format" if role == "date" else ""
    raise ColumnError(
        f"No column looks like the {role} of a transaction log. Name it with --{role}{hint}. "
        f"The columns are {listed(columns.table.columns, most=40)}."
    )


def _named_customers(columns: Candidates) -> list[str]:
    """An id is preferred to an email, and that to a name, unless it is blank far more often."""
    fullest = max(map(columns.filled, columns.called(*words.CUSTOMER_IDS, words.EMAIL)), default=0)

    def fits(name: str) -> bool:
        return columns.filled(name) > 0.4 * fullest and _tells_people_apart(columns, name)

    return columns.best(words.CUSTOMER, fits) or columns.best(words.CUSTOMER[:-1], lambda _: True)


def _tells_people_apart(columns: Candidates, name: str) -> bool:
    """'Member' may hold yes and no, and 'Account' savings and current."""
    ids = columns.ids(name).drop_nulls().unique()
    if len(ids) > _FEW_LEVELS or words.is_called(name, *words.CUSTOMER_IDS):
        return len(ids) > 1
    if columns.is_flag(name):
        return False
    return ids.str.contains(r"\d|@").all() or words.is_called(
        name, words.BARE_CUSTOMER, words.CUSTOMER_NAME
    )


def _named_dates(columns: Candidates) -> list[str]:
    others = columns.called(words.OTHER_DATE)
    found = columns.best(words.DATE, lambda name: name not in others and columns.is_dated(name))
    # Shops that export both local time and UTC mean the local day.
    return [name for name in found if not name_key(name).endswith(("utc", "gmt"))] or found


def _dated(columns: Candidates) -> list[str]:
    def fits(name: str) -> bool:
        compact = columns.ids(name).str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all()
        return columns.is_dated(name, numbered=compact)

    return list(filter(fits, columns.not_called(words.OTHER_DATE)))


def _dated_or_unread(columns: Candidates) -> list[str]:
    """A date column that cannot be read is still the date. Reading it will name the cell."""
    return _dated(columns) or columns.called(*words.SALE_DATE)


def _recurring(columns: Candidates) -> list[str]:
    """Columns that could hold customers: codes, with no fractions, that come back."""

    def fits(name: str) -> bool:
        ids = columns.ids(name).drop_nulls()
        coded = (
            name.startswith("column_")
            or name_key(name) == "name"
            or ids.str.contains(r"\d|@").all()
        )
        fractional = ids.str.contains(r"^\W*\d+[.,]\d+\W*$").any()
        return coded and not fractional and 1 < ids.n_unique() < len(ids)

    things = ".*(?:product|item|sku|stock|store|shop|zip|postal|year|month|week|hour).*"
    known = (*words.ORDER, *words.AMOUNT, *words.QUANTITY, *words.PRICE, words.NOT_SPEND, things)
    return list(filter(fits, columns.not_called(*known)))


def _repeats(columns: Candidates, customer: str, least: float) -> bool:
    """Whether over `least` of the rows are a customer's return. A row pasted twice is none."""
    ids, parts = columns.ids(customer), columns.table.parts
    again = columns.sample.filter(ids.is_duplicated() & ids.is_not_null())
    returns = again.n_unique() - again[customer].n_unique()
    if returns > least * len(ids) or (len(parts) == 1 and parts[0].is_small):
        return returns > least * len(ids)
    seen = pl.Series(dtype=pl.UInt64)
    for block in (block for part in parts if customer in part.columns for block in part.blocks()):
        seen = pl.concat([seen, as_ids(block.read([customer])[customer]).drop_nulls().hash()])
        if seen.n_unique() < (1 - _FEW_REPEATS) * len(seen):
            return True
    return False


def _guests(columns: Candidates, customer: str) -> tuple[str, ...]:
    """WooCommerce and others file all guests under 0."""
    ids = columns.ids(customer)
    others = columns.called(words.EMAIL, words.CUSTOMER_NAME)
    guests = []
    for placeholder in ("0", "-1"):
        rows = (ids == placeholder).fill_null(False)
        if not rows.any():
            continue
        many_people = any(
            columns.ids(name).filter(rows).drop_nulls().n_unique() > 1 for name in others
        )
        busiest = ids.filter(~rows).drop_nulls().unique_counts().max()
        if many_people or (isinstance(busiest, int) and rows.sum() > max(5 * busiest, 20)):
            guests.append(placeholder)
            choice = f"Took the customer {placeholder} as no customer"
            columns.decisions.append(Decision(choice, "it stands for many guests", "--customer"))
    return tuple(guests)
