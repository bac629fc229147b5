"""Segments by density, mixture, DBSCAN and hierarchy, and the choice that `auto` makes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from covey.arrays import Floats, Ints, draw_at_most
from covey.clustering.assigners import NOISE
from covey.clustering.condense import MOST_POINTS, condense
from covey.clustering.dbscan import dbscan
from covey.clustering.linkage import cut, linkage
from covey.clustering.mixture import fit_mixture, refine
from covey.clustering.neighbours import nearest_neighbours
from covey.decisions import Decision
from covey.errors import OptionError
from covey.features.privacy import FEWEST_MEMBERS
from covey.mentions import mention
from covey.options import Options
from covey.progress import announce
from covey.segmentation.dataset import Policy
from covey.segmentation.fitting.fit import (
    DISSOLVED,
    STABLE,
    Dendrogram,
    Diagnostics,
    Fit,
    FitInput,
    KDistances,
    chose_k,
)
from covey.segmentation.fitting.kmeans import by_kmeans
from covey.validation.agreement import adjusted_rand_index
from covey.validation.choice import find_elbow
from covey.validation.natural_groups import (
    FEWEST_ROWS,
    NaturalGroups,
    density_groups,
    find_natural_groups,
)
from covey.validation.silhouette import estimate_score
from covey.validation.stability import REFITS, Bootstrap

_MIN_SAMPLES = 5
_CURVE_ROWS = 2_000
_REFITTED_ROWS, _FEWEST_REFITS = 400_000, 2  # For DBSCAN
_TREE_DRAWS = 2_000
_MIXTURE_ROWS = 10_000
_MIXTURE_DRAWS = 2_000


def natural_groups_in(X: Floats, policy: Policy, options: Options) -> NaturalGroups | None:
    """Return the natural groups, sought no further than the policy's range unless it seeks them."""
    most = None if policy.seeks_natural_groups else policy.k_range[1]
    return find_natural_groups(X, policy.smallest_share, options.seed or 0, most)


def by_auto(given: FitInput) -> Fit:
    """Return the k-means fit, unless the data has natural groups that k-means cannot draw."""
    slices, natural_groups, natural = by_kmeans(given), given.natural_groups, given.natural_k
    wanted = natural and given.policy.seeks_natural_groups and given.allows(natural)
    if not (natural_groups and wanted):
        return slices
    if _kmeans_suffices(slices, natural_groups):
        return slices
    # Gaussians go first, as they are the smaller model.
    others = (
        by(given, natural_groups, natural_groups.labels) for by in (_by_gaussians, _by_points)
    )
    other = next((fit for fit in others if _draws(fit.labels, natural_groups)), None)
    if other is None or (_falls_apart(other, natural_groups) and _is_stable(slices)):
        return slices
    fault = "is unstable on" if _draws(slices.labels, natural_groups) else "cuts across"
    reason = f"the data has {natural} natural groups, and k-means {fault} them"
    switch = Decision(
        f"Used the {other.method} method instead of k-means", reason, mention("method")
    )
    return replace(other, diagnostics=replace(slices.diagnostics, decisions=[switch], cost=None))


def _draws(labels: Ints, natural_groups: NaturalGroups) -> bool:
    """Return whether the segments are the natural groups, one each."""
    return len(np.unique(labels)) == natural_groups.count and natural_groups.keeps_whole(labels)


def _kmeans_suffices(fit: Fit, natural_groups: NaturalGroups) -> bool:
    if fit.k == natural_groups.count:
        return natural_groups.keeps_whole(fit.labels) and _is_stable(fit)
    if natural_groups.are_halves and fit.k > natural_groups.count and _is_stable(fit):
        return True
    return natural_groups.are_fringes and natural_groups.keeps_apart(fit.labels)


def _falls_apart(fit: Fit, natural_groups: NaturalGroups) -> bool:
    """Return whether another sample would so change these groups that slices are of more use."""
    if natural_groups.are_fringes:
        return not _is_stable(fit)
    # A resample lacks a third of the rows, which breaks even a true shape if it is thin.
    return natural_groups.cells is not None and bool(fit.stability().min() < DISSOLVED)


