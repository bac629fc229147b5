"""The role of each column of a table, from its header and values: a feature, the id, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError, OptionError
from covey.features import headers
from covey.features.answers import (
    MOST_ANSWERS,
    missing_codes,
    scale_answers,
    tick_answers,
    tick_separator,
)
from covey.features.headers import names_no_measurement, rank_as_id
from covey.features.matrix import commonest_levels, listed_ticks
from covey.features.preparation import NumberFeature
from covey.features.privacy import FEWEST_MEMBERS, is_personal
from covey.mentions import mention
from covey.options import Options
from covey.tables import Table
from covey.tables.column_types import holds_dates
from covey.tables.names import find_name, match_name
from covey.wording import counted

RoleKind = Literal[
    "id", "row number", "number", "category", "date", "free text", "constant", "sparse", "result"
]

NEARLY_UNIQUE = 0.9  # An export may hold a few rows twice
_FEW = 30  # A column with no more values than this may be a set of codes
_PROSE = 60  # Characters in the average cell, past which text is prose
_SPARSE = 0.05  # With fewer of its cells filled, a column would mostly hold our own stand-in
_UNLIKELY = 15  # Expected repeats. A measurement has none of them once in three million tables.
# The columns that Covey adds to a list. It is known by `segment`, a name and one of the marks.
OUR_MARKS = ("fit", "borderline", "outlier", "imputed")
_OUR_NAMES = ("name", "segment_name")
_OUR_OTHERS = ("holdout", "stage", "buy_chance", "expected_spend")
_PERSONAL = "it holds people's names, logins or contact details"
_RARE = f"none of its values is shared by {FEWEST_MEMBERS} rows"


@dataclass(frozen=True)
class Role:
    column: str
    kind: RoleKind
    reason: str = ""
    distinct: float = 0.0  # Distinct values, as a share of the rows
    guessed: bool = False  # Only its values make it an id, so it may be a measurement after all
    roots: int | None = None  # Square roots to take, where the column's meaning settles that
    reading: NumberFeature | None = None  # How its values become numbers, unless they are that
    separator: str | None = None  # Between the ticks, where a category's cells list several

    @property
    def is_measured(self) -> bool:
        """Whether a feature is a quantity or a date, and no category, scale or tick box."""
        return self.kind != "category" and not (self.reading and self.reading.answers)


def find_role(column: pl.Series, written: pl.Series | None = None) -> Role:
    """Return a column's role. `written` is the column as the source has it, if that differs."""
    role = _plain_role(column)
    name, few = column.name, round(role.distinct * len(column)) <= MOST_ANSWERS
    if role.kind in ("number", "category") and few and headers.names_earlier_label(name):
        return replace(role, kind="result", reason="it is the label of an earlier segmentation")
    if role.kind == "constant" and not is_personal(column) and (ticks := tick_answers(column)):
        reading = NumberFeature(name, 0.0, answers=ticks, otherwise=0.0)
        return replace(role, kind="number", reason="", reading=reading)
    text = column if written is None else written
    could_be_scale = role.kind in ("number", "category") and few and text.dtype == pl.String
    if could_be_scale and (answers := scale_answers(text)):
        reading = NumberFeature(name, 0.0, answers=answers)
        return replace(role, kind="number", reason="", reading=reading)
    could_list = role.kind in ("category", "free text") and column.dtype == pl.String
    if could_list and (separator := tick_separator(column)):
        if is_personal(listed_ticks(column, separator)):
            return replace(role, kind="id", reason=_PERSONAL)
        return replace(role, kind="category", reason="", separator=separator)
    if role.kind == "number" and (codes := missing_codes(column.drop_nulls())):
        return replace(role, reading=NumberFeature(name, 0.0, missing=codes))
    return role


def _plain_role(column: pl.Series) -> Role:
    values = column.drop_nulls()
    count = values.n_unique()
    if values.dtype == pl.String and count <= _FEW:
        count = values.unique().str.to_lowercase().n_unique()
    kind, reason = _judge(values, count)
    if kind in ("number", "category") and len(values) < _SPARSE * len(column):
        kind, reason = "sparse", f"only {counted(len(values), 'row')} have a value"
    if kind in ("number", "category") and is_personal(values):
        kind, reason = "id", _PERSONAL
    if kind == "category" and not commonest_levels(values, 1):
        kind, reason = "sparse", _RARE
    guessed = kind == "number" and _pattern_of_ids(values, count)
    if guessed:
        kind, reason = guessed
    return Role(column.name, kind, reason, count / len(column), bool(guessed))


