"""What a run comes to: the few plain sentences that the report and the terminal open with."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from covey.features.privacy import FEWEST_MEMBERS
from covey.segmentation.campaign import lift_sentence
from covey.transactions.aggregation import ExclusionReason
from covey.wording import (
    counted,
    estimate,
    figure_among,
    long_date,
    money,
    percent,
    shortened,
)

if TYPE_CHECKING:
    from covey.segmentation.result import Segment, Segmentation

_MOST_FINDINGS = 5  # A reader takes in no more at a glance.
_LARGE = 0.05  # A smaller share of the customers, or of the log, is not worth a finding.
_FEWEST_MONTHS, _TREND_MONTHS = 4, 13  # Monthly counts, which span a quarter and a year
_MARKED = 0.2  # A level marks a segment out if it is this much commoner there than overall.
_ALIKE = 0.05  # Segments that explain less of a column's variance than this do not differ in it.


def list_findings(run: "Segmentation") -> list[str]:
    """Return up to five sentences, the most useful first."""
    found = [_campaign(run), _best_lost(run), _movers(run)]
    if run.period is None:
        found += [_largest(run), _agreement(run), _noise(run), *_differences(run), _trait(run)]
        found += [*_leading_levels(run), _smallest(run)]
    else:
        found += [_best(run), _slipping(run), _none_new(run), _trend(run), _outlook(run)]
        found += [_lapsed(run), _bought_once(run), _largest(run), _noise(run)]
    missing = _without_customer(run)  # It qualifies all the others, so it always has a place.
    room = _MOST_FINDINGS - 1 if missing else _MOST_FINDINGS
    return [sentence for sentence in found if sentence][:room] + ([missing] if missing else [])


def _quoted(segment: "Segment") -> str:
    return f"“{shortened(segment.name, 70)}”"


def _filled(run: "Segmentation") -> list["Segment"]:
    return [segment for segment in run.segments if segment.profile.size]


def _campaign(run: "Segmentation") -> str | None:
    """Return what the saved run's customers went on to do, or the lift where some were held out."""
    if not (run.campaign and run.campaign.overall.repeat_rate is not None):
        return None
    campaign, overall = run.campaign, run.campaign.overall
    if overall.finding is None:
        return (
            f"Since {long_date(campaign.since)}, {percent(overall.repeat_rate or 0)} of the "
            f"{overall.size:,} customers of that day have bought again."
        )
    return lift_sentence(overall, campaign.measure, run.as_outcome)


def _movers(run: "Segmentation") -> str | None:
    return run.movers.sentence if run.movers else None


def _best_lost(run: "Segmentation") -> str | None:
    """Return how many of the best segment moved down, and how many of them fell silent."""
    movers, best = run.movers, run.best_segment
    if not (movers and best):
        return None
    moves = [move for move in movers.going("down") if move.before == best.number]
    if not moves:
        return None
    were = sum(rows for before, _, rows in movers.flows if before == best.number)
    lost = sum(move.rows for move in moves)
    quiet = {each.number for each in run.segments if each.stage in ("slipping", "lapsed")}
    silent = sum(move.rows for move in moves if move.after in quiet)
    stopped = f", and {silent:,} of them became overdue for an order" if silent else ""
    return (
        f"Of the {were:,} who were {_quoted(best)}, {lost:,} moved down{stopped}. "
        "Contact them first: movers.csv says who they are."
    )


def _largest(run: "Segmentation") -> str | None:
    if not _filled(run):
        return None
    segment = max(run.segments, key=lambda each: each.profile.size)
    return f"The largest segment is {_quoted(segment)}, {_with_size(run, segment)}."


def _smallest(run: "Segmentation") -> str | None:
    if len({segment.profile.size for segment in _filled(run)}) < 2:
        return None
    segment = min(_filled(run), key=lambda each: each.profile.size)
    return f"The smallest segment is {_quoted(segment)}, {_with_size(run, segment)}."


