"""The preparation's arithmetic as SQL that SQLite, DuckDB and PostgreSQL all read."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from covey.export.sql_text import (
    SOURCE,
    cell_text,
    day_number,
    literal,
    lower_cases,
    lowered_spellings,
    text_list,
    text_literal,
)
from covey.features.matrix import ANSWERS
from covey.features.preparation import Level
from covey.tables.cells import MISSING
from covey.tables.databases import identifier


def minus(expression: str, value: float) -> str:
    return f"{expression} {'+' if value < 0 else '-'} {literal(abs(value))}"


def _text(column: str) -> str:
    return f"LOWER({cell_text(column)})"


@dataclass(frozen=True)
class SqlArithmetic:
    """An `Arithmetic[str]`."""

    complete: bool  # No value is ever missing, as in the output of `covey rfm`
    levels: Mapping[str, Sequence[Level]]  # Of each category column
    source: str = ""  # The table with its alias, which a rolling date needs
    for_sqlite: bool = True  # And for DuckDB, which reads the same query

    def number(self, column: str) -> str:
        # PostgreSQL casts no boolean to a number. A table loaded from CSV keeps `NA` as text.
        cell, text = f"{SOURCE}.{identifier(column)}", _text(column)
        if self.complete:
            return self._as_number(cell, column)
        return (
            f"CASE WHEN {text} = 'true' THEN 1 WHEN {text} = 'false' THEN 0 "
            f"WHEN {text} NOT IN {text_list(MISSING)} THEN {self._as_number(text, column)} END"
        )

    def _as_number(self, value: str, column: str) -> str:
        number = f"CAST({value} AS DOUBLE PRECISION)"
        if not self.for_sqlite:
            return number
        # SQLite casts any text by its first digits, but the result equals only a plain number.
        stop = self._stop("number", column)
        return f"CASE WHEN {number} <> {value} THEN {stop} ELSE {number} END"

    def _stop(self, kind: str, column: str) -> str:
        """Return an expression that ends the query with an error, which quotes the cell."""
        cause = f"{text_literal(f'Not a plain {kind} in {column}: ')} || {cell_text(column)}"
        if self.for_sqlite:  # It has no RAISE in a query, and no cast fails.
            cause = f"JSON_EXTRACT('{{}}', '$ ' || {cause})"
        return f"CAST({cause} AS DOUBLE PRECISION)"

    def days_before(self, column: str, day: date, rolling: bool = False) -> str:
        written = f"COALESCE({day_number(cell_text(column))}, {self._stop('date', column)})"
        days = self._if_present(column, f"({day.toordinal()} - {written})")
        if not rolling:
            return days
        later = f"(SELECT {days} AS covey_days FROM {self.source}) AS dates WHERE covey_days < 0"
        return f"({days} - (SELECT COALESCE(MIN(covey_days), 0) FROM {later}))"

    def points(self, column: str, answers: Mapping[str, float], otherwise: float | None) -> str:
        branches = []
        for point in dict.fromkeys(answers.values()):
            own = [text for text in answers if answers[text] == point]
            own += [number for text in own for number in _as_float(text)]
            branches.append(f"WHEN {_text(column)} IN {lower_cases(own)} THEN {literal(point)}")
        rest = "" if otherwise is None else f" ELSE {literal(otherwise)}"
        return f"CASE {' '.join(branches)}{rest} END"

    def without(self, value: str, codes: tuple[float, ...]) -> str:
        return f"CASE WHEN {value} NOT IN ({', '.join(map(literal, codes))}) THEN {value} END"

    def fill(self, value: str, default: float) -> str:
        return f"COALESCE({value}, {literal(default)})"

    def clip(self, value: str, low: float | None, high: float | None) -> str:
        caps = (
            f"WHEN {value} {beyond} {literal(cap)} THEN {literal(cap)}"
            for beyond, cap in (("<", low), (">", high))
            if cap is not None
        )
        return f"CASE {' '.join(caps)} ELSE {value} END"

    def root(self, value: str) -> str:
        return f"SQRT({value})"

    def rescale(self, value: str, origin: float, factor: float) -> str:
        return f"(({minus(value, origin)}) * {literal(factor)})"

    def indicator(self, column: str, level: Level, weight: float) -> str:
        if isinstance(level, str):
            holds = f"{_text(column)} IN {lower_cases(_spellings(level, self.levels[column]))}"
        else:
            holds = f"{self.number(column)} = {literal(level)}"
        return f"CASE WHEN {holds} THEN {literal(weight)} ELSE 0e0 END"

    def tick(self, column: str, level: Level, weight: float, separator: str) -> str:
        end = text_literal(separator)
        cell = f"{end} || REPLACE({_text(column)}, ' ', '') || {end}"
        ticks = lowered_spellings([f"{separator}{level}{separator}".replace(" ", "")])
        holds = " OR ".join(f"REPLACE({cell}, {tick}, '') <> {cell}" for tick in ticks)
        return f"CASE WHEN {holds} THEN {literal(weight)} ELSE 0e0 END"

    def _if_present(self, column: str, value: str) -> str:
        return f"CASE WHEN {_text(column)} NOT IN {text_list(MISSING)} THEN {value} END"


def _spellings(level: str, levels: Sequence[Level]) -> list[str]:
    """Return what loading can make of a level."""
    level = level.strip()
    spellings = {level}
    sense = _sense(level)
    if sum(_sense(str(other)) == sense for other in levels) == 1:
        spellings |= {
            sense,
            *_as_float(sense),
            *(word for word, answer in ANSWERS.items() if answer == sense),
        }
    return sorted(spellings)


def _as_float(text: str) -> list[str]:
    return [f"{text}.0"] if re.fullmatch(r"-?\d+", text) else []


def _sense(level: str) -> str:
    """Loaders store `Yes` as a boolean, and `007` as a number."""
    return ANSWERS.get(level.lower(), re.sub(r"^0+(?=\d+$)", "", level.lower()))
