"""Segments for a log's customers: k-means draws tiers of value within each stage.

In one dimension, dynamic programming finds the best k-means clusters exactly (Wang and Song, 2011).
Here it cuts only at round values, so that a segment's rule can be said and is exact, and it
keeps every tier above the smallest size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats, Ints
from covey.clustering.assigners import group_means
from covey.clustering.kmeans import KMeansFit
from covey.decisions import Decision
from covey.errors import OptionError
from covey.features.matrix import floats, measured_columns, prepare
from covey.features.preparation import Preparation
from covey.mentions import mention
from covey.options import Options
from covey.progress import announce
from covey.segmentation.dataset import Policy
from covey.segmentation.fitting.fit import STABLE, Diagnostics, Fit, FitInput, TierCost, chose_k
from covey.segmentation.fitting.methods import natural_groups_in
from covey.segmentation.fitting.segments import row_silhouettes
from covey.segmentation.fitting.verdict import judge
from covey.segmentation.stages import STAGES, Stage, Tier, TierAssigner, stage_codes
from covey.transactions import worth_column
from covey.transactions.measures import MEASURES
from covey.validation.choice import Candidate, find_elbow
from covey.validation.silhouette import estimate_score
from covey.validation.stability import Bootstrap
from covey.wording import counted, joined, percent

# Back-tests chose these. A lower power spends tiers on small customers, a higher on a few large.
_POWER, _CAP = 0.75, 0.995
_WORTHWHILE = 0.01  # The share of the variance in value that earns one more segment its place
_FEWEST_CUTS = 40  # Cuts get more digits until there are this many to choose from.
_DRAWS = 20_000  # Customers in a bootstrap refit

# The stages that one would rather be merged with, in that order
_NEAREST: dict[Stage, tuple[Stage, ...]] = {
    "active": ("new", "slipping", "lapsed"),
    "new": ("active", "slipping", "lapsed"),
    "slipping": ("lapsed", "active", "new"),
    "lapsed": ("slipping", "active", "new"),
}

StageGroup = tuple[Stage, ...]  # Stages that share their tiers


@dataclass(frozen=True)
class _Cuts:
    """The best tiers of one group of stages, for each number of them from 1 up."""

    inertias: list[float]  # Infinite where there are too few customers for so many tiers
    starts: list[list[int]]  # The first bin of each tier but the lowest


def _best_cuts(moments: Floats, most: int, smallest: float) -> _Cuts:
    """Return the k-means optima over bins, given each bin's count, sum and sum of squares."""
    used = np.flatnonzero(moments[0])
    running = np.pad(moments[:, used].cumsum(axis=1), [(0, 0), (1, 0)])
    count, total, squares = running[:, None, :] - running[:, :, None]  # Of the bins from i to j
    cost = np.where(count >= smallest, squares - total**2 / np.maximum(count, 1), np.inf)
    best, choices = cost[0], list[Ints]()
    inertias, starts = [float(best[-1])], [list[int]()]
    for _ in range(most - 1):
        extended = best[:, None] + cost
        choices.append(extended.argmin(axis=0))
        best, ends = extended.min(axis=0), [len(used)]
        for choice in reversed(choices):
            ends.append(choice[ends[-1]])
        inertias.append(float(best[-1]))
        starts.append(used[ends[:0:-1]].tolist() if np.isfinite(best[-1]) else [])
    return _Cuts(inertias, starts)


