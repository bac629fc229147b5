"""The role of each column of a table, from its header and its values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from covey.features import headers
from covey.wording import counted

Kind = Literal["id", "row number", "number", "category", "date", "free text", "constant", "sparse"]

NEARLY_UNIQUE = 0.9  # An export may hold a few rows twice
_FEW = 30  # A column with no more values than this may be a set of codes
_PROSE = 60  # Characters in the average cell, past which text is prose
_SPARSE = 0.05  # With fewer of its cells filled, a column would mostly hold our own stand-in
_UNLIKELY = 15  # Expected repeats. A measurement has none of them once in three million tables.


@dataclass(frozen=True)
class Role:
    column: str
    kind: Kind
    reason: str = ""
    distinct: float = 0.0  # Distinct values, as a share of the rows
    guessed: bool = False  # Only its values make it an id, so it may be a measurement after all


def find_role(column: pl.Series) -> Role:
    values = column.drop_nulls()
    count = values.n_unique()
    if values.dtype == pl.String and count <= _FEW:
        count = values.unique().str.to_lowercase().n_unique()
    kind, reason = _judge(values, count)
    if kind in ("number", "category") and len(values) < _SPARSE * len(column):
        kind, reason = "sparse", f"only {counted(len(values), 'row')} have a value"
    guessed = kind == "number" and _pattern_of_ids(values, count)
    if guessed:
        kind, reason = guessed
    return Role(column.name, kind, reason, count / len(column), bool(guessed))


def _judge(values: pl.Series, count: int) -> tuple[Kind, str]:
    if count <= 1:
        return "constant", "it has only one value" if count else "it is empty"
    if values.dtype == pl.Date:
        return "date", "it holds dates"
    if values.dtype.is_numeric() and headers.names_identifier(values.name):
        return "id", "it is named as an identifier"
    if values.dtype.is_numeric():
        return _judge_numbers(values, count) if values.dtype.is_integer() else ("number", "")
    return _judge_text(values.cast(pl.String), count)


def _judge_numbers(values: pl.Series, count: int) -> tuple[Kind, str]:
    name, all_differ = values.name, count == len(values)
    if headers.names_row_number(name) and all_differ:
        return "row number", "it numbers the rows"
    hardly_repeat = headers.names_thing(name) and count >= NEARLY_UNIQUE * len(values)
    long = _digits(values) >= 4 or (values >= 1_000_000).all()
    if hardly_repeat or (long and headers.names_label(name)):
        return "id", "it is named as an identifier"
    if headers.names_code(name) and count <= _FEW and not all_differ:
        return "category", "its name and its few whole numbers suggest codes"
    return "number", ""


def _judge_text(values: pl.Series, count: int) -> tuple[Kind, str]:
    name = values.name
    varied = count == len(values) or count > max(_FEW, len(values) / 2)
    if headers.names_comment(name):
        return "free text", "it is named as a comment"
    if headers.names_person(name):
        return "id", "it names people or where they live"
    if headers.names_identifier(name):
        return "id", "it is named as an identifier"
    if headers.names_label(name) and (varied or count > _FEW or values.str.contains("@").any()):
        return "id", "it is named as an identifier"
    if values.str.len_chars().to_numpy().mean() > _PROSE:
        return "free text", "it holds long text"
    if not varied:
        return "category", ""
    spaced = values.str.contains(" ", literal=True).any()
    return "free text" if spaced else "id", "its values hardly repeat"


def _pattern_of_ids(values: pl.Series, count: int) -> tuple[Kind, str] | None:
    """Whole numbers that never repeat, in a way that no measurement would manage."""
    if (
        count < max(len(values), 10)
        or not values.dtype.is_integer()
        or headers.names_measure(values.name)
    ):
        return None
    numbers, named = values.cast(pl.Float64).to_numpy(), not headers.is_placeholder(values.name)
    if (np.diff(numbers) == 1).all() and (numbers[0] in (0, 1) or (named and numbers[0] > 0)):
        return ("row number" if numbers[0] <= 1 else "id"), "it numbers the rows"
    if named and (_expected_repeats(numbers) > _UNLIKELY or _digits(values) >= 10):
        return "id", "it holds whole numbers that never repeat"
    return None


def _digits(values: pl.Series) -> int:
    """The number of digits, if every value has the same."""
    low, high = values.cast(pl.Float64).quantile([0.0, 1.0])
    widths = {len(f"{bound:.0f}") for bound in (low, high)}
    return widths.pop() if len(widths) == 1 and (low or 0) >= 0 else 0


def _expected_repeats(numbers: np.ndarray) -> float:
    """How many equal pairs a measurement that is spread this densely would have."""
    run = 8
    spans = np.diff(np.sort(numbers)[::run])
    return float((run * (run - 1) / 2 / np.maximum(spans, run)).sum())
