"""The content of summary.json: one schema, by which it is both written and read back.

An edit reads only what the rows cannot tell, so the other fields have no type. A field that the
first release did not write has a default.
"""

from datetime import date
from typing import Any, TypeVar

from msgspec import Struct

from covey.decisions import Decision
from covey.segmentation.backtest import Backtest
from covey.segmentation.campaign import Holdout, Outcome
from covey.segmentation.fit_charts import FitCharts
from covey.segmentation.fitting.fit import Diagnostics
from covey.segmentation.forecast import ForecastTest
from covey.segmentation.movers import Move, Movers
from covey.segmentation.profiles import Profile
from covey.segmentation.purchases import Purchases
from covey.segmentation.result import Segmentation
from covey.segmentation.stage_history import StageHistory
from covey.segmentation.traits import Trait
from covey.transactions import Reconciliation

_LEADING_LEVELS = 3  # Of a category, for each segment. More would bury the rest of the file.

Entry = TypeVar("Entry", bound=Struct)


class SegmentEntry(Struct, kw_only=True):
    segment: int
    name: str
    description: str = ""
    action: Any = None
    colour: Any = None
    stage: Any = None
    expected_spend: Any = None
    spend_at_risk: float | None = None
    stability: Any = None
    silhouette: float | None
    size: int
    share: Any = None
    revenue: Any = None
    revenue_share: Any = None
    numbers: Any = None
    categories: Any = None
    rule: Any = None
    typical: Any = None
    traits: tuple[Trait, ...] = ()
    favourites: tuple[Trait, ...] = ()
    purchases: Purchases | None = None


class CandidateEntry(Struct):
    k: int
    inertia: float
    silhouette: float | None
    silhouette_error: float | None
    stability: float | None


class _ForecastEntry(Struct, kw_only=True):
    horizon: int
    trusted: Any = None
    sentence: Any = None
    test: ForecastTest | None


class _Flow(Struct):
    before: int | None
    after: int | None
    rows: int


class _MoversEntry(Struct, kw_only=True):
    since: date | None = None
    until: Any = None
    stayed: Any = None
    moved: Any = None
    new: Any = None
    gone: Any = None
    sentence: Any = None
    moves: tuple[Move, ...] = ()
    up: Any = None
    down: Any = None
    flows: tuple[_Flow, ...]


class _CampaignEntry(Struct):
    since: date
    until: date
    measure: str
    overall: Outcome
    sentence: str


class _ComparisonEntry(Struct):
    column: str
    ari: Any = None
    groups: Any = None
    counts: Any = None
    level: Any = None
    rates: Any = None
    medians: Any = None
    figures: Any = None


class Summary(Struct, kw_only=True):
    title: str | None = None
    kind: Any = None
    rows: Any = None
    features: Any = None
    method: Any = None
    k: Any = None
    verdict: Any = None
    verdict_sentence: Any = None
    findings: Any = None
    trust: Any = None
    segments: tuple[SegmentEntry, ...]
    trait_columns: tuple[str, ...] = ()
    overall: Any = None
    noise: int
    outliers: Any = None
    evidence: tuple[str, ...]
    candidates: tuple[CandidateEntry, ...]
    elbow: int | None
    cost_of_k: dict[str, Any] | None
    decisions: tuple[Decision, ...]
    as_of: date | None
    period: tuple[date, date] | None = None
    currency: str | None = None
    window: Any = None
    reconciliation: Reconciliation | None
    compare: _ComparisonEntry | None
    stages: Any = None
    stage_history: StageHistory | None = None
    horizon: int | None = None
    forecast: _ForecastEntry | None = None
    backtest: Backtest | None
    movers: _MoversEntry | None
    holdout: Holdout | None = None
    outcome: tuple[Outcome, ...] | None = None
    campaign: _CampaignEntry | None = None
    drift: Any  # Only after `assign`
    fit_charts: FitCharts = FitCharts()


def build_summary(result: Segmentation) -> Summary:
    """Return the summary of a finished segmentation."""
    model, found = result.model, result.diagnostics or Diagnostics()
    forecast, campaign = result.forecast, result.campaign
    segments = (
        _entry(SegmentEntry, each, segment=each.number, silhouette=mean, **_figures(each.profile))
        for each, mean in zip(result.segments, result.mean_silhouettes, strict=True)
    )
    candidates = (
        _entry(CandidateEntry, each, stability=found.lowest_stability(each.k))
        for each in found.candidates
    )
    return _entry(
        Summary,
        result,
        kind=model.kind,
        rows=result.overall.size,
        features=model.preparation.columns,
        method=model.method,
        k=len(result.segments),
        verdict=model.verdict.kind,
        verdict_sentence=model.verdict.sentence,
        segments=tuple(segments),
        overall=_figures(result.overall),
        outliers=result.outliers.sum(),
        evidence=found.evidence,
        candidates=tuple(candidates),
        elbow=found.elbow,
        cost_of_k=found.cost and vars(found.cost) | {"sentence": found.cost.sentence},
        window=model.log and model.log.window,
        compare=result.comparison and _entry(_ComparisonEntry, result.comparison),
        stages=_stages(result),
        forecast=forecast and _entry(_ForecastEntry, forecast, trusted=forecast.is_trusted),
        movers=result.movers and _movers(result.movers),
        outcome=campaign and campaign.segments,
        campaign=campaign and _entry(_CampaignEntry, campaign),
    )


def _entry(schema: type[Entry], source: object, /, **given: Any) -> Entry:
    """Return an entry with the `given` fields, and the attributes of `source` for the others."""
    others = (name for name in schema.__struct_fields__ if name not in given)
    return schema(**given, **{name: getattr(source, name) for name in others})


def _figures(profile: Profile) -> dict[str, Any]:
    numbers = [dict(vars(number)) for number in profile.numbers]
    return {
        "size": profile.size,
        "share": profile.share,
        "revenue": profile.revenue,
        "revenue_share": profile.revenue_share,
        "numbers": {number.pop("column"): number for number in numbers},
        "categories": {c.column: c.levels[:_LEADING_LEVELS] for c in profile.categories},
    }


def _stages(result: Segmentation) -> list[dict[str, Any]] | None:
    if not (result.stage_rule and result.stage_counts):
        return None
    return [
        {"stage": stage, "meaning": meaning, "size": result.stage_counts.sizes[stage]}
        for stage, meaning in result.stage_rule.meanings.items()
    ]


def _movers(movers: Movers) -> _MoversEntry:
    flows = tuple(_Flow(*flow) for flow in movers.flows)
    up, down = movers.count("up"), movers.count("down")
    return _entry(_MoversEntry, movers, up=up, down=down, flows=flows)
