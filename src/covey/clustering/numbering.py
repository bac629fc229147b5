"""The one rule for cluster numbers: by falling size, ties by centre.

It rests on the clusters alone, so shuffling the rows renumbers nothing.
"""

from collections import Counter

import numpy as np

from covey.arrays import Floats, Ints


def order_by_size(sizes: Ints | Floats, centres: Floats) -> Ints:
    """Return the clusters from largest to smallest: `order[new]` is a cluster's old number."""
    if len(set(sizes.tolist())) == len(sizes):
        return sizes.argsort()[::-1]
    rows = np.asarray(centres)
    keys = np.column_stack([-np.asarray(sizes, dtype=np.float64), rows[:, :1]]).tolist()
    # Wide centres are slow to compare, so the other columns are read only where they must decide.
    peers = Counter(map(tuple, keys))
    keys = [key + rows[c].tolist() if peers[tuple(key)] > 1 else key for c, key in enumerate(keys)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def number_by_size(X: Floats, labels: Ints, weights: Floats | None = None) -> Ints:
    """Return the same partition, numbered from 0 without gaps. Noise stays -1."""
    slots = labels + 1
    counts = np.bincount(slots, minlength=1)
    clusters = np.flatnonzero(counts[1:]) + 1
    sizes = (counts if weights is None else np.bincount(slots, weights))[clusters]
    # Between clusters of one size, sums sort as centres do. The others need none.
    _, which, peers = np.unique(sizes, return_inverse=True, return_counts=True)
    tied = np.zeros(len(counts), dtype=bool)
    tied[clusters] = peers[which] > 1
    rows = np.flatnonzero(tied[slots])
    values = X.take(rows, axis=0) * (1.0 if weights is None else weights[rows, None])
    places = np.cumsum(counts[1:] > 0)[labels[rows]] - 1
    sums = np.stack([np.bincount(places, column, len(clusters)) for column in values.T], axis=1)
    numbers = np.full(len(counts), -1)
    numbers[clusters[order_by_size(sizes, sums.astype(np.float64))]] = np.arange(len(clusters))
    return numbers[slots]
