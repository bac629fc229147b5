"""Rows in a CSR matrix. SciPy multiplies them by the centres, a block at a time."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows, LocalRun, NotFiniteError
from covey.kernels.centres import MASS, MEMBERS, TRAFFIC
from covey.kernels.pool import for_each
from covey.kernels.screen import TILE
from covey.kernels.seeding import Trials

_BLOCK = 2048
_DENSE_CELLS = 2**18  # The most that is ever made dense at once, unless one row is longer
_TRUSTED = 1e-7  # A squared distance this much smaller than its terms has lost its digits


class SparseRows(LocalRows):
    """A CSR matrix of float32 or float64."""

    def __init__(self, X: Any, weights: Floats = UNWEIGHTED) -> None:
        self.X = sparse.csr_array(X)
        if not self.X.has_canonical_format:
            self.X = self.X.copy()
            self.X.sum_duplicates()
        self.weights, self.count, self.single = weights, X.shape[0], X.dtype == np.float32
        self.origin, self.unit = np.zeros(X.shape[1]), 1.0  # Centring would fill the matrix.

    def like(self, X: Any, weights: Floats) -> "SparseRows":
        return SparseRows(X, weights)

    def take(self, indices: Ints) -> Floats:
        return self.X[indices].toarray().astype(np.float64, copy=False)

    def work(self, k: int) -> float:
        return (self.X.nnz + 4 * self.count + self.X.shape[1]) * k

    def part_size(self) -> int:
        return 2**15

    @cached_property
    def blocks(self) -> list[tuple[slice, Any, Floats]]:
        """Each block's place, its rows in float64 and their squared lengths."""

        def cut(number: int) -> tuple[slice, Any, Floats]:
            place = slice(number * _BLOCK, min(self.count, (number + 1) * _BLOCK))
            block = self.X[place].astype(np.float64, copy=False)
            norms = block.power(2).sum(axis=1)
            if not np.isfinite(norms).all():
                raise NotFiniteError
            return place, block, norms

        return for_each(cut, -(-self.count // _BLOCK))

    def survey(self) -> tuple[Floats, float, float]:
        norms = np.concatenate([norms for *_, norms in self.blocks])
        return self.X.sum(axis=0, dtype=np.float64), float(norms.sum()), float(norms.max())

    def start(self, centres: Floats) -> "SparseRun":
        return SparseRun(self, centres)

    def each_block(self, centres: Floats, task: Any) -> None:
        """`task(place, squared distances)` for each block of rows."""
        doubled = np.multiply(centres.T, -2.0, order="C")
        lengths = np.einsum("ij,ij->i", centres, centres)

        def measure(number: int) -> None:
            place, block, norms = self.blocks[number]
            squares = block @ doubled
            squares += lengths
            squares += norms[:, None]
            _repair(squares, block, norms, centres)
            task(place, squares)

        for_each(measure, len(self.blocks))

    def try_candidates(self, candidates: Floats, trials: Trials, kept: int) -> None:
        def keep_lower(place: slice, squares: Floats) -> None:
            trials.errors[:, place] = np.minimum(squares.T, trials.errors[kept, place])

        self.each_block(candidates, keep_lower)
        weighted = trials.errors * trials.weights
        trials.totals[:] = weighted.reshape(len(candidates), -1, TILE).sum(axis=2)


def _repair(squares: Floats, block: Any, norms: Floats, centres: Floats) -> None:
    """Measure again, by direct differences, the rows whose squares have cancelled."""
    doubtful = np.flatnonzero(squares.min(axis=1) < _TRUSTED * norms)
    step = max(1, _DENSE_CELLS // block.shape[1])
    for start in range(0, len(doubtful), step):
        some = doubtful[start : start + step]
        dense = block[some].toarray()
        near = squares[some] < 100 * _TRUSTED * norms[some, None]
        for c in np.flatnonzero(near.any(axis=0)):
            steps = dense[near[:, c]] - centres[c]
            squares[some[near[:, c]], c] = np.einsum("ij,ij->i", steps, steps)


class SparseRun(LocalRun):
    rows: SparseRows

    def __init__(self, rows: SparseRows, centres: Floats) -> None:
        super().__init__(rows, centres, blocks=0)
        self.labels = np.full(rows.count, -1, np.int32)
        self.nearest_two = np.zeros((2, rows.count))

    def _rank(self, place: slice, squares: Floats) -> None:
        rows, labels = np.arange(len(squares)), squares.argmin(axis=1)
        self.labels[place] = labels
        self.nearest_two[0, place] = squares[rows, labels]
        squares[rows, labels] = np.inf
        self.nearest_two[1, place] = squares.min(axis=1)

    def label(self) -> None:
        self.rows.each_block(self.centres, self._rank)

    def assign(self) -> None:
        before = self.labels.copy()
        self.label()
        moved = np.flatnonzero(before != self.labels)
        self._tally(moved, self.labels[moved], 1.0)
        left = moved[before[moved] >= 0]
        self._tally(left, before[left], -1.0)

    def _tally(self, indices: Ints, labels: Ints, sign: float) -> None:
        k, tallies = len(self.centres), self.clusters.tallies
        weights = self.rows.weights[indices] if len(self.rows.weights) else np.ones(len(indices))
        picks = sparse.csr_array((sign * weights, (labels, indices)), (k, self.rows.count))
        sums = (picks @ self.rows.X).tocoo()
        tallies[sums.row, sums.col] += sums.data
        tallies[:, MASS] += sign * np.bincount(labels, weights, k)
        tallies[:, MEMBERS] += sign * np.bincount(labels, weights > 0, k)
        tallies[:, TRAFFIC] += np.bincount(labels, minlength=k)

    def forget(self) -> None:
        super().forget()
        self.labels[:] = -1

    def errors(self) -> Floats:
        return self.nearest_two[0].copy()

    def inertia(self) -> float:
        return float(self.rows.weigh(self.nearest_two[0]).sum())

    def leads(self) -> Floats:
        return np.diff(np.sqrt(self.nearest_two), axis=0)[0]
