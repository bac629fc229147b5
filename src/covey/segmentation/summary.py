"""A finished segmentation as a dictionary for JSON, and as a table of its segments."""

from typing import Any

import polars as pl

from covey.evaluation.findings import Grouping
from covey.segmentation.findings import Description, Movers, Profile, Segment
from covey.segmentation.result import Segmentation
from covey.segmentation.schema import plain

_LEADING_LEVELS = 3


def summarise(result: Segmentation) -> dict[str, Any]:
    """The content of summary.json."""
    model = result.model
    summary = {
        "kind": model.kind,
        "rows": result.overall.size,
        "features": model.preparation.columns,
        "method": model.method,
        "k": len(result.segments),
        "verdict": model.verdict.kind,
        "verdict_sentence": model.verdict.sentence,
        "segments": [_segment(segment) for segment in result.segments],
        "overall": _figures(result.overall),
        "noise": result.noise,
        "outliers": result.outliers,
        **_search(result.grouping),
        "decisions": result.decisions,
        "as_of": result.as_of,
        "window": model.log and model.log.window,
        "reconciliation": result.reconciliation,
        "compare": result.compare,
        "backtest": result.backtest,
        "movers": result.movers and _movers(result.movers),
        "drift": result.drift,
    }
    return plain(summary)


def _segment(segment: Segment) -> dict[str, Any]:
    return {
        "segment": segment.number,
        "name": segment.name,
        "description": segment.description,
        "action": segment.action,
        "colour": segment.colour,
        "stability": segment.stability,
        "silhouette": segment.silhouette,
        **_figures(segment.profile),
        "rule": segment.rule,
        "typical": segment.typical,
    }


def _figures(profile: Profile) -> dict[str, Any]:
    numbers = {number.pop("column"): number for number in plain(profile.numbers)}
    categories = {c.column: c.levels[:_LEADING_LEVELS] for c in profile.categories}
    return vars(profile) | {"numbers": numbers, "categories": categories}


def _search(grouping: Grouping | None) -> dict[str, Any]:
    """How k was chosen. A saved model chose nothing."""
    cost = grouping and grouping.cost
    return {
        "evidence": grouping.verdict.evidence if grouping else (),
        "candidates": [
            {name: value for name, value in vars(candidate).items() if name != "labels"}
            for candidate in (grouping.candidates if grouping else ())
        ],
        "elbow": grouping and grouping.elbow,
        "cost_of_k": cost and vars(cost) | {"sentence": cost.sentence},
    }


def _movers(movers: Movers) -> dict[str, Any]:
    flows = [dict(zip(("before", "after", "rows"), flow, strict=True)) for flow in movers.flows]
    return {name: value for name, value in vars(movers).items() if name != "table"} | {
        "flows": flows
    }


def profile_table(result: Segmentation | Description) -> pl.DataFrame:
    """One row for each segment."""
    rows = [_profile_row(segment, result.overall) for segment in result.segments]
    table = pl.DataFrame(plain(rows), infer_schema_length=None)
    return table.select(column for column in table if column.dtype != pl.Null)


def _profile_row(segment: Segment, overall: Profile) -> dict[str, Any]:
    profile, rule = segment.profile, segment.rule
    row: dict[str, Any] = {"segment": segment.number, "name": segment.name, "size": profile.size}
    row |= {"share": profile.share, "revenue": profile.revenue}
    row |= {"revenue_share": profile.revenue_share}
    for own, everyone in zip(profile.numbers, overall.numbers, strict=True):
        figures = {"mean": own.mean, "median": own.median, "spread": own.spread}
        figures["vs_overall"] = own.mean - everyone.mean
        row |= {f"{own.column}_{name}": value for name, value in figures.items()}
    for category in profile.categories:
        top = category.levels[0]
        row[f"{category.column}_top"] = top.level if top.share else None
        row[f"{category.column}_top_share"] = top.share
    row |= {
        "stability": segment.stability,
        "description": segment.description,
        "action": segment.action,
    }
    row |= {"rule": rule and rule.text, "rule_precision": rule and rule.precision}
    return row | {"rule_recall": rule and rule.recall}
