"""The quadratic methods, which scan every cluster for each merge."""

from collections.abc import Callable
from functools import partial

import numpy as np

from covey.arrays import Floats
from covey.kernels import linkage as kernels
from covey.kernels.linkage import TILE, Chain, Points
from covey.kernels.pool import for_ranges

_METHODS = {"ward": kernels.WARD, "complete": kernels.COMPLETE, "average": kernels.AVERAGE}
_CALL_WORK = 1 << 25  # Values to scan between chances for Ctrl-C


def merge_by_matrix(X: Floats, method: str) -> Floats:
    """All merges, from a matrix of every distance."""
    points, chain = _tiled(X), _new_chain(np.ones(len(X)))
    matrix = np.empty((len(X), len(chain.sizes)))
    step = min(max(16, _CALL_WORK // 32 // X.size), 256)
    for_ranges(partial(kernels.fill_matrix, points, matrix), len(X), step)
    seen = np.zeros(len(X), dtype=np.intp)
    _run(partial(kernels.chain_matrix, chain, matrix, seen, _METHODS[method]), len(X) - 1, len(X))
    return chain.merges[:, :3]


def merge_by_prim(X: Floats) -> Floats:
    """All merges of single linkage."""
    points, merges = _tiled(X), np.empty((len(X) - 1, 3))
    gaps = np.zeros((3, len(points.tiles) * TILE))
    gaps[0] = np.inf
    _run(partial(kernels.grow_tree, points, gaps, merges), len(merges), X.size)
    return merges


def merge_by_centres(centres: Floats, sizes: Floats, count: int) -> Floats:
    """`count` of Ward's merges. In place, the second of each pair becomes the merged cluster."""
    chain = _new_chain(sizes)
    distances = np.empty(len(chain.sizes))
    _run(partial(kernels.chain_centres, chain, _tiled(centres), distances), count, centres.size)
    sizes[:] = chain.sizes[: len(sizes)]
    return np.column_stack([chain.merges[:count, :2], np.sqrt(chain.merges[:count, 2])])


def _tiled(X: Floats) -> Points:
    padded = np.vstack([X, np.full((-len(X) % TILE, X.shape[1]), np.inf)])
    return Points(X, padded.reshape(-1, TILE, X.shape[1]).transpose(0, 2, 1).copy())


def _new_chain(sizes: Floats) -> Chain:
    padded = np.concatenate([sizes, np.zeros(-len(sizes) % TILE)])
    return Chain(np.zeros(len(sizes) + 1, dtype=np.intp), padded, np.empty((len(sizes) - 1, 5)))


def _run(kernel: Callable[[int, int], int], merges: int, work_of_a_scan: int) -> None:
    made, scans = 0, max(1, _CALL_WORK // work_of_a_scan)
    while made < merges:
        made = kernel(made, min(made + scans, merges))
