"""The search for sparse rows that share few columns, such as texts.

There a row pulls its own centre so near that Lloyd's algorithm hardly ever moves it. Hartigan's
moves leave that pull out. The search dissolves one cluster, starts another, and lets them settle.
"""

from typing import Any, TypeGuard

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.attempts import new_seeder
from covey.clustering.kmeans.plan import Plan
from covey.clustering.kmeans.rows import LocalRows
from covey.clustering.kmeans.sparse import SparseRows
from covey.clustering.kmeans.summary import sample, summary_size
from covey.kernels.pool import for_each, raise_if_stopped
from covey.kernels.sparse import WIDTH
from covey.kernels.sparse_moves import Sums, move_rows, relabel_rows

_THIN = 0.05  # The share of cells that are filled
_HEAVIEST, _SHARED = 8, 0.5  # So many columns hold less than this of the rows' squared length
_PASSES, _FREE_WORK, _MOST_PASSES = 10, 100_000_000, 150  # The budget of each attempt
_SETTLED = 1e-4  # Of what the swept rows add to the inertia: a pass that gains less is the last
_ROWS_AT_ONCE = 2**15  # So that Ctrl-C is heard


def is_thin(rows: LocalRows) -> TypeGuard[SparseRows]:
    """Whether these are rows for `search_thin`."""
    if not isinstance(rows, SparseRows) or rows.X.nnz > _THIN * rows.count * len(rows.origin):
        return False
    # A few columns of large numbers decide alone, and then the rows are as good as dense.
    squares = np.bincount(rows.matrix.columns, np.square(rows.matrix.values, dtype=np.float64))
    return bool(np.sort(squares)[-_HEAVIEST:].sum() < _SHARED * squares.sum())


class _Partition:
    """Rows of some weight, each in one of `k` clusters."""

    def __init__(self, rows: SparseRows, k: int) -> None:
        self.rows, self.k, self.weights = rows, k, rows.all_weights()
        self.everyone = np.flatnonzero(self.weights)
        padded = -(-k // WIDTH) * WIDTH
        per_row, per_cluster = np.zeros((2, rows.count)), np.zeros((4, padded))
        by_column = np.zeros((len(rows.origin), padded))
        self.sums = Sums._make([np.full(rows.count, -1), *per_row, by_column, *per_cluster])
        self.visits = 0

    @property
    def explained(self) -> float:
        """The rows' summed squared length, less the inertia."""
        masses = self.sums.masses
        return float((self.sums.norms / np.where(masses > self._crumb, masses, np.inf)).sum())

    @property
    def _crumb(self) -> float:
        return 1e-12 * self.sums.masses.sum()

    def centres(self) -> Floats:
        masses = np.maximum(self.sums.masses[: self.k], self._crumb)
        return (self.sums.by_column[:, : self.k] / masses).T.astype(self.rows.X.dtype, order="C")

    def relabel(self, rows: Ints, labels: Ints | int) -> None:
        labels = np.full(len(rows), labels, np.int64)
        relabel_rows(self.rows.matrix, self.weights, self.sums, rows, labels)

    def sweep(self, rows: Ints) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            raise_if_stopped()
            some = rows[start : start + _ROWS_AT_ONCE]
            move_rows(self.rows.matrix, self.weights, self.sums, some, self.k)
        self.visits += len(rows)

    def settle(self, rows: Ints, most: int) -> None:
        for _ in range(most):
            before = self.explained
            self.sweep(rows)
            cost = (self.weights[rows] * self.sums.own_costs[rows]).sum()
            if self.explained - before < _SETTLED * cost:
                break

    def per_cluster(self, values: Floats) -> Any:
        return np.bincount(self.sums.labels[self.everyone], values[self.everyone], self.k)


def _try_swap(partition: _Partition, rng: np.random.Generator) -> bool:
    """Give up a cluster of little use for a new one, cut from a cluster with much error."""
    sums, before, luck = partition.sums, partition.explained, rng.uniform(0.3, 1, (2, partition.k))
    errors = partition.weights * sums.own_costs
    leaving = int((partition.per_cluster(sums.losses) * luck[0]).argmin())
    crowding = partition.per_cluster(errors) * luck[1]
    crowding[leaving] = -1
    crowded = int(crowding.argmax())
    freed, halved = np.flatnonzero(sums.labels == leaving), np.flatnonzero(sums.labels == crowded)
    touched = np.concatenate([halved, freed])
    labels, costs, losses = sums.labels[touched], sums.own_costs[touched], sums.losses[touched]
    # The new cluster starts from random rows: one, or up to half of them.
    count = int((len(halved) / 2) ** rng.random() ** 2)
    keys = (errors * sums.own_costs)[halved] / rng.standard_exponential(len(halved))
    partition.relabel(freed, -1)
    partition.relabel(halved[np.argsort(-keys)[:count]], leaving)
    partition.sweep(touched)
    partition.settle(touched, 4)
    if partition.explained > before * (1 + 1e-9):
        return True
    partition.relabel(touched, labels)
    sums.own_costs[touched], sums.losses[touched] = costs, losses
    return False


def _attempt(rows: SparseRows, seeds: LocalRows, plan: Plan, seed: int, number: int) -> _Partition:
    """Even attempts start from seeded centres, and odd ones from a random partition."""
    partition, seeder = _Partition(rows, plan.k), new_seeder(seeds, plan.k, seed, number)
    everyone, rng = partition.everyone, seeder.rng
    if number % 2:
        partition.relabel(everyone, rng.permutation(len(everyone)) % plan.k)
    else:
        run = rows.start(next(plan.starts(seeder)))
        run.label()
        partition.relabel(everyone, run.labels[everyone])
    budget = len(everyone) * min(_PASSES + _FREE_WORK / rows.work(plan.k), _MOST_PASSES)
    partition.settle(everyone, 5)
    failures = gains = 0
    while partition.visits < budget and failures < 3 + plan.k:
        gained = _try_swap(partition, rng)
        failures, gains = (0, gains + 1) if gained else (failures + 1, gains)
        if gained and gains % max(2, plan.k // 5) == 0:
            partition.sweep(everyone)
    partition.settle(everyone, 5)
    return partition


def search_thin(rows: SparseRows, plan: Plan, seed: int) -> Floats:
    """The best centres of two attempts on all rows."""
    seeds = sample(rows, summary_size(plan.k), np.random.default_rng(seed))
    found = for_each(lambda number: _attempt(rows, seeds, plan, seed, number), 2)
    return max(found, key=lambda partition: partition.explained).centres()
