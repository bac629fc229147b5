"""The nearest points outside a query's own group: for neighbours, single linkage and Ward.

A pair costs its squared distance over the sum of the two points' *shares*. Shares of one half give
plain distance; one over a cluster's size gives Ward's criterion. Ties go to the lowest row.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.jit import inline, kernel
from covey.kernels.lanes import less_bits, lowest_bit, multiply_add
from covey.kernels.walk import (
    Packet,
    Tree,
    begin,
    descend,
    first_bits,
    reaching,
    rough_squares,
    squared_distance,
)
from covey.kernels.wide import LEAF, load_wide, splat_wide


class Targets(NamedTuple):
    """What is known of the tree's points, by slot and padded to whole leaves, and of its nodes."""

    groups: Ints
    shares: Floats
    rough_shares: Floats  # In float32
    node_groups: Ints  # The group of all a node's points, or -1
    node_shares: Floats  # The greatest
    node_rows: Ints  # The lowest


class Queries(NamedTuple):
    """Points to search from, with nearby ones next to each other, and what each has found."""

    points: Floats
    groups: Ints
    shares: Floats
    costs: Floats  # (queries, count), rising. On entry, the cost past which not to look
    rows: Ints  # (queries, count)


@kernel
def find_nearest(tree: Tree, targets: Targets, queries: Queries, packet: Packet) -> None:
    """Improve `queries.costs` and `queries.rows` until no point is nearer."""
    for start in range(0, len(queries.points), LEAF):
        depth = begin(packet, queries.points, start, first_bits(len(queries.points) - start))
        for lane in range(LEAF):
            if start + lane < len(queries.points):
                packet.limits[lane] = queries.costs[start + lane, -1]
                packet.shares[lane] = queries.shares[start + lane]
        while depth:
            depth -= 1
            node, active = packet.stack[depth, 0], packet.stack[depth, 1]
            active, closer = reaching(tree, packet, node, active, targets.node_shares[node])
            active = _hopeful(targets, queries, start, node, active, closer)
            if active and node < len(tree.axes):
                depth = descend(tree, packet, depth, active)
                continue
            while active:
                lane = lowest_bit(active)
                active &= active - 1
                packet.limits[lane] = _scan(tree, targets, queries, start + lane, node)


@inline
def _hopeful(
    targets: Targets, queries: Queries, start: int, node: int, active: int, closer: int
) -> int:
    """`active`, less the queries whose own group fills the node, or that would lose a tie there."""
    group = targets.node_groups[node]
    doubtful = active if group >= 0 else active & ~closer
    while doubtful:
        lane = lowest_bit(doubtful)
        doubtful &= doubtful - 1
        wins = (closer >> lane & 1) | (targets.node_rows[node] < queries.rows[start + lane, -1])
        if not wins or (group >= 0 and group == queries.groups[start + lane]):
            active ^= 1 << lane
    return active


@inline
def _scan(tree: Tree, targets: Targets, queries: Queries, query: int, node: int) -> float:
    """Offer a leaf's points to a query, and return the highest cost that it then holds."""
    leaf = node - len(tree.axes)
    share, limit = queries.shares[query], queries.costs[query, -1]
    squares = rough_squares(tree, leaf, queries.points, query)
    shares = load_wide(targets.rough_shares, leaf) + splat_wide(np.float32(share))
    slack = splat_wide(tree.slack[leaf])
    hits = first_bits(len(tree.points) - leaf * LEAF)
    while True:
        reach = multiply_add(splat_wide(np.float32(limit * tree.stretch)), shares, slack)
        hits &= less_bits(squares, reach)
        if not hits:
            return limit
        slot = leaf * LEAF + lowest_bit(hits)
        hits &= hits - 1
        if targets.groups[slot] != queries.groups[query]:
            square = squared_distance(queries.points, query, tree.points, slot)
            _insert(queries, query, square / (share + targets.shares[slot]), tree.rows[slot])
            limit = queries.costs[query, -1]


@inline
def _insert(queries: Queries, query: int, cost: float, row: int) -> None:
    costs, rows = queries.costs[query], queries.rows[query]
    place, one = np.uint64(len(costs) - 1), np.uint64(1)  # Unsigned indices skip a check.
    if cost < costs[place] or (cost == costs[place] and row < rows[place]):
        while place and (
            cost < costs[place - one] or (cost == costs[place - one] and row < rows[place - one])
        ):
            costs[place], rows[place] = costs[place - one], rows[place - one]
            place -= one
        costs[place], rows[place] = cost, row
