"""Which of a log's measures and attributes make the segments, and which describe them."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError
from covey.features.breakdowns import Breakdown, column_breakdowns
from covey.features.roles import Role, find_role
from covey.mentions import mention
from covey.segmentation.dataset import Dataset
from covey.segmentation.policies import by_taste
from covey.segmentation.tastes import Mix
from covey.tables.names import listed, match_name
from covey.transactions import Customers, worth_column
from covey.transactions.breakdowns import line_breakdowns
from covey.transactions.measures import MEASURES, RFM
from covey.wording import percent

_USABLE = [name for name, measure in MEASURES.items() if measure.unit != "date"]


def chosen_columns(wanted: Sequence[str], attributes: pl.DataFrame) -> list[str]:
    """Return the measures and attributes that the user named, under their own names."""
    usable = [*_USABLE, *(name for name in attributes.columns if name not in MEASURES)]
    found = [match_name(name, _USABLE) or match_name(name, usable) for name in wanted]
    if None in found:
        raise ColumnError(
            f"On a log, {mention('columns')} names measures of a customer, or columns that stay "
            f"the same for each and are not personal, and {wanted[found.index(None)]!r} is none. "
            f"They are {listed(usable, most=len(_USABLE) + 20)}. For what customers buy, use "
            f"{mention('mix')}. To segment the rows themselves, add {mention(kind='table')}."
        )
    return list(dict.fromkeys(filter(None, found)))


def customer_frame(
    customers: Customers, attributes: pl.DataFrame, used: Sequence[str]
) -> pl.DataFrame:
    """Return the measures that the log can give, and the attributes among `used`."""
    measures = customers.measures.drop("customer")
    known = [column for column in measures if column.count()]
    names = (match_name(name, attributes.columns) for name in used if name not in MEASURES)
    return pl.DataFrame([*known, *(attributes[name] for name in names if name)])


def log_features(frame: pl.DataFrame, chosen: Sequence[str], staged: bool) -> tuple[Role, ...]:
    """Return the features. Tiers read only the stage and the value, and the rest describe them."""
    if absent := [name for name in chosen if name not in frame and name not in RFM]:
        lacking = "discount" if "monetary" in frame else "amount"
        raise ColumnError(
            f"This log has no {lacking}s, so {listed(absent)} cannot be measured. "
            f"Name its {lacking}s with {mention(lacking)}."
        )
    names = [name for name in chosen or RFM if name in frame]
    if not names:
        raise ColumnError(f"This log has no amounts. Name them with {mention('amount')}.")
    if staged:
        names.append(worth_column(frame))
    roles = sorted((_role(frame[name]) for name in names), key=lambda role: role.kind == "category")
    return (*roles, Role("stage", "category")) if staged else tuple(roles)


def _role(column: pl.Series) -> Role:
    if column.name in MEASURES:
        return Role(column.name, "number", roots=MEASURES[column.name].roots)
    role = find_role(column)
    if role.kind == "constant":
        raise ColumnError(
            f"{column.name!r} is the same for every customer. Leave it out of {mention('columns')}."
        )
    if role.kind in ("number", "category", "date"):
        return role
    return replace(role, kind="number" if column.dtype.is_numeric() else "category", reason="")


def as_they_were(data: Dataset, measures: pl.DataFrame, cutoff: dt.date) -> Dataset:
    """Return the customers who had these `measures` before the cut-off, with today's attributes."""
    assert data.customers and data.customers.history
    attributes = [name for name in data.frame.columns if name not in measures]
    if not (attributes or data.mix):
        return replace(data, frame=measures)
    places = data.customers.measures.select("customer").with_row_index()
    rows = measures.join(places, "customer", maintain_order="left")["index"].to_numpy()
    then = replace(data, frame=measures.with_columns(data.frame[name][rows] for name in attributes))
    if data.mix is None:
        return then
    window = data.customers.history.window
    start = cutoff - dt.timedelta(window) if window else dt.date.min
    mix = Mix.of(data.customers, data.mix.column, start, cutoff - dt.timedelta(1)).of_rows(rows)
    policy = replace(by_taste(mix), smallest_share=data.policy.smallest_share)
    return replace(then, mix=mix, policy=policy)


def log_breakdowns(
    customers: Customers, attributes: pl.DataFrame, lines: pl.DataFrame, used: Sequence[str]
) -> list[Breakdown]:
    """Return a breakdown of each attribute, and each column of the lines, that is not `used`."""
    assert customers.lines
    skipped = set(used)
    if "discount_share" in used:
        skipped |= {*filter(None, [customers.roles.discount, customers.lines.columns.discount])}
    frame = customer_frame(customers, attributes, used)
    others = attributes.drop(*skipped, *frame.columns, strict=False)
    made_of = frame.drop("discount_share", "return_share", strict=False)
    return [*column_breakdowns(others, made_of), *line_breakdowns(customers, lines, skipped)]


def describe_sample(customers: Customers) -> list[Decision]:
    """Return a note if traits were sought in only some of the lines."""
    lines = customers.lines
    if lines is None or lines.share == 1 or not (lines.columns.labels or lines.columns.numbers):
        return []
    choice = f"Sought traits in a sample of {percent(lines.share)} of the lines"
    return [Decision(choice, "the log is long, so their figures are close estimates")]
