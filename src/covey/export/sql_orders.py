"""From a table of raw orders to one row of measures for each customer, as steps of a WITH.

The steps follow `transactions/`: cells, rows, money, entries and measures. Every cell is read
through its text, so the table may hold any types. A cell that cannot be read is a `fault`, which
its customer gets in place of a segment.
"""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from covey.errors import ModelError
from covey.export.sql_cells import as_iso, as_level, as_number, as_plain, is_in_series
from covey.export.sql_identities import as_id, customer_key, id_cells, identity_steps
from covey.export.sql_text import (
    cell_text,
    day_number,
    first_true,
    literal,
    lower_cases,
    select,
    text_list,
    text_literal,
    unless_missing,
)
from covey.mentions import mention
from covey.options import NONE
from covey.parsers import split_pairs
from covey.segmentation.model import LogReading
from covey.transactions.currencies import MINOR_UNITS, currency_code, currency_spellings
from covey.transactions.log_roles import Status
from covey.transactions.meanings import usual_meanings
from covey.transactions.measures import (
    ENTRY_COLUMNS,
    HALF_LIFE,
    MEASURES,
    MILLIONTHS,
    WHOLE_WEIGHT,
)
from covey.transactions.money import ROLES, MoneyRules
from covey.transactions.review.lines import NEARLY_ALL, USUAL
from covey.transactions.saved_rules import SavedRules

Steps = Iterator[tuple[str, str]]  # The name of each step, and its SELECT

_ENTRY = 'customer, "order", day, bought'
_SUMS = "amount, discount"


