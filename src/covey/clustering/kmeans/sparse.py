"""Rows in a CSR matrix. Only single rows are ever made dense."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints, aligned_zeros
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows, LocalRun, NotFiniteError
from covey.kernels.jit import LANES64
from covey.kernels.pool import for_ranges
from covey.kernels.screen import TILE
from covey.kernels.seeding import SeedTrials
from covey.kernels.sparse import (
    CsrMatrix,
    SparseCentres,
    add_columns,
    fill_by_column,
    fill_squares,
    rank_squares,
    tally_moves,
    with_repeats_summed,
)

_BLOCK_CELLS = 2**16  # Distances that one thread holds at a time
_PASS_WORK = 1_000_000  # The cycles that any pass spends in Python


def _points(centres: Floats, matrix: CsrMatrix) -> SparseCentres:
    centres = np.ascontiguousarray(centres, np.float64)
    k, columns = centres.shape
    by_column = aligned_zeros((columns, -(-k // LANES64) * LANES64), np.float64)
    norms = np.zeros(by_column.shape[1])
    norms[:k] = np.einsum("ij,ij->i", centres, centres)
    points = SparseCentres(centres, by_column, norms, np.full((k, 2), np.nan))
    fill_by_column(matrix, points, np.zeros(columns, np.uint8))
    return points


class SparseRows(LocalRows):
    """A CSR matrix of float32 or float64."""

    def __init__(self, X: Any, weights: Floats = UNWEIGHTED, spherical: bool = False) -> None:
        self.X, self.spherical = with_repeats_summed(X), spherical
        self.matrix = CsrMatrix(self.X.indptr, self.X.indices, self.X.data)
        self.weights, self.count, self.single = weights, X.shape[0], X.dtype == np.float32
        self.origin, self.unit = np.zeros(X.shape[1]), 1.0  # Centring would fill the matrix.

    def like(self, X: Any, weights: Floats) -> "SparseRows":
        return SparseRows(X, weights, self.spherical)

    def take(self, indices: Ints) -> Floats:
        return self.X[indices].toarray().astype(np.float64, copy=False)

    def work(self, k: int) -> float:
        return self.X.nnz * (4 + k / 2) + (self.count + self.X.shape[1]) * 4 * k + _PASS_WORK

    def part_size(self) -> int:
        return 2**15

    @cached_property
    def column_sums(self) -> tuple[Floats, Floats]:
        """The sum of each column's values, and of their squares."""
        sums, squares = np.zeros((2, len(self.origin)))
        add_columns(self.matrix, sums, squares)
        return sums, squares

    def few_used_columns(self) -> Ints | None:
        """Return the columns that hold a value, if those are under half of all."""
        used = np.flatnonzero(self.column_sums[1])
        return used if 0 < len(used) < len(self.origin) / 2 else None

    def survey(self) -> tuple[Floats, float, float]:
        sums, squares = self.column_sums
        total = float(squares.sum())
        return sums, total, total  # Only dense rows have a use for a tight bound.

    def surveys(self) -> list[tuple[Floats, float, float]]:
        return [self.survey()]  # Cutting a matrix into parts would copy it.

    def start(self, centres: Floats) -> "SparseRun":
        return SparseRun(self, centres)

    def each_block(self, centres: Floats, task: Callable[[slice, Floats], Any]) -> None:
        """Call `task(place, squared distances)` for each block of rows.

        Spare columns pad a block.
        """
        points = _points(centres, self.matrix)

        def measure(start: int, stop: int) -> None:
            squares = np.empty((stop - start, len(points.norms)))
            if not fill_squares(self.matrix, points, squares, start):
                raise NotFiniteError
            task(slice(start, stop), squares)

        for_ranges(measure, self.count, 1 + min(8191, _BLOCK_CELLS // len(points.norms)))

    def try_candidates(self, candidates: Floats, trials: SeedTrials, kept: int) -> None:
        def keep_lower(place: slice, squares: Floats) -> None:
            errors = squares[:, : len(candidates)].T
            trials.errors[:, place] = np.minimum(errors, trials.errors[kept, place])

        self.each_block(candidates, keep_lower)
        weighted = trials.errors * trials.weights
        trials.totals[:] = weighted.reshape(len(candidates), -1, TILE).sum(axis=2)


class SparseRun(LocalRun):
    rows: SparseRows

    def __init__(self, rows: SparseRows, centres: Floats) -> None:
        super().__init__(rows, centres, blocks=0)
        self.labels, self.tallied = np.full((2, rows.count), -1, np.int32)
        self.best, self.second = np.zeros((2, rows.count))

    def _rank(self, place: slice, squares: Floats) -> None:
        k = len(self.centres)
        rank_squares(squares, k, self.labels[place], self.best[place], self.second[place])

    def label(self) -> None:
        self.rows.each_block(self.centres, self._rank)

    def assign(self) -> None:
        if self.tallied[0] >= 0 and not self.clusters.shifts.any():  # Nothing has moved.
            return
        self.clusters.shifts[:] = 0
        self.label()
        rows = self.rows
        tally_moves(rows.matrix, rows.weights, self.tallied, self.labels, self.clusters.tallies)
        self.tallied[:] = self.labels

    def forget(self) -> None:
        super().forget()
        self.tallied[:] = -1

    def errors(self) -> Floats:
        return self.best.copy()

    def inertia(self) -> float:
        return float(self.rows.weigh(self.best).sum())

    def margins(self) -> Floats:
        return np.sqrt(self.second) - np.sqrt(self.best)