def _judge(values: pl.Series, count: int) -> tuple[RoleKind, str]:
    if count <= 1:
        return "constant", "it has only one value" if count else "it is empty"
    if values.dtype == pl.Date:
        return "date", "it holds dates"
    if values.dtype.is_numeric() and headers.names_identifier(values.name):
        return "id", "it is named as an identifier"
    if values.dtype.is_numeric():
        return _judge_numbers(values, count) if values.dtype.is_integer() else ("number", "")
    return _judge_text(values.cast(pl.String), count)


def _judge_numbers(values: pl.Series, count: int) -> tuple[RoleKind, str]:
    name, all_differ = values.name, count == len(values)
    if headers.names_row_number(name) and all_differ:
        return "row number", "it numbers the rows"
    hardly_repeat = headers.names_thing(name) and count >= NEARLY_UNIQUE * len(values)
    long = _digits(values) >= 4 or (values >= 1_000_000).all()
    if hardly_repeat or (long and headers.names_label(name)):
        return "id", "it is named as an identifier"
    if headers.names_code(name) and count <= max(_FEW, len(values) / 20) and not all_differ:
        return "category", "its name and its repeating whole numbers suggest codes"
    return "number", ""


def _judge_text(values: pl.Series, count: int) -> tuple[RoleKind, str]:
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


def _pattern_of_ids(values: pl.Series, count: int) -> tuple[RoleKind, str] | None:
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


def with_columns_spelled(options: Options, names: Sequence[str]) -> Options:
    """Return the options, with each column that they name spelled as in `names`."""
    return replace(
        options,
        id=options.id and find_name(options.id, names, "id"),
        columns=_find_columns(options.columns, names, "columns"),
        ignore=_find_columns(options.ignore, names, "ignore"),
        literal=_find_columns(options.literal, names, "literal"),
        compare=options.compare and find_name(options.compare, names, "compare"),
    )


def held_out_columns(options: Options) -> dict[str, str]:
    """Return the columns that may not be features, each with the option that says so."""
    named = [(name, "ignore") for name in options.ignore]
    named += [(name, option) for option, name in options.given(("id", "compare")).items()]
    return dict(named)


def _find_columns(wanted: Sequence[str], names: Sequence[str], option: str) -> tuple[str, ...]:
    whole = match_name(",".join(wanted), names) if len(wanted) > 1 else None
    if whole:  # A header with a comma in it, which the option took for a list
        return (whole,)
    return tuple(dict.fromkeys(find_name(name, names, option) for name in wanted))


def choose_columns(table: Table, options: Options) -> tuple[list[Role], str | None, list[Decision]]:
    """Return the features, the id column, and the reasons for any column that is neither."""
    held_out = held_out_columns(options)
    for name in options.columns:
        if name in held_out:
            both = mention("columns", held_out[name])
            raise OptionError(f"{name!r} is in both {both}. Drop one.")
    frame = table.collect()
    if frame.height == 1:
        raise ColumnError("There is only one row, so there is nothing to segment. Give more rows.")
    written = table.written()
    roles = [_role(table, column, written[column.name], options) for column in frame]
    roles = _with_order_dates(_without_our_own(roles))
    candidates = [role for role in roles if role.column not in held_out]
    if options.columns:
        by_name = {role.column: role for role in roles}
        candidates = [_as_feature(by_name[name], frame[name]) for name in options.columns]
    features = _usable(candidates, requested=bool(options.columns))
    if not features:
        raise ColumnError(_nothing_usable(candidates))
    used = {role.column for role in features}
    others = [role for role in roles if role.column not in used]
    id_column = options.id or _best_id([role for role in others if role.column != options.compare])
    unused = [role for role in candidates if role.column not in used]
    return features, id_column, _decisions(features, unused, id_column)


