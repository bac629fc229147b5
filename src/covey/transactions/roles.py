"""Whether a table is a log, and which of its columns plays each role."""

from typing import Any

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError, OptionError
from covey.mentions import mention
from covey.options import NONE, Options
from covey.parsers import split_pairs
from covey.tables import Table
from covey.tables.cells import as_ids
from covey.tables.names import listed, match_name
from covey.tables.vocabulary import called
from covey.transactions.currencies import converted_amounts, find_currency_column
from covey.transactions.known_exports import KnownExport, recognise
from covey.transactions.log_roles import COLUMN_ROLES, Doubt, LogRoles, is_named, named_as
from covey.transactions.meanings import has_series, may_be_status
from covey.transactions.reckoning import Reckoning
from covey.transactions.scoring import FEW_REPEATS, NAMED, Scorer

_WIDEST_LOG = 50  # Of those whose customer column has an unknown name
_MOST_DETAILS = 2
_OF_AMOUNT = ("amount_per", "discount", "discount_as", "refund")


def find_roles(table: Table, options: Options, required: bool = False) -> LogRoles | None:
    """Return the roles of a log's columns. None if it is no log, unless one is `required`."""
    scorer, export = (
        Scorer(table),
        recognise([c for c in table.columns if c not in table.descriptive]),
    )
    if not (required or export or options.given(COLUMN_ROLES) or _is_log(scorer)):
        return None
    scorer.taken.clear()
    roles = _Casting(scorer, export, options.with_defaults(table.settled)).roles()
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


