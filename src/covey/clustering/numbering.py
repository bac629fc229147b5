"""The one rule for cluster numbers: by falling size, ties by centre.

It rests on the clusters alone, so shuffling the rows renumbers nothing.
"""

import numpy as np

from covey.arrays import Floats, Ints


def order_by_size(sizes: Ints | Floats, centres: Floats) -> Ints:
    """The clusters from largest to smallest: `order[new]` is a cluster's old number."""
    # `lexsort` sorts by its last key first.
    return np.lexsort((*np.asarray(centres).T[::-1], -np.asarray(sizes, dtype=np.float64)))


def number_by_size(X: Floats, labels: Ints, weights: Floats | None = None) -> Ints:
    """The same partition, numbered from 0 without gaps. Noise stays -1."""
    slots = labels + 1
    counts = np.bincount(slots, minlength=1)
    clusters = np.flatnonzero(counts[1:]) + 1
    sizes = (counts if weights is None else np.bincount(slots, weights))[clusters]
    sums = np.zeros((len(clusters), 0))
    if len(np.unique(sizes)) < len(sizes):  # Between clusters of one size, sums sort as centres do.
        columns = (X if weights is None else X * weights[:, None]).T
        sums = np.column_stack([np.bincount(slots, column)[clusters] for column in columns])
    numbers = np.full(len(counts), -1)
    numbers[clusters[order_by_size(sizes, sums)]] = np.arange(len(clusters))
    return numbers[slots]
