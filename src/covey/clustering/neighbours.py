"""Exact nearest neighbours, at any width."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.tree import (
    build_tree,
    for_packets,
    node_least,
    safe_exponent,
    scaled,
    sort_into_leaves,
    whole_leaves,
)
from covey.errors import OptionError
from covey.kernels.neighbours import Queries, Targets, find_nearest
from covey.kernels.pool import for_ranges
from covey.kernels.walk import FAR, Packet, Tree

_QUERY_BLOCK = 1 << 14  # Outside queries are sorted in blocks that stay in the cache.


def nearest_neighbours(X: Floats, count: int, queries: Floats | None = None) -> tuple[Floats, Ints]:
    """The distances and rows of the `count` rows of `X` nearest each query, nearest first.

    Without `queries`, each row of `X` is one and is not its own neighbour, though its duplicates
    are. Equal distances go by row.
    """
    available = len(X) - (queries is None)
    if not 1 <= count <= available:
        raise OptionError(f"Cannot find {count} neighbours among {available} rows; ask for fewer.")
    if queries is not None and queries.shape[1] != X.shape[1]:
        raise OptionError(f"The queries have {queries.shape[1]} columns; give them {X.shape[1]}.")
    exponent = safe_exponent(X) if queries is None else safe_exponent(X, queries)
    search = Search(build_tree(scaled(X, exponent)))
    shape = (len(X if queries is None else queries), count)
    distances, rows = np.empty(shape), np.empty(shape, dtype=np.intp)

    def keep(places: Ints, squares: Floats, found: Ints) -> None:
        distances[places], rows[places] = scaled(np.sqrt(squares), -exponent), found

    def answer(start: int, stop: int) -> None:
        assert queries is not None
        block = scaled(queries[start:stop], exponent)
        order, _ = sort_into_leaves(block)
        keep(start + order, *search.from_points(block.take(order, axis=0), count))

    if queries is None:
        keep(search.tree.rows, *search.from_slots(np.arange(len(X)), count))
    else:
        for_ranges(answer, len(queries), _QUERY_BLOCK)
    return distances, rows


class Search:
    """A tree's points as targets, with the groups and shares of `kernels.neighbours`, by slot.

    By default each point is a group of its own, and a cost is a squared distance.
    """

    def __init__(self, tree: Tree, groups: Ints | None = None, shares: Floats | None = None):
        groups = whole_leaves(tree.rows if groups is None else groups)
        shares = np.full(len(groups), 0.5) if shares is None else whole_leaves(shares)
        lowest, highest = node_least(groups, len(groups)), -node_least(-groups, 0)
        self.tree = tree
        self.targets = Targets(
            groups,
            shares,
            shares.astype(np.float32),
            np.where(lowest == highest, lowest, -1),
            -node_least(-shares, 0),
            node_least(tree.rows, len(groups)),
        )

    def from_slots(
        self, slots: Ints, count: int = 1, limits: Floats | float = FAR
    ) -> tuple[Floats, Ints]:
        """Costs and rows for some of the tree's own points, given in rising order.

        Where nothing costs less than the limit, that is the cost and the row is -1.
        """
        points = self.tree.points.take(slots, axis=0)
        groups, shares = self.targets.groups[slots], self.targets.shares[slots]
        return self._find(points, groups, shares, np.full((count, len(slots)), limits).T)

    def from_points(self, points: Floats, count: int) -> tuple[Floats, Ints]:
        """Costs and rows for points that are in no group."""
        groups, shares = np.full(len(points), -1), np.full(len(points), 0.5)
        return self._find(points, groups, shares, np.full((len(points), count), FAR))

    def _find(
        self, points: Floats, groups: Ints, shares: Floats, limits: Floats
    ) -> tuple[Floats, Ints]:
        costs, rows = np.ascontiguousarray(limits), np.full(limits.shape, -1)
        queries = Queries(points, groups, shares, costs, rows)

        def find(start: int, stop: int, packet: Packet) -> None:
            part = Queries._make(field[start:stop] for field in queries)
            find_nearest(self.tree, self.targets, part, packet)

        for_packets(find, self.tree, len(points))
        return costs, rows