@dataclass(frozen=True)
class _Binned:
    """Customers by stage, and by the round value that theirs is at least."""

    column: str
    edges: Floats  # The least value of each bin
    stages: Ints
    bins: Ints
    scaled: Floats  # The value as k-means sees it

    @classmethod
    def of(cls, values: pl.DataFrame, k: int) -> Self:
        column = worth_column(values)
        value = floats(values[column])
        capped = np.minimum(value, np.quantile(value, _CAP, method="higher"))
        # Values that are tiny beside the largest are all one to a marketer.
        distinct = np.unique(np.where(capped < capped.max() / 1e3, 0, capped))
        for digits in range(2, 16):
            edges = np.unique(_rounded_down(distinct, digits))
            if len(edges) >= min(len(distinct), max(_FEWEST_CUTS, 3 * k)):
                break
        bins = np.maximum(np.searchsorted(edges, value, side="right") - 1, 0)
        return cls(column, edges, stage_codes(values["stage"]), bins, capped**_POWER)

    def moments(self, rows: Ints | slice = slice(None), times: Floats | float = 1.0) -> Floats:
        """Return the count, sum and sum of squares in each stage and bin: (3, stages, bins)."""
        shape = len(STAGES), len(self.edges)
        cells, scaled = self.stages[rows] * shape[1] + self.bins[rows], self.scaled[rows]
        sums = [np.bincount(cells, times * scaled**p, shape[0] * shape[1]) for p in range(3)]
        return np.reshape(sums, (3, *shape))


def _rounded_down(values: Floats, digits: int) -> Floats:
    """Return values that are not negative, cut to their leading digits."""
    places = digits - 1 - np.floor(np.log10(np.where(values > 0, values, 1)))
    return np.where(
        places > 0,
        np.floor(values * 10**places) / 10**places,
        np.floor(values / 10**-places) * 10**-places,
    )


def _stage_groups(sizes: Floats, smallest: float, most: int) -> list[StageGroup]:
    """Return the stages, with each that is too small, or one too many, merged with its nearest."""
    size = dict(zip(STAGES, sizes, strict=True))
    groups: list[StageGroup] = [(stage,) for stage in STAGES]

    def size_of(group: StageGroup) -> float:
        return sum(size[stage] for stage in group)

    def nearest(group: StageGroup) -> tuple[int, StageGroup]:
        wanted = enumerate(_NEAREST[max(group, key=size.__getitem__)])
        rank, stage = next((rank, stage) for rank, stage in wanted if stage not in group)
        return rank, next(other for other in groups if stage in other)

    while len(groups) > 1:
        if small := [group for group in groups if size_of(group) < smallest]:
            group = min(small, key=size_of)
        elif len(groups) > most:
            group = min(groups, key=lambda each: (nearest(each)[0], size_of(each)))
        else:
            break
        pair = group, nearest(group)[1]
        merged = tuple(stage for stage in STAGES if any(stage in each for each in pair))
        groups = [*(each for each in groups if each not in pair), merged]
    return groups


def _best_tiers(
    binned: _Binned, moments: Floats, groups: Sequence[StageGroup], k: int, smallest: float
) -> tuple[TierAssigner, float] | None:
    """Return the `k` tiers with the lowest inertia, and that. None if there cannot be so many."""
    # For each number of tiers in the groups so far: the lowest inertia, and its tiers
    best: dict[int, tuple[float, list[Tier]]] = {0: (0.0, [])}
    for group in groups:
        own = moments[:, np.isin(STAGES, group)].sum(axis=1)
        cuts = _best_cuts(own, k - len(groups) + 1, smallest)
        earlier, best = best, {}
        for inertia, starts in zip(cuts.inertias, cuts.starts, strict=True):
            tiers = [Tier(group), *(Tier(group, float(binned.edges[at])) for at in starts)]
            for count, (so_far, others) in earlier.items():
                total = count + len(tiers)
                if total <= k and so_far + inertia < best.get(total, (np.inf,))[0]:
                    best[total] = so_far + inertia, others + tiers
    if k not in best:
        return None
    return TierAssigner(binned.column, tuple(best[k][1])), max(best[k][0], 0.0)


