"""What every method of clustering takes (`FitInput`) and gives (`Fit`)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from covey.arrays import Flags, Floats, Ints, draw_at_most
from covey.clustering.assigners import renumber
from covey.decisions import Decision
from covey.mentions import mention
from covey.options import Options
from covey.segmentation.dataset import Policy
from covey.segmentation.model import AnyAssigner, Verdict
from covey.validation.choice import Candidate
from covey.validation.natural_groups import NaturalGroups
from covey.wording import joined, percent

STABLE = 0.75  # The mean Jaccard overlap from which a segment counts as stable
DISSOLVED = 0.55  # Under this, a segment is hardly ever found again.


@dataclass(frozen=True)
class FitInput:
    """The prepared rows that shape the segments, which are all but the outliers."""

    X: Floats
    options: Options
    policy: Policy
    natural_groups: NaturalGroups | None  # None where there is too little to look at
    smallest: int  # The fewest rows in a segment

    @property
    def seed(self) -> int:
        return self.options.seed or 0

    @property
    def natural_k(self) -> int | None:
        """The number of natural groups, where the data has any."""
        groups = self.natural_groups
        return groups.count if groups and groups.count > 1 else None

    def allows(self, k: int) -> bool:
        """Return whether the user left this number of segments open."""
        low, high = self.options.k_range or (k, k)
        return k == self.options.k if self.options.k else low <= k <= high

    def ks(self) -> tuple[list[int], list[Decision]]:
        """Return the numbers of segments to try, and a decision on any change to their range."""
        natural = self.natural_k or 0
        low, high = self.options.k_range or self.policy.k_range
        ks, decisions = set(range(low, high + 1)), []
        if natural >= high and self.policy.seeks_natural_groups and not self.options.k_range:
            ks |= set(range(natural - 2, natural + 3))
            reason = f"the data shows {natural} natural groups"
            decisions = [Decision(f"Tried up to {max(ks)} segments", reason, mention("k_range"))]
        distinct = count_distinct(self.X, max(ks) + 1)
        # The silhouette needs a segment with two rows.
        most = min(distinct, max(len(self.X) - 1, 2))
        if most < max(ks):
            reason = f"there are only {distinct_rows(distinct, len(self.X))}"
            decisions = [Decision(f"Capped the number of segments at {most}", reason)]
        return sorted({min(k, most) for k in ks}), decisions

    def settled_k(self) -> tuple[int, list[Decision]] | None:
        """Return the k that the user fixed, or else the number of natural groups, or None."""
        if self.options.k:
            return self.options.k, []
        if (k := self.natural_k) and self.allows(k):
            return k, [chose_k(k, f"the data has {k} natural groups")]
        return None

    def sample(self, most: int) -> Ints:
        """Return the positions of at most this many random rows, in rising order."""
        return np.sort(draw_at_most(most, len(self.X), np.random.default_rng(self.seed)))


@dataclass(frozen=True)
class FixedKCost:
    """What is lost by a fixed k where Covey would choose another. Pairs are (fixed, preferred)."""

    k: int
    preferred_k: int
    silhouettes: tuple[float, float]
    stabilities: tuple[float, float]  # Of the least stable segment
    splits: tuple[tuple[int, ...], ...]  # Each holds the segments that would have been one
    merged: tuple[int, ...]  # Segments that would have been several

    @property
    def sentence(self) -> str:
        """The cost in words, under the segments' present numbers."""
        cost = (
            f"With {self.k}, the silhouette is {_compared(*self.silhouettes)}, "
            f"and the lowest stability {_compared(*self.stabilities)}"
        )
        changes = [f"segments {joined(map(str, parts))} would be one" for parts in self.splits]
        changes += [f"segment {segment} would be split" for segment in self.merged]
        other = f" With {self.preferred_k}, {'; '.join(changes)}." if changes else ""
        return f"Covey would have made {self.preferred_k} segments. {cost}.{other}"

    def renumbered(self, order: Ints) -> Self:
        """Return the same cost, with segment `order[i]` as segment `i`."""

        def renamed(segments: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(sorted(renumber(np.array(segments, dtype=int), order).tolist()))

        splits = tuple(sorted(map(renamed, self.splits)))
        return replace(self, splits=splits, merged=renamed(self.merged))


@dataclass(frozen=True)
class TierCost:
    """What a fixed number of tiers changes, beside Covey's own. Pairs are (fixed, preferred)."""

    k: int
    preferred_k: int
    value: str  # What the tiers are tiers of
    explained: tuple[float, float]  # The share of its variance
    stabilities: tuple[float, float]  # Of the least stable segment
    merged_stages: tuple[tuple[str, ...], ...]  # Those that only the fixed k merges

    @property
    def sentence(self) -> str:
        """The cost in words."""
        fixed, preferred = map(percent, self.explained)
        explained = (
            f"{fixed} either way" if fixed == preferred else f"{fixed} instead of {preferred}"
        )
        merges = (f" The {joined(group)} customers share segments." for group in self.merged_stages)
        return (
            f"Covey would have made {self.preferred_k} segments. With {self.k}, the share of the "
            f"differences in {self.value} that they explain is {explained}, and the lowest "
            f"stability is {_compared(*self.stabilities)}.{''.join(merges)}"
        )

    def renumbered(self, order: Ints) -> Self:
        return self


def _compared(fixed: float, preferred: float) -> str:
    ours, theirs = f"{fixed:.2f}", f"{preferred:.2f}"
    return f"{ours} either way" if ours == theirs else f"{ours} instead of {theirs}"


@dataclass(frozen=True)
class Dendrogram:
    """The merges of hierarchical clustering."""

    matrix: Floats  # SciPy's linkage matrix
    rows: Ints  # The row behind each leaf
    height: float  # Where the tree was cut


@dataclass(frozen=True)
class KDistances:
    """The curve from which DBSCAN's radius is read."""

    distances: Floats  # Rising: the radius at which each sampled row has `min_samples` rows
    eps: float
    min_samples: int


@dataclass(frozen=True)
class Diagnostics:
    """Why these segments, and how real they are. Each step fills in what it knows."""

    # From the method
    decisions: Sequence[Decision] = ()
    candidates: Sequence[Candidate] = ()  # By rising k; from k-means, whatever the method
    stabilities: Mapping[int, Floats] = field(default_factory=dict)  # By k, where measured
    elbow: int | None = None
    cost: FixedKCost | TierCost | None = None
    dendrogram: Dendrogram | None = None
    k_distances: KDistances | None = None
    # From `fit_segments`
    verdict: Verdict | None = None
    evidence: Sequence[str] = ()  # For the verdict, in whole sentences
    outliers: Flags | None = None  # For each row
    silhouettes: Floats | None = None  # For each row; NaN for noise
    preparation_decisions: Sequence[Decision] = ()
    # From `number_and_name`
    naming_decisions: Sequence[Decision] = ()

    def lowest_stability(self, k: int) -> float | None:
        """Return the stability of the weakest of `k` k-means segments, if it was measured."""
        return float(self.stabilities[k].min()) if k in self.stabilities else None


@dataclass(frozen=True)
class Fit:
    """One method's clusters, numbered from 0 in no particular order."""

    method: str  # Never "auto"
    assigner: AnyAssigner
    labels: Ints  # What `assigner` gives these rows; -1 is noise
    stability: Callable[[], Floats]  # For each cluster. Costly, so it waits until the fit is final.
    diagnostics: Diagnostics = field(default_factory=Diagnostics)

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


def chose_k(k: int, reason: str) -> Decision:
    """Return the decision to make `k` segments."""
    choice = "Made one segment" if k == 1 else f"Made {k} segments"
    return Decision(choice, reason, mention("k"), routine=True)


def distinct_rows(distinct: int, rows: int) -> str:
    """Return words for a count of different rows: "6 rows", or "2 distinct rows"."""
    return f"{rows:,} rows" if distinct == rows else f"{distinct:,} distinct rows"


def count_distinct(X: Floats, most: int) -> int:
    """Return the number of different rows, counted no further than `most`."""
    found = X[:0]
    start, step = 0, 4 * most
    while len(found) < most and start < len(X):
        # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
        rows = np.ascontiguousarray(np.vstack([found, X[start : start + step]]) + 0.0)
        as_bytes = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
        found = rows[np.unique(as_bytes, return_index=True)[1]]
        start, step = start + step, min(2 * step, max(step, 65_536))
    return min(len(found), most)
