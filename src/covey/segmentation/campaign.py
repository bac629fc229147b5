"""A campaign that can be measured: who is held out of it, and what everyone went on to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats, Ints
from covey.decisions import Decision
from covey.features.matrix import feature_values, floats
from covey.features.privacy import FEWEST_MEMBERS
from covey.mentions import mention
from covey.progress import announce
from covey.segmentation.earlier_run import EarlierRun
from covey.segmentation.lift import detectable_lift, measure_lift
from covey.segmentation.log_columns import as_they_were
from covey.segmentation.movers import segment_names
from covey.segmentation.phrases import about
from covey.wording import counted, percent, shortened

if TYPE_CHECKING:
    from covey.segmentation.result import Segmentation

_ORDINARY_LIFT = 0.2  # Of the usual spend. Few campaigns add more.
_SHARES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)  # Hold-outs to suggest. Half sees the most.
_TIMES = (2, 3, 5, 10, 20, 50, 100, 1000)  # Larger audiences to suggest
_FEW, _DECIDING = 0.2, 0.7  # A segment's share of the customers, and of the interval's width


@dataclass(frozen=True)
class HeldGroup:
    """The hold-out of one segment, or of all together."""

    segment: int | None  # None for all together
    mailed: int
    held_out: int
    usual_spend: float | None  # The mean of such customers in the last horizon
    detectable_lift: float | None  # In mean spend. None where there is nothing to judge it by


@dataclass(frozen=True)
class Holdout:
    """The rows that are kept out of the lists, and the lift that so many can detect."""

    share: float
    segments: tuple[HeldGroup, ...]
    overall: HeldGroup
    sentence: str


@dataclass(frozen=True)
class Outcome:
    """What the members of an earlier segment, or of all together, went on to do."""

    segment: int | None  # None for all together
    name: str
    size: int
    repeat_rate: float | None  # None, as is all below, for so few that it would give them away
    spend: float | None  # The mean, after refunds. Orders, where the log has no amounts
    held_out: int | None = None
    mailed_spend: float | None = None  # These two are None where either side has only a few.
    held_out_spend: float | None = None
    lift: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None

    @property
    def finding(self) -> str | None:
        """What the interval proves: "gain", "loss" or "not proven". None without one."""
        if self.lift_low is None or self.lift_high is None:
            return None
        if self.lift_low > 0:
            return "gain"
        return "loss" if self.lift_high < 0 else "not proven"


@dataclass(frozen=True)
class Campaign:
    """What the customers of the saved run have done since."""

    since: date  # The first and the last day that count
    until: date
    measure: str  # "spend", or "orders" where the log has no amounts
    segments: tuple[Outcome, ...]
    overall: Outcome
    sentence: str


def draw_holdout(result: "Segmentation", share: float) -> Flags:
    """Return, for each row, whether it is held out. Each segment gives its share, rounded.

    The draw depends on the seed and the as-of date, so each month's campaign has a fresh one.
    """
    ids = result.data.ids()
    # Sorting first makes the draw the same in any order of rows.
    columns = [ids] if ids is not None and ids.is_unique().all() else result.data.returned_columns()
    keys = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
    day = result.as_of.toordinal() if result.as_of else 0
    order = np.random.default_rng([result.model.options.seed or 0, day]).permutation(order)
    held, labels = np.zeros(len(order), dtype=bool), result.labels[order]
    for number in np.unique(labels):
        members = order[labels == number]
        held[members[: min(int(share * len(members) + 0.5), len(members) - 1)]] = True
    return held


def describe_holdout(result: "Segmentation", share: float) -> Holdout:
    """Return the hold-out's sizes, and what they can detect if spend is as in the last horizon."""
    positions, spend = _last_horizon(result)
    parts = [
        (spend[positions == position], result.held_out[rows])
        for position, rows in enumerate(result.members.rows)
    ]
    segments = tuple(
        _held_group(saved.segment, part[1], [part])
        for saved, part in zip(result.model.segments, parts, strict=True)
    )
    overall = _held_group(None, result.held_out, parts)
    sentence = (
        f"Held out of the lists: {counted(overall.held_out, result.noun)}, a random "
        f"{100 * share:g}% of each segment. "
    )
    if overall.detectable_lift and overall.usual_spend and overall.usual_spend > 0:
        lift, usual = overall.detectable_lift, overall.usual_spend
        rise = (
            f"mean {_measure(result)} over {counted(result.horizon or 0, 'day')} by about "
            f"{percent(lift / usual)} ({result.as_outcome(lift)} on the usual "
            f"{result.as_outcome(usual)})"
        )
        if lift <= _ORDINARY_LIFT * usual:
            sentence += f"That is enough to see a campaign that raises {rise}."
        else:
            sentence += (
                f"That is too few to see an ordinary effect: the campaign would have to raise "
                f"{rise}. {_larger_test(parts, usual, share)}"
            )
    elif overall.held_out:
        even_odds = np.array([0.0, 1.0])  # The response rate at which a lift is hardest to see
        points = 100 * min(detectable_lift([(even_odds, overall.mailed, overall.held_out)]), 1)
        sentence += f"That can detect a lift of about {about(points)} points in a response rate."
    else:
        sentence += f"That can detect no lift. Raise {mention('holdout')}."
    return Holdout(share, segments, overall, sentence)


