"""From rows in their segments to the finished result."""

from dataclasses import replace

import numpy as np

from covey.arrays import Floats
from covey.decisions import Decision
from covey.evaluation.silhouette import estimate_silhouettes
from covey.features.notes import gap_notes
from covey.progress import announce
from covey.segmentation.assignments import assignments_table
from covey.segmentation.backtest import run_backtest
from covey.segmentation.comparison import compare
from covey.segmentation.drift import far_rows, measure_drift
from covey.segmentation.findings import Segment
from covey.segmentation.members import Members
from covey.segmentation.movers import find_movers
from covey.segmentation.phrases import Phrases
from covey.segmentation.placement import Placement, Portrait, portray
from covey.segmentation.population import CustomerRows
from covey.segmentation.profiles import typical_members
from covey.segmentation.result import Segmentation
from covey.segmentation.simple_rules import simple_rules


def finish(placement: Placement) -> Segmentation:
    result = _described(placement)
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


def _described(placement: Placement) -> Segmentation:
    announce("Describing the segments")
    members, grouping = placement.members, placement.grouping
    portrait = placement.portrait or portray(placement.population, members)
    fit = grouping.fit if grouping else _fit(members)
    outliers = grouping.outliers if grouping else far_rows(placement.model, members.values)
    return Segmentation(
        model=placement.model,
        request=placement.request,
        segments=_segments(placement, portrait, fit),
        overall=portrait.overall,
        assignments=assignments_table(placement, fit, outliers),
        features=members.values,
        prepared=members.prepared,
        labels=placement.labels,
        positions=members.positions,
        fit=fit,
        noise=int(len(fit) - members.sizes.sum()),
        outliers=int(outliers.sum()),
        decisions=placement.decisions,
        grouping=grouping,
    )


def _fit(members: Members) -> Floats:
    """Each row's silhouette, among the segments that have rows."""
    kept = members.positions >= 0
    fit = np.where(kept, 0.0, np.nan)
    if np.count_nonzero(members.sizes) > 1:
        labels = (np.cumsum(members.sizes > 0) - 1)[members.positions[kept]]
        X = members.prepared if kept.all() else members.prepared[kept]
        fit[kept] = estimate_silhouettes(X, labels)
    return fit


def _segments(placement: Placement, portrait: Portrait, fit: Floats) -> tuple[Segment, ...]:
    model, members = placement.model, placement.members
    rules = simple_rules(members, Phrases(model.preparation, customers=model.log is not None))
    return tuple(
        Segment(
            number=saved.segment,
            name=saved.name,
            colour=saved.colour,
            description=portrait.captions[i].description,
            action=saved.action,
            profile=portrait.profiles[i],
            rule=rules[i],
            typical=typical_members(members, i),
            stability=saved.stability,
            silhouette=float(fit[members.rows[i]].mean()) if members.sizes[i] else None,
        )
        for i, saved in enumerate(model.segments)
    )


def _with_log(result: Segmentation, rows: CustomerRows) -> Segmentation:
    customers = rows.customers
    result = replace(result, as_of=customers.as_of, reconciliation=customers.reconciliation)
    if result.grouping is None:
        return result
    backtest, decision = run_backtest(customers, result.model)
    return _noting(replace(result, backtest=backtest), [decision])
