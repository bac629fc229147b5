"""Segments the customers as of an earlier day, and sees what each group went on to do."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from msgspec.structs import replace as replace_field

from covey.arrays import Floats, Ints, count_pairs
from covey.clustering.assigners import NOISE, renumber
from covey.decisions import Decision
from covey.errors import ColumnError
from covey.features.fitting import fit_preparation
from covey.features.matrix import feature_values, floats
from covey.features.privacy import FEWEST_MEMBERS
from covey.mentions import mention
from covey.progress import announce
from covey.segmentation.dataset import Dataset
from covey.segmentation.forecast import FEWEST_TESTED, SHORTEST_TEST, capped_spend, r_squared
from covey.segmentation.log_columns import as_they_were
from covey.segmentation.model import Model, merge_labels, positions_by
from covey.segmentation.profiles import Members, quantiles, some_of
from covey.segmentation.stages import find_stage_rule
from covey.transactions.measures import RFM
from covey.wording import counted, percent

_FITTED_ROWS = 200_000  # More would cost time, and hardly move a border.
_TIE = 0.01  # R-squared scores that are closer than this are equal.
_NOTHING = 0.05  # And below this, one predicts nothing.


@dataclass(frozen=True)
class GroupOutcome:
    """What one group of customers went on to do."""

    name: str
    size: int
    repeat_rate: float | None = None  # None, as are the others, for a few customers
    mean_spend: float | None = None  # Mean orders, where the log has no amounts
    spend_share: float | None = None


@dataclass(frozen=True)
class GroupingScore:
    """One way to group the customers at the cut-off, and how well it predicted their spend."""

    name: str  # "Covey's segments", "Past spend", "RFM scores"
    r_squared: float
    groups: tuple[GroupOutcome, ...]


@dataclass(frozen=True)
class Backtest:
    cutoff: dt.date  # The first day that was held out
    days: int
    customers: int
    measure: str  # "spend", or "orders" where the log has no amounts
    forecasts: tuple[GroupingScore, ...]  # Covey's first
    sentence: str  # Says which won

    @property
    def predicts(self) -> bool:
        """Whether the segments told anything of what customers did next."""
        return self.forecasts[0].r_squared >= _NOTHING

    @property
    def anything_predicts(self) -> bool:
        """Whether any of the groupings did."""
        return max(each.r_squared for each in self.forecasts) >= _NOTHING

    @property
    def beats_the_rest(self) -> bool:
        """Whether the segments told more than each of the simpler groupings."""
        ours, *others = (each.r_squared for each in self.forecasts)
        return ours - _TIE >= max(others)


def run_backtest(data: Dataset, model: Model, days: int) -> tuple[Backtest | None, list[Decision]]:
    """Return the test on the last `days`, if the log allows one, and what was decided about it.

    The segments are of the model's kind and number. The baselines have groups of the same sizes.
    """
    assert data.customers and data.customers.history and data.log
    history, k = data.customers.history, model.fitted_k
    if days < SHORTEST_TEST or history.days < 2 * days:
        return _skipped("the log is too short to hold its last weeks out")
    if model.method != "kmeans":
        return _skipped("it tests k-means segments only")
    cutoff = history.end - dt.timedelta(days)
    frame = history.customers_before(cutoff)
    later = history.activity(frame["customer"], cutoff, days)
    if frame.height < max(FEWEST_TESTED, k) or not later["orders"].sum():
        return _skipped("too few customers bought both before and after the cut-off")

    announce("Testing the segments on held-out days")
    stages = find_stage_rule(frame, (cutoff - history.start).days)
    then = as_they_were(data, stages.with_stages(frame), cutoff)
    then = replace(then, log=replace_field(data.log, stages=stages))
    try:
        members = _segments(then, model)
    except ColumnError as error:
        return _skipped(f"no segments could be made before the cut-off: {error.message}")
    measure, past = ("spend", "monetary") if history.has_amount else ("orders", "frequency")
    past_value = floats(frame[past])
    # The baselines' best group is as large as the segment that had spent most, and so on down.
    means = np.bincount(members.positions, past_value, members.k) / np.maximum(members.sizes, 1)
    sizes = members.sizes[np.argsort(-means, kind="stable")]
    bands = [f"Band {number}" for number in range(1, members.k + 1)]
    names = then.policy.captions(members, then).names
    scores = (
        _score("Covey's segments", members.positions, names, later),
        _score(f"Past {measure}", _bands([past_value], sizes), bands, later),
        _score("RFM scores", _bands([past_value, _rfm_scores(frame)], sizes), bands, later),
    )
    backtest = Backtest(
        cutoff, days, frame.height, measure, scores, _sentence(scores, measure, days)
    )
    choice = f"Back-tested {counted(members.k, 'segment')} on the last {days} days"
    reason = f"they were fitted afresh on the days before {cutoff}"
    if history.share < 1:
        reason += f", for a sample of {percent(history.share)} of the customers"
    return backtest, [Decision(choice, reason, mention("horizon"), routine=True)]


def _skipped(reason: str) -> tuple[None, list[Decision]]:
    return None, [Decision("Made no back-test", reason)]


def _segments(data: Dataset, model: Model) -> Members:
    """Return segments that are fitted afresh as the model's were, and merged as they were."""
    options = replace(model.options, k=model.fitted_k)
    sampled = some_of(data.frame.height, _FITTED_ROWS)
    scale = options.scale is not False
    preparation, far = fit_preparation(data.frame[sampled], data.features, scale=scale)
    values = feature_values(data.frame, preparation)
    assigner = data.policy.refit(values[sampled], preparation, far, data.policy, options)
    labels = positions_by(assigner, values, preparation, mix=data.mix)
    labels[labels == NOISE] = labels.max() + 1  # Those with no taste yet are a group here.
    members = Members(values, preparation, labels, int(labels.max()) + 1)
    if model.merges:
        merges = _merges_like(model, members, data)
        members = replace(members, positions=merge_labels(labels, merges), k=max(merges) + 1)
    order = data.policy.order(members, np.arange(members.k))
    return replace(members, positions=renumber(members.positions, order))


