"""Rows against fixed centres: the nearest one, and the distance to each."""

from typing import Any

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.cosine import Metric, unit_length, zero_rows
from covey.clustering.kmeans.dense import part_size
from covey.clustering.kmeans.inputs import ConvertedRows, local_rows, needs_converting
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRun, NotFiniteError
from covey.clustering.kmeans.sparse import SparseRows
from covey.kernels.distances import BAND, fill_distances, tile_points
from covey.kernels.pool import for_ranges

_BLOCK_WORK = 2**22  # Differences squared by one thread at a time


def _labelled(X: Any, centres: Floats, weights: Floats, metric: Metric) -> LocalRun:
    rows = local_rows(unit_length(X) if metric == "cosine" else X, weights, near=centres)
    if len(centres) >= 64:  # With so many, one pass repays it too.
        rows.expect_many_passes(len(centres))
    run = rows.start(centres)
    run.label()
    if metric == "cosine":
        run.labels[zero_rows(rows.X)] = 0
    return run


def _goes_in_parts(X: Any, metric: Metric) -> bool:
    """Return whether X is a large array of which the kernels need a changed copy."""
    if metric == "cosine" and isinstance(X, np.ndarray) and len(X) > part_size(X):
        return True
    return needs_converting(X)


def nearest_centres(X: Any, centres: Floats, metric: Metric = "euclidean") -> Ints:
    """Return the number of each row's nearest centre in float64, the lowest on a tie."""
    if _goes_in_parts(X, metric):
        rows = ConvertedRows(X, UNWEIGHTED)
        return np.concatenate(rows.map(lambda part, _: nearest_centres(part.X, centres, metric)))
    return _labelled(X, centres, UNWEIGHTED, metric).labels if X.shape[0] else np.empty(0, np.int32)


def labels_and_inertia(
    X: Any, centres: Floats, weights: Floats, metric: Metric = "euclidean"
) -> tuple[Ints, float]:
    """Return the rows' nearest centres, and the weighted sum of squared distances to them."""
    if _goes_in_parts(X, metric):
        rows = ConvertedRows(X, weights)
        parts = rows.map(lambda part, _: labels_and_inertia(part.X, centres, part.weights, metric))
        return np.concatenate([labels for labels, _ in parts]), sum(each for _, each in parts)
    run = _labelled(X, centres, weights, metric)
    return run.labels, run.rows.unscaled(run.inertia())


def distances_to(X: Any, centres: Floats, metric: Metric = "euclidean") -> Floats:
    """Return the distance from each row to each centre; float32 if both are."""
    X = unit_length(X) if metric == "cosine" else X
    dtype = np.float32 if X.dtype == centres.dtype == np.float32 else np.float64
    out: Any = np.empty((X.shape[0], len(centres)), dtype)
    if isinstance(X, np.ndarray):
        _fill_dense(X, tile_points(centres, dtype), out)
    else:
        k = len(centres)
        SparseRows(X).each_block(centres, lambda at, squares: np.sqrt(squares[:, :k], out=out[at]))
    return out


def _fill_dense(X: Floats, tiles: Floats, out: Floats) -> None:
    def fill(start: int, stop: int) -> None:
        band = np.empty((BAND, len(tiles) * tiles.shape[2]), out.dtype)
        rows = np.require(X[start:stop], out.dtype, ("C", "A")).view(np.ndarray)
        rows.flags.writeable = False
        if not fill_distances(rows, tiles, band, out[start:stop]) and not np.isfinite(rows).all():
            raise NotFiniteError

    for_ranges(fill, len(X), BAND * (1 + _BLOCK_WORK // (tiles.size + 16 * out.shape[1]) // BAND))
