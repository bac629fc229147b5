"""What the report has room for. These bounds keep its size and time apart from the input's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covey.arrays import Floats, Ints
from covey.features.matrix import floats
from covey.features.preparation import NumberFeature
from covey.report.palette import NEUTRAL, segment_colour
from covey.report.text import LIST_COLUMNS, number, title
from covey.segmentation.profiles import NumberProfile, Profile
from covey.segmentation.result import Segment, Segmentation
from covey.segmentation.stage_history import StageHistory
from covey.segmentation.stages import STAGES, Stage, TierAssigner, stage_codes
from covey.transactions.aggregation import ExclusionReason
from covey.wording import fine_percent, joined, money, shortened

MOST_SEGMENTS = 30  # More cards would take the page past its size.
_MOST_NAMED = 5  # Columns in one sentence
_FEWEST_MONTHS = 3  # Sound ones, for a chart of the stages to show any trend
_SAMPLED_ROWS = 20_000  # A chart looks no different with more.
_SAMPLED_CELLS = 2_000_000  # Bounds the time of a wide table's projection
_LEAST_PER_SEGMENT = 40  # Enough to show the spread of a small segment


@dataclass(frozen=True)
class Group:
    """Rows that are drawn alike: a segment, an estimator's cluster, or noise."""

    number: int  # -1 for noise
    title: str
    colour: str
    members: Ints  # Their places among the rows at hand, in random order


def labelled_groups(labels: Ints) -> list[Group]:
    """The largest groups of plain labels, by number."""
    order = np.random.default_rng(0).permutation(len(labels))
    numbers, sizes = np.unique(labels, return_counts=True)
    shuffled, groups = labels[order], []
    for n in sorted(numbers[np.argsort(-sizes, kind="stable")[:MOST_SEGMENTS]].tolist()):
        groups.append(
            Group(n, f"Cluster {n}" if n >= 0 else "Noise", segment_colour(n), order[shuffled == n])
        )
    return groups


