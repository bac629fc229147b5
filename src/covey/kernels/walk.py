"""The steps of a walk through a k-d tree, shared by every search.

Node 1 is the root, and node `i` has children `2 * i` and `2 * i + 1`. The second half of the nodes
are leaves, filled in order with `LEAF` points each. A *slot* is a point's place in that order.

Up to `LEAF` nearby queries, a *packet*, walk together, so a leaf is fetched once for them all.
Sets of queries, and of a leaf's points, are the bits of an integer. A leaf is screened in float32;
`squared_distance` has the last word, so no answer depends on the width of the lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.host import LANES64
from covey.kernels.jit import inline
from covey.kernels.lanes import less_bits, load, lowest_bit, maximum, minimum, multiply_add, splat
from covey.kernels.wide import LEAF, load_wide, splat_wide

FAR = 1e300  # Beyond every point, yet nearer than an empty node


class Tree(NamedTuple):
    """A float32 square from `rough_squares` is within `stretch` and `slack` of the exact one."""

    points: Floats  # (slots, columns)
    rows: Ints  # (slots,) The row that each point came from
    centres: Floats  # (leaves, columns)
    tiles: Floats  # (leaves, columns + 1, LEAF) Twice the offsets from there, then their squares
    low: Floats  # (nodes, columns) The corners of each node's box
    high: Floats
    axes: Ints  # (inner nodes,) The column that each was split on
    slack: Floats  # (leaves,)
    stretch: float


class Packet(NamedTuple):
    """One thread's scratch space."""

    tile: Floats  # (columns, LEAF) The queries
    limits: Floats  # (LEAF,) Each looks as far as `limit * (share + the node's share)`, squared.
    shares: Floats  # (LEAF,)
    stack: Ints  # (depth, 2) Nodes to visit, each with the queries that may reach it


@inline
def first_bits(count: int) -> int:
    """The set of the first `count` of `LEAF` things."""
    return -1 if count >= LEAF else (1 << count) - 1


@inline
def begin(packet: Packet, queries: Floats, start: int, active: int) -> int:
    """Put the packet at `start` before the root, and return the depth of the stack."""
    for lane in range(LEAF):
        if active >> lane & 1:
            for column in range(queries.shape[1]):
                packet.tile[column, lane] = queries[start + lane, column]
    packet.stack[0, 0], packet.stack[0, 1] = 1, active
    return 1 if active else 0


@inline
def descend(tree: Tree, packet: Packet, depth: int, active: int) -> int:
    """Swap the node at `depth` for its children, with that nearer the first query on top."""
    node = packet.stack[depth, 0]
    axis = tree.axes[node]
    near = 2 * node + (packet.tile[axis, lowest_bit(active)] > tree.high[2 * node, axis])
    packet.stack[depth, 0], packet.stack[depth, 1] = near ^ 1, active
    packet.stack[depth + 1, 0], packet.stack[depth + 1, 1] = near, active
    return depth + 2


@inline
def reaching(tree: Tree, packet: Packet, node: int, active: int, share: float) -> tuple[int, int]:
    """Of the `active` queries, those that touch a node's box, and those that reach into it.

    Distances to a box round as `squared_distance` does, so never exceed those to its points.
    """
    low, high = tree.low[node], tree.high[node]
    beyond = inside = 0
    left = active
    while left:
        lane = lowest_bit(left) & -LANES64
        left &= ~(((1 << LANES64) - 1) << lane)
        squares = splat(0.0)
        for column in range(len(low)):
            values = load(packet.tile, column * LEAF + lane)
            gaps = values - minimum(maximum(values, splat(low[column])), splat(high[column]))
            squares += gaps * gaps
        reach = load(packet.limits, lane) * (load(packet.shares, lane) + splat(share))
        beyond |= less_bits(reach, squares) << lane
        inside |= less_bits(squares, reach) << lane
    return active & ~beyond, active & inside


@inline
def rough_squares(tree: Tree, leaf: int, queries: Floats, query: int) -> Any:
    """A query's squared distance to each point of a leaf, in float32, as `p.p - 2 p.q + q.q`."""
    columns = queries.shape[1]
    first = leaf * (columns + 1)
    squares, own = load_wide(tree.tiles, first + columns), np.float32(0)
    for column in range(columns):
        offset = np.float32(tree.centres[leaf, column] - queries[query, column])
        squares = multiply_add(load_wide(tree.tiles, first + column), splat_wide(offset), squares)
        own += offset * offset
    return squares + splat_wide(own)


@inline
def squared_distance(A: Floats, a: int, B: Floats, b: int) -> float:
    """Summed in column order and unfused, as SciPy does, so that the same distances tie."""
    square = 0.0
    for column in range(A.shape[1]):
        gap = A[a, column] - B[b, column]
        square += gap * gap
    return square
