"""Columns that mean other numbers than they hold: scales, bands, tick boxes and missing codes."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from covey.features import headers
from covey.features.matrix import as_text, commonest_levels, level_counts, listed_ticks
from covey.features.privacy import FEWEST_MEMBERS
from covey.tables.cells import is_missing
from covey.tables.names import name_words
from covey.tables.vocabulary import says, section

Answers = dict[str, float]  # Each answer's points. Of several for one point, the first is shown.

MOST_ANSWERS = 25
_FEWEST_STEPS = 3
_SEPARATORS = ";|,"  # The comma is last, as the label of a box may hold one.
_TRIED_ROWS = 5_000
_PRINTED = 0.8  # The share of ticks that are of common boxes. The rest were typed under "Other".
_BEYOND = 3  # A code is this many times as far from zero as any true value.
_CODES = (99, 999, 9999, 99_999, 999_999, 9_999_999, 99_999_999, 999_999_999)

_POINT = r"([-+]?\d\d?)"
_NUMBERED = re.compile(rf"{_POINT}(?:\W+(\D+))?|(\D+?)[ (=:]+{_POINT}\)?")
_AMOUNT = re.compile(r"(\d+(?:[,.]\d{3})*(?:\.\d+)?) ?(k\b)?")


def scale_answers(written: pl.Series) -> Answers | None:
    """Return the points of a column's answers if they are in an order, or else None."""
    spellings = as_text(written.unique()).drop_nulls().unique().sort()
    given = [text for text in spellings if not is_missing(text) or says(text, "answers.step")]
    given = [text for text in given if not says(text, "answers.unanswered")]
    if not _FEWEST_STEPS <= len(given) <= MOST_ANSWERS:
        return None
    if in_words := _in_words(given):
        return in_words
    common = {text.lower() for text in commonest_levels(written, MOST_ANSWERS)}
    found = _numbered(given) or _bands(given) or {}
    # A rare answer's own words stay out of the model, like any rare level.
    found = {t: point for t, point in found.items() if t.lower() in common or _is_bare(t)}
    return found if len(set(found.values())) >= _FEWEST_STEPS else None


def _in_words(given: Sequence[str]) -> Answers | None:
    """Number the steps that occur from 1 up. Any that may occur later go between or beyond them."""
    for scale in section("scales").values():
        steps = [line.split("|") for line in scale.strip().splitlines()]
        places = {_key(text): place for place, step in enumerate(steps) for text in step}
        if not all(_key(text) in places for text in given):
            continue
        used = sorted({places[_key(text)] for text in given})
        if len(used) < _FEWEST_STEPS:
            continue
        points = np.interp(range(len(steps)), used, range(1, len(used) + 1), 0, len(used) + 1)
        answers = {text: float(points[places[_key(text)]]) for text in given}
        unused = (place for place in range(len(steps)) if place not in used)
        later = {steps[place][0]: float(points[place]) for place in unused}
        return dict(sorted((answers | later).items(), key=lambda answer: answer[1]))
    return None


def _key(text: str) -> str:
    return " ".join(name_words(text))


def _is_bare(text: str) -> bool:
    return re.fullmatch(_POINT, text) is not None


def _numbered(given: Sequence[str]) -> Answers | None:
    """`Awful -5`, `-4` and on to `Superb +5`. `1 Single, 2 Married` numbers its levels, no more."""
    parts = [found for found in map(_NUMBERED.fullmatch, given) if found]
    words = [found[2] or found[3] for found in parts if not _is_bare(found[0])]
    if len(parts) < len(given) or not words:
        return None
    if len(words) == len(given) and sum(says(text, "answers.step") for text in words) < 2:
        return None
    answers = {found[0]: float(found[1] or found[4]) for found in parts}
    low, high = int(min(answers.values())), int(max(answers.values()))
    if high - low > 2 * len(answers):
        return None
    return answers | {str(point): float(point) for point in range(low, high + 1)}


