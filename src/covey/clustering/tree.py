"""Builds the k-d tree behind neighbours, DBSCAN and linkage, and shares out searches of it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.arrays import Floats, Ints, aligned_zeros
from covey.errors import CoveyError
from covey.kernels.pool import for_each, for_ranges, thread_count
from covey.kernels.splits import ROW_BITS, pack_leaves, split_nodes
from covey.kernels.walk import Packet, Tree
from covey.kernels.wide import LEAF

_SUBTREE_LEVELS = 7  # Levels that one task splits, below the upper ones
_PACK_VALUES = 1 << 16  # Coordinates that one task packs into tiles
_UNDERFLOW = 1e-30  # Squares smaller than this are not trusted in float32.
_TASK_WORK = 1 << 32  # Coordinates that one task may compare, if the tree rules nothing out


def safe_exponent(*arrays: Floats) -> int:
    """The power of two that brings values to a size whose squares fit even in float32.

    Scaling by it is exact, and lets data of any magnitude take the same path.
    """
    largest = np.max([np.abs([array.min(initial=0), array.max(initial=0)]) for array in arrays])
    if not np.isfinite(largest):
        raise CoveyError("The data holds NaN or infinity. Fill in or drop those values first.")
    return 48 - math.frexp(largest)[1]


def scaled(X: Floats, exponent: int) -> Floats:
    """A contiguous float64 copy of `X`, times two to the `exponent`."""
    copy = np.multiply(X, 2.0 ** (exponent // 2), dtype=np.float64, order="C")
    copy *= 2.0 ** (exponent - exponent // 2)  # The whole factor may itself overflow.
    return copy


def sort_into_leaves(X: Floats) -> tuple[Ints, Ints]:
    """The rows in an order that keeps near ones together, and the axis of each split."""
    depth = ((len(X) - 1) // LEAF).bit_length()
    keys, axes = np.arange(len(X)), np.zeros(1 << depth, dtype=np.intp)

    def split(level: int, levels: int) -> None:
        for_each(lambda i: split_nodes(X, keys, axes, (1 << level) + i, levels), 1 << level)

    # The upper levels go one by one. Below them, a whole subtree stays in the cache.
    upper = max(depth - _SUBTREE_LEVELS, 0)
    for level in range(upper):
        split(level, 1)
    split(upper, depth - upper)
    return keys & ROW_BITS, axes


def build_tree(X: Floats) -> Tree:
    """The tree of `X`, which is already `scaled`."""
    rows, axes = sort_into_leaves(X)
    leaves, columns = -(-len(X) // LEAF), X.shape[1]
    tiles = aligned_zeros((leaves, columns + 1, LEAF), np.float32)
    low = np.full((2 * len(axes), columns), np.inf)  # Empty nodes stay out of every reach.
    high = -low
    centres, slack = np.empty((leaves, columns)), np.empty(leaves, dtype=np.float32)
    # In float32, each column errs by at most 2**-24 of (the leaf's diameter + the distance)**2.
    error = (columns + 16) * 2.0**-23
    tree = Tree(np.empty_like(X), rows, centres, tiles, low, high, axes, slack, 1 + 2 * error)
    for_ranges(partial(pack_leaves, X, tree), leaves, -(-_PACK_VALUES // (LEAF * columns)))
    slack[:] = 8 * error * tiles[:, -1].max(axis=1) + _UNDERFLOW
    _fill_upwards(low, np.minimum)
    _fill_upwards(high, np.maximum)
    return tree


def whole_leaves(values: NDArray[Any]) -> NDArray[Any]:
    """`values`, with the last one repeated to fill its leaf."""
    return np.concatenate([values, values[-1:].repeat(-len(values) % LEAF)])


def node_least(of_slots: NDArray[Any], empty: float) -> NDArray[Any]:
    """The least value in each node, or `empty` where it has no points."""
    of_leaves = np.minimum.reduceat(of_slots, np.arange(0, len(of_slots), LEAF))
    width = 1 << (len(of_leaves) - 1).bit_length()
    nodes = np.full(2 * width, empty, dtype=of_slots.dtype)
    nodes[width : width + len(of_leaves)] = of_leaves
    _fill_upwards(nodes, np.minimum)
    return nodes


def _fill_upwards(nodes: NDArray[Any], combine: np.ufunc) -> None:
    """Give each inner node the combined values of its children."""
    width = len(nodes)
    while (width := width // 2) > 1:
        level = nodes[width : 2 * width]
        combine(level[::2], level[1::2], out=nodes[width // 2 : width])


def for_packets(task: Callable[[int, int, Packet], None], tree: Tree, queries: int) -> None:
    """`task(start, stop, scratch)` for runs of whole packets, each short enough for Ctrl-C."""
    columns = tree.points.shape[1]

    def run(start: int, stop: int) -> None:
        stack = np.empty((len(tree.axes).bit_length() + 1, 2), dtype=np.int64)
        tile = aligned_zeros((columns, LEAF), np.float64)
        task(start, stop, Packet(tile, np.zeros(LEAF), np.zeros(LEAF), stack))

    # With up to three columns the tree always rules out most, so two of them are not counted.
    prompt = _TASK_WORK // (LEAF * LEAF * len(tree.tiles) * max(columns - 2, 1))
    # Packets do not affect each other's answers, so the cut may follow the number of threads.
    balanced = max(4, queries // (4 * LEAF * thread_count()))
    for_ranges(run, queries, LEAF * max(1, min(prompt, balanced)))