class _Casting:
    """Gives each role to the column that the user names, or a known export, or else the scorer."""

    def __init__(self, scorer: Scorer, export: KnownExport | None, asked: Options) -> None:
        self.scorer, self.table, self.export, self.asked = scorer, scorer.table, export, asked
        self.reckoning = Reckoning(self.table)
        self.known_roles = self._known_roles()
        self.options = asked.with_defaults(self._export_options())
        self.decisions: list[Decision] = []
        self.doubts: list[Doubt] = []
        if export:
            self.decisions.append(
                Decision(f"Read the log as {export.name}", "it has their columns")
            )

    def roles(self) -> LogRoles:
        taken, options = self.scorer.taken, self.options
        for role, name in options.given(COLUMN_ROLES).items():
            if column := self._named(role, name):
                taken[role] = column
        date, customer = self._required("date"), self._required("customer")
        if not self._cast("order"):
            self._note_no_order()
        factors = self._factors()
        spend = self._cast_money(factors)
        status = self._statuses()
        watched, numbered = (
            (status, ()) if options.status or self.export else self._possible_statuses()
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
            converted=converted_amounts(self.scorer),
            first_name=first_names[0] if first_names and is_named(customer, "last_name") else None,
            fallback=self._fallback(),
            recipient=self._recipient(customer),
            status=status if options.status else (),
            watched=watched,
            numbered=numbered,
            details=self._details([*watched, *factors.values()]),
            factors=factors,
            ledger=self.export.ledger if self.export else bool(self._headers("ledger")),
            export=self.export,
            asked=self.asked,
            options=options,
            decisions=tuple(self.decisions),
            doubts=tuple(self.doubts),
        )

    def _known_roles(self) -> dict[str, list[str]]:
        export, asked = self.export, self.asked
        if export is None:
            return {}
        if not export.converted or asked.currency or not self._known(export.converted["amount"]):
            return export.roles
        found = {
            str(code).lower()
            for part in self.table.parts
            for name in called(part.columns, "currency")
            for cells in part.scan(name)
            for code in cells.drop_nulls().unique()
        }
        return export.roles | export.converted if len(found) > 1 else export.roles

    def _export_options(self) -> dict[str, Any]:
        """Return the known export's options. Those about its amount go only with that column."""
        if self.export is None:
            return {}
        named = self.asked.amount or self.asked.price
        if named is None or match_name(named, self._exported("amount")):
            return self.export.options
        return {name: each for name, each in self.export.options.items() if name not in _OF_AMOUNT}

    def _headers(self, entry: str) -> list[str]:
        return named_as(self.table.columns, entry)

    def _named(self, role: str, name: str) -> str | None:
        """Return the column that the user named, or None if they said 'none'."""
        declined = name.lower() == NONE and not match_name(name, self.table.columns)
        return None if declined else self.table.find(name, role)

    def _known(self, patterns: list[str]) -> list[str]:
        """Return the columns that a known export's patterns match, in the patterns' order."""
        return [name for pattern in patterns for name in called(self.table.columns, pattern)]

    def _cast(self, role: str, by_values: bool = True) -> str | None:
        """Return the role's column, finding it unless the user has named it or said 'none'."""
        scorer = self.scorer
        if getattr(self.options, role) is not None:
            return scorer.taken.get(role)
        known = self._exported(role)
        found = [name for name in known if name in scorer.free and scorer.ever_filled(name)][:1]
        if not (found := found or scorer.best(role, by_values)):
            return None
        named = found[0] in known or found[0] in scorer.name_points(role)
        reason = "its name says so" if named else "no name says so, but its values fit"
        if role == "amount" and not known and (paid := self._as_paid(found[0])) != found[0]:
            found, reason, named = [paid], f"it is {found[0]!r} as the customer paid it", False
        choice = f"Took {found[0]!r} as the {role}"
        self.decisions.append(Decision(choice, reason, mention(role), routine=named))
        if len(found) > 1:
            self._doubt_rivals(role, found)
        scorer.taken[role] = found[0]
        return found[0]

    def _as_paid(self, amount: str) -> str:
        others = [name for name in self.scorer.free if name != amount]
        discounts = self.scorer.best("discount", by_values=False)
        return self.reckoning.as_paid(amount, others, discounts)

    def _exported(self, role: str) -> list[str]:
        """Return a known export's columns for a role. Deductions go only with its own amount."""
        if role in ("refund", "discount") and self.scorer.taken.get("amount") not in self._exported(
            "amount"
        ):
            return []
        return self._known(self.known_roles.get(role, []))

    def _doubt_rivals(self, role: str, rivals: list[str]) -> None:
        choices = {f"It is {name!r}": {role: name} for name in rivals}
        if role == "amount" and len(sides := named_as(rivals, "one_side")) == 2:
            for name, other in (sides, sides[::-1]):
                label = f"It is {name!r}, and {other!r} holds refunds"
                choices[label] = {"amount": name, "refund": other}
        text = f"The columns {listed(rivals)} could each be the {role}. Which is it?"
        self.doubts.append(Doubt(text, choices))

    def _required(self, role: str) -> str:
        if column := self._cast(role):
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

    def _factors(self) -> dict[str, str]:
        taken, factors = self.scorer.taken, {}
        for role in ("quantity", "price", "discount"):
            found = [taken[role]] if role in taken else self.scorer.best(role, by_values=False)
            if found:
                factors[role] = found[0]
        return factors

    def _cast_money(self, factors: dict[str, str]) -> str | None:
        """Cast the roles of money, and return the amount's column or else the price's."""
        multiplied = self.options.given(("quantity", "price"))
        spend = None if multiplied else self._cast("amount")
        if spend is None and self.options.amount is None and (spend := self._cast("price", False)):
            self._cast("quantity", by_values=False)
        if spend is None:
            if multiplied:
                raise ColumnError(
                    "No column looks like the price to multiply by. "
                    f"Name it with {mention('price')}."
                )
            choice, reason = "Measured recency and frequency only", "no column is an amount"
            self.decisions.append(Decision(choice, reason, mention("amount")))
            return None
        self._doubt_fees(factors)
        if not is_named(spend, "after_refunds") and not self._cast_returned_items(factors):
            self._cast_deduction("refund", "sums that were paid back")
        is_price = "amount" not in self.scorer.taken and not is_named(spend, "after_discount")
        if is_price or is_named(spend, "before_discount") or self._exported("discount"):
            self._cast_deduction("discount", "discounts that are still to come off")
            self._doubt_further_discounts()
        return spend

    def _doubt_fees(self, factors: dict[str, str]) -> None:
        """Doubt an amount that is less than its goods, where only fees could explain that."""
        amount, has_fees = self.scorer.taken.get("amount"), named_as(self.scorer.free, "fee")
        is_open = has_fees and not (self.options.amount or self.export)
        if not (amount and is_open and factors.keys() == {"quantity", "price"}):
            return
        if self.reckoning.is_below_goods(amount, **factors):
            choices = {"The quantity times the price": factors, f"{amount!r}": {"amount": amount}}
            text = f"{amount!r} may be what is left after fees. What did the customer pay?"
            self.doubts.append(Doubt(text, choices))

    def _doubt_further_discounts(self) -> None:
        scorer, first = self.scorer, self.scorer.taken.get("discount")
        if not first or self.options.discount or self.export:
            return
        named = called(scorer.name_points("discount"), ".*<discount>.*")
        sums = [name for name in named if not scorer.is_flag(name)]
        if further := [name for name in sums if self.reckoning.adds_to(name, first)]:
            text = (
                f"{listed([first, *further])} all hold discounts, and Covey takes off one column. "
                "Add them up in the file, or choose one."
            )
            choices = {f"Only {name!r}": {"discount": name} for name in (first, *further)}
            self.doubts.append(Doubt(text, choices, tolerance=None))

    def _cast_returned_items(self, factors: dict[str, str]) -> bool:
        """Return whether a count of returned items took the refund's role, for want of a sum."""
        scorer = self.scorer
        counts = list(filter(scorer.ever_filled, named_as(scorer.free, "returned_count")))
        if self.options.refund or self.export or not (counts and factors.keys() - {"discount"}):
            return False
        column = counts[0]
        is_words = scorer.filled(column) and not scorer.is_numeric(column)
        if is_words or set(scorer.best("refund", by_values=False)) - set(counts):
            return False
        scorer.taken["refund"] = column
        choice = f"Took off the price of the items in {column!r}"
        self.decisions.append(Decision(choice, "they were returned", mention(refund=NONE)))
        quantity = factors.get("quantity")
        sold = scorer.numbers(quantity).abs().sum() if quantity else self.table.sample.height
        # An amount may already be net of them. And where most things come back, they were hired.
        if "amount" in scorer.taken or 2 * scorer.numbers(column).abs().sum() > sold:
            choices = {"It is": {"refund": column}, "It is not": {"refund": NONE}}
            text = f"Is the price of the items in {column!r} still to come off?"
            self.doubts.append(Doubt(text, choices))
        return True

    def _cast_deduction(self, role: str, meaning: str) -> None:
        """Cast a refund or a discount, and doubt it if its name only hints at that."""
        points = self.scorer.name_points(role)
        column = self._cast(role, by_values=False)
        if column and points.get(column, NAMED) < NAMED and column not in self._exported(role):
            choices = {"It does": {role: column}, "It does not": {role: NONE}}
            self.doubts.append(Doubt(f"Does {column!r} hold {meaning}?", choices))

    def _statuses(self) -> tuple[str, ...]:
        given = self.options.status
        if given is None:
            return tuple(self._known(self.export.status)) if self.export else ()
        if isinstance(given, str):
            given = (given,) if match_name(given, self.table.columns) else tuple(given.split(","))
        return tuple(filter(None, (self._named("status", name.strip()) for name in given)))

    def _possible_statuses(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the columns that may be statuses, and the document numbers that may stand in."""
        free, taken = self.scorer.free, self.scorer.taken
        if "refund" in taken:  # It says how much was paid back, so a date adds nothing.
            free = [name for name in free if not is_named(name, "refund_stamp")]
        found = tuple(may_be_status(self.table, free))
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
            return tuple(filter(None, (self._named("fallback", n) for n in self.options.fallback)))
        free = self.scorer.free
        if self.export:
            return tuple(name for name in self._known(self.export.fallback) if name in free)
        # An address is written in fewer ways than a telephone number is.
        contacts = named_as(free, "contact")
        return tuple(sorted(contacts, key=lambda name: not is_named(name, "person")))

    def _recipient(self, customer: str) -> str | None:
        export = self.export
        if not (export and export.recipient and customer in self._exported("customer")):
            return None
        return next(iter(self._known([export.recipient])), None)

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