def _bands(given: Sequence[str]) -> Answers | None:
    """`Under 18`, `18-24`, `25+`: ranges, numbered from the lowest up."""
    amounts = [list(map(_amount, _AMOUNT.findall(text.lower()))) for text in given]
    units = {word for text in given for word in re.findall(r"[^\W\d]+", text.lower())}
    units = {word for word in units if not says(word, "answers.range")}
    if len(units) > 2 or not all(1 <= len(own) <= 2 for own in amounts):
        return None
    lowest = [says(text.replace("<", "under "), "answers.under") for text in given]
    order = sorted(range(len(given)), key=lambda i: (amounts[i][0], not lowest[i]))
    bounds = [amount for i in order for amount in amounts[i]]
    ranged = any(len(own) == 2 for own in amounts) or given[order[-1]].endswith("+")
    if not ranged or bounds != sorted(bounds):
        return None
    return {given[i]: float(point) for point, i in enumerate(order, 1)}


def _amount(found: tuple[str, str]) -> float:
    digits, thousands = found
    return float(re.sub(r"[,.](?=\d{3})", "", digits)) * (1000 if thousands else 1)


def tick_answers(column: pl.Series) -> Answers | None:
    """Return what counts as a tick, if the column's one value is a mark or the box's own label."""
    levels = commonest_levels(column, 2)
    if len(levels) != 1 or column.null_count() < FEWEST_MEMBERS:
        return None
    marks = section("answers")["ticks"].split("|")
    is_label = len(_key(levels[0])) > 1 and f" {_key(levels[0])} " in f" {_key(column.name)} "
    if not (is_label or levels[0].lower() in marks):
        return None
    return dict.fromkeys([*marks, levels[0].lower()], 1.0)


def tick_separator(column: pl.Series) -> str | None:
    """Return what parts the ticks if cells list several of a few boxes, as in "Email; Phone"."""
    cells = as_text(column.drop_nulls().head(_TRIED_ROWS)).drop_nulls()
    for separator in _SEPARATORS:
        if cells.str.contains(separator, literal=True).sum() < FEWEST_MEMBERS:
            continue
        ticks = listed_ticks(cells, separator)
        boxes = level_counts(ticks).head(MOST_ANSWERS)
        # In "Austin, TX" each part has its own place, but any box may be the first that is ticked.
        parts = cells.str.splitn(separator, 2).struct.unnest()
        firsts, later = as_text(parts[:, 0]), listed_ticks(parts[:, 1], separator)
        shared = later.filter(later.is_in(boxes["level"].to_list())).unique()
        movable = shared.is_in(firsts.to_list()).sum()
        if boxes["count"].sum() >= _PRINTED * len(ticks) and 2 * movable >= max(len(shared), 1):
            return separator
    return None


def missing_codes(values: pl.Series) -> tuple[float, ...]:
    """Return the numbers, such as -999 or -1, that stand for no value in a column of others."""
    if headers.is_placeholder(values.name):
        return ()
    candidates = [-1, -9, *_CODES, *(-code for code in _CODES)]
    if not {values.min(), values.max()} & set(candidates):
        return ()
    numbers = values.cast(pl.Float64).to_numpy()
    suspects = np.isin(numbers, candidates)
    others = np.unique(numbers[~suspects])
    if len(others) <= _FEWEST_STEPS:  # -1, 0 and 1 are a scale, and 9, 29 and 99 a price list.
        return ()
    furthest, is_price = np.abs(others).max(), says(values.name, "table.price")

    def is_code(code: float, rows: int) -> bool:
        if code < 0 <= others[0]:
            return rows > 1 or code < -1
        believable = code > 0 and (is_price or (code == _CODES[0] and rows == 1))
        return abs(code) > max(_BEYOND * furthest, 9) and not believable

    codes, counts = np.unique(numbers[suspects], return_counts=True)
    return tuple(
        code for code, rows in zip(codes.tolist(), counts, strict=True) if is_code(code, rows)
    )
