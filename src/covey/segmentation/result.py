"""The one value from which every output is drawn. Each part is worked out on first use."""

import datetime as dt
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats, Ints
from covey.decisions import Decision
from covey.features.breakdowns import Breakdown
from covey.features.matrix import floats
from covey.features.notes import gap_notes
from covey.features.privacy import FEWEST_MEMBERS, shareable_total
from covey.progress import announce
from covey.segmentation.assignments import assignment_table
from covey.segmentation.backtest import Backtest, run_backtest
from covey.segmentation.campaign import (
    Campaign,
    Holdout,
    describe_holdout,
    draw_holdout,
    measure_campaign,
)
from covey.segmentation.comparison import Comparison, compare, find_outcome
from covey.segmentation.dataset import Dataset
from covey.segmentation.drift import Drift, beyond_fences, measure_drift
from covey.segmentation.earlier_run import EarlierRun
from covey.segmentation.findings import list_findings
from covey.segmentation.fit_charts import FitCharts, distance_curve, follow_splits, top_of_tree
from covey.segmentation.fitting.fit import Diagnostics
from covey.segmentation.fitting.segments import row_silhouettes
from covey.segmentation.fitting.tiers import tier_silhouettes
from covey.segmentation.forecast import Forecast, choose_horizon, describe_forecast, make_forecast
from covey.segmentation.model import Model
from covey.segmentation.movers import Movers, find_movers
from covey.segmentation.naming.tastes import favourites
from covey.segmentation.phrases import Phrases
from covey.segmentation.profiles import Members, Profile, present, typical_members
from covey.segmentation.purchases import Purchases, find_purchases
from covey.segmentation.reliability import trust_sentence
from covey.segmentation.simple_rules import SimpleRule, simple_rules, tier_rules
from covey.segmentation.stage_history import StageCounts, StageHistory, count_stages, trace_stages
from covey.segmentation.stages import Stage, StageRule, TierAssigner
from covey.segmentation.traits import Trait, find_traits
from covey.transactions import Reconciliation
from covey.wording import figure, money

_LONGEST_FILE_NAME = 48
_BEYOND_TOP_TIER = 10  # Times its median. A long tail is usual there, and no fault in the data.

_TOO_FEW = (
    f"Under {FEWEST_MEMBERS} members, so its figures are left out: they would give them away."
)


@dataclass(frozen=True)
class Request:
    """What was asked for, so that it can be asked again."""

    command: str  # "segment", "assign", "edit" or "demo"
    paths: tuple[Path, ...]  # The files read; none for a frame
    options: dict[str, Any]  # Only those that differ from their defaults
    run: Path | None = None  # The earlier run that was read


@dataclass(frozen=True)
class Segment:
    """All that is said of one segment. Under a saved model it may be empty, and have no rule."""

    number: int
    name: str
    colour: int  # An index into the palette
    description: str
    action: str | None  # Only for customers
    profile: Profile
    rule: SimpleRule | None
    typical: tuple[dict[str, float | str | None], ...]  # Averages of a few members each
    stability: float | None
    stage: Stage | None  # Only where the segments were drawn by stage
    expected_spend: float | None  # Of all members over the horizon, where the forecast is trusted
    spend_at_risk: float | None  # What its slipping members would spend in it at their usual pace
    traits: tuple[Trait, ...] = ()  # The most telling first
    favourites: tuple[Trait, ...] = ()  # Of a segment by taste, in the column that made it
    purchases: Purchases | None = None  # Of any other segment of a log that names its goods

    @property
    def list_name(self) -> str:
        """Its list in the run's folder, with no suffix. The number keeps the names apart."""
        words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", self.name).lower())
        name = "-".join([str(self.number), *words])
        return f"segments/{name[:_LONGEST_FILE_NAME].rstrip('-')}"


