"""What the verdict may rest on: the user's own numbers, and none of Covey's work."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from covey.arrays import Flags, Floats, Ints, draw_at_most

SAMPLE_ROWS = 10_000  # The smallest segment of a table still has 50 of these.
_MOST_COLUMNS = 50
_HEAP = 2.5  # Times as many rows as the values on either side


@dataclass(frozen=True)
class Evidence:
    """The numeric columns, tamed and scaled like the prepared matrix but never capped.

    Indicator columns are left out, so there may be no column. An imputed value is NaN.
    """

    values: Floats  # (rows, numeric columns)
    far: Flags | None = None  # Rows that the preparation already knows to be outliers

    def of_rows(self, rows: Flags) -> Self:
        return type(self)(self.values[rows])


@dataclass(frozen=True)
class Sample:
    """Rows in which a valley can only be the data's own, in random order."""

    rows: Ints  # Where each came from
    points: Floats


def draw_sample(evidence: Evidence, seed: int) -> Sample:
    """A bounded sample of complete rows, with the marks of rounding and counting smoothed away."""
    rng = np.random.default_rng(seed)
    total = len(evidence.values)
    rows = draw_at_most(SAMPLE_ROWS, total, rng)
    values = _useful_columns(evidence.values[rows].astype(np.float64))
    kept = np.flatnonzero(np.isfinite(values).all(axis=1))
    if not values.shape[1]:
        return Sample(rows[:0], values[:0])
    kept = kept[_originals(values[kept])]
    points = np.column_stack([_spread_ties(column, rng) for column in values[kept].T])
    return Sample(rows[kept], points - points.mean(axis=0))


def _useful_columns(values: Floats) -> Floats:
    """Drop the emptiest columns until half of the rows are complete, then constant ones."""
    known = np.isfinite(values)
    fullest = np.argsort(-known.sum(axis=0), kind="stable")
    complete = np.logical_and.accumulate(known[:, fullest], axis=1)
    columns = np.sort(fullest[complete.mean(axis=0) >= 0.5])
    rows = values[np.ix_(known[:, columns].all(axis=1), columns)]
    return values[:, columns[(rows != rows[0]).any(axis=0)]]


def _originals(values: Floats) -> Ints:
    """The rows that are no copies. Where every column is coarse, equal rows are mere chance."""
    finest = max(len(np.unique(column)) for column in values.T)
    firsts = np.unique(values, axis=0, return_index=True)[1]
    fine = finest > max(len(firsts) / 2, 50) and values.shape[1] > 1
    return np.sort(firsts) if fine else np.arange(len(values))


def _spread_ties(column: Floats, rng: np.random.Generator) -> Floats:
    """Scatter equal values over the interval that they stand for: half-way to the next ones."""
    levels, level_of, counts = np.unique(column, return_inverse=True, return_counts=True)
    steps = np.diff(levels)
    # A step far wider than those on both sides of it is a true gap, and no mark of rounding.
    steps[1:-1] = np.minimum(steps[1:-1], 2 * np.maximum(steps[:-2], steps[2:]))
    tied = counts > 1
    below, above = np.append(steps[0], steps) * tied / 2, np.append(steps, steps[-1]) * tied / 2
    spread = column + rng.uniform(-below[level_of], above[level_of])
    # Where some people round more coarsely than others, their answers form heaps.
    heaps = counts[1:-1] > _HEAP * (counts[:-2] + counts[2:]) / 2 + 3
    if heaps.sum() >= 3 and counts[1:-1][~heaps].mean() > 1.5:
        coarse = np.isin(level_of, np.flatnonzero(heaps) + 1)
        spread[coarse] = _spread_ties(column[coarse], rng)
    for end in (0, -1):
        if 2 * counts[end] > counts[tied].sum() > 0:
            pile = column == levels[end]
            spread[pile] = levels[end] + _spread_pile(column[~pile] - levels[end], counts[end], rng)
    return spread


def _spread_pile(others: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Offsets for a pile at one end of a column, such as the zeros among amounts.

    It would be a peak however finely it was rounded, so it is made as thin as the values beside it.
    """
    width = 1.5 * np.sort(np.abs(others))[min(count, len(others)) // 2]
    return rng.triangular(-width, 0, width, count)


def main_directions(points: Floats) -> Floats:
    """With columns to spare, any set of rows can be parted. Keep the principal components."""
    rows, columns = points.shape
    if columns <= _MOST_COLUMNS:
        return points
    if columns <= rows:
        return points @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_COLUMNS:]
    variances, scores = np.linalg.eigh(points @ points.T)
    return (scores * np.sqrt(np.abs(variances)))[:, -_MOST_COLUMNS:]