@dataclass(frozen=True)
class OrdersQuery:
    """Writes the steps for one saved log. The last is `covey_measures`."""

    log: LogReading
    source: str  # The table, with its alias
    as_of: dt.date | None

    def steps(self, measures: Iterable[str]) -> Steps:
        if reasons := self.rules.beyond_sql:
            raise ModelError(
                f"SQL cannot express how this model's log was read: {'; '.join(reasons)}. Use "
                "`covey assign`, or load the table of `covey customers` and give "
                f"{mention('table')}."
            )
        yield from self._rows()
        yield from self._money()
        yield from self._entries()
        yield from self._measures(measures)

    @cached_property
    def rules(self) -> SavedRules:
        """The saved rules or, for a model of format 1, those that its roles tell."""
        if self.log.rules:
            return self.log.rules
        roles = self.log.roles
        named = roles.get("status", ())
        columns = {role: name for role in ROLES if (name := self._role(role))}
        is_repeated = roles.get("amount_per") == "order"
        return SavedRules(
            MoneyRules(
                columns,
                negate=bool(roles.get("negate")),
                refunded_is_zero=roles.get("refund") != NONE,
                repeated=("amount", "refund") if is_repeated else (),
            ),
            statuses={name: {} for name in named} if isinstance(named, tuple) else {},
            beyond_sql=("it keeps one currency, and the model does not say by which column",)
            if "currency" in roles
            else (),
        )

    def _role(self, role: str) -> str | None:
        named = self.log.roles.get(role)
        return named if isinstance(named, str) and named != NONE else None

    @cached_property
    def _statuses(self) -> dict[str, dict[str, Status]]:
        """The meaning of each value of each status column: as saved, or else the usual one."""
        return {
            column: usual_meanings(column, self._role("status_means"))
            | {value.strip().lower(): meaning for value, meaning in values.items()}
            for column, values in self.rules.statuses.items()
        }

    def _rows(self) -> Steps:
        """Yield the steps that end in each row's ids, order, day, status and numbers."""
        money = self.rules.money.columns
        statuses = {f"status{at}": name for at, name in enumerate(self._statuses)}
        series = {f"series{at}": name for at, name in enumerate(self.rules.series)}
        read = {"number": self._role("order"), "written": self._role("date")}
        read |= {"currency": self.rules.currency_column, **money, **statuses, **series}
        ids = id_cells(str(self._role("customer")), self.rules)
        cells = ids | {alias: cell_text(name) for alias, name in read.items() if name}
        yield "covey_cells", select(cells, self.source)

        filled = {alias: unless_missing(alias) for alias in cells}
        filled |= {alias: as_id(alias) for alias in (*ids, "number") if alias in cells}
        filled |= {
            role: as_plain(role, self.log.currency, self.rules.decimal_comma) for role in money
        }
        filled["written"] = as_iso("written", self.rules.date_order)
        yield "covey_filled", select(filled, "covey_cells")

        rows = {"day": self._day("written")}
        # Without a number, a row is an order of its own.
        own = "'row ' || CAST(ROW_NUMBER() OVER () AS TEXT)"
        rows['"order"'] = f"COALESCE(number, {own})" if "number" in cells else "CAST(NULL AS TEXT)"
        rows |= {role: as_number(role) for role in money}
        rows |= {"status": self._status(statuses, series), "fault": self._fault(money, statuses)}
        rows |= {"currency": "UPPER(currency)"} if "currency" in cells else {}
        yield "covey_rows", select(rows, "covey_filled", *ids)

    def _day(self, text: str) -> str:
        pairs = split_pairs(self._role("dates_mean"))
        missing = (dt.date.fromisoformat(day) for day in pairs if pairs[day] == "missing")
        day = day_number(text)
        for each in missing:
            day = f"NULLIF({day}, {each.toordinal()})"
        return day

    def _level(self, alias: str, column: str) -> str:
        return as_level(alias, column, self.rules.statuses[column])

    def _status(self, statuses: dict[str, str], series: dict[str, str]) -> str:
        """Return a row's status. Where its columns disagree, the highest wins."""
        cases = []
        for status in sorted(set(Status) - {Status.SOLD}, reverse=True):
            tests = [
                f"{self._level(alias, column)} IN {lower_cases(values)}"
                for alias, column in statuses.items()
                if (values := [v for v, means in self._statuses[column].items() if means == status])
            ]
            tests += [
                is_in_series(alias, letters)
                for alias, column in series.items()
                for letters, means in self.rules.series[column].items()
                if means == status
            ]
            cases += [(test, str(status.value)) for test in tests]
        return first_true(cases, str(Status.SOLD.value))

    def _fault(self, money: Iterable[str], statuses: dict[str, str]) -> str:
        tests = {"written": ("Unreadable date", f"{day_number('written')} IS NULL")}
        tests |= {role: (f"Unreadable {role}", f"{as_number(role)} IS NULL") for role in money}
        for alias, column in statuses.items():
            known = lower_cases(["", *self._statuses[column]])
            tests[alias] = "Unknown status", f"{self._level(alias, column)} NOT IN {known}"
        cases = (
            (f"{alias} IS NOT NULL AND {test}", f"'{what}: ' || {alias}")
            for alias, (what, test) in tests.items()
        )
        return first_true(cases, "CAST(NULL AS TEXT)")

    def _money(self) -> Steps:
        """Yield the steps that end in the kept rows, with their money in millionths."""
        money = self.rules.money
        priced = f"({select({'gross': money.gross()}, 'covey_rows', '*')}) AS priced"
        yield from identity_steps(self.rules, priced)
        kept = [f"status < {Status.NO_SALE.value}", "spelling IS NOT NULL"]
        if self.rules.skips_opposite:
            kept.append(f"COALESCE((gross < 0) = (status = {Status.REFUND.value}), TRUE)")
        if (currency := self._role("currency")) and self.rules.currency_column:
            kept.append(f"currency IN {text_list(currency_spellings(currency_code(currency)))}")
        source = f"covey_named\n  WHERE fault IS NOT NULL OR ({' AND '.join(kept)})"
        customer = customer_key("spelling", self.rules.match_ids)
        yield "covey_kept", select({"customer": customer}, source, "*")

        paid, unit = self._sums["paid"], f"{MILLIONTHS}{self._per_minor_unit}"
        exact = {name: f"ROUND(({value}) * {unit})" for name, value in self._sums.items()}
        order = '"order"' if self._role("order") else "CAST(day AS TEXT)"
        exact = {"discount": "0", **exact, "bought": money.bought(paid), '"order"': order}
        source = f"covey_kept\n  WHERE day IS NOT NULL AND ({paid}) IS NOT NULL"
        yield "covey_money", select(exact, source, "customer", "day")

    @cached_property
    def _sums(self) -> dict[str, str]:
        return self.rules.money.sums(bool(self._statuses or self.rules.series))

    @property
    def _per_minor_unit(self) -> str:
        if not self.rules.money.cents:
            return ""
        code = self.log.currency if self.rules.currency_column else None
        return f" / {literal(MINOR_UNITS.get(code or '', 100))}"

    def _entries(self) -> Steps:
        """Yield the steps that end in `covey_entries`, with the period's first and last day."""
        money, parts = self.rules.money, []
        refund = "refund" if "refund" in money.columns else "amount"
        roles = {"paid": "amount", "off": "discount", "back": refund}
        for name in (name for name in roles if name in self._sums):
            bought, amount, rows = "bought", "paid", "covey_money"
            if name != "paid":
                bought, amount, rows = "FALSE", f"-{name}", f"covey_money WHERE {name} <> 0"
            day, discount = "day", {"paid": "discount", "off": "off", "back": "0"}[name]
            if roles[name] in money.repeated:
                day, rows = "MIN(day)", f'{rows} GROUP BY customer, "order", {name}'
                rows += ", bought" if name == "paid" else ""
                discount = f"AVG({discount})"
            head = f'customer, "order", {day} AS day, {bought} AS bought, {amount} AS amount'
            parts.append(f"SELECT {head}, {discount} AS discount FROM {rows}")
        yield "covey_lines", "\n  UNION ALL ".join(parts)

        # As in `assign`, a later as-of date holds for as long as nothing is bought.
        fitted = f"WHEN {self.log.last_date.toordinal()} THEN {self.log.as_of.toordinal()}"
        last = f"SELECT CASE MAX(day) {fitted} ELSE MAX(day) + 1 END AS as_of FROM covey_rows"
        given = f"SELECT {self.as_of.toordinal()} AS as_of" if self.as_of else None
        period = {"first_day": f"as_of - {self.log.window}"}
        yield "covey_period", select(period, f"({given or last}) AS period", "as_of")

        # A model without stages looks at the window alone.
        inside = "day <= as_of" if self.log.stages else "day BETWEEN first_day AND as_of"
        lines = f"covey_lines CROSS JOIN covey_period\n  WHERE {inside} GROUP BY {_ENTRY}"
        totals = {"amount": "SUM(amount)", "discount": "SUM(discount)"}
        yield "covey_entries", select(totals, lines, _ENTRY)

    def _measures(self, names: Iterable[str]) -> Steps:
        entries = "covey_entries"
        if self.log.stages:
            yield from _earlier_refunds_moved()
            entries = "covey_moved"
        supplied = {
            "age": "as_of - day",
            "in_window": "day >= first_day",
            "weight": f"ROUND({WHOLE_WEIGHT} * POWER(5e-1, {_halvings('as_of - day')}))",
            "is_first": "TRUE",
        }
        yield "covey_aged", select(supplied, f"{entries} CROSS JOIN covey_period", _ENTRY, _SUMS)
        columns = f"({select(ENTRY_COLUMNS, 'covey_aged', '*')}) AS entries"
        measures = {name: _rounded(name) for name in names}
        buyers = f"{columns}\n  GROUP BY customer HAVING MIN(purchase_age) IS NOT NULL"
        yield "covey_measures", select(measures, buyers, "customer")

        # Addresses are usually written in small letters, and names with capitals.
        usual = "CASE WHEN customer LIKE '%@%' THEN MAX(spelling) ELSE MIN(spelling) END"
        fault = f"COALESCE(MIN(fault), {self._doubt})" if self._doubt else "MIN(fault)"
        people = "covey_kept WHERE customer IS NOT NULL GROUP BY customer"
        yield "covey_people", select({"spelling": usual, "fault": fault}, people, "customer")

    @property
    def _doubt(self) -> str | None:
        """A fault for everyone, where a model that saved no rules may have counted totals once."""
        if (
            self.log.rules
            or self._role("amount_per")
            or not all(map(self._role, ("order", "amount")))
        ):
            return None
        orders = (
            "SELECT SIGN(COUNT(*) - 1) AS is_long, COUNT(DISTINCT paid) AS sums "
            'FROM covey_money WHERE bought GROUP BY customer, "order"'
        )
        even = "SUM(CASE WHEN sums = 1 THEN is_long ELSE 0 END)"
        repeats = f"{even} >= {NEARLY_ALL} * SUM(is_long) AND {even} > {USUAL} * COUNT(*)"
        advice = text_literal("Each line may repeat its order's total: segment these orders again")
        return f"(SELECT CASE WHEN {repeats} THEN {advice} END FROM ({orders}) AS orders)"


