"""Keep a bounded set of labelled rows that gives the other rows their labels again."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.neighbours import nearest_neighbours
from covey.clustering.rules import NOISE, PointRule

MOST_POINTS = 10_000
_FIRST_POINTS = 2_000
_ROUNDS = 12


def condense(X: Floats, labels: Ints, seed: int, reach: float | None = None) -> PointRule:
    """Hart's method, in batches: start with a sample, and add rows that it labels wrongly.

    Groups are numbered without gaps. `reach` grows, if it must, to cover every row in a group.
    """
    rng = np.random.default_rng(seed)
    one_of_each = np.unique(labels, return_index=True)[1]
    kept = np.union1d(one_of_each, _some(np.arange(len(X)), _FIRST_POINTS, rng))
    for rounds_left in reversed(range(_ROUNDS)):
        distances, rows = nearest_neighbours(X[kept], 1, queries=X)
        gaps, nearest = distances[:, 0], rows[:, 0]
        # A row that equals a stored one cannot be helped by storing it too.
        wrong = (labels[kept[nearest]] != labels) & (gaps > 0)
        if reach is not None:
            wrong |= (gaps > reach) & (labels != NOISE)
        room = min(MOST_POINTS - len(kept), _FIRST_POINTS)
        if not (wrong.any() and room > 0 and rounds_left):
            break
        kept = np.union1d(kept, _some(np.flatnonzero(wrong), room, rng))
    if reach is not None:
        reach = float(gaps[labels != NOISE].max(initial=reach))
    points, firsts = np.unique(X[kept], axis=0, return_index=True)
    return PointRule(points, _without_gaps(labels[kept[firsts]]), reach)


def _some(rows: Ints, most: int, rng: np.random.Generator) -> Ints:
    return rng.choice(rows, min(len(rows), most), replace=False)


def _without_gaps(labels: Ints) -> Ints:
    return np.unique(np.append(labels, NOISE), return_inverse=True)[1][:-1] - 1
