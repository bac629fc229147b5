"""A few weighted rows that stand for many, so that seeding and the search are cheap."""

from functools import partial
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.rows import LocalRows, Rows
from covey.kernels.centres import MASS, MEMBERS

_LEAST_PER_PART = 32


def sample(rows: Rows, k: int, size: int, rng: np.random.Generator) -> LocalRows:
    """About `size` rows, weighted so that any centres have about the inertia they have on all.

    A row is likelier to be drawn the farther it is from `k` random rows and the fewer share its
    nearest, so a small, far group is kept.
    """
    if isinstance(rows, LocalRows) and rows.count <= 2 * size:
        return rows
    landmarks = rows.take(np.sort(rng.integers(rows.count, size=min(k, 32))))
    parts = rows.map(partial(_sample_part, landmarks, size / rows.count, int(rng.integers(2**62))))
    drawn = _stack([X for X, _ in parts], np.concatenate([weights for _, weights in parts]), rows)
    # With very many parts, their least shares add up to too much.
    return sample(drawn, k, size, rng) if drawn.count < rows.count / 2 else drawn


def _sample_part(
    landmarks: Floats, rate: float, seed: int, part: LocalRows, first: int
) -> tuple[Any, Floats]:
    run = part.start(landmarks)
    run.label()
    weights = part.weigh(np.ones(part.count))
    errors = part.weigh(run.errors())
    masses = np.bincount(run.labels, weights)
    if not masses.any():
        return part.X[:0], weights[:0]
    rarity = 1 / (masses.sum()) + 1 / (np.count_nonzero(masses) * np.where(masses, masses, 1))
    need = weights * rarity.take(run.labels) + errors * (2 / (errors.sum() or 1))
    chances = np.minimum(need * (max(_LEAST_PER_PART, rate * part.count) / need.sum()), 1)
    drawn = np.flatnonzero(np.random.default_rng([seed, first]).random(part.count) < chances)
    return part.X[drawn], weights[drawn] / chances[drawn]


def _stack(pieces: list[Any], weights: Floats, whole: Rows) -> LocalRows:
    if isinstance(pieces[0], np.ndarray):
        return DenseRows(np.concatenate(pieces), weights, (whole.origin, whole.unit))
    from scipy import sparse

    from covey.clustering.kmeans.sparse import SparseRows

    return SparseRows(sparse.vstack(pieces), weights)


def cells(rows: DenseRows, size: int, rng: np.random.Generator) -> DenseRows:
    """The means of about `size` small cells. In few columns they have far less noise than a sample."""
    landmarks = sample(rows, 16, size, rng)
    if landmarks is rows:
        return rows
    run = rows.start(landmarks.X)
    run.assign()
    totals = run.totals()
    totals = totals[totals[:, MEMBERS] > 0]
    means = rows.origin + totals[:, :MASS] / totals[:, MASS, None]
    return rows.like(means.astype(rows.X.dtype), totals[:, MASS].copy())
