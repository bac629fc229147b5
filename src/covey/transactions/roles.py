"""Whether a table is a log, and which of its columns plays each role."""

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError, OptionError
from covey.mentions import mention
from covey.options import Options
from covey.parsers import split_pairs
from covey.tables import Table
from covey.tables.cells import as_ids
from covey.tables.names import listed, match_name
from covey.tables.vocabulary import called, section
from covey.transactions.casting import Casting
from covey.transactions.currencies import converted_amounts, find_currency_column, has_small_codes
from covey.transactions.known_exports import recognise
from covey.transactions.log_roles import COLUMN_ROLES, LogRoles, is_named, named_as
from covey.transactions.meanings import has_series, may_be_status
from covey.transactions.money_roles import cast_money, find_factors
from covey.transactions.scoring import FEW_REPEATS, NAMED, Scorer

_WIDEST_LOG = 50  # Of those whose customer column has an unknown name
_MOST_DETAILS = 2


def find_roles(table: Table, options: Options, required: bool = False) -> LogRoles | None:
    """Return the roles of a log's columns. None if it is no log, unless one is `required`."""
    scorer, export = (
        Scorer(table),
        recognise([c for c in table.columns if c not in table.descriptive]),
    )
    if not (required or export or options.given(COLUMN_ROLES) or _is_log(scorer)):
        return None
    scorer.taken.clear()
    roles = _LogCasting(scorer, export, options.with_defaults(table.settled)).roles()
    table.require(roles.columns)
    return roles


def _is_log(scorer: Scorer) -> bool:
    """Return whether the rows are purchases, with who bought and when."""
    customers = list(filter(scorer.tells_apart, scorer.best("customer", by_values=False)))
    if not customers and len(scorer.table.columns) > _WIDEST_LOG:
        return False
    if not (dates := scorer.best("date")):
        return False
    named_dates = scorer.name_points("date")
    scorer.taken["date"] = dates[0]
    priced = any(
        points >= NAMED and scorer.is_numeric(name)
        for role in ("amount", "price")
        for name, points in scorer.name_points(role).items()
    )
    if not customers:
        return _is_log_by_values(scorer, priced or dates[0].startswith("column_"))
    of_sales = bool(scorer.best("order", by_values=False)) or is_named(dates[0], "sale_date")
    if of_sales and priced and dates[0] in named_dates:
        return True
    plainly_dated = bool(called(dates, "date"))
    return _returns(scorer, customers[0], least=0 if of_sales or plainly_dated else FEW_REPEATS)


def _is_log_by_values(scorer: Scorer, priced: bool) -> bool:
    """Return whether dates, money and returning ids make a log, though no name says so."""
    likely = list(filter(scorer.holds_ids, scorer.best("customer")))
    if len(likely) == 1 and priced:
        return True
    if likely:
        choice = "Read the rows as a table, and not as a log"
        reason = (
            f"no name says that {likely[0]!r}, whose values come back on other dates, is a customer"
        )
        scorer.table.decisions.append(Decision(choice, reason, mention("customer")))
    return False


def _returns(scorer: Scorer, customer: str, least: float) -> bool:
    """Return whether over `least` of the rows are repeat visits, not counting exact copies."""
    ids, table = scorer.ids(customer), scorer.table
    again = table.sample.filter(ids.is_duplicated() & ids.is_not_null())
    returns = again.n_unique() - again[customer].n_unique()
    if returns > least * len(ids) or table.is_small:
        return returns > least * len(ids)
    seen = pl.Series(dtype=pl.UInt64)
    parts = [part for part in table.parts if customer in part.columns]
    for block in (block for part in parts for block in part.blocks()):
        seen = pl.concat([seen, as_ids(block.read([customer])[customer]).drop_nulls().hash()])
        if seen.n_unique() < (1 - FEW_REPEATS) * len(seen):
            return True
    return False


def _is_foreign(customer: str, spend: str | None) -> bool:
    """Return whether a log has headers, and they seem to be in a language that is not listed."""
    if spend is None or spend.startswith("column_"):
        return False
    headers = {"customer": customer, "amount": spend, "price": spend}
    return not any(
        called([header], pattern)
        for role, header in headers.items()
        for pattern in section("roles")[role]["names"]
    ) and not is_named(spend, "money")