def _larger_test(parts: list[tuple[Floats, Flags]], usual: float, share: float) -> str:
    """Return a sentence on the smallest test that would see an ordinary lift."""
    known = [(s, len(held)) for s, held in parts if len(s) >= FEWEST_MEMBERS and len(held)]

    def suffices(out: float, times: int = 1) -> bool:
        sizes = [(spend, times * size * (1 - out), times * size * out) for spend, size in known]
        return detectable_lift(sizes) <= _ORDINARY_LIFT * usual

    aim = f"To see a rise of {percent(_ORDINARY_LIFT)},"
    if enough := next((out for out in _SHARES if out > share and suffices(out)), None):
        return f"{aim} hold out {percent(enough)}."
    times = next((f"about {n:,} times as many" for n in _TIMES if suffices(0.5, n)), "far more")
    return f"{aim} you would need {times} customers, with half held out."


def _measure(result: "Segmentation") -> str:
    return "orders" if result.data.spend is None else "spend"


def _last_horizon(result: "Segmentation") -> tuple[Ints, Floats]:
    """Return the segment that each customer was in one horizon ago, and their spend since."""
    history = result.data.customers.history if result.data.customers else None
    if not (history and result.stage_rule and result.horizon and result.horizon < history.days):
        return np.empty(0, dtype=int), np.empty(0)
    start = history.end - timedelta(result.horizon)
    then = history.customers_before(start)
    if then.is_empty():
        return np.empty(0, dtype=int), np.empty(0)
    data = as_they_were(result.data, result.stage_rule.with_stages(then), start)
    values = feature_values(data.frame, result.model.preparation)
    spend = history.activity(then["customer"], start, result.horizon)["spend"]
    return result.model.positions(values, data.mix), floats(spend)


def _held_group(segment: int | None, held: Flags, parts: list[tuple[Floats, Flags]]) -> HeldGroup:
    """Each of `parts` is what a segment's like once spent, and which members it holds out."""
    sizes = segment, int((~held).sum()), int(held.sum())
    known = [
        (spend, int((~own).sum()), int(own.sum()))
        for spend, own in parts
        if own.any() and len(spend) >= FEWEST_MEMBERS
    ]
    if not any(spend.any() for spend, *_ in known):
        return HeldGroup(*sizes, None, None)
    usual = np.average([s.mean() for s, *_ in known], weights=[m + h for _, m, h in known])
    return HeldGroup(*sizes, round(float(usual), 4), float(f"{detectable_lift(known):.2g}"))


def measure_campaign(
    result: "Segmentation", run: EarlierRun
) -> tuple[Campaign | None, list[Decision]]:
    """Return what the customers of `run` have done since, if the log tells, and any decision."""
    customers, since = result.data.customers, run.first_unseen_day
    if customers is None or customers.activity is None or since is None:
        return None, []
    ids = run.ids_as_in(result.data)
    if customers.last_date < since or run.rows is None or ids is None:
        reason = f"the log has no day from {since} on, which the saved run had not seen"
        return None, [Decision("Measured no outcome", reason)] if run.has_holdout else []
    announce("Measuring what each segment went on to do")
    rows = pl.DataFrame({"customer": ids, "segment": run.rows["segment"]})
    rows = rows.with_columns(
        name=segment_names("segment", run.model), held=pl.lit(run.held_out, pl.Boolean)
    )
    rows = rows.join(customers.activity, on="customer", how="left").sort("customer")
    rows = rows.with_columns(pl.col("orders", "spend").fill_null(0))
    groups = sorted(rows.partition_by("segment", "name", as_dict=True).items())
    segments = tuple(_outcome(number, name, members) for (number, name), members in groups)
    overall = _outcome(None, "All customers", rows)
    measure, written = _measure(result), result.as_outcome
    days = (customers.last_date - since).days + 1
    sentence = _sentence(overall, segments, days, measure, written)
    campaign = Campaign(since, customers.last_date, measure, segments, overall, sentence)
    return campaign, _describe_gaps(run, since, customers.log_start)