def _merges_like(model: Model, clusters: Members, data: Dataset) -> list[int]:
    """Return a group for each cluster, shared by those that lie mostly in one of the segments."""
    positions = model.positions(feature_values(data.frame, model.preparation), data.mix)
    shape = clusters.k, len(model.segments) + 1  # Noise is first.
    homes = count_pairs(clusters.positions, positions + 1, shape).argmax(axis=1)
    return np.unique(homes, return_inverse=True)[1].tolist()


def _rfm_scores(frame: pl.DataFrame) -> Floats:
    """Return the classic score: each measure's fifth, from 1 to 5, added up."""
    scores = np.zeros(frame.height)
    for name in (name for name in RFM if name in frame):
        values = floats(frame[name]) * (-1 if name == "recency" else 1)
        scores += 1 + np.searchsorted(quantiles(values, 0.2, 0.4, 0.6, 0.8), values)
    return scores


def _bands(keys: Sequence[Floats], sizes: Ints) -> Ints:
    """Return bands of these sizes, from the highest key down. The last key decides first."""
    bands = np.empty(sizes.sum(), dtype=np.intp)
    bands[np.lexsort([-key for key in keys])] = np.repeat(np.arange(len(sizes)), sizes)
    return bands


def _score(name: str, labels: Ints, names: Sequence[str], later: pl.DataFrame) -> GroupingScore:
    spend, sizes = floats(later["spend"]), np.bincount(labels)
    repeats, totals = np.bincount(labels, floats(later["orders"]) > 0), np.bincount(labels, spend)
    shares = totals / totals.sum() if totals.sum() > 0 else np.zeros(len(sizes))
    groups = (
        GroupOutcome(names[i], size, repeats.item(i) / size, totals.item(i) / size, shares.item(i))
        if size >= FEWEST_MEMBERS
        else GroupOutcome(names[i], size)
        for i, size in enumerate(sizes.tolist())
        if size
    )
    means = np.bincount(labels, capped_spend(spend)) / np.maximum(sizes, 1)
    return GroupingScore(name, r_squared(spend, means[labels]), tuple(groups))


def _sentence(scores: Sequence[GroupingScore], measure: str, days: int) -> str:
    ours, *baselines = scores
    rival = max(baselines, key=lambda score: score.r_squared)
    label = rival.name if rival.name.startswith("RFM") else rival.name.lower()
    rivals = f"Groups of the same sizes by {label} alone"
    opening = (
        f"Segments made {days} days earlier explain {percent(ours.r_squared)} of the differences "
        f"in customers' later {measure}."
    )
    if max(ours.r_squared, rival.r_squared) < _NOTHING:
        return f"{opening} No grouping predicts much here, so use these to describe, not predict."
    if rival.r_squared > ours.r_squared + _TIE:
        return f"{opening} {rivals} do better, at {percent(rival.r_squared)}."
    if rival.r_squared > ours.r_squared - _TIE:
        return f"{opening} {rivals} do as well, at {percent(rival.r_squared)}."
    return f"{opening} {rivals}, the best simple alternative, explain {percent(rival.r_squared)}."
