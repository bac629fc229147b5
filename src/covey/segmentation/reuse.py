"""A saved model applied to new rows."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError, ModelError
from covey.features.matrix import label_rows
from covey.features.values import feature_values
from covey.features.wording import counted
from covey.progress import announce
from covey.segmentation.members import Members
from covey.segmentation.model import Model
from covey.segmentation.options import Options
from covey.segmentation.placement import Placement
from covey.segmentation.population import (
    CustomerRows,
    Population,
    TableRows,
    customer_rows,
    log_roles,
)
from covey.segmentation.reading import read_as_before
from covey.segmentation.result import Request
from covey.segmentation.storage import load_model
from covey.tables import Source, Table
from covey.tables.names import listed, match_name

_TOO_SHORT, _SHORT = 0.7, 0.95  # A log's length, as a share of the model's window


def assign_source(run: Path, source: Source, asked: Options) -> Placement:
    model = load_model(run)
    defaults = saved_roles(model, asked) | {
        "kind": model.kind,
        "window": model.log and model.log.window,
    }
    read = partial(_read, model=model, own_window="window" in asked.given)
    population = read_as_before(source, asked.over(defaults), model, read)
    announce("Assigning the rows")
    members = apply_model(model, population.frame)
    request = Request("assign", population.paths, asked.given, run)
    return Placement(model, request, population, members, population.decisions)


def saved_roles(model: Model, asked: Options) -> dict[str, Any]:
    """The options that read a log as the model's was read."""
    roles = asdict(asked.log.with_saved(model.log.roles)) if model.log else {}
    return {name: value for name, value in roles.items() if value is not None}


def apply_model(model: Model, frame: pl.DataFrame) -> Members:
    spellings = _spellings(model, frame.columns)
    renamed = pl.DataFrame([frame[own].alias(saved) for saved, own in spellings.items()])
    values = feature_values(renamed, model.preparation)
    positions = label_rows(values, model.preparation, model.rule)
    return Members(values, model.preparation, positions, len(model.segments))


def _spellings(model: Model, columns: list[str]) -> dict[str, str]:
    """Each feature's column, as the new data spells it."""
    matches = {name: match_name(name, columns) for name in model.preparation.columns}
    if missing := [name for name, match in matches.items() if match is None]:
        if model.log:
            raise ColumnError(
                "The model needs spend, but this log has none. Name it with --amount."
            )
        raise ColumnError(
            f"The model needs the column{'s' * (len(missing) > 1)} {listed(missing)}, but the data "
            f"has only {listed(columns, most=30)}. Add what is missing, or rename its header."
        )
    return {name: match for name, match in matches.items() if match is not None}


def _read(table: Table, options: Options, *, model: Model, own_window: bool) -> Population:
    roles = log_roles(table, options)
    if roles and model.log:
        rows = customer_rows(table, roles, options, backtest=False)
        same_end = rows.reading.last_date == model.log.last_date
        if same_end and rows.reading.as_of != model.log.as_of and not options.log.as_of:
            # The run was given a later --as-of, and nothing has been bought since.
            again = options.over({"as_of": model.log.as_of})
            rows = customer_rows(table, roles, again, backtest=False)
        return _with_length_checked(rows, model.log.covered, own_window)
    return _table_rows(table, options, model)


def _table_rows(table: Table, options: Options, model: Model) -> TableRows:
    frame, wanted = table.collect(), options.columns.spelled_as(table.columns)
    spellings = _spellings(model, frame.columns)
    table.check_numbers(spellings[feature.column] for feature in model.preparation.numbers)
    id_column = wanted.id or (model.id_column and match_name(model.id_column, table.columns))
    decisions = list(table.decisions)
    if model.id_column and not id_column:
        reason = f"there is no column {model.id_column!r} to know the rows by"
        decisions.append(Decision("Did not look for movers", reason, "--id"))
    return TableRows(table, frame, id_column, wanted.compare, tuple(decisions))


def _with_length_checked(rows: CustomerRows, window: int, own_window: bool) -> CustomerRows:
    """Orders and spend grow with the days measured, so a short log makes everyone look poor."""
    days, wanted = rows.reading.covered, counted(window, "day")
    if days < _TOO_SHORT * window and not own_window:
        raise ModelError(
            f"This log is too short: it covers {counted(days, 'day')}, and the model measures "
            f"orders and spend over a window of {wanted}, so good customers would seem to have "
            f"lapsed. Give the earlier files too, or fit a model with --window {days}."
        )
    if _SHORT * window <= days <= window / _SHORT:
        choice = f"Measured orders and spend over {counted(days, 'day')}"
        decision = Decision(choice, f"the model was fitted on {wanted}", "--window")
    else:
        length, effect = ("shorter", "lower") if days < window else ("longer", "higher")
        choice = f"Measured over {counted(days, 'day')}, {length} than the model's {wanted}"
        decision = Decision(
            choice, f"orders and spend come out {effect} than it expects", "--window"
        )
    return replace(rows, decisions=(*rows.decisions, decision))