@dataclass(frozen=True)
class ReportView:
    """A segmentation, with the segments, features and rows to show of it."""

    run: Segmentation

    @cached_property
    def segments(self) -> dict[int, Segment]:
        """The largest segments, by position."""
        segments = self.run.segments
        by_size = sorted(range(len(segments)), key=lambda i: -segments[i].profile.size)
        return {i: segments[i] for i in sorted(by_size[:MOST_SEGMENTS])}

    @cached_property
    def filled(self) -> dict[int, Segment]:
        """Those of them that have members. Under a saved model, some may not."""
        return {i: segment for i, segment in self.segments.items() if segment.profile.size}

    @cached_property
    def by_stage(self) -> list[tuple[list[Stage], list[Segment]]]:
        """The segments of each stage, the best first, with all the stages that their members have.

        Numbers do not give this order once a refit or an edit has kept earlier ones.
        """
        if self.tier_column is None:
            return [([], list(self.segments.values()))]
        members, groups = self.run.members, []
        codes = stage_codes(members.values["stage"])
        value = np.nan_to_num(members.medians(floats(members.values[self.tier_column])))
        for stage in STAGES:
            own = [
                i for i, segment in self.segments.items() if (segment.stage or "active") == stage
            ]
            present = np.unique(codes[np.isin(members.positions, own)])
            others = [STAGES[code] for code in present if STAGES[code] != stage]
            if own:
                ranked = sorted(own, key=lambda position: -value[position])
                groups.append(([stage, *others], [self.segments[i] for i in ranked]))
        return groups

    @property
    def tier_column(self) -> str | None:
        """The measure by which the stages were cut into tiers, if they were."""
        assigner = self.run.model.assigner
        return assigner.column if isinstance(assigner, TierAssigner) else None

    @property
    def leaves_out_early_orders(self) -> bool:
        """Whether the log has orders from before the period that was measured."""
        parts = self.run.reconciliation.set_aside if self.run.reconciliation else ()
        return any(part.reason == ExclusionReason.BEFORE_WINDOW.text for part in parts)

    @property
    def stage_history(self) -> StageHistory | None:
        """The stages month by month, if enough months come after the log's first, unsound ones."""
        history = self.run.stage_history
        sound = [m for m in history.months if m.day >= history.settled] if history else []
        return history if len(sound) >= _FEWEST_MONTHS else None

    @property
    def list_columns(self) -> dict[str, str]:
        """What each column that Covey adds to the lists means."""
        columns = self.run.assignments.columns
        ours = columns if self.run.period else columns[columns.index("fit") :]
        return {name: meaning for name, meaning in LIST_COLUMNS.items() if name in ours}

    def checked_columns(self, segment: Segment) -> str:
        """Return the columns in which a segment's traits were sought, that of its goods first."""
        first = segment.purchases.column if segment.purchases else None
        columns = sorted(self.run.trait_columns, key=lambda column: column != first)
        names = [shortened(column, 40) for column in columns]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more columns"]
        return joined(names)

    def outcome(self, segment: Segment) -> str | None:
        """Return a sentence on the segment's rate of the outcome, if there is one."""
        outcome = self.run.outcome_rates
        position = next(i for i, each in self.segments.items() if each is segment)
        if not (outcome and outcome.rates) or (rate := outcome.rates[position]) is None:
            return None
        totals = dict(zip(outcome.groups, np.sum(outcome.counts, axis=0), strict=True))
        overall = totals[outcome.level or ""] / sum(totals.values())
        return (
            f"{fine_percent(rate)} have “{shortened(outcome.level, 40)}” under "
            f"“{shortened(outcome.column, 60)}”, against {fine_percent(overall)} overall."
        )

    @cached_property
    def _ranked(self) -> list[tuple[int, NumberFeature]]:
        numbers = self.run.model.preparation.numbers
        order = np.argsort(-self.run.separation, kind="stable").tolist()
        return [(index, numbers[index]) for index in order if not numbers[index].flag]

    def features(self, most: int) -> list[NumberFeature]:
        """The numeric features that separate the segments best, in the model's order."""
        return [feature for _, feature in sorted(self._ranked[:most])]

    def figures(self, profile: Profile, feature: NumberFeature) -> NumberProfile:
        """A profile's figures for a numeric feature."""
        return next(own for own in profile.numbers if own.column == feature.column)

    def written(self, value: float | None, feature: NumberFeature) -> str:
        """A value of a numeric feature, with the digits that tell segments apart."""
        if self.run.phrases.unit(feature.column) == "money" and value and np.isfinite(value):
            return money(value, None)  # The heading has the currency.
        return number(value, self.figures(self.run.overall, feature).spread)

    @cached_property
    def rows(self) -> Ints:
        """All rows, or a random sample that holds every segment. In random order."""
        positions, rng = self.run.members.positions, np.random.default_rng(0)
        size = min(
            len(positions), _SAMPLED_ROWS, _SAMPLED_CELLS // self.run.members.prepared.shape[1]
        )
        parts = [rng.choice(len(positions), size, replace=False)]
        for position, segment in self.filled.items():
            if segment.profile.share * size < _LEAST_PER_SEGMENT:
                members = np.setdiff1d(np.flatnonzero(positions == position), parts[0])
                parts.append(rng.permutation(members)[:_LEAST_PER_SEGMENT])
        return np.concatenate(parts)

    @cached_property
    def groups(self) -> list[Group]:
        """The filled segments, by their places in `rows`."""
        return [
            Group(s.number, title(s), segment_colour(s.colour), self._places(position))
            for position, s in self.filled.items()
        ]

    @cached_property
    def groups_and_noise(self) -> list[Group]:
        noise = Group(-1, "Noise", NEUTRAL, self._places(-1))
        return [*self.groups, noise] if self.run.noise else self.groups

    def _places(self, position: int) -> Ints:
        return np.flatnonzero(self.run.members.positions[self.rows] == position)

    def values(self, feature: NumberFeature) -> Floats:
        """A feature at `rows`, in the user's units. NaN where it is missing."""
        return self.run.members.values[feature.column].gather(self.rows).to_numpy().astype(float)
