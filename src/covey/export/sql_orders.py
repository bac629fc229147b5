"""From a table of raw orders to one row of measures for each customer, as steps of a WITH.

The steps follow `transactions/`: cells, rows, money, entries and measures. Every cell is read
through its text, so the table may hold any types. A cell that cannot be read is a `fault`, which
its customer gets in place of a segment.
"""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from covey.errors import ModelError
from covey.export.sql_text import (
    DIGITS,
    cell_text,
    day_number,
    first_true,
    is_made_of,
    literal,
    lower_cases,
    select,
    text_list,
    text_literal,
)
from covey.mentions import mention
from covey.options import NONE
from covey.parsers import split_pairs
from covey.segmentation.model import LogReading
from covey.tables.cells import MISSING
from covey.tables.vocabulary import phrases, section
from covey.transactions.currencies import MINOR_UNITS, currency_code, currency_spellings
from covey.transactions.log_roles import Status, is_named
from covey.transactions.meanings import undated, usual_meanings
from covey.transactions.measures import (
    ENTRY_COLUMNS,
    HALF_LIFE,
    MEASURES,
    MILLIONTHS,
    WHOLE_WEIGHT,
)
from covey.transactions.saved_rules import SavedRules

Steps = Iterator[tuple[str, str]]  # The name of each step, and its SELECT

