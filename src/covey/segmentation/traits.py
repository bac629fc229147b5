"""The ways in which a segment differs from the rest, in columns that did not make it.

Every trait is a ratio of two sums (see `Breakdown`) in a segment, against the same in all other
rows. It must be large enough to matter, beyond chance, and no echo of a stronger trait.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats, Ints
from covey.features.breakdowns import Breakdown, Ratio
from covey.features.privacy import FEWEST_MEMBERS
from covey.segmentation.phrases import short
from covey.segmentation.profiles import some_of
from covey.wording import figure_among, fine_percent, joined, shortened

_MOST_TRAITS = 25  # Of one segment

_FALSE_ALARMS = 0.05  # The share of runs that may show a trait where there is none
_UPWARD = 0.75  # Of that, for a level, the part that is spent on having more of it
# Cohen's h: 55% against 50%, 13% against 10%, 2.3% against 1%, or a fifth of a standard deviation
_SMALLEST_EFFECT = 0.1
_SMALLEST_CHANGE = 0.1  # Of a level's share among the rest. Nobody acts on 93% against 88%.
_LEADING = 3  # Levels in one sentence
# In the test, no row weighs more than this quantile. So no big spender decides it, and a planted
# liking is found 1.6 times as often as at 0.95, with false alarms in 1% of runs.
_CAPPED = 0.5
_LONGEST_LEVEL = 52
_CANDIDATES = 12  # Of one column in one segment
_COMPARED_ROWS = 20_000
_OWN_PART = 0.5  # Of a trait's difference, this much must be left by the stronger traits.
_SAME_NUMBER = 0.8  # The correlation from which two numbers tell one fact
_WANTING = 0.5  # What a segment lacks tells this much of what it favours.
_MISSED = 0.05  # It is told only of a level with this share elsewhere. Goods come and go.
_CODED = 0.7  # And a code tells this much of the same in words.
_FAVOURED = 1.25  # A favourite's share is at least this many times that among the rest,
_NEAR_FIRST = 0.3  # and its lead at least this much of the first favourite's.

# For each kind, what is measured and the sentence that tells it
_WORDS = {
    "spend": ("{level} ({column}), share of spend", "{level} ({column}) takes {} of their spend"),
    "purchases": (
        "{level} ({column}), share of purchases",
        "{level} ({column}) makes up {} of their purchases",
    ),
    "members": ("{column} is {level}", "{column} is {level} for {} of them"),
    "rate": ("{column}, as a share of spend", "{column}: {} of their spend"),
    "mean": ("{column}, on average", "{column} averages {}"),
    "proportion": ("{column}, on average", "{column} averages {}"),
}


@dataclass(frozen=True)
class Trait:
    column: str
    level: str | None  # None for a number
    kind: Ratio
    value: float  # In the segment
    overall: float  # In all rows together
    rest: float  # In all rows outside the segment
    sentence: str
    part: str | None = None  # After a merge, the former segment whose figures these are

    @property
    def label(self) -> str:
        """What is measured, for a chart."""
        words = _WORDS[self.kind][0]
        label = words.format(column=short(self.column), level=short_level(self.level))
        return f"In “{short(self.part)}”: {label}" if self.part else label

    @property
    def figures(self) -> tuple[str, str]:
        """`value` and `rest` as text."""
        return _figures(self.kind, self.value, self.rest)


@dataclass(frozen=True)
class LeadingLevels:
    """The levels with the largest shares in a segment, of those that enough members have."""

    shares: dict[str, float]
    skips_some: bool  # A level of only a few members has a larger share than one of these.

    @property
    def text(self) -> str:
        pairs = self.shares.items()
        return joined(f"{short_level(level)} ({fine_percent(share)})" for level, share in pairs)


@dataclass(frozen=True)
class _Candidate:
    trait: Trait
    strength: float
    reach: float  # For a level, the size of its difference, which is greater for a broad one
    breakdown: Breakdown
    code: int


def find_traits(
    breakdowns: Sequence[Breakdown], positions: Ints, k: int
) -> list[tuple[Trait, ...]]:
    """Return the traits of each of `k` segments, the most telling first. Position -1 is noise."""
    groups = np.where(positions < 0, k, positions).astype(np.intp)
    found: list[list[_Candidate]] = [[] for _ in range(k)]
    for breakdown in breakdowns:
        # Bonferroni's correction, shared evenly so that many products do not drown a few regions.
        chance = _FALSE_ALARMS / (len(breakdowns) * k)
        for position, candidate in _candidates(breakdown, groups, k, chance):
            found[position].append(candidate)
    return [_without_echoes(own, groups == position) for position, own in enumerate(found)]


def find_favourites(breakdown: Breakdown, positions: Ints, k: int) -> list[tuple[Trait, ...]]:
    """Return the levels that each segment favours, in the column that made it. None is tested."""
    sums, totals = _Sums(breakdown, np.where(positions < 0, k, positions), k), breakdown.totals
    ratios = breakdown.parts / totals[breakdown.rows]
    own, rest = sums.means(ratios, totals)
    # Every member counts alike in the ranking, so that no big spender names the segment.
    leads = np.subtract(*sums.means(ratios, (totals > 0).astype(float)))
    buyers = sums.of_cells(np.ones(len(ratios)))[0]
    leads *= (
        (buyers >= FEWEST_MEMBERS) & (own >= _FAVOURED * rest) & (rest.sum(axis=1) > 0)[:, None]
    )
    overall, found = _overall(breakdown), []
    for position, lead in enumerate(leads):
        codes = np.flatnonzero(lead > _NEAR_FIRST * lead.max(initial=0))
        codes = codes[np.argsort(-lead[codes], kind="stable")][:_CANDIDATES]
        figures = zip(own[position, codes], overall[codes], rest[position, codes], strict=True)
        pairs = zip(codes.tolist(), figures, strict=True)
        found.append(tuple(_trait(breakdown, code, *each) for code, each in pairs))
    return found


def leading_levels(breakdown: Breakdown, positions: Ints, k: int) -> list[LeadingLevels]:
    """Return the leading levels of each of `k` segments. Position -1 is noise."""
    sums = _Sums(breakdown, np.where(positions < 0, k, positions).astype(np.intp), k)
    shares = _divided(sums.of_cells(breakdown.parts), sums.of_rows(breakdown.totals))[0]
    holders = sums.of_cells(np.ones(len(breakdown.parts)))[0]
    return [_leading(breakdown, *own) for own in zip(shares, holders, strict=True)]


def _leading(breakdown: Breakdown, shares: Floats, holders: Floats) -> LeadingLevels:
    assert breakdown.levels is not None
    ranked = np.argsort(-shares.round(10), kind="stable")
    codes = ranked[holders[ranked] >= FEWEST_MEMBERS][:_LEADING].tolist()
    named = {breakdown.levels[code]: round(shares.item(code), 10) for code in codes}
    return LeadingLevels(named, skips_some=codes != ranked[: len(codes)].tolist())


def in_words(levels: pl.Series) -> Flags:
    """Return, for each level, whether it is words and not a code."""
    return levels.str.contains(r"^\D*$|\p{L} | \p{L}").to_numpy()


def _overall(breakdown: Breakdown) -> Floats:
    sums = np.bincount(breakdown.codes, breakdown.parts, breakdown.width)
    return _divided(sums.astype(float), breakdown.totals.sum(keepdims=True))


def _candidates(
    breakdown: Breakdown, groups: Ints, k: int, chance: float
) -> Iterator[tuple[int, _Candidate]]:
    """Yield each difference that matters and is beyond chance, with its segment's position."""
    from scipy.special import ndtr

    totals = breakdown.totals
    sums = _Sums(breakdown, groups, k)
    holders = np.bincount(breakdown.codes, minlength=breakdown.width)
    tested = holders >= FEWEST_MEMBERS
    if not tested.any():
        return
    shareable = (sums.of_rows(totals > 0) >= FEWEST_MEMBERS).all(axis=0)
    ratios = breakdown.parts / totals[breakdown.rows]
    values = sums.means(ratios, totals)
    capped, z, spread = _test(
        sums, ratios, totals.clip(0, np.quantile(totals[totals > 0], _CAPPED))
    )
    direction = np.sign(z)
    effects = [direction * _effect(breakdown.kind, each, spread) for each in (values, capped)]
    size = np.minimum(*effects)
    # Of the column's chance, common levels get more than rare ones, and a liking more than a lack.
    portions = (tested / tested.sum() + holders * tested / holders[tested].sum()) / 2
    upward = 0.5 if breakdown.levels is None else _UPWARD
    beyond_chance = ndtr(-np.abs(z)) < chance * portions * np.where(z > 0, upward, 1 - upward)
    passed = shareable & beyond_chance & (size >= _SMALLEST_EFFECT)
    reach = size
    if breakdown.levels is not None:
        passed &= (direction > 0) | (values[1] >= _MISSED)
        passed &= np.abs(values[0] - values[1]) >= _SMALLEST_CHANGE * values[1]
        telling = np.where(direction > 0, 1, _WANTING)
        telling = telling * np.where(in_words(breakdown.levels), 1, _CODED)
        size, reach = size * telling, np.abs(values[0] - values[1]) * telling
    overall = _overall(breakdown)
    for position in range(k):
        codes = np.flatnonzero(passed[position])
        for code in codes[np.argsort(-size[position, codes], kind="stable")][:_CANDIDATES].tolist():
            own, rest = values[:, position, code].tolist()
            trait = _trait(breakdown, code, own, float(overall[code]), rest)
            if breakdown.width > 2 and 0.5 < own < rest:  # Most have it, so tell of the others.
                members = sums.of_cells(np.ones(len(ratios)))[0, position]
                members[code] = 0
                others = _leading(breakdown, values[0, position], members)
                if others.shares:
                    trait = replace(trait, sentence=f"{trait.sentence} Others: {others.text}.")
            yield (
                position,
                _Candidate(trait, size[position, code], reach[position, code], breakdown, code),
            )