@dataclass(frozen=True)
class _Tiering:
    """The best tiers for one k."""

    values: pl.DataFrame
    binned: _Binned
    assigner: TierAssigner
    inertia: float
    smallest: int
    seed: int

    @property
    def k(self) -> int:
        return len(self.assigner.tiers)

    @property
    def explained(self) -> float:
        """The share of the variance in value that lies between the segments."""
        total = self.binned.scaled.var() * len(self.binned.scaled)
        return float(1 - self.inertia / total) if total else 1.0

    @cached_property
    def labels(self) -> Ints:
        return self.assigner.assign(self.values)

    @cached_property
    def stability(self) -> Floats:
        announce(f"Testing whether {self.k} segments are repeatable")
        binned, values = self.binned, self.values.select("stage", self.binned.column)
        # The segments' sizes are settled, so a draw must not lose one for being a little smaller.
        smallest = max(self.smallest / 2 * min(1, _DRAWS / values.height), 1)
        groups = sorted({tier.stages for tier in self.assigner.tiers})

        def refit(drawn: Floats, times: Floats, _seed: int) -> Ints:
            rows = drawn[:, 0].astype(np.intp)
            found = _best_tiers(binned, binned.moments(rows, times), groups, self.k, smallest)
            return found[0].assign(values[rows]) if found else np.zeros(len(rows), dtype=int)

        positions = np.arange(values.height, dtype=float)[:, None]
        return Bootstrap(positions, self.labels, refit, _DRAWS, self.seed).stability()


def _tierings(
    values: pl.DataFrame, ks: Sequence[int], smallest: int, seed: int
) -> dict[int, _Tiering]:
    """Return the best tiers for each k that allows segments of the smallest size."""
    binned, found = _Binned.of(values, max(ks)), {}
    moments = binned.moments()
    for k in ks:
        groups = _stage_groups(moments[0].sum(axis=1), smallest, k)
        if best := _best_tiers(binned, moments, groups, k, smallest):
            found[k] = _Tiering(values, binned, *best, smallest, seed)
    return found


def _most_tiers(values: pl.DataFrame, k: int, policy: Policy, seed: int) -> _Tiering:
    """Return `k` tiers, undersized ones if need be. Fewer only if the customers are too alike."""
    smallest = policy.smallest_segment(values.height)
    k = min(k, values.height)
    found = _tierings(values, [k], smallest, seed) or _tierings(values, [k], 1, seed)
    found = found or _tierings(values, range(1, k), 1, seed)
    return found[max(found)]


def refit_tiers(
    values: pl.DataFrame, preparation: Preparation, far: Flags, policy: Policy, options: Options
) -> TierAssigner:
    """Return the tiers that `fit_tiers` finds for a fixed k, without judging them."""
    return _most_tiers(values, options.k or 1, policy, options.seed or 0).assigner


def fit_tiers(
    values: pl.DataFrame, preparation: Preparation, far: Flags, policy: Policy, options: Options
) -> Fit:
    """Return a segment for every customer, with the verdict."""
    announce("Drawing tiers of value")
    seed, (low, high) = options.seed or 0, options.k_range or policy.k_range
    smallest = policy.smallest_segment(values.height)
    tried = _tierings(values, range(low, high + 1), smallest, seed)
    if not tried:
        fewest = _most_tiers(values, low, policy, seed)
        tried = {fewest.k: fewest}
    preferred, reason = _choose(tried, high)
    chosen = preferred
    if options.k:
        chosen = tried.get(options.k) or _most_tiers(values, options.k, policy, seed)
    _check_reached(chosen, options)
    decisions = [] if options.k else [chose_k(chosen.k, reason)]
    decisions += _describe_tiers(chosen, smallest)

    X = prepare(values, preparation)
    announce("Looking for natural groups")
    natural_groups = natural_groups_in(measured_columns(values, preparation), policy, options)
    given = FitInput(X, options, policy, natural_groups, smallest)
    verdict, evidence = judge(given, chosen.labels, chosen.stability)
    tried |= {chosen.k: chosen}
    candidates = [_candidate(tried[k], X) for k in sorted(tried) if k > 1]
    diagnostics = Diagnostics(
        decisions=decisions,
        candidates=candidates,
        stabilities={each.k: each.stability for each in (preferred, chosen)},
        elbow=find_elbow([c.k for c in candidates], [c.inertia for c in candidates]),
        cost=_cost(chosen, preferred) if chosen.k != preferred.k else None,
        verdict=verdict,
        evidence=evidence,
        silhouettes=row_silhouettes(X, chosen.labels, seed),
    )
    return Fit("kmeans", chosen.assigner, chosen.labels, lambda: chosen.stability, diagnostics)