def _outcome(segment: int | None, name: str, rows: pl.DataFrame) -> Outcome:
    if rows.height < FEWEST_MEMBERS:
        return Outcome(segment, name, rows.height, None, None)
    repeat_rate, spend = (floats(rows["orders"]) > 0).mean(), floats(rows["spend"]).mean()
    figures = segment, name, rows.height, float(repeat_rate), float(spend)
    sides = [
        (floats(own.filter(held=False)["spend"]), floats(own.filter(held=True)["spend"]))
        for own in rows.partition_by("segment")
    ]
    compared = [(mailed, held) for mailed, held in sides if len(mailed) and len(held)]
    if not compared:
        return Outcome(*figures)
    lift, held_out = measure_lift(compared), int(rows["held"].sum())
    are_many = min(held_out, rows.height - held_out) >= FEWEST_MEMBERS
    mailed, held = (lift.mailed, lift.held) if are_many else (None, None)
    return Outcome(*figures, held_out, mailed, held, lift.mailed - lift.held, lift.low, lift.high)


def _sentence(
    overall: Outcome,
    segments: Sequence[Outcome],
    days: int,
    measure: str,
    written: Callable[[float | None], str],
) -> str:
    opening = f"In the {counted(days, 'day')} since the saved run"
    if overall.repeat_rate is None or overall.spend is None:
        return f"{opening}, it had too few customers to report on."
    sentence = (
        f"{opening}, {percent(overall.repeat_rate)} of its {counted(overall.size, 'customer')} "
        f"bought again, and their mean {measure} came to {written(overall.spend)}."
    )
    if overall.finding is None:
        return sentence
    verdict = lift_sentence(overall, measure, written)
    return " ".join(filter(None, [verdict, _deciding_few(overall, segments), sentence]))


def lift_sentence(overall: Outcome, measure: str, written: Callable[[float | None], str]) -> str:
    """Return what the hold-out proves, and the range in which the lift lies."""
    low, high, each = overall.lift_low or 0, overall.lift_high or 0, "each mailed customer's"
    ends = sorted(map(abs, (low, high)))
    span = f"{each} {measure} by {written(ends[0])} to {written(ends[1])}"
    if overall.finding == "gain":
        return f"The campaign worked: against those held out, it raised {span}."
    if overall.finding == "loss":
        return f"The campaign did harm: against those held out, it lowered {span}."
    return (
        "We cannot tell whether the campaign worked, so no effect is proven. It may have raised "
        f"{each} {measure} by up to {written(high)}, or lowered it by up to {written(abs(low))}."
    )


def _deciding_few(overall: Outcome, segments: Sequence[Outcome]) -> str | None:
    """Return a sentence on a small segment from which most of the interval's width comes."""

    def doubt(outcome: Outcome) -> float:
        return outcome.size * ((outcome.lift_high or 0) - (outcome.lift_low or 0))

    most = max(segments, key=doubt)
    if most.size > _FEW * overall.size or doubt(most) < _DECIDING * doubt(overall):
        return None
    return (
        f"A few large customers decide these figures: the {most.size:,} in "
        f"“{shortened(most.name, 70)}”, with only {most.held_out:,} held out."
    )


def _describe_gaps(run: EarlierRun, since: date, log_start: date) -> list[Decision]:
    decisions = []
    if since < log_start:
        choice = f"Counted the outcome from {log_start}, and not from {since}"
        decisions.append(Decision(choice, "the log starts only then, so it may be too low"))
    if run.has_holdout and run.held_out is None:
        reason = "the saved run's assignments.csv no longer has true or false under `holdout`"
        decisions.append(Decision("Measured no lift", reason))
    return decisions
