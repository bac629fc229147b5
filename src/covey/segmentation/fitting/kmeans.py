"""Segments by k-means: which k to try, which to recommend, and what a fixed k costs."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from covey.arrays import Floats, Ints, count_pairs
from covey.clustering.assigners import CentreAssigner
from covey.clustering.kmeans import fit_kmeans
from covey.features.privacy import FEWEST_MEMBERS
from covey.progress import announce
from covey.segmentation.fitting.fit import (
    DISSOLVED,
    STABLE,
    Diagnostics,
    Fit,
    FitInput,
    FixedKCost,
    chose_k,
)
from covey.segmentation.fitting.verdict import ENOUGH_ROWS
from covey.validation.choice import Candidate, choose_k, try_k
from covey.validation.stability import Bootstrap, kmeans_refit

_DRAWS = 5_000  # Rows in a bootstrap refit, or 50 for each segment if that is more
_CUSTOMARY_K = 5
_HANDY_KS = range(3, 8)  # Two slices say too little, and few teams run eight programmes.
_WORTH_A_PROGRAMME = 0.03  # The least share of the rows in a slice of a table's continuum
_TELLING = 0.7  # Standard deviations in one column, by which a name can tell two slices apart
_PEAK = 0.02  # A silhouette this far above those beside it marks a number of the data's own.
_FIRST_REFITS = 4
_IN_DOUBT, _MOST_REFITS = 0.03, 60  # So near the bar, chance would decide the number of segments.

Merit = Callable[[int], str]  # Why a k was ranked where it was


@dataclass
class _Trials:
    """The fits for each k. Stability is measured only where it is asked for."""

    given: FitInput
    candidates: dict[int, Candidate]
    measured: dict[int, Floats] = field(default_factory=dict)
    bootstraps: dict[int, Bootstrap] = field(default_factory=dict)

    def stability(self, k: int) -> Floats:
        if k not in self.measured:
            self.measured[k] = self._bootstrap(k).stability()
            if abs(self.measured[k].min() - STABLE) < _IN_DOUBT:
                self.measured[k] = self._bootstrap(k).stability(_MOST_REFITS)
        return self.measured[k]

    def weakest(self, k: int) -> float:
        """The lowest stability, or a rough figure where a few refits show it to be hopeless."""
        rough = self._bootstrap(k).stability(_FIRST_REFITS).min()
        return float(rough if rough < DISSOLVED else self.stability(k).min())

    def _bootstrap(self, k: int) -> Bootstrap:
        if k not in self.bootstraps:
            announce(f"Testing whether {k} segments are repeatable")
            X, draws, seed = self.given.X, max(_DRAWS, 50 * k), self.given.seed
            self.bootstraps[k] = Bootstrap(X, self.labels(k), kmeans_refit(k), draws, seed)
        return self.bootstraps[k]

    def labels(self, k: int) -> Ints:
        return self.candidates[k].fit.labels

    def silhouette(self, k: int) -> float:
        return self.candidates[k].silhouette if k > 1 else 0.0

    def large_enough(self, k: int) -> bool:
        return bool(self.candidates[k].fit.sizes.min() >= max(self.given.smallest, FEWEST_MEMBERS))

    def handy(self, k: int) -> bool:
        """Return whether the slices are few, each worth a programme, and tellingly different."""
        if k not in _HANDY_KS:
            return False
        fit, X = self.candidates[k].fit, self.given.X
        spread = X[self.given.sample(_DRAWS)].std(axis=0)
        gaps = np.abs(fit.centres[:, None] - fit.centres) > _TELLING * spread
        apart = gaps[:, :, spread > 0].any(axis=2) | np.eye(k, dtype=bool)
        return bool(apart.all() and fit.sizes.min() >= _WORTH_A_PROGRAMME * len(X))


def by_fixed_k(given: FitInput) -> Fit:
    """Return the fit for the k that was asked for, with no look at any other and no stability."""
    assert given.options.k
    fit = fit_kmeans(given.X, given.options.k, seed=given.seed)
    return Fit("kmeans", CentreAssigner(fit.centres), fit.labels, lambda: np.empty(0))


def by_kmeans(given: FitInput) -> Fit:
    """Return the fit for the k that was asked for, or else for the best k in the range."""
    ks, decisions = given.ks()
    choice = choose_k(given.X, ks, seed=given.seed)
    trials = _Trials(given, {candidate.k: candidate for candidate in choice.candidates})
    preferred, reason = _recommend(trials, ks)
    k = given.options.k or preferred
    if k not in ks:
        trials.candidates[k] = try_k(given.X, k, given.seed)
    if given.options.k is None:
        decisions.append(chose_k(k, reason))
    cost = _cost(trials, k, preferred) if _is_worse(trials, k, preferred) else None
    candidates = [trials.candidates[each] for each in sorted(trials.candidates) if each > 1]
    diagnostics = Diagnostics(decisions, candidates, trials.measured, choice.elbow, cost)
    assigner = CentreAssigner(trials.candidates[k].fit.centres)
    return Fit("kmeans", assigner, trials.labels(k), lambda: trials.stability(k), diagnostics)


def _recommend(trials: _Trials, ks: list[int]) -> tuple[int, str]:
    """Return k and why: that of the natural groups, unless they are halves and slices say more."""
    groups, natural = trials.given.natural_groups, trials.given.natural_k
    if not (groups and natural in ks and groups.keeps_whole(trials.labels(natural))):
        return _best_slices(trials, ks)
    if groups.are_halves:
        k, reason = _best_slices(trials, ks)
        if trials.handy(k) and trials.weakest(k) >= STABLE:
            return k, reason
    return natural, f"the data has {natural} natural groups"


def _best_slices(trials: _Trials, ks: list[int]) -> tuple[int, str]:
    """Return k and why: the most wanted number whose segments are large and stable."""
    ranked, merit = _rank(trials, ks)
    span = f"from {ks[0]} to {ks[-1]}"
    large = list(filter(trials.large_enough, ranked))
    if not large or len(trials.given.X) < ENOUGH_ROWS:
        return (large or ranked)[0], f"of the numbers {span}, that {merit((large or ranked)[0])}"
    weakest = {}
    for k in large:
        weakest[k] = trials.weakest(k)
        if weakest[k] >= STABLE:
            sound = "whose segments are all stable and large enough"
            return k, f"of the numbers {span} {sound}, that {merit(k)}"
    steadiest = max(large, key=weakest.__getitem__)
    return steadiest, f"no number {span} gives stable segments, and that comes closest"


def _rank(trials: _Trials, ks: list[int]) -> tuple[list[int], Merit]:
    """The ks from the most to the least wanted, and the merit of each."""
    ranked = sorted(ks, key=trials.silhouette, reverse=True)
    # Where valleys and the silhouette both show many groups, a handy few would lump them together.
    many = min(trials.given.natural_k or 0, ranked[0]) > _HANDY_KS[-1]
    if many or len(trials.given.X) < ENOUGH_ROWS or not set(ks) & set(_HANDY_KS):
        return ranked, lambda k: "has the highest silhouette"
    if trials.given.policy.seeks_natural_groups:
        return _rank_slices(trials, ranked)
    # On customers the silhouette merely falls with k, and its pick lumps most of them together.
    ranked.sort(key=lambda k: abs(k - _CUSTOMARY_K))
    return ranked, lambda k: "is the nearest to five, the customary number for RFM"


def _rank_slices(trials: _Trials, by_silhouette: list[int]) -> tuple[list[int], Merit]:
    """On a continuum the silhouette mostly favours two halves, which nobody can act on."""
    best = by_silhouette[0]
    beside = [trials.silhouette(k) for k in (best - 1, best + 1) if k in by_silhouette]
    peaked = len(beside) == 2 and trials.silhouette(best) >= _PEAK + np.mean(beside)
    handy = [k for k in by_silhouette if trials.handy(k)]
    handy.sort(key=lambda k: 0 if peaked and k == best else 1 + abs(k - _CUSTOMARY_K))
    rest = [k for k in by_silhouette if k not in handy and k <= _HANDY_KS[-1]]

    def merit(k: int) -> str:
        if k not in handy:
            return "has the highest silhouette, and none gives three to seven useful slices"
        if peaked and k == best:
            return "has the highest silhouette"
        return "is the nearest to five with slices that each differ in a way that can be named"

    return handy + rest, merit


def _is_worse(trials: _Trials, k: int, preferred: int) -> bool:
    if k == preferred:
        return False
    return (
        preferred == trials.given.natural_k
        or trials.silhouette(k) < trials.silhouette(preferred)
        or trials.stability(k).min() < min(STABLE, trials.stability(preferred).min())
    )


def _cost(trials: _Trials, k: int, preferred: int) -> FixedKCost:
    counts = count_pairs(trials.labels(k), trials.labels(preferred), (k, preferred))
    parts = [np.flatnonzero(counts.argmax(axis=1) == group) for group in range(preferred)]
    swallowed = np.bincount(counts.argmax(axis=0), minlength=k)
    return FixedKCost(
        k,
        preferred,
        silhouettes=(trials.silhouette(k), trials.silhouette(preferred)),
        stabilities=(float(trials.stability(k).min()), float(trials.stability(preferred).min())),
        splits=tuple(tuple(part.tolist()) for part in parts if len(part) > 1),
        merged=tuple(np.flatnonzero(swallowed > 1).tolist()),
    )