def _is_stable(fit: Fit) -> bool:
    return bool(fit.stability().min() >= STABLE)


def _by_gaussians(given: FitInput, natural_groups: NaturalGroups, groups: Ints) -> Fit:
    """Return the fit with one Gaussian for each group of the sampled rows."""
    assigner = refine(given.X[natural_groups.rows], groups, iterations=1).rule
    labels = assigner.assign(given.X)
    return Fit("mixture", assigner, labels, _stability(given, natural_groups, labels))


def by_density(given: FitInput) -> Fit:
    """The peaks of density among all features, categories included."""
    options = given.options
    natural_groups = natural_groups_in(given.X, given.policy, options)
    if natural_groups is None:
        raise OptionError(
            f"{mention(method='density')} needs {FEWEST_ROWS} different rows or more. "
            f"Use {mention(method='kmeans')}."
        )
    low, high = (
        (options.k, options.k) if options.k else options.k_range or (1, natural_groups.count)
    )
    k = min(max(natural_groups.count, low), high)
    if k == natural_groups.count:
        reason = f"that is how many peaks of density stand {'apart' if k > 1 else 'out'}"
        decisions = () if options.k else (chose_k(k, reason),)
        fit = _by_points(given, natural_groups, natural_groups.labels)
        return replace(fit, diagnostics=Diagnostics(decisions))
    labels = density_groups(natural_groups.graph, natural_groups.smallest, k)
    if labels.max() + 1 < k:
        raise OptionError(
            f"The data's density has too few peaks for {k} segments. Ask for {labels.max() + 1} "
            f"at most, or use {mention(method='kmeans')}."
        )
    return _by_points(given, natural_groups, labels)


def _by_points(given: FitInput, natural_groups: NaturalGroups, groups: Ints) -> Fit:
    """Carry the groups of the sampled rows over to all rows."""
    assigner = condense(given.X[natural_groups.rows], groups, given.seed, FEWEST_MEMBERS)
    labels = assigner.assign(given.X)
    return Fit("density", assigner, labels, _stability(given, natural_groups, labels))


def _stability(
    given: FitInput, natural_groups: NaturalGroups, labels: Ints
) -> Callable[[], Floats]:
    """Find as many groups again, in the way and among the points that first showed them."""
    k, points = int(labels.max()) + 1, natural_groups.graph.points

    def refit(drawn: Floats, _times: Floats, seed: int) -> Ints:
        # Copies of a row would make a peak of their own, so each drawn row counts once.
        return natural_groups.find_again(drawn, k, seed)

    return Bootstrap(points, labels[natural_groups.rows], refit, len(points), given.seed).stability


def by_mixture(given: FitInput) -> Fit:
    """Gaussians of any size and slant."""
    seed, (k, decisions) = given.seed, _components(given)
    announce("Fitting Gaussians")
    assigner = fit_mixture(given.X[given.sample(_MIXTURE_ROWS)], k, seed, extra_starts=2).rule
    used, labels = np.unique(assigner.assign(given.X), return_inverse=True)
    if len(used) < k:
        decisions = [chose_k(len(used), "the other Gaussians won no row")]

    def refit(drawn: Floats, times: Floats, seed: int) -> Ints:
        repeated = drawn.repeat(times.astype(int), axis=0)
        return fit_mixture(repeated, min(k, len(drawn)), seed).rule.assign(drawn)

    draws = max(_MIXTURE_DRAWS, 50 * k)
    stability = Bootstrap(given.X, labels, refit, draws, seed).stability
    return Fit("mixture", assigner.renumbered(used), labels, stability, Diagnostics(decisions))


