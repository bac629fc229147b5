"""A finished segmentation as a dictionary for JSON, and as a table of its segments."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import asdict

from covey.mentions import with_flags
from covey.segmentation.profiles import Profile
from covey.segmentation.result import Segment, Segmentation
from covey.segmentation.summary import build_summary


def plain(value: Any) -> Any:
    """Return `value` in JSON's types, with options spelled as flags and NaN as null."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Struct):
        return plain(asdict(value))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float) else with_flags(str(value))


def summarise(result: Segmentation) -> dict[str, Any]:
    """Return the content of summary.json."""
    return plain(build_summary(result))


def means_table(result: Segmentation) -> pl.DataFrame:
    """Return each segment's size, and its mean of each numeric feature."""
    segments, members = result.model.segments, result.members
    names = {"segment": [s.segment for s in segments], "name": [s.name for s in segments]}
    means = {f"{column}_mean": means for column, means in members.means().items()}
    return pl.DataFrame(names | {"size": members.sizes} | means, nan_to_null=True)


def profile_table(result: Segmentation) -> pl.DataFrame:
    """One row for each segment."""
    rows = [_profile_row(segment, result.overall) for segment in result.segments]
    table = pl.DataFrame(plain(rows), infer_schema_length=None)
    return table.select(column for column in table if column.dtype != pl.Null)


def _profile_row(segment: Segment, overall: Profile) -> dict[str, Any]:
    profile, rule = segment.profile, segment.rule
    row: dict[str, Any] = {"segment": segment.number, "name": segment.name, "size": profile.size}
    row |= {"share": profile.share, "revenue": profile.revenue}
    row |= {"revenue_share": profile.revenue_share, "stage": segment.stage}
    row |= {"expected_spend": segment.expected_spend, "spend_at_risk": segment.spend_at_risk}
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
