"""Rows that are read anew, a part at a time, in every pass."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.blocks import part_size
from covey.clustering.kmeans.dense import DenseRows, frame_of
from covey.clustering.kmeans.local import as_rows
from covey.clustering.kmeans.rows import LocalRows, Rows, Run, T
from covey.kernels.pool import for_ranges


def partition_sums(centres: Floats, part: LocalRows, _: int) -> tuple[Floats, float]:
    """All that a part gives back in an iteration: its tallies and its inertia."""
    run = part.start(centres)
    run.assign()
    return run.totals(slice(None)), run.inertia()


class PartedRun(Run):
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
        return PartedRun(self, centres)
