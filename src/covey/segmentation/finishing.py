"""From rows in their segments to the finished result."""

from dataclasses import replace

from covey.decisions import Decision
from covey.features.notes import gap_notes
from covey.progress import announce
from covey.segmentation.assignments import Assignments
from covey.segmentation.backtest import run_backtest
from covey.segmentation.comparison import compare
from covey.segmentation.drift import measure_drift
from covey.segmentation.findings import Description
from covey.segmentation.movers import find_movers
from covey.segmentation.placement import Placement
from covey.segmentation.population import CustomerRows
from covey.segmentation.result import Segmentation


def finish(placement: Placement, described: Description, assignments: Assignments) -> Segmentation:
    result = _with_rows(placement, described, assignments)
    population, members = placement.population, placement.members
    if (known := population.known_groups()) is not None:
        result = replace(result, compare=compare(members, known))
    if placement.grouping is None:
        gaps = gap_notes(members.values, members.preparation, saved=True)
        result = _noting(replace(result, drift=measure_drift(placement.model, members)), gaps)
    if isinstance(population, CustomerRows):
        result = _with_log(result, population)
    if run := placement.request.run or placement.request.options.get("like"):
        announce("Finding who moved")
        movers, decisions = find_movers(placement, run)
        result = _noting(replace(result, movers=movers), decisions)
    return result


def _noting(result: Segmentation, decisions: list[Decision]) -> Segmentation:
    return replace(result, decisions=(*result.decisions, *decisions))


def _with_rows(
    placement: Placement, described: Description, assignments: Assignments
) -> Segmentation:
    members, fit = placement.members, assignments.fit
    segments = tuple(
        replace(segment, silhouette=float(fit[rows].mean())) if len(rows) else segment
        for segment, rows in zip(described.segments, members.rows, strict=True)
    )
    return Segmentation(
        model=placement.model,
        request=placement.request,
        segments=segments,
        overall=described.overall,
        assignments=assignments.table,
        features=members.values,
        prepared=members.prepared,
        labels=placement.labels,
        positions=members.positions,
        fit=fit,
        noise=int(len(fit) - members.sizes.sum()),
        outliers=int(assignments.table["outlier"].sum()),
        decisions=placement.decisions,
        grouping=placement.grouping,
    )


def _with_log(result: Segmentation, rows: CustomerRows) -> Segmentation:
    customers = rows.customers
    result = replace(result, as_of=customers.as_of, reconciliation=customers.reconciliation)
    if result.grouping is None:
        return result
    backtest, decision = run_backtest(customers, result.model)
    return _noting(replace(result, backtest=backtest), [decision])
