"""Single linkage in linear memory, by Borůvka's minimum spanning tree.

In each round, clusters join their nearest. Everything here is by slot of the k-d tree.
"""

import numpy as np

from covey.arrays import Flags, Floats, Ints
from covey.clustering.neighbours import Search
from covey.clustering.tree import build_tree
from covey.kernels.forest import flatten, join_pairs
from covey.kernels.walk import FAR, Tree

_REMEMBERED = 6  # Neighbours found at the start, which settle the early rounds without a search
_SCOUT_STRIDE = 32


def merge_by_boruvka(X: Floats) -> Floats:
    """All merges of single linkage."""
    tree = build_tree(X)
    clusters = np.arange(len(X))
    exits = _Exits(tree._replace(rows=clusters.copy()))
    merges = []
    while clusters.any():
        sources, targets, squares = exits.shortest(clusters)
        needed = np.empty(len(sources), dtype=bool)
        join_pairs(clusters, sources, targets, needed)
        flatten(clusters)
        edges = tree.rows[sources], tree.rows[targets], np.sqrt(squares)
        merges.append(np.column_stack(edges)[needed])
    return np.vstack(merges)


class _Exits:
    """Each point's nearest in another cluster, searched for only where it may matter.

    Where `targets` is the point itself the exit is unknown, and `squares` is a lower bound.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree, self.slots = tree, tree.rows
        self.near_squares, self.near = Search(tree).from_slots(self.slots, _REMEMBERED)
        self.squares, self.targets = self.near_squares[:, 0].copy(), self.near[:, 0].copy()
        self.places = np.zeros_like(self.slots)  # How far along `near` each point has got

    def shortest(self, clusters: Ints) -> tuple[Ints, Ints, Floats]:
        """The ends and squared length of each cluster's shortest exit.

        The largest cluster, the dearest to search, is left for the others to reach.
        """
        self._forget_inner(clusters)
        wanted = clusters != np.bincount(clusters).argmax()
        search = Search(self.tree, groups=clusters)
        # Scouts go first, so that the rest can give up at the best distance that those found.
        scouts = (clusters == self.slots) | (self.slots % _SCOUT_STRIDE == 0)
        for party in (wanted & scouts, wanted):
            self._search(search, party, self._bounds(clusters))
        best = wanted & (self.targets != self.slots) & (self.squares == self._bounds(clusters))
        chosen = np.full(len(clusters), -1)
        np.maximum.at(chosen, clusters[best], self.slots[best])
        sources = chosen[chosen >= 0]
        return sources, self.targets[sources], self.squares[sources]

    def _forget_inner(self, clusters: Ints) -> None:
        """Replace exits that now lie inside their cluster by the next remembered neighbour."""
        inner = self.slots[self.targets != self.slots]
        while len(inner := inner[clusters[self.targets[inner]] == clusters[inner]]):
            self.targets[inner] = inner
            inner = inner[self.places[inner] < _REMEMBERED - 1]
            self.places[inner] += 1
            place = inner, self.places[inner]
            self.squares[inner], self.targets[inner] = self.near_squares[place], self.near[place]

    def _bounds(self, clusters: Ints) -> Floats:
        """For each point, the shortest known exit from its cluster."""
        bounds = np.full(len(clusters), FAR)
        np.minimum.at(bounds, clusters, np.where(self.targets != self.slots, self.squares, FAR))
        return bounds[clusters]

    def _search(self, search: Search, party: Flags, bounds: Floats) -> None:
        slots = np.flatnonzero(party & (self.targets == self.slots) & (self.squares < bounds))
        squares, found = search.from_slots(slots, limits=bounds[slots])
        self.squares[slots] = squares[:, 0]
        self.targets[slots] = np.where(found[:, 0] < 0, slots, found[:, 0])
