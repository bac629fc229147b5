"""Wraps an array or a sparse matrix as `Rows`, converting it whole or a part at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints, float_type, is_mapped
from covey.clustering.kmeans.cosine import Metric, unit_length
from covey.clustering.kmeans.dense import DenseRows, frame_of, part_size
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows, Rows, Run, T
from covey.clustering.kmeans.sparse import SparseRows
from covey.kernels.pool import for_ranges

_COPY_CELLS = 2**16


def needs_converting(X: Any) -> bool:
    """Return whether X is a large array that the kernels cannot read where it lies."""
    if not isinstance(X, np.ndarray) or X.size <= _COPY_CELLS:
        return False
    return not (X.dtype in (np.float32, np.float64) and X.flags.c_contiguous)


def as_rows(X: Any) -> Floats:
    """Return the array in C order, and as float64 unless it is float32. Copies only if needed."""
    dtype = float_type(X)
    if not needs_converting(X):
        X = np.asanyarray(X, dtype, order="C")
        return X if X.flags.aligned else X.copy()
    copy = np.empty(X.shape, dtype)
    step = 1 + _COPY_CELLS // X.shape[1]  # Blocks that fit the cache transpose much faster.
    for_ranges(lambda start, stop: np.copyto(copy[start:stop], X[start:stop]), len(X), step)
    return copy


def local_rows(
    X: Any, weights: Floats = UNWEIGHTED, near: Floats | None = None, spherical: bool = False
) -> LocalRows:
    """Return X as dense or sparse rows. `near` gives centres that they will be measured against."""
    if not isinstance(X, np.ndarray):
        return SparseRows(X.astype(float_type(X), copy=False), weights, spherical)
    X = as_rows(X)
    frame = None if near is None else frame_of(np.concatenate([near[:8], X[:1]]))
    return DenseRows(X, weights, frame, spherical)


# Rows that are read anew, a part at a time, in every pass -----------------------------------------


def partition_sums(centres: Floats, part: LocalRows, _: int) -> tuple[Floats, float]:
    """Return a part's tallies and inertia, which is all that an iteration needs of it."""
    run = part.start(centres)
    run.assign()
    return run.totals(slice(None)), run.inertia()


class PartitionedRun(Run):
    """A run that keeps nothing per row, so its labels must be asked for afterwards."""

    labels = None

    def __init__(self, rows: Rows, centres: Floats) -> None:
        super().__init__(rows, centres, blocks=0)
        self._inertia = np.nan

    def assign(self) -> None:
        parts = self.rows.map(partial(partition_sums, self.centres.copy()))
        tallies, inertias = zip(*parts, strict=True)
        self.clusters.tallies[:], self._inertia = sum(tallies), sum(inertias)

    def inertia(self) -> float:
        return self._inertia


class ConvertedRows(Rows):
    """An array of another type or order than the kernels read, which is never converted whole."""

    def __init__(self, X: Any, weights: Floats) -> None:
        self.X, self.weights = X, weights
        self.count, self.single = len(X), X.dtype == np.float32
        self.origin, self.unit = frame_of(X[:: 1 + len(X) // 32])

    def take(self, indices: Ints) -> Floats:
        return self.X[indices].astype(np.float64, order="C")

    def map(self, task: Callable[[LocalRows, int], T]) -> list[T]:
        def on_part(start: int, stop: int) -> T:
            X, weights = as_rows(self.X[start:stop]), self.weights[start:stop]
            return task(DenseRows(X, weights, (self.origin, self.unit)), start)

        return for_ranges(on_part, self.count, part_size(self.X))

    def start(self, centres: Floats) -> Run:
        return PartitionedRun(self, centres)


class UnitRows(Rows):
    """Rows that are too many to copy, scaled to unit length a part at a time."""

    spherical = True

    def __init__(self, whole: Rows) -> None:
        self.whole, self.count, self.single = whole, whole.count, whole.single
        self.origin, self.unit = frame_of(self.take(np.arange(0, self.count, 1 + self.count // 32)))

    def take(self, indices: Ints) -> Floats:
        return unit_length(self.whole.take(indices))

    def map(self, task: Callable[[LocalRows, int], T]) -> list[T]:
        return self.whole.map(partial(_at_unit_length, task, (self.origin, self.unit)))

    def start(self, centres: Floats) -> Run:
        return PartitionedRun(self, centres)


def _at_unit_length(task: Callable[..., T], frame: Any, part: LocalRows, first: int) -> T:
    return task(DenseRows(unit_length(part.X), part.weights, frame, spherical=True), first)


def under_metric(rows: Rows, metric: Metric) -> Rows:
    """Return the rows as the metric sees them: for cosine, at unit length."""
    if metric == "euclidean" or rows.spherical:
        return rows
    if isinstance(rows, LocalRows) and not is_mapped(rows.X):
        return local_rows(unit_length(rows.X), rows.weights, spherical=True)
    return UnitRows(rows)
