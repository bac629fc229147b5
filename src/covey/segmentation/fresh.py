"""A new segmentation: read, prepare, group, number and name."""

from dataclasses import replace
from functools import partial

import polars as pl

from covey.evaluation.findings import Grouping
from covey.evaluation.grouping import find_groups
from covey.evaluation.options import GroupingOptions
from covey.features.columns import choose_columns
from covey.features.fitting import Fitted, fit_customers, fit_table, gather_evidence
from covey.features.matrix import prepare
from covey.features.notes import preparation_notes
from covey.features.values import feature_values
from covey.progress import announce
from covey.segmentation.drift import record_spreads
from covey.segmentation.heirs import first_lineage, inherited_options, trace_lineage
from covey.segmentation.likeness import check_columns
from covey.segmentation.members import Members
from covey.segmentation.model import Model, SavedSegment, SavedVerdict
from covey.segmentation.options import Options
from covey.segmentation.placement import Placement, portray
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
from covey.tables.names import match_name


def segment_source(source: Source, asked: Options) -> Placement:
    earlier = load_model(asked.like) if asked.like else None
    options = inherited_options(earlier, asked) if earlier else asked
    read = partial(_read, earlier=earlier, asked=asked)
    population, fitted = read_as_before(source, options, earlier, read)
    customers = isinstance(population, CustomerRows)
    members, grouping = _group(population.frame, fitted, options.grouping(customers=customers))

    announce("Naming the segments")
    lineage = first_lineage(members, by_spend=customers)
    if earlier:
        lineage = trace_lineage(earlier, population.frame, members, lineage)
    grouping = grouping.renumbered(lineage.order)
    members = replace(members, positions=grouping.labels)
    portrait = portray(population, members)
    segments = lineage.segments(portrait, grouping.stability)
    decisions = (
        *population.decisions,
        *preparation_notes(members.values, fitted.preparation, scale=options.scale),
        *grouping.decisions,
        *lineage.decisions,
        *portrait.decisions,
    )
    model = _model(population, members, grouping, segments, options)
    request = Request("segment", population.paths, asked.given)
    return Placement(model, request, population, members, decisions, grouping, portrait)


def _read(
    table: Table, options: Options, earlier: Model | None, asked: Options
) -> tuple[Population, Fitted]:
    if earlier:
        check_columns(earlier, table.columns, asked)
    if roles := log_roles(table, options):
        rows = customer_rows(table, roles, options, backtest=True)
        return rows, fit_customers(rows.frame, scale=options.scale)
    frame = table.collect()
    announce("Preparing the columns")
    wanted = options.columns.spelled_as(table.columns)
    if earlier and earlier.id_column and not wanted.id:
        wanted = replace(wanted, id=match_name(earlier.id_column, table.columns))
    columns = choose_columns(table, wanted)
    decisions = (*table.decisions, *columns.decisions)
    population = TableRows(table, frame, columns.id, wanted.compare, decisions)
    return population, fit_table(frame, columns.features, scale=options.scale)


def _group(
    frame: pl.DataFrame, fitted: Fitted, options: GroupingOptions
) -> tuple[Members, Grouping]:
    values = feature_values(frame, fitted.preparation)
    X = prepare(values, fitted.preparation)
    grouping = find_groups(X, options, gather_evidence(values, fitted))
    return Members(values, fitted.preparation, grouping.labels, grouping.k, X), grouping


def _model(
    population: Population,
    members: Members,
    grouping: Grouping,
    segments: tuple[SavedSegment, ...],
    options: Options,
) -> Model:
    return Model(
        kind="table" if isinstance(population, TableRows) else "transactions",
        method=grouping.method,
        verdict=SavedVerdict(grouping.verdict.kind, grouping.verdict.sentence),
        segments=segments,
        id_column=population.id_column if isinstance(population, TableRows) else None,
        log=population.reading if isinstance(population, CustomerRows) else None,
        settings=options.settings,
        preparation=members.preparation,
        rows=members.values.height,
        spreads=record_spreads(members.values, members.preparation),
        rule=grouping.rule,
    )
