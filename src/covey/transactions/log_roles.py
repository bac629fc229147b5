"""How a log is read: the roles of its columns, and the rules that its rows turn out to need."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from covey.decisions import Decision
from covey.errors import Answer, Question, combined
from covey.features.privacy import shareable_ids
from covey.options import NONE, Options, names_in
from covey.tables.vocabulary import called, section
from covey.transactions.known_exports import KnownExport

# The share of the money or the customers that a guess may move before it must be asked about.
MATERIAL = 0.005

COLUMN_ROLES = ("customer", "date", "order", "amount", "quantity", "price", "refund", "discount")

_NOT_SAVED = ("as_of", "window", "scheduler")
# Format 1 models were fitted on amounts as they are written, and on rows that name their customer.
_FORMAT_1 = {
    "discount": NONE,
    "cents": False,
    "negate": False,
    "opposite": "refund",
    "fallback": NONE,
}


def named_as(headers: Iterable[str], entry: str) -> list[str]:
    """Return the headers that match an entry of the vocabulary's section for logs."""
    return called(headers, section("log")[entry])


def is_named(header: str | None, entry: str) -> bool:
    return header is not None and bool(named_as([header], entry))


def with_saved_roles(
    options: Options, saved: Mapping[str, Any], *, as_written: bool = False
) -> Options:
    """Return the options, with a saved model's roles and answers wherever the user is silent."""
    earlier = _FORMAT_1 if as_written else {}
    return Options(**combined([earlier, saved, options.given()]))


class Status(IntEnum):
    """What a row records. Where its columns disagree, the highest wins."""

    SOLD = 0
    REFUNDED = 1  # A sale, all of which was later paid back
    REFUND = 2  # Money going back
    NO_SALE = 3  # A view, a quote, a transfer, or the payment of an invoice
    CANCELLED = 4


@dataclass(frozen=True)
class Doubt:
    """A question that is asked unless all its answers give nearly the same figures."""

    text: str
    choices: dict[str, dict[str, Any]]  # Each answer's label and options. The first is presumed
    tolerance: float | None = MATERIAL  # None if it is asked whatever the figures

    @classmethod
    def of(cls, question: Question) -> "Doubt":
        return cls(question.text, {each.label: each.options for each in question.answers}, None)

    @property
    def answers(self) -> list[Answer]:
        return [Answer(label, options) for label, options in self.choices.items()]


@dataclass(frozen=True)
class LogRoles:
    """Which column says what. The headers, the kinds of value and the options decide it."""

    customer: str
    date: str
    order: str | None
    amount: str | None
    quantity: str | None  # With a price, in place of an amount
    price: str | None
    refund: str | None
    discount: str | None
    currency_column: str | None
    has_small_codes: bool  # The currency's code is in small letters, as payment APIs write it
    converted: tuple[str, ...]  # Amounts in one currency, where the spend is in several
    first_name: str | None  # Goes before the customer, if that is a last name
    fallback: tuple[str, ...]  # Say who bought where the customer is blank
    recipient: str | None  # Names the customer on rows where money goes back
    status: tuple[str, ...]  # Named as statuses, by the user or by a known export
    watched: tuple[str, ...]  # All that may be statuses. The whole log's values decide
    numbered: tuple[str, ...]  # Document numbers, whose letters may mark a credit note
    details: tuple[str, ...]  # Tell the lines of one order apart
    factors: dict[str, str]  # The quantity, price and discount, even beside an amount
    is_foreign: bool  # Neither the customer's header nor the money's is a known name
    ledger: bool  # The rows are invoices, which are sales whether paid or not
    export: KnownExport | None
    asked: Options
    options: Options  # Those asked, and then the known export's
    decisions: tuple[Decision, ...]
    doubts: tuple[Doubt, ...]

    @property
    def spend(self) -> str | None:
        """The column whose currency and unit the money is in."""
        return self.amount or self.price

    @property
    def has_amount(self) -> bool:
        return self.spend is not None

    @property
    def refund_is_count(self) -> bool:
        """Whether the refund column counts the items that came back, and holds no money."""
        return bool(self.factors.keys() - {"discount"}) and is_named(self.refund, "returned_count")

    @property
    def money(self) -> list[str]:
        columns = [self.amount, self.quantity, self.price, self.refund, self.discount]
        if self.refund_is_count:
            columns += [self.factors.get("quantity"), self.factors.get("price")]
        return list(dict.fromkeys(filter(None, columns)))

    @property
    def columns(self) -> list[str]:
        """The columns that every file of the log needs."""
        named = (self.customer, self.date, self.order, self.currency_column, self.recipient)
        needed = [*named, self.first_name, *self.money, *self.status]
        return list(dict.fromkeys(filter(None, needed)))

    def saved(self) -> dict[str, Any]:
        """Return the options that read next month's file in the same way, as plain JSON."""
        answers = self.asked.given(set(names_in("Logs")) - set(_NOT_SAVED))
        if "guest" in answers:
            answers["guest"] = tuple(shareable_ids(answers["guest"]))
        absent = {"order": NONE} | ({} if self.has_amount else {"amount": NONE})
        found = {role: getattr(self, role) for role in COLUMN_ROLES if getattr(self, role)}
        rules = combined([answers, absent, found])
        return {
            name: list(each) if isinstance(each, tuple) else each for name, each in rules.items()
        }

    def first_rules(self) -> "RowRules":
        """Return the rules that the options set, before any row is seen."""
        named = self.options.guest
        whole = [comma.join(named) for comma in (",", ", ") if named]  # One id may hold a comma.
        guests = frozenset([*named, *whole]) - {NONE}
        return RowRules(guests=guests, match_ids=self.options.match_ids)


Days = tuple[dt.date, dt.date]  # The first and the last of a stretch


@dataclass(frozen=True)
class RowRules:
    """How the rows are counted. The tally of the whole log decides it: see `review/`."""

    meanings: dict[str, dict[str, Status]] = field(default_factory=dict)  # By column and value
    refunded_is_zero: bool = True  # A sale marked as refunded has no other trace of its refund
    discount_as: str = "share"
    repeated: tuple[str, ...] = ()  # Money columns that repeat an order's sum on each line
    continued: bool = False  # An order's later lines leave its customer or date blank
    status_once: bool = False  # They leave its status blank
    guests: frozenset[str] = frozenset()  # Ids that stand for no customer
    falls_back: bool = False  # Some rows have no customer, so the fallback columns are read
    aliases: dict[str, str] = field(default_factory=dict)  # The id that goes with an address
    match_ids: str | None = None
    file_ranks: dict[int, int] = field(default_factory=dict)  # Of files that overlap; highest wins
    pasted: tuple[Days, ...] = ()  # Where one file may hold an order twice
    updated: tuple[Days, ...] = ()  # Where it holds every order twice, and some have changed