_MONEY_ROLES = ("amount", "quantity", "price", "refund", "discount")
_ENTRY = 'customer, "order", day, bought'
_SUMS = "amount, discount"
_NEARLY_ALL, _USUAL = 0.95, 0.2  # Of orders, for an amount to look like a repeated total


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
        totals = map(self._role, ("amount", "refund")) if roles.get("amount_per") == "order" else ()
        return SavedRules(
            statuses={name: {} for name in named} if isinstance(named, tuple) else {},
            refunded_is_zero=roles.get("refund") != NONE,
            repeated=tuple(filter(None, totals)),
            negate=bool(roles.get("negate")),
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
        """Yield the steps that end in each row's customer, order, day, status and numbers."""
        money = {role: name for role in _MONEY_ROLES if (name := self._role(role))}
        statuses = {f"status{at}": name for at, name in enumerate(self._statuses)}
        read = {"who": self._role("customer"), "number": self._role("order")}
        read |= {"written": self._role("date"), "currency": self.rules.currency_column}
        read |= {**money, **statuses}
        cells = {alias: cell_text(name) for alias, name in read.items() if name}
        yield "covey_cells", select(cells, self.source)

        filled = {alias: _unless_missing(alias) for alias in cells}
        filled |= {alias: _as_id(alias) for alias in ("who", "number") if alias in cells}
        filled |= {role: _as_plain(role, self.log.currency) for role in money}
        filled["written"] = _as_iso("written", self.rules.date_order)
        yield "covey_filled", select(filled, "covey_cells")

        rows = {"spelling": self._unless_guest("who"), "day": self._day("written")}
        # Without a number, a row is an order of its own.
        own = "'row ' || CAST(ROW_NUMBER() OVER () AS TEXT)"
        rows['"order"'] = f"COALESCE(number, {own})" if "number" in cells else "CAST(NULL AS TEXT)"
        rows |= {role: _as_number(role) for role in money}
        rows |= {"status": self._status(statuses), "fault": self._fault(money, statuses)}
        rows |= {"currency": "UPPER(currency)"} if "currency" in cells else {}
        yield "covey_rows", select(rows, "covey_filled")

    def _unless_guest(self, id_: str) -> str:
        words = f"REPLACE(REPLACE(LOWER({id_}), '-', ' '), '_', ' ')"
        test = f"TRIM({words}, '()') NOT IN {text_list(phrases(section('cells')['nobody']))}"
        test += f" AND {id_} NOT IN {text_list(self.rules.guests)}" if self.rules.guests else ""
        return f"CASE WHEN {test} THEN {id_} END"

    def _day(self, text: str) -> str:
        pairs = split_pairs(self._role("dates_mean"))
        missing = (dt.date.fromisoformat(day) for day in pairs if pairs[day] == "missing")
        day = day_number(text)
        for each in missing:
            day = f"NULLIF({day}, {each.toordinal()})"
        return day

    def _status(self, aliases: dict[str, str]) -> str:
        """Return a row's status. Where its columns disagree, the highest wins."""
        cases = [
            (f"{_level(alias, column)} IN {lower_cases(values)}", str(status.value))
            for status in sorted(set(Status) - {Status.SOLD}, reverse=True)
            for alias, column in aliases.items()
            if (values := [v for v, means in self._statuses[column].items() if means == status])
        ]
        return first_true(cases, str(Status.SOLD.value))

    def _fault(self, money: Iterable[str], statuses: dict[str, str]) -> str:
        tests = {"written": ("Unreadable date", f"{day_number('written')} IS NULL")}
        tests |= {role: (f"Unreadable {role}", f"{_as_number(role)} IS NULL") for role in money}
        for alias, column in statuses.items():
            known = lower_cases(["", *self._statuses[column]])
            tests[alias] = "Unknown status", f"{_level(alias, column)} NOT IN {known}"
        cases = (
            (f"{alias} IS NOT NULL AND {test}", f"'{what}: ' || {alias}")
            for alias, (what, test) in tests.items()
        )
        return first_true(cases, "CAST(NULL AS TEXT)")

    def _money(self) -> Steps:
        """Yield the steps that end in the kept rows, with their money as in `money.row_money`."""
        gross = "amount" if self._role("amount") else "price" if self._role("price") else "0"
        if self._role("quantity") and self._role("price"):
            gross = "quantity * CASE WHEN quantity < 0 THEN ABS(price) ELSE price END"
        gross = f"-({gross})" if self.rules.negate else gross
        is_refund = f"status = {Status.REFUND.value}"
        kept = [f"status < {Status.NO_SALE.value}", "spelling IS NOT NULL"]
        if self.rules.skips_opposite:
            kept.append(f"COALESCE(({gross} < 0) = ({is_refund}), TRUE)")
        if (currency := self._role("currency")) and self.rules.currency_column:
            kept.append(f"currency IN {text_list(currency_spellings(currency_code(currency)))}")
        signed = {"gross": f"CASE WHEN {is_refund} THEN -ABS({gross}) ELSE {gross} END"}
        source = f"covey_rows\n  WHERE fault IS NOT NULL OR ({' AND '.join(kept)})"
        yield "covey_kept", select({"customer": self._customer("spelling"), **signed}, source, "*")

        sums = self._sums()
        unit = f"{MILLIONTHS}{self._per_minor_unit}"
        exact = {name: f"ROUND(({value}) * {unit})" for name, value in sums.items()}
        bought = f"NOT {is_refund}" if gross == "0" else f"({sums['paid']}) > 0"
        order = '"order"' if self._role("order") else "CAST(day AS TEXT)"
        saved = f"CASE WHEN ({sums['paid']}) > 0 THEN gross - ({sums['paid']}) ELSE 0 END"
        exact |= {"bought": bought, '"order"': order, "saved": f"ROUND({saved} * {unit})"}
        source = f"covey_kept\n  WHERE day IS NOT NULL AND ({sums['paid']}) IS NOT NULL"
        yield "covey_money", select(exact, source, "customer", "day")

    def _sums(self) -> dict[str, str]:
        """Return what was `paid`, what came `back`, and a repeated discount that is still to go."""
        sums, rules = {"paid": "gross"}, self.rules
        if discount := self._role("discount"):
            size = "COALESCE(ABS(discount), 0)"
            money = f"{size} * SIGN(gross) * {literal(rules.units.get(discount, 1))}"
            taken = {
                "sum": money,
                "unit": f"{money} * ABS(quantity)",
                "percent": f"gross * {size} / 100",
                "share": f"gross * {size}",
            }[rules.discount_as]
            sums |= {"taken": taken} if discount in rules.repeated else {"paid": f"gross - {taken}"}
        paid = sums["paid"]
        if refund := self._role("refund"):
            back = f"ABS(refund) * {literal(rules.units.get(refund, 1))}"
            if self._statuses and rules.refunded_is_zero:
                unstated = f"status = {Status.REFUNDED.value} AND COALESCE(refund, 0) = 0"
                back = f"CASE WHEN {unstated} THEN {paid} ELSE {back} END"
            sums["paid"] = f"COALESCE({paid}, CASE WHEN refund <> 0 THEN 0 END)"
            sums["back"] = f"CASE WHEN {paid} < 0 THEN 0 ELSE {back} END"
        elif self._statuses and rules.refunded_is_zero:
            sums["back"] = (
                f"CASE WHEN status = {Status.REFUNDED.value} AND {paid} > 0 THEN {paid} END"
            )
        return sums

    @property
    def _per_minor_unit(self) -> str:
        if not self.rules.cents:
            return ""
        code = self.log.currency if self.rules.currency_column else None
        return f" / {literal(MINOR_UNITS.get(code or '', 100))}"

    def _customer(self, id_: str) -> str:
        """Return what all spellings of one customer share, as in `identities.spellings`."""
        folds = f"{id_} LIKE '%@%' OR {id_} LIKE '% %'"
        if self.rules.match_ids == "exact":
            return first_true([(folds, f"LOWER({id_})")], id_)
        titled = f"UPPER(SUBSTR({id_}, 1, 1)) || LOWER(SUBSTR({id_}, 2))"
        folds = "TRUE" if self.rules.match_ids else f"{folds} OR {id_} IN (UPPER({id_}), {titled})"
        number = is_made_of(id_, DIGITS), f"LTRIM({id_}, '0')"
        return first_true([number, (folds, f"LOWER({id_})")], id_)

    def _entries(self) -> Steps:
        """Yield the steps that end in `covey_entries`, with the period's first and last day."""
        sums = self._sums()
        columns = {"paid": self._role("amount"), "taken": self._role("discount")}
        columns["back"] = self._role("refund") or self._role("amount")
        parts = []
        for name in sums:
            bought, amount, rows = "bought", "paid", "covey_money"
            if name != "paid":
                bought, amount, rows = "FALSE", f"-{name}", f"covey_money WHERE {name} <> 0"
            day, discount = "day", {"paid": "saved", "taken": "taken", "back": "0"}[name]
            if columns[name] in self.rules.repeated:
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
        repeats = f"{even} >= {_NEARLY_ALL} * SUM(is_long) AND {even} > {_USUAL} * COUNT(*)"
        advice = text_literal("Each line may repeat its order's total: segment again with --like")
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


def _unless_missing(text: str, value: str | None = None) -> str:
    return f"CASE WHEN LOWER({text}) NOT IN {text_list(MISSING)} THEN {value or text} END"


def _as_id(text: str) -> str:
    """Return the id, in which 17850.0 is 17850, and words have one plain space between them."""
    bare = f"RTRIM({text}, '0')"
    is_float = f"{text} LIKE '%0' AND LTRIM({bare}, '-{DIGITS}') = '.'"
    spaced = f"REPLACE(REPLACE({text}, '\xa0', ' '), '  ', ' ')"
    return _unless_missing(text, f"CASE WHEN {is_float} THEN RTRIM({bare}, '.') ELSE {spaced} END")


def _as_plain(text: str, currency: str | None) -> str:
    """Return the text of a number, with $1,234.50 as 1234.50 if the log was in dollars."""
    plain = f"CASE WHEN {text} LIKE '%,___.%' THEN REPLACE({text}, ',', '') ELSE {text} END"
    for sign in currency_spellings(currency) if currency else ():
        plain = f"REPLACE({plain}, {text_literal(sign)}, '')"
    return _unless_missing(text, f"TRIM({plain})")


def _as_number(text: str) -> str:
    is_plain = f"{text} <> '' AND " + is_made_of(text, f"{DIGITS}.-+eE")
    return f"CASE WHEN {is_plain} THEN CAST({text} AS DOUBLE PRECISION) END"


def _as_iso(text: str, order: str | None) -> str:
    """Return the text of a date, with the likes of 1/31/2024 or 31.01.2024 written year first."""
    cases = []
    dashed = f"REPLACE(REPLACE(SUBSTR({text}, 1, 10), '/', '-'), '.', '-')"
    for year, first, second in product((2, 4), (1, 2), (1, 2)) if order in ("dmy", "mdy") else ():
        starts = 1, first + 2, first + second + 3
        fields = [
            ("'0' || " if width == 1 else "") + f"SUBSTR({text}, {start}, {width})"
            for start, width in zip(starts, (first, second, year), strict=True)
        ]
        if year == 2:
            fields[2] = f"CASE WHEN {fields[2]} < '69' THEN '20' ELSE '19' END || {fields[2]}"
        parts = dict(zip(str(order), fields, strict=True))
        shape = f"{'_' * first}-{'_' * second}-{'__ ' if year == 2 else '____'}%"
        fits = f"{dashed} || ' ' LIKE '{shape}'"
        cases.append((fits, " || '-' || ".join(parts[name] for name in "ymd")))
    return _unless_missing(
        text, first_true([*cases, (f"{dashed} LIKE '____-__-__'", dashed)], text)
    )


def _level(text: str, column: str) -> str:
    """Return a status cell as `meanings.as_levels` does, in small letters."""
    if is_named(column, "stamp"):
        return f"CASE WHEN LTRIM({text}, '0-: ') <> '' THEN 'yes' ELSE '{undated(column)}' END"
    return f"LOWER({text})"