def _with_size(run: "Segmentation", segment: "Segment") -> str:
    return f"with {counted(segment.profile.size, run.noun)} ({percent(segment.profile.share)})"


def _noise(run: "Segmentation") -> str | None:
    if not run.noise:
        return None
    share = percent(run.noise / run.overall.size)
    return f"No segment fits {counted(run.noise, run.noun)} ({share}), listed apart as noise."


def _agreement(run: "Segmentation") -> str | None:
    """Return how the segments stand on the column that they were compared with."""
    if not run.comparison:
        return None
    column, scores = shortened(run.comparison.column, 60), run.comparison.rates
    scores = scores or run.comparison.medians or ()
    ranked = sorted((score, i) for i, score in enumerate(scores) if score is not None)
    if len(ranked) < 2:
        return (
            f"The segments' agreement with “{column}” is {run.comparison.ari:.3f}, where 1 is the "
            "same grouping and 0 is chance."
        )
    high, low = (
        f"{_quoted(run.segments[i])} ({run.comparison.figures[i]})"
        for _, i in (ranked[-1], ranked[0])
    )
    return f"On “{column}”, the highest segment is {high}, and the lowest is {low}."


def _trait(run: "Segmentation") -> str | None:
    """Return the leading trait of the largest segment that has one."""
    described = [segment for segment in run.segments if segment.traits]
    if not described:
        return None
    segment = max(described, key=lambda each: each.profile.size)
    return f"In {_quoted(segment)}: {segment.traits[0].sentence}"


def _differences(run: "Segmentation") -> Iterator[str]:
    """Yield the span of the segments' medians in the two numbers that separate them best."""
    openings = ["The segments differ most in", "They also differ in"]
    for index in np.argsort(-run.separation, kind="stable")[: len(openings)]:
        segments = [s for s in _filled(run) if not np.isnan(s.profile.numbers[index].median)]
        segments.sort(key=lambda segment: segment.profile.numbers[index].median)
        overall = run.overall.numbers[index]
        medians = [figure_among(s.profile.numbers[index].median, overall.spread) for s in segments]
        if run.separation[index] >= _ALIKE and len(set(medians)) > 1:
            yield (
                f"{openings.pop(0)} {_column(run, overall.column)}: typically {medians[-1]} in "
                f"{_quoted(segments[-1])}, against {medians[0]} in {_quoted(segments[0])}."
            )


def _column(run: "Segmentation", column: str) -> str:
    return f"“{shortened(run.phrases.label(column), 60)}”"


def _best(run: "Segmentation") -> str | None:
    """Return what the segment with the most revenue, or orders, for each member brings."""
    best = run.best_segment
    if best is None:
        return None
    if best.profile.revenue_share is not None:
        amount = money(best.profile.revenue or 0, run.currency)
        brings = f"{percent(best.profile.revenue_share)} of revenue ({amount})"
    else:
        orders = run.data.frame["frequency"].to_numpy()
        brings = f"{percent(orders[run.labels == best.number].sum() / orders.sum())} of the orders"
    who = f"{percent(best.profile.share)} of customers ({best.profile.size:,})"
    return f"{_quoted(best)} are {who}, and bring {brings}."


def _slipping(run: "Segmentation") -> str | None:
    counts = run.stage_counts
    if not (counts and counts.sizes["slipping"] > 1):
        return None
    who = f"{percent(counts.share('slipping'))} of customers ({counts.sizes['slipping']:,})"
    sentence = f"{who} are overdue by their own pace, and the ones to win back"
    if run.overall.revenue is None or counts.sizes["slipping"] < FEWEST_MEMBERS:
        return f"{sentence}."
    spent = run.data.frame.filter(stage="slipping")["monetary"].sum()
    return f"{sentence}: they spent {money(float(spent), run.currency)} in this period."


def _none_new(run: "Segmentation") -> str | None:
    counts, rule = run.stage_counts, run.stage_rule
    if not (counts and rule and rule.new_days) or counts.sizes["new"]:
        return None
    return f"No new customer has come in the last {counted(rule.new_days, 'day')}."