def _role(table: Table, column: pl.Series, written: pl.Series, options: Options) -> Role:
    """A stray word among numbers stops the run, unless the column would not be used anyway."""
    role = find_role(column, written)
    is_feature = role.kind in ("number", "category")
    if column.name in options.literal and is_feature and column.dtype.is_numeric():
        return replace(role, kind="number", reason="", reading=None)
    if role.reading and role.reading.answers:
        return role
    try:
        table.check_numbers([column.name])
    except ColumnError:
        if column.name in options.columns:
            raise
        if holds_dates(column, table.options, numbered=False, saved=table.saved):
            return replace(role, kind="date", reason="it holds dates")
        left_out = options.columns or column.name in held_out_columns(options)
        if not (left_out or names_no_measurement(column.name)):
            raise
    return role


def _without_our_own(roles: list[Role]) -> list[Role]:
    names = {role.column for role in roles}
    if not ("segment" in names and names & set(_OUR_NAMES) and names & set(OUR_MARKS)):
        return roles
    ours = ("segment", *_OUR_NAMES, *OUR_MARKS, *_OUR_OTHERS)
    reason = "Covey wrote it in an earlier run"
    return [replace(r, kind="result", reason=reason) if r.column in ours else r for r in roles]


def _with_order_dates(roles: list[Role]) -> list[Role]:
    """Return the roles, with the date of the last order as the recency unless that is given."""
    own = [role for role in roles if headers.customer_measure(role.column) == "recency"]
    dates = [role for role in own if role.kind == "date"]
    if not dates or any(role.kind == "number" for role in own):
        return roles
    recency = replace(dates[0], reading=NumberFeature(dates[0].column, 0.0, rolling=True))
    return [recency if role is dates[0] else role for role in roles]


def _usable(roles: list[Role], *, requested: bool) -> list[Role]:
    kinds = ("number", "category", "date") if requested else ("number", "category")
    usable = [role for role in roles if role.kind in kinds or role.reading]
    return usable or [replace(role, kind="number", reason="") for role in roles if role.guessed]


def _as_feature(role: Role, column: pl.Series) -> Role:
    """Return the role of a column that the user named, unless it would give people away."""
    if role.kind in ("number", "category", "date", "constant"):
        return role
    if is_personal(column):
        raise ColumnError(
            f"{column.name!r} cannot be a feature: {_PERSONAL}, which would end up in the report "
            f"and the model. Take it out of {mention('columns')}, or replace its values with "
            "codes. If they are brands, products or places, call the column 'Brand' or 'City'."
        )
    if column.dtype.is_numeric() and not headers.names_earlier_label(column.name):
        return replace(role, kind="number", reason="")
    if not commonest_levels(column, 1):
        return replace(role, kind="sparse", reason=_RARE)
    return replace(role, kind="category", reason="")


def _best_id(roles: list[Role]) -> str | None:
    """A position in the file is no id: next month it belongs to somebody else."""
    ids = [role for role in roles if role.kind == "id" and role.distinct >= NEARLY_UNIQUE]
    names = [role for role in roles if role.kind == "free text" and role.distinct == 1]
    ranked = sorted(ids, key=lambda role: (rank_as_id(role.column), -role.distinct))
    return next((role.column for role in ranked or names[:1]), None)


def _nothing_usable(roles: list[Role]) -> str:
    reasons = "; ".join(f"{role.column!r}: {role.reason}" for role in roles[:8])
    return (
        f"No column can be used to tell rows apart ({reasons or 'the options leave none'}). "
        f"Covey needs numbers or categories that vary; name others with {mention('columns')}."
    )


def _decisions(features: list[Role], unused: list[Role], id_column: str | None) -> list[Decision]:
    decisions = []
    for role in unused:
        if role.column == id_column:
            choice = f"Took {role.column!r} as the id, not a feature"
            decisions.append(Decision(choice, role.reason, mention("id")))
        else:
            option = None if role.kind == "constant" else mention("columns")
            decisions.append(Decision(f"Did not cluster on {role.column!r}", role.reason, option))
    return decisions + [
        Decision(f"Treated {role.column!r} as a category", role.reason, mention("literal"))
        for role in features
        if role.kind == "category" and role.reason
    ]
