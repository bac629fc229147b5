"""Assigners that hold no real row, because they are saved and passed around.

`condense` follows Hart's condensed nearest neighbours, with averages in the place of rows.
"""

import numpy as np
from msgspec.structs import replace

from covey.arrays import Flags, Floats, Ints
from covey.clustering.assigners import (
    NOISE,
    Assigner,
    CentreAssigner,
    ComponentAssigner,
    PointAssigner,
)
from covey.clustering.neighbours import nearest_neighbours

MOST_POINTS = 10_000
_MOST_AVERAGES = 1_000
_ROUNDS, _IDLE_ROUNDS = 40, 6
_MANY_ROWS, _FEW_ROUNDS = 50_000, 5  # Each round is then slow, and the first few gain most.
_MOST_TRIED = 2_000  # New points in a round
_SLACK = 1.25  # Averages lie further in than a group's outer rows, so they must reach further.


def condense(
    X: Floats, labels: Ints, seed: int, fewest: int, radius: float | None = None
) -> PointAssigner:
    """Return an assigner of averages of `fewest` rows or more, or of all in a smaller group.

    It starts from patches of each group, and adds averages near the rows that they label wrongly.
    Groups are numbered without gaps. With a `radius`, rows far from every point are noise.
    """
    rng = np.random.default_rng(seed)
    points, marks = _averages(X[labels != NOISE], labels[labels != NOISE], fewest, rng)
    gaps, nearest = _closest(points, X)
    reach, idle = _SLACK * radius if radius else np.inf, 0

    def is_right(given: Ints, gaps: Floats) -> Flags:
        return np.where(gaps > reach, NOISE, given) == labels

    for _ in range(_FEW_ROUNDS if len(X) > _MANY_ROWS else _ROUNDS):
        right = is_right(marks[nearest], gaps)
        rows = rng.permutation(np.flatnonzero(~right))
        # One row for each point at fault, since its new point may well put the others right.
        rows = rng.permutation(rows[np.unique(nearest[rows], return_index=True)[1]])
        rows = rows[: min(MOST_POINTS - len(points), _MOST_TRIED)]
        if not len(rows) or idle == _IDLE_ROUNDS or len(X) < fewest:
            break
        tried = _averages_near(X, rows, fewest, rng)
        new_gaps, new_nearest = _closest(tried, X)
        gained = is_right(labels[rows][new_nearest], new_gaps).astype(int) - right
        helps = np.bincount(new_nearest, gained * (new_gaps < gaps), len(rows)) > 0
        idle = 0 if helps.any() else idle + 1
        if helps.any():
            drawn = np.flatnonzero(new_gaps < gaps)  # No other row can change its point.
            new_gaps, new_nearest = _closest(tried[helps], X[drawn])
            closer = new_gaps < gaps[drawn]
            nearest[drawn[closer]] = len(points) + new_nearest[closer]
            gaps[drawn[closer]] = new_gaps[closer]
            points, marks = np.vstack([points, tried[helps]]), np.append(marks, labels[rows[helps]])
    used = np.unique(nearest[gaps <= reach] if (gaps <= reach).any() else nearest)
    return PointAssigner(points[used], _without_gaps(marks[used]), reach if radius else None)


def blur_small_groups(assigner: Assigner, X: Floats, labels: Ints, fewest: int) -> Assigner:
    """Return the assigner with the middle of each group of under `fewest` rows moved off them.

    It goes to the coarsest grid on which every row keeps its label.
    """
    small = np.bincount(labels + 1)[1:] < fewest
    if not small.any():
        return assigner
    if isinstance(assigner, CentreAssigner):
        field, moved = "centres", small
    elif isinstance(assigner, ComponentAssigner):
        field, moved = "means", small
    else:
        field, moved = "points", np.append(small, False)[assigner.labels]
    exact, spread = getattr(assigner, field), np.where(X.std(axis=0) > 0, X.std(axis=0), 1.0)
    for halvings in range(1, 30):
        step = spread / 2**halvings
        on_grid = np.where(moved[:, None], (np.floor(exact / step) + 0.5) * step, exact)
        blurred = replace(assigner, **{field: on_grid})
        if np.array_equal(blurred.assign(X), labels):
            return blurred
    return assigner


def _averages(
    X: Floats, labels: Ints, fewest: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return the means of small patches of rows, each within one group, and their labels."""
    patch = max(fewest, len(X) // _MOST_AVERAGES)
    means = [_patch_means(X[labels == group], patch, rng) for group in range(labels.max() + 1)]
    return np.vstack(means), np.repeat(np.arange(len(means)), [len(part) for part in means])


def _patch_means(X: Floats, patch: int, rng: np.random.Generator) -> Floats:
    seeds = rng.choice(len(X), max(len(X) // patch, 1), replace=False)
    return X[nearest_neighbours(X, min(patch, len(X)), queries=X[seeds])[1]].mean(axis=1)


def _averages_near(X: Floats, rows: Ints, fewest: int, rng: np.random.Generator) -> Floats:
    """Return for each of the rows a mean of `fewest` neighbours, picked in turn to lie near it."""
    near = X[nearest_neighbours(X, min(4 * fewest, len(X)), queries=X[rows])[1]]
    offsets, total = near - X[rows, None], np.zeros_like(X[rows])
    each, taken = np.arange(len(rows)), np.zeros(near.shape[:2], dtype=bool)
    for _ in range(fewest):
        # Chance lets a later round try another average, where this one does not help.
        misses = np.square(total[:, None] + offsets).sum(axis=2) * rng.uniform(1, 3, taken.shape)
        pick = np.where(taken, np.inf, misses).argmin(axis=1)
        taken[each, pick] = True
        total += offsets[each, pick]
    return X[rows] + total / fewest


def _closest(points: Floats, X: Floats) -> tuple[Floats, Ints]:
    distances, indices = nearest_neighbours(points, 1, queries=X)
    return distances[:, 0], indices[:, 0]


def _without_gaps(labels: Ints) -> Ints:
    return np.unique(np.append(labels, NOISE), return_inverse=True)[1][:-1] - 1
