"""The steps of a walk through a k-d tree, shared by every search.

Node 1 is the root, and node `i` has children `2 * i` and `2 * i + 1`. The second half of the nodes
are leaves, filled in order with `LEAF` points each. A *slot* is a point's place in that order.

Up to `LEAF` nearby queries, a *packet*, walk together, so a leaf is fetched once for them all.
Sets of queries, and of a leaf's points, are the bits of an integer. A leaf is screened in float32;
`squared_distance` has the last word, so no answer depends on the lanes or on the tree's shape.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.jit import inline
from covey.kernels.lanes import maximum, minimum, multiply_add
from covey.kernels.wide import LEAF, load_wide, splat_wide

FAR = 1e300  # Beyond every point, yet nearer than an empty node


class Tree(NamedTuple):
    """A float32 square from `rough_squares` is under `stretch * exact + slack[leaf]`."""

    points: Floats  # (slots, columns)
    rows: Ints  # (slots,) The row that each point came from
    tiles: Floats  # (leaves, columns, LEAF) Offsets from the leaf's low corner, in float32
    low: Floats  # (nodes, columns) The corners of each node's box
    high: Floats
    axes: Ints  # (inner nodes,) The column that each was split on
    slack: Floats  # (leaves,)
    stretch: float


class Packet(NamedTuple):
    """One thread's scratch space."""

    tile: Floats  # (columns, LEAF) The queries
    limits: Floats  # (LEAF,) How far each still has to look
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
def descend(tree: Tree, packet: Packet, depth: int, active: int, lane: int) -> int:
    """Swap the node at `depth` for its children, with that nearer the query in `lane` on top."""
    node = packet.stack[depth, 0]
    axis = tree.axes[node]
    near = 2 * node + (packet.tile[axis, lane] > tree.high[2 * node, axis])
    packet.stack[depth, 0], packet.stack[depth, 1] = near ^ 1, active
    packet.stack[depth + 1, 0], packet.stack[depth + 1, 1] = near, active
    return depth + 2


@inline
def box_squares(tree: Tree, packet: Packet, node: int) -> Any:
    """Each query's squared distance to a node's box.

    It rounds as `squared_distance` does, so it never exceeds that to a point inside.
    """
    squares = splat_wide(0.0)
    for column in range(len(packet.tile)):
        values = load_wide(packet.tile, column)
        raised = maximum(values, splat_wide(tree.low[node, column]))
        gaps = values - minimum(raised, splat_wide(tree.high[node, column]))
        squares += gaps * gaps
    return squares


@inline
def rough_squares(tree: Tree, leaf: int, queries: Floats, query: int) -> Any:
    """A query's squared distance to each point of a leaf, in float32."""
    columns, node = queries.shape[1], len(tree.axes) + leaf
    squares = splat_wide(np.float32(0))
    for column in range(columns):
        offset = np.float32(queries[query, column] - tree.low[node, column])
        gaps = load_wide(tree.tiles, leaf * columns + column) - splat_wide(offset)
        squares = multiply_add(gaps, gaps, squares)
    return squares


@inline
def squared_distance(A: Floats, a: int, B: Floats, b: int) -> float:
    """Summed in column order and unfused, as SciPy does, so that the same distances tie."""
    square = 0.0
    for column in range(A.shape[1]):
        gap = A[a, column] - B[b, column]
        square += gap * gap
    return square
