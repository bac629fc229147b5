"""A table with one row for each customer: its recency, orders, spend and stages."""

from collections.abc import Sequence

import polars as pl

from covey.decisions import Decision
from covey.features.headers import customer_measure
from covey.segmentation.profiles import Members
from covey.segmentation.stages import FIXED_RULE, StageRule, find_stage_rule
from covey.tables.vocabulary import says

_FIXED_STAGES = Decision(
    f"Named the segments by stage (active is last bought within {FIXED_RULE.overdue} days; lapsed "
    f"is silent for over {FIXED_RULE.gone} days, or over {FIXED_RULE.overdue} after buying once)",
    "the table does not show how often its customers order, so the days are fixed",
)


def measure_columns(numbers: Sequence[str]) -> dict[str, str]:
    """Return the first of these columns that holds each measure, by the measure's name."""
    found = {customer_measure(name): name for name in reversed(numbers)}
    return {measure: name for measure, name in found.items() if measure}


def are_customers(numbers: Sequence[str], id_column: str | None) -> bool:
    """Return whether rows with these numeric features are customers. Shops have sales too."""
    columns = measure_columns(numbers)
    telling = [name for name in columns.values() if not says(name, "measure.of_anything")]
    named = id_column is not None and says(id_column, "measure.customer")
    bought = "frequency" in columns or "monetary" in columns
    return bool(telling) or len(columns) > 1 or (named and bought)


def customer_measures(members: Members) -> tuple[pl.DataFrame, list[Decision]]:
    """Return the measures under their own names, with each stage where the recency is known."""
    columns = measure_columns(members.preparation.measured)
    measures = members.values.select(**{name: pl.col(own) for name, own in columns.items()})
    if "recency" not in measures:
        return measures, []
    rule, history = _history(measures)
    decision = _FIXED_STAGES if rule is FIXED_RULE else rule.decision
    return measures.with_columns(rule.with_stages(history)["stage"]), [decision]


def _history(measures: pl.DataFrame) -> tuple[StageRule, pl.DataFrame]:
    """Return the rule for the stages and what it reads. Without first orders, gaps are fixed."""
    # Where the orders are not known, anyone may be a repeat buyer.
    orders = pl.col("frequency").fill_null(1).clip(1) if "frequency" in measures else pl.lit(2)
    history = measures.with_columns(purchase_days=orders)
    if "tenure" in measures and "frequency" in measures:
        known = history.filter(pl.col("tenure") >= pl.col("recency"))
        if known.height == history.height:
            return find_stage_rule(known, int(known["tenure"].to_numpy().max())), history
    gaps = (pl.col("purchase_days") - 1) * FIXED_RULE.typical_gap
    return FIXED_RULE, history.with_columns(tenure=pl.col("recency") + gaps + 1)