def _earlier_refunds_moved() -> Steps:
    """Yield the steps of `measures.with_earlier_refunds_moved`. Only the days' sums matter."""
    entries = "covey_entries CROSS JOIN covey_period"
    earlier = f"SELECT customer FROM {entries} WHERE bought AND day < first_day"
    running = "OVER (PARTITION BY customer ORDER BY day)"
    days = f"{entries}\n  WHERE day >= first_day AND customer IN ({earlier}) GROUP BY customer, day"
    yield (
        "covey_balances",
        select({"balance": f"SUM(SUM(amount)) {running}"}, days, "customer, day"),
    )
    deficit = f"MAX(CASE WHEN balance < 0 THEN -balance ELSE 0 END) {running}"
    yield "covey_deficits", select({"deficit": deficit}, "covey_balances", "customer, day")
    excess = f"deficit - COALESCE(LAG(deficit) {running}, 0)"
    yield "covey_excess", select({"excess": excess}, "covey_deficits", "customer, day")
    rows = "FROM covey_excess CROSS JOIN covey_period WHERE excess > 0"
    yield (
        "covey_moved",
        f"SELECT {_ENTRY}, {_SUMS} FROM covey_entries"
        f"\n  UNION ALL SELECT customer, NULL, day, FALSE, excess, 0 {rows}"
        f"\n  UNION ALL SELECT customer, NULL, first_day - 1, FALSE, -excess, 0 {rows}",
    )


def _halvings(age: str) -> str:
    return f"CAST({age} AS DOUBLE PRECISION) / {HALF_LIFE}"


def _rounded(name: str) -> str:
    measure = MEASURES[name]
    if measure.decimals is None:
        return measure.aggregation
    scale = 10**measure.decimals  # PostgreSQL rounds a float only to a whole number.
    return f"ROUND(({measure.aggregation}) * {scale}) / {scale}"
