"""Builds SciPy's linkage matrix in the quickest way that suits the data, and cuts it."""

from functools import partial

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.linkage.scans import merge_by_matrix, merge_by_prim
from covey.clustering.linkage.single import merge_by_boruvka
from covey.clustering.linkage.ward import merge_in_rounds
from covey.clustering.tree import safe_exponent, scaled
from covey.errors import OptionError
from covey.kernels.forest import name_merges
from covey.progress import announce

METHODS = ("ward", "single", "complete", "average")
_MATRIX_METHODS = ("complete", "average")
MATRIX_ROWS = 25_000  # The most whose distances we will hold: 5 GB
TIE_ROWS = 5_000  # Up to here, ties break as in SciPy. Ward then holds a matrix of 200 MB at most.
_FEW_ROWS = 500  # Too few to repay building trees
_WIDE = 64  # Columns from which a matrix is Ward's quickest way


def linkage(X: Floats, method: str, *, scipy_ties: bool = True) -> Floats:
    """Each merge, lowest first: the two clusters, the height and the size.

    Rows are clusters `0` to `len(X) - 1`, and merge `i` makes cluster `len(X) + i`.
    Without `scipy_ties`, equal distances go whichever way is quickest, the same on every run.
    """
    check_linkage(method, len(X))
    announce(f"Merging rows by {method} linkage")
    exponent = safe_exponent(X)
    merges = _merge(scaled(X, exponent), method, scipy_ties)
    matrix = np.empty((len(merges), 4))
    matrix[:, :3] = merges[np.argsort(merges[:, 2], kind="stable"), :3]
    matrix[:, 2] = scaled(matrix[:, 2], -exponent)
    name_merges(matrix, np.arange(len(X)), np.arange(len(X)))
    return matrix


def check_linkage(method: str, rows: int) -> None:
    """Refuse, before any work, what `linkage` cannot do."""
    if method not in METHODS:
        raise OptionError(f"There is no {method!r} linkage; use one of {', '.join(METHODS)}.")
    if rows < 2:
        raise OptionError(f"Hierarchical clustering needs at least 2 rows; got {rows}.")
    if method in _MATRIX_METHODS and rows > MATRIX_ROWS:
        raise OptionError(
            f"{method.capitalize()} linkage holds the distance between every two rows, so it takes "
            f"at most {MATRIX_ROWS:,} rows; {rows:,} would need {8e-9 * rows**2:,.1f} GB. "
            "Use ward or single linkage, which have no limit, or a sample of the rows."
        )


def cut(matrix: Floats, k: int) -> Ints:
    """Labels 0 to `k - 1`, by falling size, for the clusters before the last `k - 1` merges."""
    rows = len(matrix) + 1
    if not 1 <= k <= rows:
        raise OptionError(f"Cannot make {k:,} clusters from {rows:,} rows; ask for 1 to {rows:,}.")
    tops = np.arange(2 * rows - k)
    tops[matrix[: rows - k, :2].astype(np.intp)] = np.arange(rows, len(tops))[:, None]
    while not np.array_equal(higher := tops[tops], tops):
        tops = higher
    sizes = np.bincount(tops[:rows])
    clusters = np.flatnonzero(sizes)
    numbers = np.empty_like(sizes)
    numbers[clusters[np.argsort(-sizes[clusters], kind="stable")]] = np.arange(k)
    return numbers[tops[:rows]]


def _merge(X: Floats, method: str, scipy_ties: bool) -> Floats:
    """The merges in any order, each as a row of either cluster, then the height."""
    by_scans = merge_by_prim if method == "single" else partial(merge_by_matrix, method=method)
    if method in _MATRIX_METHODS or len(X) <= _FEW_ROWS:
        return by_scans(X)
    if method == "ward" and len(X) <= TIE_ROWS and X.shape[1] >= _WIDE:
        return by_scans(X)
    merges = merge_by_boruvka(X) if method == "single" else merge_in_rounds(X)
    if scipy_ties and len(X) <= TIE_ROWS and _has_ties(merges[:, 2]):
        return by_scans(X)
    return merges


def _has_ties(heights: Floats) -> bool:
    """Whether two merges are level, to within rounding."""
    heights = np.sort(heights)
    return bool(np.any(np.diff(heights) <= 1e-12 * heights[1:]))
