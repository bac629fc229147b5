"""Ward's method in linear memory.

A merge never brings a cluster nearer to a third. So all pairs that are each other's nearest can
merge in one round, and only the clusters that they touch need search again.
"""

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.linkage.scans import merge_by_centres
from covey.clustering.neighbours import Search
from covey.clustering.tree import build_tree

_FEW = 1_000  # Clusters that a chain finishes sooner than rounds would
_PAYING_MERGES = 24  # With fewer to a round, a chain is quicker.


def merge_in_rounds(X: Floats) -> Floats:
    """All merges of Ward's method."""
    clusters, merges, searches = _Clusters(X), [], len(X)
    while len(clusters.rows) > _FEW:
        clusters.find_partners(searches)
        merges.append(clusters.merge_partners())
        # Few pairs are mutual where gaps widen steadily, or where one cluster is nearest to most.
        if len(merges[-1]) < _PAYING_MERGES:
            merges.append(clusters.merge_by_chain(len(clusters.rows) // 4))
        searches = max(8 * len(merges[-1]), 512)
    merges.append(clusters.merge_by_chain(len(clusters.rows) - 1))
    return np.vstack(merges)


class _Clusters:
    """The clusters that are left, each with its nearest partner, or -1 if that is unknown."""

    def __init__(self, X: Floats) -> None:
        # Ties go to the first cluster. On an even grid, in order, only one pair would be mutual.
        self.rows = np.random.default_rng(0).permutation(len(X))
        # Means keep more digits near zero.
        self.centres = X.take(self.rows, axis=0) - np.clip(0, X.min(axis=0), X.max(axis=0))
        self.sizes = np.ones(len(X))
        self.partners, self.costs = np.full(len(X), -1), np.zeros(len(X))

    def find_partners(self, most: int) -> None:
        """Search for unknown partners, for the `most` clusters with the lowest former costs."""
        tree = build_tree(self.centres)
        slots = np.flatnonzero(self.partners[tree.rows] < 0)
        if len(slots) > most:
            slots = np.sort(slots[np.argsort(self.costs[tree.rows[slots]], kind="stable")[:most]])
        costs, found = Search(tree, shares=1 / self.sizes[tree.rows]).from_slots(slots)
        seekers = tree.rows[slots]
        self.costs[seekers], self.partners[seekers] = costs[:, 0], found[:, 0]

    def merge_partners(self) -> Floats:
        """Merge mutual partners, and every set of duplicates at once."""
        own, partners = np.arange(len(self.rows)), self.partners
        leaving = (partners >= 0) & (partners < own)
        leaving &= (partners[partners] == own) | (self.costs == 0)
        absorbed = np.flatnonzero(leaving & ~leaving[partners])
        kept = partners[absorbed]
        np.add.at(self.sizes, kept, self.sizes[absorbed])
        shifts = self.centres.take(absorbed, axis=0) - self.centres.take(kept, axis=0)
        self.centres[kept] += shifts * (self.sizes[absorbed] / self.sizes[kept])[:, None]
        return self._retire(absorbed, kept, np.sqrt(2 * self.costs[absorbed]))

    def merge_by_chain(self, count: int) -> Floats:
        """Make `count` merges, one by one."""
        absorbed, kept, heights = merge_by_centres(self.centres, self.sizes, count).T
        return self._retire(absorbed.astype(np.intp), kept.astype(np.intp), heights)

    def _retire(self, absorbed: Ints, kept: Ints, heights: Floats) -> Floats:
        """Drop the absorbed clusters, forget partners that changed, and return the merges."""
        merges = np.column_stack([self.rows[absorbed], self.rows[kept], heights])
        left = np.delete(np.arange(len(self.rows)), absorbed)
        places = np.full(len(self.rows) + 1, -1)  # The spare entry keeps -1 as it is.
        places[left] = np.arange(len(left))
        places[kept] = self.partners[kept] = -1
        self.partners, self.centres = places[self.partners[left]], self.centres.take(left, axis=0)
        self.rows, self.sizes, self.costs = self.rows[left], self.sizes[left], self.costs[left]
        return merges
