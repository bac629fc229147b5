"""The cosine metric: between rows and centres of unit length, Euclidean distance ranks as it does.

So spherical k-means runs on the same kernels. It only keeps the centres at unit length.
"""

from typing import Any, Literal

import numpy as np

from covey.arrays import Floats, Ints, float_type
from covey.kernels.pool import for_ranges
from covey.kernels.rows import scale_to_unit_length
from covey.kernels.sparse import with_repeats_summed

Metric = Literal["euclidean", "cosine"]

_PART_CELLS = 2**18


def unit_length(X: Any) -> Any:
    """Return a copy of an array or sparse matrix with rows of unit length. Zero rows stay zero."""
    if isinstance(X, np.ndarray):
        scaled = np.empty(X.shape, float_type(X))
        for_ranges(
            lambda start, stop: _scale_dense(X[start:stop], scaled[start:stop]),
            len(X),
            1 + _PART_CELLS // X.shape[1],
        )
        return scaled
    matrix = with_repeats_summed(X).astype(float_type(X))
    matrix.eliminate_zeros()
    scale_to_unit_length(matrix.data, matrix.indptr, matrix.data)
    return matrix


def zero_rows(X: Any) -> Ints:
    """Return the rows of a matrix from `unit_length` that have no direction.

    They are equally far from every centre, so they join the first, and must not shape any.
    """
    if not isinstance(X, np.ndarray):
        return np.flatnonzero(np.diff(X.indptr) == 0)
    rows = np.flatnonzero(X[:, 0] == 0)
    return rows[~X[rows].any(axis=1)]


def _scale_dense(X: Any, out: Floats) -> None:
    values = np.require(X, out.dtype, ("C", "A")).view(np.ndarray).reshape(-1)
    values.flags.writeable = False  # One compiled kernel then serves read-only input too.
    scale_to_unit_length(values, np.arange(len(X) + 1) * X.shape[1], out.reshape(-1))


def unit_centres(centres: Floats, single: bool) -> Floats:
    """Return the centres at unit length, rounded to float32 if `single`. None is left at zero."""
    scaled = unit_length(centres)
    scaled[~scaled.any(axis=1), 0] = 1
    return scaled.astype(np.float32).astype(np.float64) if single else scaled
