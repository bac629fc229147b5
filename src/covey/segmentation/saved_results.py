"""Reads back a whole run from its folder: its rows as they were written, and its summary."""

import io
from dataclasses import replace
from datetime import timedelta

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace as replace_field

from covey.clustering.kmeans import KMeansFit
from covey.decisions import Decision
from covey.errors import FileError
from covey.features.breakdowns import column_breakdowns
from covey.mentions import flag, mention
from covey.options import DECLARATIONS
from covey.segmentation.assignments import returned_names
from covey.segmentation.dataset import Dataset
from covey.segmentation.earlier_run import EarlierRun, unguarded
from covey.segmentation.fitting.fit import Diagnostics, FixedKCost, TierCost
from covey.segmentation.model import LogReading
from covey.segmentation.policies import CUSTOMERS, STAGED_CUSTOMERS, table_policy
from covey.segmentation.stages import TierAssigner, are_stages
from covey.segmentation.summary import CandidateEntry, Summary
from covey.transactions import measurable
from covey.validation.choice import Candidate

_ADVICE = "An edit needs the folder as Covey wrote it. Restore that, or run covey segment again."


def read_summary(run: EarlierRun) -> Summary:
    """Return the run's summary. Raises if it is missing or damaged."""
    path = run.file("summary.json")
    try:
        summary = msgspec.json.decode(path.read_bytes(), type=Summary)
    except OSError as fault:
        raise FileError(f"Cannot read {path}: {fault.strerror}. {_ADVICE}") from None
    except msgspec.DecodeError as fault:
        raise FileError(f"{path} is damaged: {fault}. {_ADVICE}") from None
    if [s.segment for s in summary.segments] != [s.segment for s in run.model.segments]:
        raise FileError(f"{path} has other segments than the model beside it. {_ADVICE}")
    return summary


def read_as_written(run: EarlierRun, name: str) -> pl.DataFrame:
    """Return one of the run's CSV files, in types that will be written as the same bytes."""
    path = run.file(name)
    try:
        text = unguarded(pl.read_csv(path.read_bytes(), infer_schema=False))
    except OSError as fault:
        raise FileError(f"Cannot read {path}: {fault.strerror}. {_ADVICE}") from None
    except pl.exceptions.PolarsError:
        raise FileError(f"{path} is no longer CSV in UTF-8, with commas. {_ADVICE}") from None
    ids = None if text.columns[0] == "segment" else text.columns[0]
    return pl.DataFrame([column if column.name == ids else _typed(column) for column in text])


def _typed(text: pl.Series) -> pl.Series:
    """Return the column as numbers, dates or answers if that changes no byte, or else as it is."""
    readings = (
        pl.first().cast(pl.Int64, strict=False),
        pl.first().cast(pl.Float64, strict=False),
        pl.first().str.to_date("%Y-%m-%d", strict=False),
        pl.first().replace_strict({"true": True, "false": False}, default=None),
    )
    for reading in readings:
        typed = text.to_frame().select(reading).to_series()
        if typed.null_count() == text.null_count() and _bytes(typed) == _bytes(text):
            return typed
    return text


def _bytes(column: pl.Series) -> bytes:
    file = io.BytesIO()
    column.to_frame().write_csv(file)
    return file.getvalue()


def read_features(run: EarlierRun, summary: Summary) -> pl.DataFrame:
    """Return the features of the assignments as `written`. Raises if rows or columns are lost."""
    assert run.written is not None
    rows, values = run.written, run.features(run.model.preparation)
    path = run.file("assignments.csv")
    kinds = {"segment": pl.Int64, "outlier": pl.Boolean, "borderline": pl.Boolean}
    if run.has_holdout:
        kinds["holdout"] = pl.Boolean
    intact = all(rows.schema.get(name) == kind for name, kind in kinds.items())
    if values is None or not intact or not {"name", "fit"} <= set(rows.columns):
        raise FileError(f"{path} has lost some of its columns, or they were changed. {_ADVICE}")
    sizes = {entry.segment: entry.size for entry in summary.segments} | {-1: summary.noise}
    found = dict(rows["segment"].value_counts().rows())
    counted = {number: size for number, size in sizes.items() if size}
    if found != counted or len(values) != len(rows):
        raise FileError(f"{path} no longer has the rows that summary.json counts. {_ADVICE}")
    return values