def _components(given: FitInput) -> tuple[int, list[Decision]]:
    if settled := given.settled_k():
        return settled
    ks, decisions = given.ks()
    X = given.X[given.sample(2 * _MIXTURE_DRAWS)]
    # A Gaussian with no more rows than columns is flat, and BIC would always want another.
    ks = [k for k in ks if k * 2 * (X.shape[1] + 1) <= len(X)] or ks[:1]
    k = min(ks, key=lambda k: fit_mixture(X, k, given.seed).bic)
    reason = f"that has the lowest BIC of any number from {ks[0]} to {ks[-1]}"
    return k, [*decisions, chose_k(k, reason)]


def by_dbscan(given: FitInput) -> Fit:
    """Dense regions are segments, and the rows between them are noise."""
    options = given.options
    min_samples = options.min_samples or min(_MIN_SAMPLES, len(given.X))
    # A given radius is meant for all rows. Covey's own is read from the rows that it clusters.
    rows = given.sample(len(given.X) if options.eps else max(MOST_POINTS, 20 * min_samples))
    X = given.X[rows]
    if min_samples > len(X):
        asked = mention(min_samples=min_samples)
        raise OptionError(f"{asked} exceeds the {len(X)} rows. Lower it.")
    probes = X[draw_at_most(_CURVE_ROWS, len(X), np.random.default_rng(given.seed))]
    curve = np.sort(nearest_neighbours(X, min_samples, probes)[0][:, -1])
    eps, decisions = (options.eps, []) if options.eps else _suggest(given, rows, curve, min_samples)
    found = dbscan(X, eps, min_samples).labels
    large = _large_only(found, given.smallest * len(X) / len(given.X))
    if large.max() == NOISE:
        raise OptionError(
            f"With {mention(eps=eps)}, no dense region has {max(given.smallest, min_samples):,} "
            f"rows. Raise it to about {_knee(curve):.2g} or more, or lower "
            f"{mention('min_samples')}."
        )
    assigner = condense(X, large, given.seed, FEWEST_MEMBERS, radius=eps)
    labels = assigner.assign(given.X)

    def refit(drawn: Floats, times: Floats, _seed: int) -> Ints:
        return dbscan(drawn, eps, min_samples, weights=times).labels

    # The radius suits this many rows only, so every refit draws as many. Large draws vary little.
    refits = int(np.clip(_REFITTED_ROWS // len(X), _FEWEST_REFITS, REFITS))
    stability = partial(Bootstrap(X, labels[rows], refit, len(X), given.seed).stability, refits)
    decisions += [*_sampled("Ran DBSCAN", rows, given), *_departures(found, large, labels[rows])]
    distances = KDistances(curve, eps, min_samples)
    return Fit("dbscan", assigner, labels, stability, Diagnostics(decisions, k_distances=distances))


def _suggest(
    given: FitInput, rows: Ints, curve: Floats, min_samples: int
) -> tuple[float, list[Decision]]:
    """The knee of the curve, or the radius near it that best recovers the natural groups."""
    eps = _knee(curve)
    reason = f"the distance within which a row has {min_samples} rows rises steeply from there"
    if (natural_groups := given.natural_groups) and given.natural_k:
        _, here, there = np.intersect1d(rows, natural_groups.rows, return_indices=True)

        def agreement(eps: float) -> float:
            labels = dbscan(given.X[rows], eps, min_samples).labels[here]
            return adjusted_rand_index(labels, natural_groups.labels[there])

        eps = max((float(f"{eps * 1.25**step:.3g}") for step in range(-2, 6)), key=agreement)
        reason = f"that radius comes closest to the data's {given.natural_k} natural groups"
    return eps, [Decision(f"Set DBSCAN's radius to {eps:g}", reason, mention("eps"))]


def _sampled(step: str, rows: Ints, given: FitInput) -> list[Decision]:
    """Return a decision if this step saw only some of the rows."""
    if len(rows) == len(given.X):
        return []
    reason = "it is quicker, and each other row joins the segment of the nearest of them"
    return [Decision(f"{step} on {len(rows):,} sampled rows", reason)]


def _knee(curve: Floats) -> float:
    """Return the distance at the elbow of a rising curve, to three figures."""
    knee = curve[find_elbow(list(range(len(curve))), curve.tolist()) or 0]
    # Among many equal rows the curve starts flat at zero.
    return float(f"{knee or curve[curve > 0].min(initial=1.0) / 2:.3g}")


def _large_only(labels: Ints, smallest: float) -> Ints:
    """Clusters are numbered by falling size, so the small ones come last."""
    large = np.count_nonzero(np.bincount(labels + 1)[1:] >= smallest)
    return np.where(labels < large, labels, NOISE)


def _departures(found: Ints, large: Ints, labels: Ints) -> list[Decision]:
    """Where the segments differ from DBSCAN's own clusters."""
    decisions = []
    if small := found.max() - large.max():
        reason = "each is under the smallest size of a segment"
        decisions.append(Decision(f"Counted {small:,} of DBSCAN's clusters as noise", reason))
    if moved := np.count_nonzero(labels != large):
        reason = "the model stores averages instead of rows, and must give the same segments again"
        decisions.append(Decision(f"Relabelled {moved:,} rows at the edges of clusters", reason))
    return decisions


def by_hierarchy(given: FitInput) -> Fit:
    """Build the tree on a bounded sample, cut it, and let the other rows join their nearest."""
    method, seed = given.options.linkage or "ward", given.seed
    announce("Merging rows")
    rows = given.sample(MOST_POINTS)
    X, share = given.X[rows], (given.smallest - 1) / len(given.X)
    matrix = linkage(X, method)
    k, decisions = given.settled_k() or _best_cut(given, X, matrix, share)
    groups, height = _cut(matrix, k, share)
    assigner = condense(X[groups >= 0], groups[groups >= 0], seed, FEWEST_MEMBERS)
    decisions += _sampled("Built the tree", rows, given)

    def refit(drawn: Floats, _times: Floats, _seed: int) -> Ints:
        if len(drawn) < 2:
            return np.zeros(1, dtype=int)
        return _cut(linkage(drawn, method, scipy_ties=False), min(k, len(drawn)), share)[0]

    labels = assigner.assign(given.X)
    stability = Bootstrap(given.X, labels, refit, max(_TREE_DRAWS, 50 * k), seed).stability
    tree = Dendrogram(matrix, rows, height)
    return Fit("hierarchical", assigner, labels, stability, Diagnostics(decisions, dendrogram=tree))


def _best_cut(
    given: FitInput, X: Floats, matrix: Floats, share: float
) -> tuple[int, list[Decision]]:
    def silhouette(k: int) -> float:
        groups = _cut(matrix, k, share)[0]
        return estimate_score(X[groups >= 0], groups[groups >= 0], given.seed)[0]

    ks, decisions = given.ks()
    k = max(ks, key=silhouette)
    reason = f"that cut has the highest silhouette of any from {ks[0]} to {ks[-1]}"
    return k, [*decisions, chose_k(k, reason)]


def _cut(matrix: Floats, k: int, share: float) -> tuple[Ints, float]:
    """Cut low enough for `k` branches with over `share` of the rows; and the height of the cut.

    The twigs that fall off on the way get -1. A tree without such branches is cut plainly.
    """
    rows = len(matrix) + 1
    sizes = np.append(np.ones(rows), matrix[:, 3])
    forks = np.flatnonzero(sizes[matrix[:, :2].astype(int)].min(axis=1) > share * rows)
    pieces = rows - forks[1 - k] if 1 < k <= len(forks) + 1 else k
    labels = cut(matrix, pieces)
    heights = np.concatenate([[0], matrix[:, 2], matrix[-1:, 2]])
    return np.where(labels < k, labels, -1), float(heights[rows - pieces :][:2].mean())


METHODS: dict[str, Callable[[FitInput], Fit]] = {
    "auto": by_auto,
    "kmeans": by_kmeans,
    "density": by_density,
    "mixture": by_mixture,
    "dbscan": by_dbscan,
    "hierarchical": by_hierarchy,
}