@dataclass(frozen=True)
class Segmentation:
    """Rows in their segments. All row arrays and frames share one order.

    A segment's position is its index in `segments`. Its number, which outputs show, is the same
    unless a refit has left gaps.
    """

    model: Model
    data: Dataset
    members: Members
    request: Request
    diagnostics: Diagnostics | None = None  # None under a saved model, since nothing was fitted
    earlier: EarlierRun | None = None  # The run that `assign` or `like` read

    @cached_property
    def labels(self) -> Ints:
        """Each row's segment number; -1 is noise."""
        numbers = [segment.segment for segment in self.model.segments]
        if numbers == list(range(len(numbers))):
            return self.members.positions
        return np.array([*numbers, -1], dtype=np.int32)[self.members.positions]

    @property
    def noun(self) -> str:
        """What one row is called."""
        return self.data.policy.noun

    @property
    def title(self) -> str | None:
        """The user's own heading for the report."""
        return self.request.options.get("title") or self.model.options.title

    @property
    def as_of(self) -> dt.date | None:
        """The day as of which a log's customers were measured."""
        return self.data.log.as_of if self.data.log else None

    @property
    def period(self) -> tuple[dt.date, dt.date] | None:
        """The first and the last day of the orders that were measured."""
        log = self.data.log
        return (log.first_date, log.last_date) if log else None

    @property
    def currency(self) -> str | None:
        """The code of a log's money, where the log or the user names it."""
        logs = self.data.log, self.model.log
        return next((log.currency for log in logs if log and log.currency), None)

    def as_outcome(self, value: float | None) -> str:
        """Return a figure of what customers go on to do: money, or orders where there is none."""
        if self.data.spend is None and value is not None:
            return figure(value)
        return money(value, self.currency)

    @cached_property
    def reconciliation(self) -> Reconciliation | None:
        return self.data.customers.reconciliation if self.data.customers else None

    @property
    def is_tiered(self) -> bool:
        """Whether the segments are tiers of value within the stages."""
        return isinstance(self.model.assigner, TierAssigner)

    @property
    def stage_rule(self) -> StageRule | None:
        return self.data.stages

    @cached_property
    def stage_counts(self) -> StageCounts | None:
        if not (self.stage_rule and self.as_of):
            return None
        return count_stages(self.data.frame["stage"], self.as_of)

    @cached_property
    def stage_history(self) -> StageHistory | None:
        """The stages month by month. None for a table, and for a log of few months."""
        history = self.data.customers.history if self.data.customers else None
        if not (history and self.stage_rule and self.stage_counts):
            return None
        return trace_stages(history, self.stage_rule, self.stage_counts)

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.model.preparation, self.data.policy.measures, self.currency)

    @cached_property
    def overall(self) -> Profile:
        """The profile of all rows together."""
        return self.members.overall.shareable().with_revenue(self.data.spend)

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        announce("Describing the segments")
        members = self.members
        descriptions = self.data.policy.captions(members, self.data).descriptions
        if isinstance(self.model.assigner, TierAssigner):
            rules = tier_rules(
                self.model.assigner, self.model.cluster_positions, members, self.phrases
            )
        elif self.model.options.mix:
            rules = [None] * members.k
        else:
            rules = simple_rules(members, self.phrases)
        traits = find_traits(self.breakdowns, members.positions, members.k)
        favoured = favourites(members, self.data.mix) if self.data.mix else [()] * members.k
        goods = [] if self.model.options.mix else self.breakdowns
        purchases = find_purchases(goods, members.positions, members.k)
        expected, at_risk = self._expected_spend, self._spend_at_risk
        return tuple(
            Segment(
                number=saved.segment,
                name=saved.name,
                colour=saved.colour,
                description=_TOO_FEW if 0 < members.sizes[i] < FEWEST_MEMBERS else descriptions[i],
                action=saved.action,
                profile=members.profiles[i]
                .shareable()
                .with_revenue(self.data.spend, members.rows[i]),
                rule=rules[i] if members.sizes[i] >= FEWEST_MEMBERS else None,
                typical=typical_members(members, i),
                stability=saved.stability,
                stage=saved.stage,
                expected_spend=_total(expected, members.rows[i]),
                spend_at_risk=_total(at_risk, members.rows[i])
                if saved.stage == "slipping"
                else None,
                traits=traits[i],
                favourites=favoured[i],
                purchases=purchases[i],
            )
            for i, saved in enumerate(self.model.segments)
        )

    @cached_property
    def best_segment(self) -> Segment | None:
        """The segment with the most revenue, or else orders, for each member. Only of a log."""
        rows = self.members.rows
        sizeable = [i for i in range(self.members.k) if len(rows[i]) >= FEWEST_MEMBERS]
        if self.period is None or len(sizeable) < 2:
            return None
        has_revenue = self.overall.revenue_share is not None
        worth = floats(self.data.frame["monetary" if has_revenue else "frequency"])
        return self.segments[max(sizeable, key=lambda i: worth[rows[i]].mean())]

    @cached_property
    def breakdowns(self) -> list[Breakdown]:
        """The columns in which traits are sought."""
        return self.data.breakdowns(self.model.preparation.columns)

    @property
    def trait_columns(self) -> tuple[str, ...]:
        """Their names."""
        return tuple(breakdown.column for breakdown in self.breakdowns)

    def is_examined(self, segment: Segment) -> bool:
        """Return whether the segment's traits were sought in every column that could hold one."""
        return True

    @property
    def findings(self) -> list[str]:
        """The few sentences that the report and the terminal open with."""
        return list_findings(self)

    @property
    def trust(self) -> str:
        return trust_sentence(self)

    @cached_property
    def separation(self) -> Floats:
        """For each numeric feature, the share of its variance that lies between segments."""
        profiles = [segment.profile for segment in self.segments]
        contrasts = np.array([[own.contrast for own in p.numbers] for p in profiles])
        return np.array([p.share for p in profiles]) @ np.nan_to_num(contrasts) ** 2

    @property
    def noise(self) -> int:
        """How many rows are in no segment."""
        return int(len(self.labels) - self.members.sizes.sum())

    @cached_property
    def silhouettes(self) -> Floats:
        """Each row's silhouette; NaN for noise."""
        if self.diagnostics and self.diagnostics.silhouettes is not None:
            return self.diagnostics.silhouettes
        if self.data.mix:
            return self.data.mix.silhouettes(self.members.positions)
        return row_silhouettes(self.members.prepared, self.members.positions, seed=0)

    @cached_property
    def fits(self) -> Floats:
        """The column `fit`: each row's silhouette, which for tiers is of its value alone."""
        if isinstance(self.model.assigner, TierAssigner):
            return tier_silhouettes(self.model.assigner, self.members.values, seed=0)
        return self.silhouettes

    @cached_property
    def mean_silhouettes(self) -> list[float | None]:
        """Each segment's mean silhouette, by position; None where it is empty."""
        of_segments = (present(self.silhouettes[rows]) for rows in self.members.rows)
        return [float(own.mean()) if len(own) else None for own in of_segments]

    @cached_property
    def outliers(self) -> Flags:
        """For each row, whether it lies far from the rest or, among tiers, from the top one."""
        if isinstance(self.model.assigner, TierAssigner):
            value = floats(self.members.values[self.model.assigner.column])
            return value > _BEYOND_TOP_TIER * np.nanmax(self.members.medians(value))
        if self.diagnostics and self.diagnostics.outliers is not None:
            return self.diagnostics.outliers
        return beyond_fences(self.model, self.members.values)

    @cached_property
    def fit_charts(self) -> FitCharts:
        found = self.diagnostics or Diagnostics()
        steps = () if self.is_tiered or self.model.options.mix else found.candidates
        return FitCharts(
            follow_splits(steps, self.model.fitted_k, self.members, self.labels),
            top_of_tree(found.dendrogram, self.labels) if found.dendrogram else None,
            distance_curve(found.k_distances) if found.k_distances else None,
        )

    @cached_property
    def assignments(self) -> pl.DataFrame:
        """The id, segment, name, the user's columns, fit and flags of each row."""
        return assignment_table(self)

    @cached_property
    def comparison(self) -> Comparison | None:
        known = self.data.known_groups
        return None if known is None else compare(self.members, known)

    @cached_property
    def outcome_rates(self) -> Comparison | None:
        """Each segment's rate of a yes or no: the one compared with, or else a table's outcome."""
        if self.comparison or self.period:
            return self.comparison if self.comparison and self.comparison.rates else None
        return find_outcome(self.members, self.assignments)

    @cached_property
    def drift(self) -> Drift | None:
        return None if self.diagnostics else measure_drift(self.model, self.members)

    @cached_property
    def horizon(self) -> int | None:
        """The days that the forecast and the back-test cover. None where there are neither."""
        history = self.data.customers.history if self.data.customers else None
        if not history:
            return None
        asked = self.request.options.get("horizon") or self.model.options.horizon
        return choose_horizon(history, asked)

    @cached_property
    def forecast(self) -> Forecast | None:
        """What each customer is expected to do. None where the log shows no rhythm."""
        return make_forecast(self.data, self.horizon) if self.horizon else None

    @cached_property
    def mailing_order(self) -> Ints:
        """The rows from the most valuable down: by the forecast if it is trusted, else by spend."""
        frame, keys = self.data.frame, []
        if self.data.stages:
            keys = [floats(frame[name]) for name in ("frequency", "monetary") if name in frame]
        if self.forecast and self.forecast.is_trusted:
            keys.append(self.forecast.expected_spend)
        return np.lexsort([-key for key in keys]) if keys else np.arange(frame.height)

    @cached_property
    def usual_waits(self) -> pl.Series | None:
        """The days between orders against which each customer's stage was judged."""
        if self.stage_rule is None:
            return None
        waits = self.stage_rule.usual_gaps(self.data.frame)
        return pl.Series("usual_wait", waits.round().clip(1).astype(np.int64))

    @property
    def _expected_spend(self) -> Floats | None:
        trusted = self.forecast and self.forecast.is_trusted and self.data.spend is not None
        return self.forecast.expected_spend if self.forecast and trusted else None

    @property
    def _spend_at_risk(self) -> Floats | None:
        stages, frame = self.data.stages, self.data.frame
        if not (stages and stages.has_rhythm and self.horizon) or self.data.spend is None:
            return None
        usual = floats(frame["average_order"]).clip(0) * self.horizon / stages.usual_gaps(frame)
        return usual * (frame["stage"] == "slipping").to_numpy()

    @property
    def backtest(self) -> Backtest | None:
        return self._backtest_and_decisions[0]

    @property
    def movers(self) -> Movers | None:
        return self._movers_and_decisions[0]

    @property
    def campaign(self) -> Campaign | None:
        """What the customers of the earlier run have done since."""
        return self._campaign_and_decisions[0]

    @property
    def holdout_share(self) -> float | None:
        return self.request.options.get("holdout")

    @cached_property
    def held_out(self) -> Flags:
        """For each row, whether it is kept out of the lists."""
        share = self.holdout_share
        return draw_holdout(self, share) if share else np.zeros(len(self.labels), dtype=bool)

    @cached_property
    def holdout(self) -> Holdout | None:
        return describe_holdout(self, self.holdout_share) if self.holdout_share else None

    @cached_property
    def decisions(self) -> tuple[Decision, ...]:
        """Every choice that was made for the user, in the order of the steps."""
        if found := self.diagnostics:
            fitting = [*found.preparation_decisions, *found.decisions, *found.naming_decisions]
        else:
            fitting = gap_notes(self.members.values, self.model.preparation, saved=True)
        forecast = describe_forecast(self.forecast) if self.horizon else []
        later = [*forecast, *self._backtest_and_decisions[1], *self._movers_and_decisions[1]]
        later += self._campaign_and_decisions[1]
        later += self.earlier.decisions if self.earlier else []
        return (*self.data.decisions, *fitting, *later)

    @cached_property
    def _backtest_and_decisions(self) -> tuple[Backtest | None, list[Decision]]:
        if self.diagnostics is None or self.horizon is None:
            return None, []
        return run_backtest(self.data, self.model, self.horizon)

    @cached_property
    def _movers_and_decisions(self) -> tuple[Movers | None, list[Decision]]:
        return find_movers(self, self.earlier) if self.earlier else (None, [])

    @cached_property
    def _campaign_and_decisions(self) -> tuple[Campaign | None, list[Decision]]:
        return measure_campaign(self, self.earlier) if self.earlier else (None, [])


def _total(amounts: Floats | None, rows: Ints) -> float | None:
    return None if amounts is None else shareable_total(amounts[rows])