def saved_dataset(run: EarlierRun, summary: Summary, values: pl.DataFrame) -> Dataset:
    """Return the run's rows, with as much as its files tell of them."""
    model, rows = run.model, run.rows
    assert rows is not None
    theirs = rows[:, rows.columns.index("name") + 1 : rows.columns.index("fit")]
    log, spend = None, None
    if model.log:
        frame = _measures(theirs, summary)
        if not _are_whole(frame, model.log):
            raise FileError(
                f"The measures in {run.file('assignments.csv')} were changed. {_ADVICE}"
            )
        policy = STAGED_CUSTOMERS if isinstance(model.assigner, TierAssigner) else CUSTOMERS
        log = _reading(model.log, summary, frame)
    else:
        id_column = None if run.ids is None else run.ids.name
        policy, spend = table_policy(model.preparation.measured, id_column)
        frame = values
    known = None
    if summary.compare:
        (header,) = returned_names([summary.compare.column], holdout=run.has_holdout)
        known = theirs[header].alias(summary.compare.column) if header in theirs else None
    features = returned_names(model.preparation.columns, holdout=run.has_holdout)
    derived = ["usual_wait", "buy_chance", "expected_spend"]
    measured = [*features, *frame.columns, *derived] if log else features
    left_out = theirs.drop(measured, strict=False)
    return Dataset(
        policy=policy,
        frame=frame,
        features=(),
        ids=lambda: run.ids,
        returned_columns=theirs.get_columns,
        known_groups=known,
        breakdowns=lambda _: list(column_breakdowns(left_out, values)),
        decisions=tuple(map(_with_mention, summary.decisions)),
        paths=(),
        id_column=model.id_column,
        spend_column=spend,
        log=log,
    )


def _measures(columns: pl.DataFrame, summary: Summary) -> pl.DataFrame:
    """Return the measures and the stage, which come before any column of the user's."""
    read = summary.reconciliation.read if summary.reconciliation else None
    names = measurable(has_amount=read is not None and read.amount is not None)
    if "buy_chance" in columns:
        columns = columns[:, : columns.columns.index("buy_chance")]
        names.append("stage")
    frame = columns.select(name for name in names if name in columns)
    if frame.schema.get("first_order") != pl.Date:
        return frame
    return frame.with_columns(tenure=(summary.as_of - pl.col("first_order")).dt.total_days())


def _are_whole(measures: pl.DataFrame, log: LogReading) -> bool:
    """Return whether every customer still has each measure, as a number or a date."""
    needed = {"recency", "frequency", *(("stage", "tenure") if log.stages else ())}
    figures = measures.drop("stage", strict=False)
    return (
        needed <= set(measures.columns)
        and all((c.dtype.is_numeric() or c.dtype == pl.Date) and not c.has_nulls() for c in figures)
        and (not log.stages or are_stages(measures["stage"]))
    )


def _reading(fitted: LogReading, summary: Summary, frame: pl.DataFrame) -> LogReading:
    """Return how the run's log was read. After `assign`, its dates are not the model's."""
    as_of = summary.as_of or fitted.as_of
    later = timedelta((as_of - fitted.as_of).days)
    first, last = summary.period or (fitted.first_date + later, fitted.last_date + later)
    return replace_field(
        fitted,
        as_of=as_of,
        first_date=first,
        last_date=last,
        currency=summary.currency or fitted.currency,
        stages=fitted.stages and fitted.stages.for_season(frame),
    )


def _with_mention(decision: Decision) -> Decision:
    mentions = {flag(name): mention(name) for name in DECLARATIONS}
    return replace(decision, option=mentions.get(decision.option or "", decision.option))


def saved_diagnostics(summary: Summary, decisions: tuple[Decision, ...]) -> Diagnostics | None:
    """Return the evidence and the scores of the numbers tried. None after `assign`."""
    if summary.drift is not None:
        return None
    cost: FixedKCost | TierCost | None = None
    if summary.cost_of_k and "silhouettes" in summary.cost_of_k:
        cost = msgspec.convert(summary.cost_of_k, FixedKCost)
    elif summary.cost_of_k:
        cost = msgspec.convert(summary.cost_of_k, TierCost)
    tried = summary.candidates
    return Diagnostics(
        decisions=[decision for decision in decisions if decision.option == mention("k")],
        candidates=list(map(_candidate, tried)),
        stabilities={c.k: np.array([c.stability]) for c in tried if c.stability is not None},
        elbow=summary.elbow,
        cost=cost,
        evidence=summary.evidence,
    )


def _candidate(entry: CandidateEntry) -> Candidate:
    """Return the scores of one k. Its centres and labels were not saved."""
    fit = KMeansFit(np.empty((0, 0)), np.empty(0, np.int32), np.empty(0), entry.inertia, 0)
    silhouette = np.nan if entry.silhouette is None else entry.silhouette
    return Candidate(entry.k, fit, silhouette, entry.silhouette_error or 0.0)
