"""The job of `edit`: a whole run with segments renamed or merged, from a run's folder alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from covey.arrays import Flags, Floats
from covey.decisions import Decision
from covey.features.breakdowns import Breakdown
from covey.features.matrix import floats
from covey.progress import announce
from covey.segmentation.assignments import fit_columns
from covey.segmentation.backtest import Backtest
from covey.segmentation.campaign import Campaign, HeldGroup, Holdout
from covey.segmentation.earlier_run import EarlierRun
from covey.segmentation.edits import Edits
from covey.segmentation.fit_charts import FitCharts
from covey.segmentation.fitting.segments import row_silhouettes
from covey.segmentation.forecast import Forecast
from covey.segmentation.movers import Move, Movers, segment_names, valued_moves
from covey.segmentation.profiles import Members
from covey.segmentation.result import Request, Segment, Segmentation
from covey.segmentation.saved_results import (
    read_as_written,
    read_features,
    read_summary,
    saved_dataset,
    saved_diagnostics,
)
from covey.segmentation.stage_history import StageHistory
from covey.segmentation.summary import SegmentEntry, Summary
from covey.segmentation.traits import Trait, short_level
from covey.transactions import Reconciliation
from covey.wording import joined


def edit(folder: Path, rename: Any, merge: Any) -> Segmentation:
    """Return the `Segmentation` of a saved run, with these edits."""
    run = EarlierRun.open(folder)
    edits = Edits.parse(rename, merge, run.model)
    announce("Reading the run")
    summary = read_summary(run)
    rows = read_as_written(run, "assignments.csv")
    run = replace(run, written=rows)
    values = read_features(run, summary)
    model = edits.applied_to(run.model, {entry.segment: entry.size for entry in summary.segments})
    rows = rows.with_columns(pl.col("segment").replace(edits.successors))
    places = {saved.segment: position for position, saved in enumerate(model.segments)} | {-1: -1}
    positions = rows["segment"].replace_strict(places, return_dtype=pl.Int32).to_numpy()
    members = Members(values, model.preparation, positions, len(model.segments))
    data = saved_dataset(run, summary, values)
    diagnostics = saved_diagnostics(summary, data.decisions)
    if diagnostics and edits.merges:
        diagnostics = replace(diagnostics, cost=None)
    hiding = [decision for decision in run.decisions if decision not in data.decisions]
    data = replace(data, decisions=(*data.decisions, *hiding, *edits.decisions(run.model)))
    renames = [f"{number}={name}" for number, name in edits.names.items()]
    merges = [",".join(map(str, group)) for group in edits.merges]
    request = Request("edit", (), {"rename": renames, "merge": merges}, folder)
    movers = read_as_written(run, "movers.csv") if summary.movers else None
    return EditedSegmentation(
        model,
        data,
        members,
        request,
        diagnostics,
        edits=edits,
        saved=summary,
        rows=rows,
        moved=movers,
    )


@dataclass(frozen=True, kw_only=True)
class EditedSegmentation(Segmentation):
    """Whatever the rows can tell is worked out afresh. What took the source or a fit is `saved`."""

    edits: Edits
    saved: Summary
    rows: pl.DataFrame  # assignments.csv, under the new numbers
    moved: pl.DataFrame | None  # movers.csv

    @property
    def title(self) -> str | None:
        return self.saved.title

    @cached_property
    def reconciliation(self) -> Reconciliation | None:
        return self.saved.reconciliation

    @cached_property
    def stage_history(self) -> StageHistory | None:
        return self.saved.stage_history

    @property
    def backtest(self) -> Backtest | None:
        return self.saved.backtest

    @cached_property
    def fit_charts(self) -> FitCharts:
        return self.saved.fit_charts.after_merges(self.edits.successors)

    @cached_property
    def decisions(self) -> tuple[Decision, ...]:
        return self.data.decisions

    @cached_property
    def segments(self) -> tuple[Segment, ...]:
        return tuple(map(self._with_saved_figures, super().segments))

    def _with_saved_figures(self, segment: Segment) -> Segment:
        parts = [s for s in self.saved.segments if self._successor(s.segment) == segment.number]
        at_risk = _known_total([part.spend_at_risk for part in parts])
        if self.model.options.mix:
            segment = _with_saved_tastes(segment, parts)
        return replace(
            segment,
            spend_at_risk=at_risk if segment.stage == "slipping" else None,
            traits=_merged_traits(segment, parts, self.breakdowns)
            if parts[1:]
            else parts[0].traits,
            purchases=None if parts[1:] else parts[0].purchases,
        )

    @property
    def trait_columns(self) -> tuple[str, ...]:
        return self.saved.trait_columns

    def is_examined(self, segment: Segment) -> bool:
        """Return False for a log's merged segment, since the rows do not tell what was bought."""
        position = [saved.segment for saved in self.model.segments].index(segment.number)
        return self.model.log is None or self.model.cluster_positions.count(position) == 1

    @property
    def _spend_at_risk(self) -> Floats | None:
        return None  # The rows lack the days with an order, so it is taken from `saved`.

    @property
    def _remeasures_fit(self) -> bool:
        """A merge changes how well rows fit, but not their fit to a taste or to a tier."""
        return bool(self.edits.merges) and not (self.model.options.mix or self.is_tiered)

    @cached_property
    def silhouettes(self) -> Floats:
        if not (self._remeasures_fit or self.is_tiered):
            return floats(self.rows["fit"])
        seed = self.model.options.seed or 0
        return row_silhouettes(self.members.prepared, self.members.positions, seed)

    @cached_property
    def mean_silhouettes(self) -> list[float | None]:
        if self.edits.merges:
            return super().mean_silhouettes
        return [entry.silhouette for entry in self.saved.segments]

    @cached_property
    def outliers(self) -> Flags:
        return self.rows["outlier"].to_numpy()

    @cached_property
    def assignments(self) -> pl.DataFrame:
        rows = self.rows.with_columns(name=segment_names("segment", self.model))
        return rows.with_columns(fit_columns(self.silhouettes)) if self._remeasures_fit else rows

    @cached_property
    def horizon(self) -> int | None:
        backtest = self.saved.backtest  # The first release has the days only there.
        return self.saved.horizon or (backtest.days if backtest else None)

    @cached_property
    def forecast(self) -> Forecast | None:
        if self.saved.forecast is None:
            return None
        chance, spend = (floats(self.rows[name]) for name in ("buy_chance", "expected_spend"))
        measure = "spend"
        if self.data.spend is None:
            # The expected orders are not written, and the chance ranks alike.
            measure, spend = "orders", chance
        return Forecast(
            self.saved.forecast.horizon, measure, chance, spend, self.saved.forecast.test
        )

    @property
    def holdout_share(self) -> float | None:
        return self.saved.holdout.share if self.saved.holdout else None

    @cached_property
    def held_out(self) -> Flags:
        return self.rows["holdout"].to_numpy() if self.saved.holdout else super().held_out

    @cached_property
    def holdout(self) -> Holdout | None:
        holdout = self.saved.holdout
        if holdout is None:
            return None
        groups = {group.segment: group for group in holdout.segments}
        for numbers in self.edits.merges:
            parts = [groups.pop(number) for number in numbers]
            sizes = sum(part.mailed for part in parts), sum(part.held_out for part in parts)
            groups[numbers[0]] = HeldGroup(numbers[0], *sizes, None, None)
        return replace(holdout, segments=tuple(groups[s.segment] for s in self.model.segments))

    @property
    def campaign(self) -> Campaign | None:
        """It is about the segments of the run before, which the edit leaves as they were."""
        entry, outcomes = self.saved.campaign, self.saved.outcome
        if not (entry and outcomes):
            return None
        return Campaign(
            entry.since, entry.until, entry.measure, outcomes, entry.overall, entry.sentence
        )

    @property
    def movers(self) -> Movers | None:
        """Both sides follow the edit, so a move between merged segments is a move no longer."""
        entry, table = self.saved.movers, self.moved
        if entry is None or table is None:
            return None
        names = {s.segment: s.name for s in self.model.segments if s.segment in self._changed}
        for side in ("before", "after"):
            table = table.with_columns(pl.col(side).replace(self.edits.successors))
            if (header := f"{side}_name") in table.columns:
                renamed = pl.col(side).replace_strict(names, default=None, return_dtype=pl.String)
                table = table.with_columns(renamed.fill_null(pl.col(header)).alias(header))
        flows: Counter[tuple[int | None, int | None]] = Counter()
        for flow in entry.flows:
            flows[self._successor(flow.before), self._successor(flow.after)] += flow.rows
        table = table.filter(pl.col("before").ne_missing(pl.col("after")))
        return Movers(
            table,
            tuple((*path, rows) for path, rows in flows.items()),
            valued_moves(self._edited_moves(entry.moves, names), table),
            entry.since,
            self.as_of,
        )

    def _edited_moves(self, moves: tuple[Move, ...], names: dict[int, str]) -> list[Move]:
        """Return the moves, with those that now take one path added up under the largest."""
        successors, edited = self.edits.successors, dict[tuple[int, int, str | None], Move]()
        for move in moves:
            before, after = (successors.get(n, n) for n in (move.before, move.after))
            move = replace(
                move,
                before=before,
                after=after,
                before_name=names.get(before, move.before_name),
                after_name=names.get(after, move.after_name),
            )
            if larger := edited.get(move.path):
                move = replace(larger, rows=larger.rows + move.rows)
            edited[move.path] = move
        return [move for move in edited.values() if move.before != move.after]

    @property
    def _changed(self) -> set[int]:
        return {*self.edits.names, *self.edits.successors}

    def _successor(self, number: int | None) -> int | None:
        return None if number is None else self.edits.successors.get(number, number)


