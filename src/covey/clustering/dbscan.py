"""DBSCAN in linear memory, whatever the radius."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.arrays import Flags, Floats, Ints
from covey.clustering.numbering import number_by_size
from covey.clustering.tree import build_tree, for_packets, node_least, safe_exponent, scaled
from covey.kernels.dbscan import Borders, Cores, Tally, attach, connect, find_patches, weigh
from covey.kernels.forest import flatten
from covey.kernels.walk import FAR, Packet, Tree
from covey.kernels.wide import LEAF
from covey.progress import announce


@dataclass(frozen=True)
class DbscanFit:
    labels: Ints  # By falling size; -1 is noise
    core: Flags  # Whether each row is a core point


def dbscan(X: Floats, eps: float, min_samples: int, weights: Floats | None = None) -> DbscanFit:
    """Cluster the rows that have `min_samples` within `eps`, themselves included.

    A row in reach of several clusters joins that with the earliest core row, as in scikit-learn.
    """
    announce("Finding dense regions")
    exponent = safe_exponent(X)
    with np.errstate(over="ignore"):
        square = min(np.ldexp(float(eps), exponent) ** 2, FAR)
    sweep = _Sweep(build_tree(scaled(X, exponent)), square)
    rows = sweep.tree.rows
    totals = _weigh(sweep, min_samples, weights)
    core = totals >= min_samples
    ranks = _rank_cores(sweep, core)
    seekers = ~core & (totals > 1) if weights is None else ~core
    sweep.run(attach, Borders(_bits(core), _bits(seekers), ranks, node_least(ranks, len(X))))
    labels, core_rows = np.empty_like(ranks), np.empty_like(core)
    labels[rows], core_rows[rows] = np.where(ranks < len(X), ranks, -1), core
    return DbscanFit(number_by_size(X, labels, weights), core_rows)


@dataclass(frozen=True)
class _Sweep:
    """Takes every leaf of a tree through one of the passes."""

    tree: Tree
    squared_radius: float

    def run(self, kernel: Callable[..., None], state: Any) -> None:
        def task(start: int, stop: int, packet: Packet) -> None:
            packet.limits[:], packet.shares[:] = self.squared_radius, 1
            kernel(self.tree, state, packet, start // LEAF, -(-stop // LEAF))

        for_packets(task, self.tree, len(self.tree.rows))


def _weigh(sweep: _Sweep, min_samples: int, weights: Floats | None) -> Floats:
    rows = sweep.tree.rows
    by_slot = np.empty(0) if weights is None else weights[rows].astype(np.float64)
    # A negative weight can undo a total that was enough.
    tally = Tally(
        by_slot, np.zeros(len(rows)), np.inf if (by_slot < 0).any() else float(min_samples)
    )
    sweep.run(weigh, tally)
    return tally.totals


def _rank_cores(sweep: _Sweep, core: Flags) -> Ints:
    """For each core slot, the earliest core row of its cluster; for others, the number of rows."""
    count = len(core)
    parents = np.arange(count)
    firsts = node_least(np.where(core, parents, count), count)
    cores = Cores(_bits(core), np.zeros(count, dtype=np.int64), parents, firsts, firsts == count)
    sweep.run(find_patches, cores)
    sweep.run(connect, cores)
    flatten(parents)
    earliest = np.full(count, count)
    np.minimum.at(earliest, parents, np.where(core, sweep.tree.rows, count))
    return earliest[parents]


def _bits(flags: Flags) -> Ints:
    """One set of bits for each leaf."""
    padded = np.concatenate([flags, np.zeros(-len(flags) % LEAF, dtype=bool)])
    return np.packbits(padded, bitorder="little").view("<i8")