class _LogCasting(Casting):
    """Casts every role of a log."""

    def roles(self) -> LogRoles:
        taken, options = self.scorer.taken, self.options
        for role, name in options.given(COLUMN_ROLES).items():
            if column := self.named(role, name):
                taken[role] = column
        date, customer = self._required("date"), self._required("customer")
        if not self.cast("order"):
            self._note_no_order()
        factors = find_factors(self)
        spend = cast_money(self, factors)
        status, is_foreign = self._statuses(), _is_foreign(customer, spend)
        watched, numbered = (
            (status, ()) if options.status or self.export else self._possible_statuses(is_foreign)
        )
        first_names = named_as(self.scorer.free, "first_name")
        return LogRoles(
            customer=customer,
            date=date,
            order=taken.get("order"),
            amount=taken.get("amount"),
            quantity=taken.get("quantity"),
            price=taken.get("price"),
            refund=taken.get("refund") if spend else None,
            discount=taken.get("discount") if spend else None,
            currency_column=find_currency_column(self.scorer, spend) if spend else None,
            has_small_codes=has_small_codes(self.scorer),
            converted=converted_amounts(self.scorer),
            first_name=first_names[0] if first_names and is_named(customer, "last_name") else None,
            fallback=self._fallback(),
            recipient=self._recipient(customer),
            status=status if options.status else (),
            watched=watched,
            numbered=numbered,
            details=self._details([*watched, *factors.values()]),
            factors=factors,
            is_foreign=is_foreign,
            ledger=self.export.ledger if self.export else bool(self._headers("ledger")),
            export=self.export,
            asked=self.asked,
            options=options,
            decisions=tuple(self.decisions),
            doubts=tuple(self.doubts),
        )

    def _headers(self, entry: str) -> list[str]:
        return named_as(self.table.columns, entry)

    def _required(self, role: str) -> str:
        if column := self.cast(role):
            return column
        # Where a column has the name, reading it will show which cell is at fault.
        if role == "date" and (named := called(self.scorer.free, "<sale+date>|<date>")):
            return self.scorer.taken.setdefault(role, named[0])
        hint = f", and if its dates are unusual, give {mention('date_format')}"
        raise ColumnError(
            f"No column looks like the {role} of a transaction log. Name it with "
            f"{mention(role)}{hint if role == 'date' else ''}. "
            f"The columns are {listed(self.table.columns, most=40)}."
        )

    def _note_no_order(self) -> None:
        if self.asked.amount_per == "order":
            raise OptionError(
                f"{mention(amount_per='order')} needs an order column. Name it "
                f"with {mention('order')}."
            )
        if self.options.order is None:
            choice = "Counted each day with a purchase as one order"
            reason = "no column looks like an order number"
            self.decisions.append(Decision(choice, reason, mention("order")))

    def _statuses(self) -> tuple[str, ...]:
        given = self.options.status
        if given is None:
            return tuple(self.known(self.export.status)) if self.export else ()
        if isinstance(given, str):
            given = (given,) if match_name(given, self.table.columns) else tuple(given.split(","))
        return tuple(filter(None, (self.named("status", name.strip()) for name in given)))

    def _possible_statuses(self, is_foreign: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the columns that may be statuses, and the document numbers that may stand in."""
        free, taken = self.scorer.free, self.scorer.taken
        if "refund" in taken:  # It says how much was paid back, so a date adds nothing.
            free = [name for name in free if not is_named(name, "refund_stamp")]
        found = tuple(may_be_status(self.table, free, is_foreign))
        named = filter(None, [taken.get("order"), *named_as(free, "document_number")])
        documents = [name for name in named if name not in found]
        # An earlier answer holds, even where this log shows no series.
        explained = {key.rpartition(":")[0] for key in split_pairs(self.options.status_means)}
        numbered = tuple(
            name for name in documents if name.lower() in explained or self._has_series(name)
        )
        if self.options.status_means and not (found or numbered):
            raise OptionError(
                f"{mention('status_means')} needs a status column. Name it "
                f"with {mention('status')}."
            )
        return found, numbered

    def _has_series(self, name: str) -> bool:
        is_text = self.table.sample[name].dtype == pl.String
        return is_text and has_series(self.table.spread([name])[name])

    def _fallback(self) -> tuple[str, ...]:
        if self.options.fallback:
            return tuple(filter(None, (self.named("fallback", n) for n in self.options.fallback)))
        free = self.scorer.free
        if self.export:
            return tuple(name for name in self.known(self.export.fallback) if name in free)
        # An address is written in fewer ways than a telephone number is.
        contacts = named_as(free, "contact")
        return tuple(sorted(contacts, key=lambda name: not is_named(name, "person")))

    def _recipient(self, customer: str) -> str | None:
        export = self.export
        if not (export and export.recipient and customer in self.exported("customer")):
            return None
        return next(iter(self.known([export.recipient])), None)

    def _details(self, others: list[str]) -> tuple[str, ...]:
        """Return the columns that are likeliest to differ between the lines of one order."""
        spare = [name for name in self.scorer.free if name not in others]
        numbering, items = named_as(spare, "row_number"), named_as(spare, "item")
        first = self.table.sample.head(1_000)
        ranked = sorted(
            (name for name in spare if name not in numbering),
            key=lambda name: (name not in items, -first[name].n_unique()),
        )
        return tuple(ranked[:_MOST_DETAILS])
