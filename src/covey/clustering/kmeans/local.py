"""Wraps an array or a sparse matrix as rows."""

from typing import Any

import numpy as np

from covey.arrays import Floats, float_type
from covey.clustering.kmeans.dense import DenseRows, frame_of
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows
from covey.clustering.kmeans.sparse import SparseRows
from covey.kernels.pool import for_ranges

_COPY_CELLS = 2**16


def needs_converting(X: Any) -> bool:
    """Whether X is a large array that the kernels cannot read where it lies."""
    if not isinstance(X, np.ndarray) or X.size <= _COPY_CELLS:
        return False
    return not (X.dtype in (np.float32, np.float64) and X.flags.c_contiguous)


def as_rows(X: Any) -> Floats:
    """The array in C order, and as float64 unless it is float32. Copies only if needed."""
    dtype = float_type(X)
    if not needs_converting(X):
        return np.require(X, dtype, ("C", "A"))
    copy = np.empty(X.shape, dtype)
    step = 1 + _COPY_CELLS // X.shape[1]  # Blocks that fit the cache transpose much faster.
    for_ranges(lambda start, stop: np.copyto(copy[start:stop], X[start:stop]), len(X), step)
    return copy


def local_rows(X: Any, weights: Floats = UNWEIGHTED, near: Floats | None = None) -> LocalRows:
    """Rows for the drivers. `near` gives centres that they will be measured against."""
    if not isinstance(X, np.ndarray):
        return SparseRows(X, weights)
    X = as_rows(X)
    frame = None if near is None else frame_of(np.concatenate([near[:8], X[:1]]))
    return DenseRows(X, weights, frame)
