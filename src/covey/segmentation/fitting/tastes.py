"""Segments by taste: k-means under the cosine metric, on each customer's sparse mix of spend."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from msgspec.structs import replace

from covey.arrays import Flags, Floats, Ints
from covey.clustering.assigners import NOISE
from covey.clustering.kmeans import KMeansFit, fit_kmeans
from covey.decisions import Decision
from covey.errors import ColumnError
from covey.features.preparation import Preparation
from covey.features.privacy import FEWEST_MEMBERS
from covey.mentions import mention
from covey.options import Options
from covey.progress import announce
from covey.segmentation.dataset import Policy
from covey.segmentation.fitting.fit import STABLE, Diagnostics, Fit, chose_k
from covey.segmentation.fitting.verdict import ENOUGH_ROWS
from covey.segmentation.model import Verdict
from covey.segmentation.profiles import some_of
from covey.segmentation.tastes import FEWEST_PURCHASES, Mix, TasteAssigner
from covey.validation.agreement import adjusted_rand_index
from covey.validation.choice import Candidate, find_elbow
from covey.validation.silhouette import estimate_score
from covey.validation.stability import REFITS, Bootstrap
from covey.wording import counted, rounded_down

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_HALF_WEIGHT = 4  # A customer with this many purchases has half the say of a constant one.
_FEWEST_FITTED = 5_000  # Customers, where there are so many
_CELLS_PER_LEVEL = 30  # More are fitted until the average level has this many buyers among them.
_SMOOTHING = 0.15  # Everyone's part in a taste's likings, so that no level rules it out
_STEP = 0.01  # Of a score
_PERSISTENT = 0.02  # The ARI between two halves of the purchases, below which tastes are luck
_FIRST_REFITS, _HOPELESS = 3, 0.6


@dataclass
class _Search:
    """The customers who shape the tastes, and the fits that have been tried on them."""

    mix: Mix
    rows: Ints
    points: "csr_array"
    weights: Floats
    seed: int
    bootstraps: dict[int, Bootstrap] = field(default_factory=dict)

    @classmethod
    def of(cls, mix: Mix, seed: int) -> "_Search":
        points = mix.points()
        rows = np.flatnonzero(mix.shows_taste(points))
        share = _CELLS_PER_LEVEL * points.shape[1] / max(points.nnz, 1)
        rows = rows[some_of(len(rows), max(_FEWEST_FITTED, int(share * len(rows))))]
        purchases = mix.purchases[rows]
        return cls(mix, rows, points[rows], purchases / (purchases + _HALF_WEIGHT), seed)

    @property
    def most(self) -> int:
        """The most tastes that these customers can fill."""
        return self.points.shape[0] // FEWEST_MEMBERS if self.points.shape[1] > 1 else 0

    def fit(self, k: int) -> KMeansFit:
        return fit_kmeans(self.points, k, seed=self.seed, weights=self.weights, metric="cosine")

    def candidate(self, k: int) -> Candidate:
        announce(f"Trying {k} tastes")
        fit = self.fit(k)
        score = estimate_score(self.points, fit.labels, self.seed, "cosine") if k > 1 else (0, 0)
        return Candidate(k, fit, *score)

    def stability(self, candidate: Candidate, refits: int = REFITS) -> Floats:
        def refit(rows: np.ndarray, times: Floats, seed: int) -> Ints:
            k, weights = min(candidate.k, len(rows)), times * self.weights[rows]
            points = self.points[rows]
            return fit_kmeans(points, k, seed=seed, weights=weights, metric="cosine").labels

        if candidate.k not in self.bootstraps:
            announce(f"Testing whether {candidate.k} tastes are repeatable")
            rows: np.ndarray = np.arange(len(self.weights))
            labels = candidate.fit.labels
            self.bootstraps[candidate.k] = Bootstrap(rows, labels, refit, len(rows), self.seed)
        return self.bootstraps[candidate.k].stability(refits)

    def assigner(self, fit: KMeansFit, policy: Policy) -> tuple[TasteAssigner, Ints]:
        """Return the rule, and the clusters that it keeps: those with enough members to share."""
        codes, _ = self.mix.common_levels()
        sizes = np.bincount(fit.labels, minlength=len(fit.centres))
        kept = np.flatnonzero(sizes >= min(FEWEST_MEMBERS, sizes.max()))
        likings = self.mix.likings[self.rows][:, codes]
        sums = np.array([(self.weights * (fit.labels == each)) @ likings for each in kept])
        everyone = (sums.sum(axis=0) + 1 / len(codes)) / (sums.sum() + 1)
        # On logarithms, a rare product that only one taste buys counts as much as a best seller.
        scores = np.log(sums / sums.sum(axis=1)[:, None] * (1 - _SMOOTHING) + _SMOOTHING * everyone)
        whole = ((scores - scores.min(axis=0)) / _STEP).round().astype(np.int64)
        levels = tuple(self.mix.levels.gather(codes))
        rule = TasteAssigner(self.mix.column, levels, whole, np.arange(len(kept)), NOISE)
        labels = rule.assign(self.mix)
        used = np.unique(labels[labels != NOISE])
        smallest = max(policy.smallest_segment(len(labels)), FEWEST_MEMBERS)
        undecided = len(used) if np.count_nonzero(labels == NOISE) >= smallest else NOISE
        rule = replace(rule, scores=whole[used], positions=np.arange(len(used)))
        return replace(rule, undecided=undecided), kept[used]


def fit_tastes(
    mix: Mix,
    values: pl.DataFrame,
    preparation: Preparation,
    far: Flags,
    policy: Policy,
    options: Options,
) -> Fit:
    """Return a taste for each customer who shows one, and one more segment for the others."""
    search = _Search.of(mix, options.seed or 0)
    low, high = (options.k, options.k) if options.k else options.k_range or policy.k_range
    if search.most < low:
        raise ColumnError(
            f"Cannot find {counted(low, 'taste')} in {mix.column!r}: it has "
            f"{counted(search.points.shape[1], 'value')} that {FEWEST_MEMBERS} customers share, "
            f"and {counted(len(search.weights), 'customer')} with {_enough()}. "
            f"Name another column with {mention('mix')}, or give a longer log."
        )
    candidates = [search.candidate(k) for k in range(low, min(high, search.most) + 1)]
    chosen, reason = _recommend(search, candidates, policy)
    assigner, clusters = search.assigner(chosen.fit, policy)
    labels, stability = assigner.assign(mix), search.stability(chosen)[clusters]
    agreement, compared = _persistence(mix, assigner)
    decisions = _describe(mix, assigner, labels)
    if not options.k:
        decisions.insert(0, chose_k(int(labels.max()) + 1, reason))
    diagnostics = Diagnostics(
        decisions=decisions,
        candidates=[each for each in candidates if each.k > 1],
        stabilities={chosen.k: stability},
        elbow=find_elbow([each.k for each in candidates], [each.inertia for each in candidates]),
        verdict=_verdict(stability, agreement, compared),
        evidence=_evidence(stability, agreement, compared),
        outliers=np.zeros(len(labels), dtype=bool),
    )
    # Having bought too little is a plain rule, which any sample repeats.
    of_segments = stability if assigner.undecided == NOISE else np.append(stability, 1.0)
    return Fit("kmeans", assigner, labels, lambda: of_segments, diagnostics)


def refit_tastes(
    mix: Mix,
    values: pl.DataFrame,
    preparation: Preparation,
    far: Flags,
    policy: Policy,
    options: Options,
) -> TasteAssigner:
    """Return the rule for a fixed number of tastes, without judging them."""
    search = _Search.of(mix, options.seed or 0)
    if not search.most:
        raise ColumnError("too few customers had bought enough to show a taste")
    return search.assigner(search.fit(min(options.k or 1, search.most)), policy)[0]


def _recommend(
    search: _Search, candidates: list[Candidate], policy: Policy
) -> tuple[Candidate, str]:
    """Return the fit with the best silhouette among those that are stable, and why."""
    smallest = max(policy.smallest_segment(len(search.weights)), FEWEST_MEMBERS)
    ranked = sorted(candidates, key=lambda each: -each.silhouette)
    large = [each for each in ranked if np.bincount(each.fit.labels).min() >= smallest] or ranked
    span = f"from {candidates[0].k} to {candidates[-1].k}"
    for each in large:
        is_hopeful = search.stability(each, _FIRST_REFITS).min() >= _HOPELESS
        if is_hopeful and search.stability(each).min() >= STABLE:
            reason = f"of the numbers of tastes {span} that are stable, {each.k} fits best"
            return each, reason
    steadiest = max(large, key=lambda each: search.stability(each, _FIRST_REFITS).min())
    return steadiest, f"no number of tastes {span} is stable, and {steadiest.k} comes closest"


def _enough() -> str:
    return f"at least {FEWEST_PURCHASES} purchases over two days or more"


def _describe(mix: Mix, assigner: TasteAssigner, labels: Ints) -> list[Decision]:
    decisions = []
    if count := int(np.count_nonzero(labels == assigner.undecided)):
        place = "no segment" if assigner.undecided == NOISE else "a segment beside the tastes"
        choice = f"Put {counted(count, 'customer')} in {place}"
        decisions.append(Decision(choice, f"a taste takes {_enough()}"))
    if rare := len(mix.levels) - len(assigner.levels):
        choice = f"Left {counted(rare, 'value')} of {assigner.column!r} out of the tastes"
        decisions.append(Decision(choice, "they have the fewest buyers", mention("mix")))
    return decisions


def _persistence(mix: Mix, assigner: TasteAssigner) -> tuple[float, int]:
    """Return the ARI of the tastes in two halves of the purchases, and the customers compared.

    Those who buy at random also fall into repeatable groups, by what they happened to buy most.
    """
    first, second = map(assigner.nearest, mix.halves())
    both = (first != NOISE) & (second != NOISE)
    return adjusted_rand_index(first[both], second[both]) if both.any() else 0.0, int(both.sum())


def _verdict(stability: Floats, agreement: float, compared: int) -> Verdict:
    """Shares bunch at none and all by themselves, so no valley in them makes a taste natural."""
    if compared < ENOUGH_ROWS:
        sentence = "Too few customers have bought often enough to tell whether the tastes are real."
        return Verdict("undetermined", sentence)
    opening = "Another sample would give other groups"
    if agreement < _PERSISTENT and len(stability) > 1:
        return Verdict("unstable", f"{opening}: one purchase says next to nothing about the next.")
    if shaky := np.count_nonzero(stability < STABLE):
        count = f"{shaky} of the {len(stability)} tastes {'is' if shaky == 1 else 'are'}"
        return Verdict("unstable", f"{opening}: {count} not repeatable.")
    return Verdict("constructed", "The tastes are repeatable, but they may shade into each other.")


def _evidence(stability: Floats, agreement: float, compared: int) -> list[str]:
    return [
        f"Over {REFITS} refits on resampled customers, the least stable taste kept an overlap of "
        f"{rounded_down(stability.min())}, where {STABLE} counts as stable.",
        f"For {counted(compared, 'customer')}, two random halves of their own orders point to "
        f"tastes that agree at {agreement:z.2f} (ARI), where 1 is always and 0 is chance.",
    ]
