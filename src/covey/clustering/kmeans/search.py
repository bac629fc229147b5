"""Drives the search that runs in one kernel call, free of Python's overhead."""

from functools import partial

import numpy as np

from covey.arrays import Floats, Ints, aligned_zeros
from covey.clustering.kmeans.breathing import Optimum
from covey.clustering.kmeans.dense import DenseRows
from covey.kernels.distances import BAND
from covey.kernels.jit import LANES32
from covey.kernels.pool import for_ranges
from covey.kernels.screen import TILE
from covey.kernels.search import (
    Partition,
    SearchLimits,
    SearchRows,
    SearchScratch,
    lay_out,
    search_centres,
)
from covey.kernels.seeding import FAR, SeedTrials

ONE_TRY = SearchLimits(sweeps=1.0, patience=1.0, tolerance=3e-3)

_PIECE_CELLS = 2**18  # What one thread lays out at a time
_RESOLVED = 1e-9  # An inertia below this share of the rows' squares is too fine for float32
_IN_RANGE = 1e24  # The rows' squares must stay well under FAR


def sweep_work(count: int, columns: int, k: int) -> float:
    """Return roughly how many processor cycles one of Hartigan's sweeps takes."""
    return count * (4 + (k + 2) * (columns + 4) / 16)


class CompactSearch:
    """Some dense rows, shuffled and laid out for any number of searches."""

    def __init__(self, rows: DenseRows, members: Ints, origin: Floats) -> None:
        """Take the rows `members`, in that order. `origin` is a point among them."""
        self.rows, self.origin, self.members = rows, origin, members
        weights: Floats | float = 1.0
        self.mean_weight = lightest = 1.0
        if len(rows.weights):
            self.members = members[rows.weights[members] > 0]
            weights = rows.weights[self.members]
            self.mean_weight, lightest = float(weights.mean()), float(weights.min())
        padded, columns = -(-len(self.members) // TILE) * TILE, len(origin)
        self.data = SearchRows(
            rows=aligned_zeros((padded, -(-columns // LANES32) * LANES32), np.float32),
            tiles=aligned_zeros((padded // TILE, columns, TILE), np.float32),
            weights=np.zeros(padded, np.float32),
            lightest=lightest / self.mean_weight,
        )
        self.data.weights[: len(self.members)] = weights / self.mean_weight
        fill = partial(lay_out, rows.view, self.members, origin, self.data)
        self.squares = sum(for_ranges(fill, padded // TILE, 1 + _PIECE_CELLS // columns // TILE))

    def _partition(self, slots: int) -> Partition:
        padded, width = self.data.rows.shape
        return Partition(
            labels=np.full(padded, slots - 1, np.int32),
            errors=np.full(padded, FAR, np.float32),
            centres=np.zeros((slots, width), np.float32),
            masses=np.zeros(slots),
            live=np.arange(slots, dtype=np.int32),
        )

    def run(self, k: int, limits: SearchLimits, seed: int, random_start: bool = False) -> Optimum:
        """Return the best optimum of one search. Its labels and errors are those of `members`."""
        padded, count = len(self.data.weights), len(self.members)
        slots = k + min(k, max(3, k // 6)) + 1
        now, best = self._partition(slots), self._partition(slots)
        trials = SeedTrials(
            np.empty((BAND, padded), np.float32),
            np.empty((BAND, padded // TILE)),
            self.data.weights,
        )
        scratch = SearchScratch(
            losses=np.zeros(padded, np.float32),
            rivals=np.zeros(padded, np.int32),
            uses=np.zeros(slots),
            trials=trials,
            random=np.array([seed]),
        )
        starts = (seed + np.arange(k if random_start else 1)) % count  # The rows are shuffled.
        inertia = search_centres(self.data, now, best, scratch, starts, k, limits)
        # The heaviest come first, which spares a pass to renumber them.
        best.live[:k] = best.live[(-best.masses[best.live[:k]]).argsort(kind="stable")]
        centres = best.centres[best.live[:k], : len(self.origin)].astype(np.float64)
        labels = best.live.argsort()[best.labels[:count]]
        centres = centres / self.rows.unit + self.origin
        return Optimum(centres, labels, best.errors[:count], inertia * self.mean_weight)

    def in_row_order(self, optimum: Optimum) -> Optimum:
        """Return the optimum with a label and an error for each of the rows, zero if left out."""
        labels, errors = np.zeros(self.rows.count, np.int64), np.zeros(self.rows.count)
        labels[self.members], errors[self.members] = optimum.labels, optimum.errors
        return Optimum(optimum.centres, labels, errors, optimum.inertia)

    def resolves(self, optimum: Optimum) -> bool:
        """Return whether float32 was fine enough for this optimum to be trusted."""
        return _RESOLVED * self.squares < optimum.inertia <= self.squares * 2 < _IN_RANGE
