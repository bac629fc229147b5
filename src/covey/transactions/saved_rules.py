"""What a model keeps of how its log's rows were counted.

`assign` works this out afresh from each log. A query cannot, so it follows what is saved here.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, convert

from covey.features.privacy import DIGEST, shareable_ids
from covey.tables import Table
from covey.tables.dates import settle_dates
from covey.tables.numbers import settle_mark
from covey.transactions.customers import Customers
from covey.transactions.log_roles import Status
from covey.transactions.meanings import MOST_LEVELS, is_ledger, read_levels
from covey.transactions.money import MoneyRules


class SavedRules(Struct, frozen=True, omit_defaults=True):
    """The defaults are those of a plain log."""

    money: MoneyRules = MoneyRules()
    statuses: dict[str, dict[str, Status]] = {}  # By column and value
    series: dict[str, dict[str, Status]] = {}  # By column of document numbers, and their letters
    skips_opposite: bool = False  # A row whose sign is opposite to a purchase's is no sale.
    currency_column: str | None = None
    # The columns that also say who bought: see `LogRoles`
    first_name: str | None = None
    recipient: str | None = None
    fallback: tuple[str, ...] = ()
    guests: tuple[str, ...] = ()
    match_ids: str | None = None
    decimal_comma: bool = False
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    beyond_sql: tuple[str, ...] = ()  # What was done to the rows that a query does not do


def saved_rules(table: Table, customers: Customers) -> SavedRules:
    """Return the rules by which these customers were measured."""
    roles, rules = customers.roles, customers.rules
    dates = settle_dates(table.parts[0], roles.date, table.options, table.saved, table.parts)
    marks = (settle_mark(table.parts[0], name, table.options, table.saved) for name in roles.money)
    fields = {
        "money": MoneyRules.of(roles, rules),
        "statuses": _statuses(customers),
        "series": {name: rules.meanings[name] for name in roles.numbered if name in rules.meanings},
        "skips_opposite": roles.options.opposite == "skip",
        "currency_column": roles.currency_column,
        "first_name": roles.first_name,
        "recipient": roles.recipient,
        "fallback": roles.fallback if rules.falls_back else (),
        "guests": shareable_ids(sorted(rules.guests)),
        "match_ids": rules.match_ids,
        "decimal_comma": "," in marks,
        "date_order": dates.order,
        "beyond_sql": list(_beyond_sql(customers)),
    }
    return convert(fields, SavedRules)


def _statuses(customers: Customers) -> dict[str, dict[str, Status]]:
    """Return the meaning of every value of each status column, the plain sales included."""
    roles, meanings = customers.roles, customers.rules.meanings
    ledger = is_ledger(roles, customers.levels)
    return {
        name: {value: meanings.get(name, {}).get(value, Status.SOLD) for value in sorted(levels)}
        for name, levels in customers.levels.items()
        # More values are free text, which a model that is passed around must not hold.
        if len(levels) <= MOST_LEVELS
        and name not in roles.numbered
        and read_levels(name, levels, roles, ledger)
    }


def _beyond_sql(customers: Customers) -> Iterator[str]:
    roles, rules = customers.roles, customers.rules
    if rules.continued or rules.status_once:
        yield "an order's later lines took their customer, date or status from the line above"
    if rules.file_ranks or rules.pasted:
        yield "orders that stand twice, as exports overlap, were counted once"
    if any(each.startswith(DIGEST) for each in shareable_ids(rules.guests)):
        yield "walk-ins were known by a name or an address, which the model does not hold"
    if roles.options.currency and not roles.currency_column:
        yield "the currency was read from the sign beside each amount"
    if any(len(customers.levels[name]) > MOST_LEVELS for name in rules.meanings):
        yield "a status was read from free text"
