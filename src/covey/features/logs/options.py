"""What the user may say about a log, and the roles that its columns end up with."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from covey.decisions import Decision
from covey.errors import OptionError
from covey.features.logs.meanings import Meanings, given_meanings

NONE = "none"  # In place of a column: the log has no such thing
_NAMED_ROLES = ("customer", "date", "order", "amount", "quantity", "price")
_LONGEST_WINDOW = 36_500


@dataclass(frozen=True)
class LogOptions:
    """None leaves a choice to Covey."""

    customer: str | None = None
    date: str | None = None
    order: str | None = None
    amount: str | None = None
    quantity: str | None = None
    price: str | None = None
    status: str | Sequence[str] | None = None
    status_means: str | None = None  # Such as "SC=refund,lost=cancelled"
    refund: str | None = None
    currency: str | None = None  # The one to keep
    amount_per: str | None = None  # "order" if an order's total is repeated on its lines
    negate: bool | None = None  # Purchases are written as negative amounts
    as_of: dt.date | str | None = None
    window: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.amount is not None and (self.quantity is not None or self.price is not None):
            raise OptionError("Give either --amount, or --quantity and --price, but not both.")
        if self.amount_per not in (None, "line", "order"):
            raise OptionError(f"--amount-per is 'line' or 'order', not {self.amount_per!r}.")
        if self.window is not None and not (
            isinstance(self.window, Integral) and 1 <= self.window <= _LONGEST_WINDOW
        ):
            raise OptionError(f"--window is a number of days from 1 up, not {self.window!r}.")
        given_meanings(self.status_means)
        self.as_of_date  # noqa: B018 (raises if it is no date)

    @property
    def as_of_date(self) -> dt.date | None:
        if self.as_of is None:
            return None
        try:
            day = dt.datetime.fromisoformat(str(self.as_of).strip()).date()
        except ValueError:
            day = dt.date.min
        if day.year < 1000:
            raise OptionError(f"--as-of is a date such as 2024-12-31, not {self.as_of!r}.")
        return day

    @property
    def names_a_role(self) -> bool:
        return any(getattr(self, role) is not None for role in _NAMED_ROLES)

    def with_saved(self, saved: Mapping[str, Any]) -> "LogOptions":
        """These options, with a saved model's rules wherever the user has said nothing."""
        money = {"amount", "quantity", "price"}
        own_money = any(getattr(self, role) is not None for role in money)
        open_fields = {name for name, value in vars(self).items() if value is None}
        usable = open_fields - money if own_money else open_fields
        return replace(self, **{name: value for name, value in saved.items() if name in usable})


@dataclass(frozen=True)
class Extras:
    """What to measure besides RFM, in the same pass over the log."""

    constants: bool = False  # Columns with one value for each customer
    backtest: bool = False


@dataclass(frozen=True)
class LogRoles:
    """Which column says what, and how the log's rows are to be understood."""

    customer: str
    date: str
    order: str | None = None
    amount: str | None = None
    quantity: str | None = None  # With a price, in place of an amount
    price: str | None = None
    refund: str | None = None
    status: tuple[str, ...] = ()
    meanings: dict[str, Meanings] = field(default_factory=dict)  # Each status column's own words
    status_means: str | None = None  # As the user gave it
    currency_column: str | None = None
    currency: str | None = None
    negate: bool = False
    guest_ids: tuple[str, ...] = ()  # Placeholders, such as 0, that stand for no customer
    repeated: tuple[str, ...] = ()  # Money columns that repeat an order's total on each line
    totals_in_doubt: bool = False  # The first rows had too few lines to an order to tell
    amount_per: str | None = None  # As the user gave it
    continued: bool = False  # An order's later lines leave its customer and date blank
    refunded_is_zero: bool = False  # Only the status tells that an order was refunded
    declined: tuple[str, ...] = ()  # The roles to which the user said "none"
    recipient: str | None = None  # Names the customer on rows where money goes back
    decisions: tuple[Decision, ...] = ()

    @property
    def has_amount(self) -> bool:
        return self.amount is not None or self.price is not None

    @property
    def money(self) -> list[str]:
        return [name for name in (self.amount, self.quantity, self.price, self.refund) if name]

    @property
    def columns(self) -> list[str]:
        named = (self.customer, self.date, self.order, self.currency_column, self.recipient)
        return list(dict.fromkeys([*filter(None, named), *self.money, *self.status]))

    def saved(self) -> dict[str, Any]:
        """The rules for next month's file, as plain JSON. They say nothing of its spelling."""
        plain = (*_NAMED_ROLES, "refund", "currency", "negate", "amount_per", "status_means")
        rules = {name: getattr(self, name) for name in plain} | {"status": list(self.status)}
        absent = [*self.declined, *(["amount"] if not self.has_amount else [])]
        rules |= dict.fromkeys(absent, NONE) | {"order": self.order or NONE}
        return {name: value for name, value in rules.items() if value}