def tier_silhouettes(assigner: TierAssigner, values: pl.DataFrame, seed: int) -> Floats:
    """Return each customer's silhouette in what drew the tiers: their value, within their stage.

    On orders and spend, a tier's best customers would seem to belong to another.
    """
    value = _Binned.of(values, len(assigner.tiers)).scaled
    apart = assigner.stage_groups(values) * 2 * (np.ptp(value) or 1)  # No other stage is nearer.
    return row_silhouettes((value + apart)[:, None], assigner.assign(values), seed)


def _choose(tried: dict[int, _Tiering], most: int) -> tuple[_Tiering, str]:
    """Return the tiers that Covey prefers, and why.

    Each stage gets a segment. More are added while each is worthwhile, and all stay stable.
    """
    stages = max(_groups(each) for each in tried.values())
    ladder = [tried[k] for k in sorted(tried) if _groups(tried[k]) == stages]
    worthwhile = ladder[:1]
    for each in ladder[1:]:
        if each.explained - worthwhile[-1].explained < _WORTHWHILE:
            break
        worthwhile.append(each)
    stable = (each for each in reversed(worthwhile) if each.stability.min() >= STABLE)
    chosen = next(stable, worthwhile[0])
    value = MEASURES[chosen.binned.column].label
    reason = (
        f"each stage has a segment, and the rest are tiers of {value}"
        if chosen.k > stages
        else "each stage has a segment"
    )
    reason += f". They explain {percent(chosen.explained)} of the differences in {value}"
    following = tried.get(chosen.k + 1)
    if chosen.k >= most:
        return chosen, f"{reason}, and Covey stops at {most}, since each needs its own programme"
    if following is None:
        return chosen, f"{reason}, and there are too few different customers for another"
    if chosen is not worthwhile[-1]:
        return chosen, f"{reason}, and with another they would not be stable"
    return chosen, f"{reason}, and another would add under one percentage point"


def _groups(tiering: _Tiering) -> int:
    return len({tier.stages for tier in tiering.assigner.tiers})


def _check_reached(chosen: _Tiering, options: Options) -> None:
    needed = options.k or (options.k_range or (1,))[0]
    if chosen.k < needed:
        raise OptionError(
            f"Cannot make {needed:,} segments from {counted(chosen.values.height, 'customer')}: "
            f"too few of them differ in stage or value. Lower "
            f"{mention('k' if options.k else 'k_range')} to {chosen.k:,} or less."
        )


def _merged_stages(tiering: _Tiering) -> list[StageGroup]:
    """Return the sets of stages that have customers and share their segments."""
    present = {STAGES[code] for code in np.unique(tiering.binned.stages)}
    groups = dict.fromkeys(tier.stages for tier in tiering.assigner.tiers)
    filled = (tuple(stage for stage in group if stage in present) for group in groups)
    return [group for group in filled if len(group) > 1]


def _describe_tiers(chosen: _Tiering, smallest: int) -> list[Decision]:
    decisions = []
    for group in _merged_stages(chosen):
        choice = f"Put the {joined(group)} customers in the same segments"
        reason = "the segments are too few, or would be too small, for each stage to have its own"
        decisions.append(Decision(choice, reason))
    if np.bincount(chosen.labels).min() < smallest:
        reason = "the customers cannot fill this many segments evenly"
        choice = f"Kept segments of under {smallest:,} customers"
        decisions.append(Decision(choice, reason, mention("k")))
    return decisions


def _cost(chosen: _Tiering, preferred: _Tiering) -> TierCost:
    merged = [group for group in _merged_stages(chosen) if group not in _merged_stages(preferred)]
    return TierCost(
        chosen.k,
        preferred.k,
        value=MEASURES[chosen.binned.column].label,
        explained=(chosen.explained, preferred.explained),
        stabilities=(float(chosen.stability.min()), float(preferred.stability.min())),
        merged_stages=tuple(merged),
    )


def _candidate(tiering: _Tiering, X: Floats) -> Candidate:
    labels = tiering.labels
    sizes = np.bincount(labels).astype(float)
    fit = KMeansFit(group_means(X, labels), labels, sizes, tiering.inertia, iterations=0)
    return Candidate(tiering.k, fit, *estimate_score(X, labels, tiering.seed))