def _lapsed(run: "Segmentation") -> str | None:
    counts = run.stage_counts
    if not (counts and counts.share("lapsed") >= _LARGE):
        return None
    who = f"{percent(counts.share('lapsed'))} of customers ({counts.sizes['lapsed']:,})"
    return f"{who} have lapsed: they are long overdue, or overdue after a single purchase."


def _trend(run: "Segmentation") -> str | None:
    """Return the change in the number of active customers, over up to a year.

    A share would mislead: the lapsed pile up as any log grows, however well the shop does.
    """
    history = run.stage_history
    months = [m for m in history.months if m.day >= history.settled] if history else []
    if history is None or len(months) < _FEWEST_MONTHS:
        return None
    then, now = months[-_TREND_MONTHS:][0], months[-1]
    before, active = then.sizes["active"], now.sizes["active"]
    if not before or abs(active / before - 1) < _LARGE:
        return None
    about = "about " if history.is_estimate else ""
    return (
        f"The number of active customers has {'risen' if active > before else 'fallen'} from "
        f"{about}{before:,} on {long_date(then.day)} to {active:,} now."
    )


def _leading_levels(run: "Segmentation") -> Iterator[str]:
    """Yield the two levels of categories that mark a segment out most, if any do."""
    hidden = run.model.hidden_columns
    gaps = [
        (level.share - level.overall, category.column, level, segment)
        for segment in _filled(run)
        for category in segment.profile.categories
        if category.column not in hidden
        for level in category.levels
    ]
    for gap, column, level, segment in sorted(gaps, key=lambda each: -each[0])[:2]:
        if gap >= _MARKED:
            yield (
                f"In {_quoted(segment)}, {percent(level.share)} have "
                f"“{shortened(level.level, 40)}” under {_column(run, column)}, "
                f"against {percent(level.overall)} overall."
            )


def _outlook(run: "Segmentation") -> str | None:
    forecast = run.forecast
    if forecast and not forecast.is_trusted:
        return "Past orders say little here about who will buy next: do not rely on the forecast."
    amounts = [s.expected_spend for s in run.segments if s.expected_spend is not None]
    if not (forecast and amounts):
        return None
    sentence = (
        f"Today's customers are forecast to spend {estimate(sum(amounts), run.currency)} in the "
        f"next {counted(forecast.horizon, 'day')}, ignoring seasons such as Christmas"
    )
    test = forecast.test
    if test is None or test.actual <= 0:
        return f"{sentence}. {forecast.sentence}"
    miss = test.predicted / test.actual - 1
    return (
        f"{sentence}. Tried on the log's last {forecast.horizon:,} days, the forecast was "
        f"{percent(abs(miss))} too {'high' if miss > 0 else 'low'}."
    )


def _bought_once(run: "Segmentation") -> str | None:
    frame = run.data.frame
    if "first_order" not in frame:
        return None
    once = frame.filter(pl.col("first_order") == pl.col("last_order")).height
    if once < frame.height / 4:
        again = frame.height - once
        who = f"{percent(again / frame.height)} of customers ({again:,})"
        return f"{who} have bought more than once, counting all their history."
    return f"{percent(once / frame.height)} of customers ({once:,}) have bought only once so far."


def _without_customer(run: "Segmentation") -> str | None:
    books = run.reconciliation
    parts = books.set_aside if books else ()
    part = next((p for p in parts if p.reason == ExclusionReason.NO_CUSTOMER.text), None)
    if not (books and part):
        return None
    if part.amount is not None and books.read.amount and books.read.amount > 0:
        share = part.amount / books.read.amount
        what = f"of the money in the whole log ({money(part.amount, run.currency)}) has"
    else:
        share, what = part.rows / books.read.rows, f"of the log's rows ({part.rows:,}) have"
    if share < _LARGE:
        return None
    return f"{percent(share)} {what} no customer, so no segment or figure here includes it."
