"""Gaussian mixtures, fitted by expectation-maximisation from a given grouping."""

from dataclasses import dataclass

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.assigners import ComponentAssigner
from covey.clustering.kmeans import fit_kmeans

_ITERATIONS = 30
_TOLERANCE = 1e-3  # The gain in log-likelihood, for each row, at which to stop
_NEGLIGIBLE = 1e-4  # A row with a smaller share in a Gaussian is left out of its covariance.


@dataclass(frozen=True)
class MixtureFit:
    rule: ComponentAssigner
    bic: float  # Lower is better


def fit_mixture(X: Floats, k: int, seed: int, extra_starts: int = 0) -> MixtureFit:
    """Return the likeliest `k` Gaussians, from a k-means start and any starts from a few rows."""
    rng = np.random.default_rng(seed)
    starts = [fit_kmeans(X, k, seed=seed).labels]
    for _ in range(extra_starts):
        centres = X[rng.choice(len(X), k, replace=False)]
        starts.append((np.square(centres).sum(axis=1) - 2 * X @ centres.T).argmin(axis=1))
    whole = [labels for labels in starts[1:] if len(np.unique(labels)) == k]
    return min((refine(X, labels) for labels in [starts[0], *whole]), key=lambda fit: fit.bic)


def fit_nested_pair(X: Floats) -> MixtureFit:
    """Return the likelier two Gaussians, started as a core and its surround, or as a cross."""
    offsets = np.linalg.svd(X - np.median(X, axis=0), full_matrices=False)[0]  # Made round
    radii = np.linalg.norm(offsets, axis=1)
    arm = offsets[radii.argsort()[len(X) * 9 // 10]]  # Far out, but no stray
    slants = np.abs(offsets @ arm) / (radii + 1e-300)
    starts = ((values > np.median(values)).astype(np.intp) for values in (radii, slants))
    return min((refine(X, labels) for labels in starts), key=lambda fit: fit.bic)


def refine(X: Floats, labels: Ints, iterations: int = _ITERATIONS) -> MixtureFit:
    """Return a Gaussian for each group. After one iteration, each is that of the group's rows."""
    (rows, columns), groups = X.shape, np.unique(labels)
    shares, likelihood = (labels == groups[:, None]).astype(np.float64), -np.inf
    for _ in range(iterations):
        rule = _gaussians(X, shares)
        scores = rule.scores(X)
        best = scores.max(axis=0)
        shares = np.exp(scores - best)
        totals = shares.sum(axis=0)
        shares /= totals
        previous, likelihood = likelihood, float((best + np.log(totals)).sum())
        if likelihood - previous < _TOLERANCE * rows:
            break
    parameters = len(groups) * (columns + 1) * (columns + 2) / 2
    return MixtureFit(rule, parameters * np.log(rows) - 2 * likelihood)


def whitener_of(within: Floats) -> Floats:
    """Return the matrix that makes these offsets round. Few rows can only rescale the columns."""
    rows, columns = within.shape
    covariance = within.T @ within / rows
    trust = rows / (rows + 4 * columns**2)
    spreads = (1 - trust) * covariance.diagonal() + 1e-9 * covariance.trace() + 1e-300
    return np.linalg.inv(np.linalg.cholesky(trust * covariance + np.diag(spreads))).T


def _gaussians(X: Floats, shares: Floats) -> ComponentAssigner:
    """Return the Gaussians that fit the rows' (k, rows) shares in them."""
    sizes = shares.sum(axis=1) + 1e-9
    means = shares @ X / sizes[:, None]
    scatters = np.array([_scatter(X, *each) for each in zip(means, shares, strict=True)])
    # The floor keeps a Gaussian from collapsing onto tied values.
    pooled = scatters.sum(axis=0).diagonal() / len(X)
    floor = 1e-4 * (pooled + means.var(axis=0)).mean() or 1e-6
    # A covariance from few rows is noisy, so it leans on the spread within all groups.
    prior = 1 + X.shape[1] ** 2 / 4
    covariances = (scatters + prior * np.diag(pooled)) / (sizes + prior)[:, None, None]
    factors = np.linalg.cholesky(covariances + floor * np.eye(X.shape[1]))
    whiteners = np.triu(np.linalg.inv(factors).transpose(0, 2, 1))
    volumes = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    return ComponentAssigner(means, whiteners, np.log(sizes / len(X)) + volumes)


def _scatter(X: Floats, mean: Floats, shares: Floats) -> Floats:
    members = np.flatnonzero(shares > _NEGLIGIBLE)
    weighted = (X.take(members, axis=0) - mean) * np.sqrt(shares[members, None])
    return weighted.T @ weighted
