"""A rule of thumb for each segment: a few conditions on round numbers, and how well they do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from covey.arrays import Flags, Floats
from covey.features.matrix import floats, level_positions
from covey.segmentation.phrases import Phrases
from covey.segmentation.profiles import Members, Profile, present, quantiles, some_of
from covey.segmentation.stages import STAGES, TierAssigner

_SEARCHED_ROWS = 10_000  # The rule is sought on these, and then measured on all
_SEARCHED_COLUMNS = 10
_MOST_CONDITIONS = 4  # A longer rule is no rule of thumb.
_WORTHWHILE = 0.02  # The gain in F-score that earns another condition its place
_SHARES = np.linspace(0, 1, 21).tolist()


@dataclass(frozen=True)
class SimpleRule:
    text: str  # "last order within 40 days and at least 6 orders"
    precision: float  # Of the rows that meet it, the share in the segment
    recall: float  # Of the segment, the share that meets it


@dataclass(frozen=True)
class _Condition:
    column: str
    sign: str  # "<=", ">=", or "==" for the position of a level
    value: float

    def met_by(self, columns: dict[str, np.ndarray]) -> Flags:
        values = columns[self.column]
        if self.sign == "==":
            return values == self.value
        return values <= self.value if self.sign == "<=" else values >= self.value


class _RuleSearch:
    """Adds the best condition, then chooses each earlier one again in the light of the rest."""

    def __init__(self, columns: dict[str, np.ndarray], inside: Flags) -> None:
        self.columns, self.inside = columns, inside
        self.cuts = {
            name: _round_cuts(values, inside)
            for name, values in columns.items()
            if values.dtype.kind == "f"
        }

    def run(self) -> list[_Condition]:
        score, rule = self.extended([])
        while len(rule) < _MOST_CONDITIONS:
            reached, longer = self.extended(rule)
            for _ in range(len(longer)):
                reached, longer = self.extended(longer[1:])
            if reached < score + _WORTHWHILE:
                break
            score, rule = reached, longer
        return rule

    def extended(self, rule: list[_Condition]) -> tuple[float, list[_Condition]]:
        """The highest F-score that one more condition reaches, and the rule with it."""
        covered = np.ones(len(self.inside), dtype=bool)
        for condition in rule:
            covered &= condition.met_by(self.columns)
        rows, hits = np.flatnonzero(covered), np.flatnonzero(covered & self.inside)
        top, chosen = 0.0, []
        for name, values in self.columns.items():
            tallies = zip(
                self.tally(name, values[rows]), self.tally(name, values[hits]), strict=True
            )
            for (sign, cuts, met), (_, _, right) in tallies:
                scores = 2 * right / (met + self.inside.sum())
                if len(scores) and scores.max() > top:
                    top, ties = scores.max(), cuts[scores == scores.max()]
                    chosen = [_Condition(name, sign, ties[len(ties) // 2])]
        return top, [*rule, *chosen]

    def tally(self, name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each kind of condition on a column: its values, and the rows that meet each."""
        if name not in self.cuts:
            levels = np.arange(max(self.columns[name].max(), 0) + 1)
            yield "==", levels, np.bincount(values[values >= 0], minlength=len(levels))
            return
        ordered, cuts = present(values), self.cuts[name]
        yield "<=", cuts, np.searchsorted(ordered, cuts, side="right")
        yield ">=", cuts, len(ordered) - np.searchsorted(ordered, cuts)


def _round_cuts(values: Floats, inside: Flags) -> Floats:
    """Round numbers, of two digits where they can be, near the quantiles of both sides."""
    everyone = present(values)
    cuts = np.array(quantiles(everyone, *_SHARES) + quantiles(values[inside], *_SHARES))
    cuts = cuts[~np.isnan(cuts)]
    if not len(cuts) or everyone[0] == everyone[-1]:
        return cuts[:0]
    span = everyone[-1] - everyone[0]
    digits = 1 - np.floor(np.log10(np.clip(np.abs(cuts), span * 1e-6, span)))
    if (everyone % 1 == 0).all():
        digits = np.minimum(digits, 0)
    rounded = [
        round(cut + nudge * 10.0**-places, int(places))
        for cut, places in zip(cuts.tolist(), digits.tolist(), strict=True)
        for nudge in (-0.49, 0.49)
    ]
    return np.unique(np.clip(rounded, np.floor(everyone[0]), np.ceil(everyone[-1]))) + 0.0


