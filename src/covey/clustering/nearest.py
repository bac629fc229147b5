"""Rows against fixed centres: the nearest one, and the distance to each."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.dense import DenseRows


def nearest_centres(X: Floats, centres: Floats) -> Ints:
    """The number of each row's nearest centre in float64, the lowest on a tie."""
    if not len(X):
        return np.empty(0, np.int32)
    run = DenseRows(np.ascontiguousarray(X, np.float64)).start(centres)
    run.label()
    return run.labels
