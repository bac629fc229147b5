"""The one rule for cluster numbers: by falling size, ties by centre.

It rests on the clusters alone, so shuffling the rows renumbers nothing.
"""

import numpy as np

from covey.arrays import Floats, Ints


def order_by_size(sizes: Ints | Floats, centres: Floats) -> Ints:
    """The clusters from largest to smallest: `order[new]` is a cluster's old number."""
    # `lexsort` sorts by its last key first.
    return np.lexsort((*np.asarray(centres).T[::-1], -np.asarray(sizes, dtype=np.float64)))


def number_by_size(X: Floats, labels: Ints) -> Ints:
    """The same partition, numbered from 0 without gaps. Noise stays -1."""
    slots = labels + 1
    sizes = np.bincount(slots, minlength=1)
    clusters = np.flatnonzero(sizes[1:]) + 1
    # Between clusters of one size, sums sort as centres do.
    sums = np.array([np.bincount(slots, column, len(sizes))[clusters] for column in X.T])
    order = order_by_size(sizes[clusters], sums.T)
    numbers = np.full(len(sizes), -1)
    numbers[clusters[order]] = np.arange(len(clusters))
    return numbers[slots]