def simple_rules(members: Members, phrases: Phrases) -> list[SimpleRule | None]:
    """Return each segment's rule of thumb, or None where it has none."""
    if members.sizes.max() == len(members.positions):  # There is nobody to tell them from.
        return [None] * members.k
    preparation, values = members.preparation, members.values
    columns: dict[str, np.ndarray] = {
        f.column: floats(values[f.column]) for f in preparation.numbers
    }
    for feature in preparation.categories:
        if feature.separator:  # No one condition on its cell finds a tick.
            continue
        positions = level_positions(values[feature.column], feature)
        columns[feature.column] = np.where(positions < feature.width, positions, -1)
    rows = some_of(values.height, _SEARCHED_ROWS)
    sample = {name: column[rows] for name, column in columns.items()}
    rules = []
    for position, profile in enumerate(members.profiles):
        inside = members.positions[rows] == position
        promising = {name: sample[name] for name in _promising(profile) if name in sample}
        found = _RuleSearch(promising, inside).run() if inside.any() else []
        rules.append(_measured(found, columns, members.positions == position, phrases))
    return rules


def tier_rules(
    assigner: TierAssigner, positions: Sequence[int], members: Members, phrases: Phrases
) -> list[SimpleRule | None]:
    """Return each segment's definition, which is always right. `positions` has each tier's."""
    present = set(members.values["stage"].unique())
    clauses: list[list[str]] = [[] for _ in range(members.k)]
    in_order = sorted(assigner.highest_first(), key=lambda pair: STAGES.index(pair[1].stages[0]))
    # Neighbouring tiers of one segment make one range.
    ranges = groupby(in_order, key=lambda pair: (positions[pair[0]], pair[1].stages))
    for (position, stages), tiers in ranges:
        ends = [assigner.bounds(cluster) for cluster, _ in tiers]
        least, below = ends[-1][0], ends[0][1]
        text = " or ".join([stage for stage in stages if stage in present] or stages)
        bounds = [f"at least {phrases.exact(assigner.column, least)}"] if least is not None else []
        bounds += [f"under {phrases.exact(assigner.column, below)}"] if below is not None else []
        if bounds:
            text += f", with {phrases.label(assigner.column)} of {' and '.join(bounds)}"
        clauses[position].append(text)
    return [
        SimpleRule("; or ".join(own), 1.0, 1.0) if size else None
        for own, size in zip(clauses, members.sizes, strict=True)
    ]


def _promising(profile: Profile) -> list[str]:
    """The numbers, and the categories, in which a segment differs most."""
    numbers = sorted(profile.numbers, key=lambda number: -abs(number.contrast))
    categories = sorted(profile.categories, key=lambda c: c.levels[0].overall - c.levels[0].share)
    return [each.column for ranked in (numbers, categories) for each in ranked[:_SEARCHED_COLUMNS]]


def _measured(
    rule: list[_Condition], columns: dict[str, np.ndarray], inside: Flags, phrases: Phrases
) -> SimpleRule | None:
    if not rule:
        return None
    met = np.logical_and.reduce([condition.met_by(columns) for condition in rule])
    right = np.count_nonzero(met & inside)
    clauses = []
    for name in columns:
        bounds = {c.sign: float(c.value) for c in sorted(rule, key=_looseness) if c.column == name}
        if "==" in bounds:
            clauses.append(f"{name} is {phrases.levels(name)[int(bounds['=='])]}")
        elif bounds:
            clauses.append(phrases.range(name, bounds.get(">="), bounds.get("<=")))
    precision, recall = right / np.count_nonzero(met), right / np.count_nonzero(inside)
    return SimpleRule(" and ".join(clauses), float(precision), float(recall))


def _looseness(condition: _Condition) -> float:
    """Of two bounds on one side, the tighter sorts last and is the one that is said."""
    return condition.value if condition.sign == ">=" else -condition.value
