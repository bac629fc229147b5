"""Coresets: a few weighted rows on which any centres have about the inertia they have on all."""

import math
from functools import partial
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.breathing import MANY_COLUMNS
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.rows import LocalRows, Rows
from covey.clustering.kmeans.search import ONE_TRY, CompactSearch
from covey.clustering.kmeans.sparse import SparseRows
from covey.kernels.rows import pool_cells

_LANDMARKS = 16
_LEAST_PER_PART = 32
_REPEAT_CELL = 2.0**-30  # Rows that share a cell this narrow are repeats
# By number of columns: a cell's side over the typical error, for a few hundred cells a cluster
_SIDES = {1: 0.05, 2: 0.27, 3: 0.55, 4: 0.85}


def sample(rows: Rows, size: int, rng: np.random.Generator) -> LocalRows:
    """Return a coreset of about `size` rows, by importance sampling.

    A row is likelier to be drawn the farther it is from a few random rows and the fewer share its
    nearest, so a small, far group is kept.
    """
    if isinstance(rows, LocalRows) and rows.count <= 2 * size:
        return rows
    landmarks = rows.take(np.sort(rng.integers(rows.count, size=_LANDMARKS)))
    parts = rows.map(partial(_sample_part, landmarks, size / rows.count, int(rng.integers(2**62))))
    drawn = stack(parts, rows)
    # With very many parts, their least shares add up to too much.
    return sample(drawn, size, rng) if drawn.count < rows.count / 2 else drawn


def _sample_part(
    landmarks: Floats, rate: float, seed: int, part: LocalRows, first: int
) -> tuple[Any, Floats]:
    run = part.start(landmarks)
    run.label()
    labels, errors = run.labels.astype(np.intp), part.weigh(run.errors())
    masses, error = np.bincount(labels, part.weights if len(part.weights) else None), errors.sum()
    if not masses.any():
        return part.X[:0], np.empty(0)
    # A quarter of the draws go by weight, a quarter evenly to the landmarks, and half by error.
    quarter = max(_LEAST_PER_PART, rate * part.count) / (4 if error else 2)
    rarity = 1 / masses.sum() + 1 / (np.count_nonzero(masses) * np.where(masses, masses, 1))
    chances = part.weigh((quarter * rarity).take(labels))
    chances += errors * (2 * quarter / (error or 1))
    drawn = np.flatnonzero(np.random.default_rng([seed, first]).random(part.count) < chances)
    weights = part.weights[drawn] if len(part.weights) else 1
    return part.X[drawn], weights / np.minimum(chances[drawn], 1)


def stack(parts: list[tuple[Any, Floats]], whole: Rows) -> LocalRows:
    """Return pieces of `whole`, each given as rows and weights, as one set of rows."""
    pieces, weights = [X for X, _ in parts], np.concatenate([weights for _, weights in parts])
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return DenseRows(
            np.concatenate(pieces), weights, (whole.origin, whole.unit), whole.spherical
        )
    from scipy import sparse  # Slow to import, and loaded already if a piece is sparse

    X = sparse.vstack([sparse.csr_array(piece) for piece in pieces])
    return SparseRows(X, weights, whole.spherical)


def _cell_means(side: float, part: Any, _: int) -> tuple[Floats, Floats]:
    sums = np.zeros((part.count, part.X.shape[1] + 1))
    slots = np.zeros(2 << part.count.bit_length(), np.int32)
    cells = pool_cells(part.view, part.unit / side, slots, np.empty(part.count, np.int64), sums)
    sums = sums[np.flatnonzero(sums[:cells, -1])]
    return (part.origin + sums[:, :-1] / sums[:, -1:]).astype(part.X.dtype), sums[:, -1].copy()


def _pool(rows: LocalRows, side: float) -> LocalRows:
    parts = rows.map(partial(_cell_means, side))
    cells = stack(parts, rows)
    return cells if len(parts) == 1 else rows.like(*_cell_means(side, cells, 0))


def _typical_error(rows: DenseRows, k: int, rng: np.random.Generator) -> float:
    """Return about how far, along one column, a row lies from the nearest of `k` good centres."""
    among: Any = np.flatnonzero(rows.weights) if len(rows.weights) else rows.count
    few = rng.choice(among, max(1000, 20 * k))
    search = CompactSearch(rows, few, rows.origin)
    optimum = search.run(k, ONE_TRY, int(rng.integers(2**62)))
    if not search.resolves(optimum):
        return 0.0
    return math.sqrt(optimum.inertia / (len(few) * search.mean_weight) / len(rows.origin))


def _grid(rows: DenseRows, k: int, rng: np.random.Generator) -> LocalRows:
    """Return the means of cells that are a fraction of a cluster wide."""
    # Where clusters hold few rows, finer cells would hardly be fewer than the rows.
    coarser = min(2.5, max(1, 600 * k / rows.count) ** (1 / len(rows.origin))) if k > 32 else 1
    side = coarser * _SIDES[len(rows.origin)] * _typical_error(rows, k, rng)
    if side == 0:
        return sample(rows, coreset_size(k), rng)
    return _pool(rows, side)


def _mostly_repeats(rows: DenseRows) -> bool:
    """Return whether each distinct row comes eight times or more, on average."""
    sums = rows.X[:: 1 + rows.count // 1000].sum(axis=1)
    if len(np.unique(sums)) > 0.99 * len(sums):  # A quick look settles most cases.
        return False
    return _pool(rows, _REPEAT_CELL).count < rows.count / 8


def coreset_size(k: int) -> int:
    """Return how many sampled rows it takes to tell a good optimum from a poor one."""
    return max(6000, 100 * k)


def build_coreset(
    rows: LocalRows, k: int, rng: np.random.Generator, rows_per_centre: int = 6000
) -> LocalRows:
    """Return weighted rows to search on, or the rows themselves if they are few.

    In few columns these are the means of grid cells, which have far less noise than a sample.
    """
    if isinstance(rows, DenseRows) and len(rows.origin) in _SIDES:
        return _grid(rows, k, rng) if rows.count > 12_000 + 60 * k else rows
    size = coreset_size(k)
    if len(rows.origin) > MANY_COLUMNS:  # Noise then hides more easily that two groups are apart.
        size = min(size, rows_per_centre * k)
        size = min(max(size, rows.count // 5), 3 * size)
    few = sample(rows, size, rng)
    if isinstance(few, DenseRows) and few is not rows and _mostly_repeats(few):
        return sample(_pool(rows, _REPEAT_CELL), size, rng)  # Repeats are better counted.
    return few
