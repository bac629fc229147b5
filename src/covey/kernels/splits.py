"""Sorts rows into the leaves of a k-d tree. `kernels.walk` describes the tree's shape.

A *key* is one integer: a coordinate in its high bits, and the row in the rest. So there is one
array to partition, and duplicates, which go by row, cost no more than distinct rows.
"""

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.jit import inline, kernel
from covey.kernels.walk import Tree
from covey.kernels.wide import LEAF

ROW_BITS = (1 << 32) - 1
_SAMPLE = 16  # Rows that choose a node's axis


@kernel
def split_nodes(X: Floats, keys: Ints, axes: Ints, top: int, levels: int) -> None:
    """Split node `top` on its widest axis, then its children, for that many levels."""
    span, first = len(axes) * LEAF, 1
    while 2 * first <= top:
        span, first = span // 2, 2 * first
    for level in range(levels):
        for node in range(top << level, top + 1 << level):
            start = (node - (first << level)) * (span >> level)
            run, half = keys[start : start + (span >> level)], span >> level + 1
            if len(run) > half:
                axes[node] = _widest_axis(X, run)
                _rekey(X, run, axes[node])
                _select(run, half)


@inline
def _widest_axis(X: Floats, keys: Ints) -> int:
    step = len(keys) // _SAMPLE
    widest, most = 0, -1.0
    for axis in range(X.shape[1]):
        total = squares = 0.0
        for i in range(_SAMPLE):
            offset = X[keys[i * step] & ROW_BITS, axis] - X[keys[0] & ROW_BITS, axis]
            total += offset
            squares += offset * offset
        spread = squares - total * total / _SAMPLE
        if spread > most:
            widest, most = axis, spread
    return widest


@inline
def _rekey(X: Floats, keys: Ints, axis: int) -> None:
    origin = X[keys[len(keys) // 2] & ROW_BITS, axis]  # Few digits fit, so drop the common ones.
    for i in range(len(keys)):
        row = keys[i] & ROW_BITS
        bits = np.float64(X[row, axis] - origin).view(np.int64)
        rising = bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF)  # Negative floats count downwards.
        keys[i] = rising & ~ROW_BITS | row


@inline
def _select(keys: Ints, count: int) -> None:
    """Quickselect: bring the `count` lowest keys to the front."""
    draw = count
    while 0 < count < len(keys):
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        pivot, below = keys[draw * len(keys) >> 31], 0
        for i in range(len(keys)):  # Always swapping is quicker than a mispredicted branch.
            key = keys[i]
            keys[i], keys[np.uint64(below)] = keys[np.uint64(below)], key
            below += key < pivot
        if below <= count:
            keys, count = keys[below:], count - below
        else:
            keys = keys[:below]


@kernel
def pack_leaves(X: Floats, tree: Tree, first: int, last: int) -> None:
    """Fill in the points, boxes, centres and tiles of some leaves, from `tree.rows`."""
    columns = X.shape[1]
    for leaf in range(first, last):
        run = slice(leaf * LEAF, (leaf + 1) * LEAF)
        rows, points, tile = tree.rows[run], tree.points[run], tree.tiles[leaf]
        for lane in range(len(rows)):
            for column in range(columns):
                points[lane, column] = X[rows[lane], column]
        for column in range(columns):
            low = high = points[0, column]
            for lane in range(len(rows)):
                value = points[lane, column]
                low, high = value if value < low else low, value if value > high else high
            tree.low[len(tree.axes) + leaf, column] = low
            tree.high[len(tree.axes) + leaf, column] = high
            centre = tree.centres[leaf, column] = (low + high) / 2
            for lane in range(len(rows)):
                offset = np.float32(points[lane, column] - centre)
                tile[column, lane] = offset + offset
                tile[columns, lane] += offset * offset