def _merged_traits(
    segment: Segment, parts: list[SegmentEntry], searched: list[Breakdown]
) -> tuple[Trait, ...]:
    """Return the segment's own traits, and its parts' in the columns that the rows lack."""
    columns = {breakdown.column for breakdown in searched}
    unsearched = [[t for t in part.traits if t.column not in columns] for part in parts]
    return (*segment.traits, *_of_parts(parts, unsearched))


def _of_parts(parts: list[SegmentEntry], traits: Sequence[Sequence[Trait]]) -> tuple[Trait, ...]:
    """Return each part's first trait, then each one's second and so on, marked with its name."""
    ranked = [
        (rank, trait if trait.part else _marked(trait, part.name))
        for part, own in zip(parts, traits, strict=True)
        for rank, trait in enumerate(own)
    ]
    return tuple(trait for _, trait in sorted(ranked, key=lambda pair: pair[0]))


def _marked(trait: Trait, part: str) -> Trait:
    return replace(trait, part=part, sentence=f"In “{part}”: {trait.sentence}")


def _with_saved_tastes(segment: Segment, parts: list[SegmentEntry]) -> Segment:
    """Return the segment with the favourites of its parts. The rows do not tell what was bought."""
    if len(parts) == 1:
        return replace(segment, description=parts[0].description, favourites=parts[0].favourites)
    favourites = _of_parts(parts, [part.favourites for part in parts])
    if not favourites:
        return segment
    levels = list(dict.fromkeys(short_level(favourite.level) for favourite in favourites))
    description = f"Among their favourites: {joined(levels[:3])}. {segment.description}"
    return replace(segment, description=description, favourites=favourites)


def _known_total(amounts: list[float | None]) -> float | None:
    """Return the sum of the amounts that are known, or None if none is."""
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 2) if known else None