class _Sums:
    """Sums in arrays of shape (2, segments, levels): first in each segment, then outside it."""

    def __init__(self, breakdown: Breakdown, groups: Ints, k: int) -> None:
        self.rows, self.groups, self.shape = breakdown.rows, groups, (k + 1, breakdown.width)
        self._slots = groups[breakdown.rows] * breakdown.width + breakdown.codes

    def of_cells(self, amounts: Floats) -> Floats:
        sums = np.bincount(self._slots, amounts, self.shape[0] * self.shape[1])
        return self._with_rest(sums.reshape(self.shape))

    def of_rows(self, amounts: Floats | Flags) -> Floats:
        return self._with_rest(np.bincount(self.groups, amounts, self.shape[0])[:, None])

    def means(self, ratios: Floats, weights: Floats) -> Floats:
        return _divided(self.of_cells(ratios * weights[self.rows]), self.of_rows(weights))

    @staticmethod
    def _with_rest(sums: np.ndarray) -> Floats:
        return np.stack([sums, sums.sum(axis=0) - sums])[:, :-1]


def _test(sums: _Sums, ratios: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weighted means, the z-score of their difference, and the spread among all rows.

    Each side's variance is the larger of two, both about the common mean. Its own is large where a
    few rows carry a level. That of all rows is large where a side lacks a rare level by luck.
    """
    means, totals = sums.means(ratios, weights), sums.of_rows(weights)
    common = _divided((means * totals).sum(axis=0), totals.sum(axis=0))[0]

    def squared_deviations(weights: Floats) -> Floats:
        weighted = ratios * weights[sums.rows]
        crossed = sums.of_cells(ratios * weighted) - 2 * common * sums.of_cells(weighted)
        return (crossed + common**2 * sums.of_rows(weights)).clip(0)

    known = (weights > 0).astype(float)
    variance = squared_deviations(known).sum(axis=0)[0] / known.sum()
    own, pooled = squared_deviations(weights**2), variance * sums.of_rows(weights**2)
    if np.ptp(weights[weights > 0]) == 0:  # Rows that weigh alike would by chance also vary alike.
        own = (own + pooled) / 2
    error = np.sqrt(_divided(np.maximum(own, pooled), totals**2).sum(axis=0))
    return means, _divided(means[0] - means[1], error), np.sqrt(variance)


def _effect(kind: Ratio, values: Floats, spread: Floats) -> Floats:
    """Return how far the segment lies above the rest: Cohen's h, or for a mean half his d."""
    if kind == "mean":
        return _divided(values[0] - values[1], 2 * spread)
    angles = 2 * np.sign(values) * np.arcsin(np.sqrt(np.abs(values).clip(0, 1)))
    return angles[0] - angles[1]


def _divided(above: Floats, below: Floats) -> Floats:
    above, below = np.broadcast_arrays(above, below)
    return np.divide(above, below, out=np.zeros(above.shape), where=below > 0)


def _without_echoes(candidates: list[_Candidate], inside: Flags) -> tuple[Trait, ...]:
    """Return the strongest traits, but for those that only repeat stronger ones."""
    if not candidates:
        return ()
    sides = [np.flatnonzero(side) for side in (inside, ~inside)]
    samples = [side[some_of(len(side), _COMPARED_ROWS)] for side in sides]
    chosen: dict[Trait, Floats] = {}
    # A department comes before its shelves here, so that it is no echo of one of them.
    for candidate in sorted(candidates, key=lambda candidate: -round(candidate.reach, 9)):
        deviations = _deviations(candidate, samples)
        if not _is_echo(candidate.trait, deviations, chosen):
            chosen[candidate.trait] = deviations
        if len(chosen) == _MOST_TRAITS:
            break
    strengths = {candidate.trait: round(candidate.strength, 9) for candidate in candidates}
    return tuple(sorted(chosen, key=lambda trait: -strengths[trait]))


def _is_echo(trait: Trait, deviations: Floats, chosen: dict[Trait, Floats]) -> bool:
    """Return whether the chosen traits already tell this one.

    Levels overlap by definition: a segment that favours a state favours its region, and one with
    more women has fewer men. So a level is regressed on the chosen levels, and must keep much of
    its difference. Numbers that merely go together, as income and response do, are two facts.
    """
    alike = [each for each in chosen if (each.level is None) == (trait.level is None)]
    if not alike:
        return False
    earlier = np.array([chosen[each] for each in alike])
    products, shared = earlier @ earlier.T, earlier @ deviations
    if trait.level is None:
        lengths = np.sqrt(products.diagonal() * (deviations @ deviations))
        return bool((np.abs(shared) > _SAME_NUMBER * lengths).any())
    explained = np.linalg.lstsq(products, shared)[0] @ [each.value - each.rest for each in alike]
    return bool(1 - explained / (trait.value - trait.rest) < _OWN_PART)


def _deviations(candidate: _Candidate, sides: Sequence[Ints]) -> Floats:
    """Return each row's own ratio less the mean of its side, or 0 where it has none.

    The last entry is the gap between the sides, which ties copies that vary within neither.
    """
    breakdown, deviations = candidate.breakdown, []
    parts, cells = np.zeros(len(breakdown.totals)), breakdown.codes == candidate.code
    parts[breakdown.rows[cells]] = breakdown.parts[cells]
    for rows in sides:
        ratios, known = _divided(parts[rows], breakdown.totals[rows]), breakdown.totals[rows] > 0
        deviations.append((ratios - ratios.sum() / max(known.sum(), 1)) * known)
    return np.concatenate([*deviations, [candidate.trait.value - candidate.trait.rest]])


def _trait(breakdown: Breakdown, code: int, value: float, overall: float, rest: float) -> Trait:
    level = None if breakdown.levels is None else breakdown.levels[code]
    kind = breakdown.kind
    own, others = _figures(kind, value, rest)
    if 0 < value < rest and level is not None:
        own = f"only {own}"
    words = _WORDS[kind][1].format(own, column=short(breakdown.column), level=short_level(level))
    sentence = f"{words}, against {others} for the rest."
    # Ten digits leave no trace of the order in which rows were added up.
    value, overall, rest = (float(f"{each:.10g}") for each in (value, overall, rest))
    return Trait(breakdown.column, level, kind, value, overall, rest, sentence)


def short_level(level: str | None) -> str:
    """Return a level as it stands in a sentence, with room for a product's whole name."""
    return shortened(" ".join((level or "").split()), _LONGEST_LEVEL)


def _figures(kind: Ratio, value: float, other: float) -> tuple[str, str]:
    """Return two figures of one kind as text, with the digits that tell them apart."""
    if kind != "mean":
        return fine_percent(value), fine_percent(other)
    return figure_among(value, abs(value - other)), figure_among(other, abs(value - other))
