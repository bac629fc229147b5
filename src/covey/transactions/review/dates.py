"""Dates that stand for no date, or lie far from all the others."""

import datetime as dt
from itertools import pairwise

import polars as pl

from covey.parsers import split_pairs
from covey.transactions.review.findings import Review
from covey.wording import counted, joined

# What spreadsheets and databases write for an empty date.
_PLACEHOLDERS = {
    *(dt.date(1899, 12, 30), dt.date(1899, 12, 31), dt.date(1900, 1, 1), dt.date(1753, 1, 1)),
    *(dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(2099, 12, 31), dt.date.max),
}
_FEWEST_DAYS = 10  # With fewer, no gap between them is a surprise
_MOST_STRAY, _STRAY_SHARE = 5, 0.05  # How many of the log's days can be stray, whichever is more
_GAP_TIMES = 3  # A stray lies this many times further out than any gap between the other days
# A late date moves everyone's recency. An early one only stretches the period.
_LATE_DAYS, _EARLY_DAYS = 60, 3 * 365


def odd_dates(review: Review) -> None:
    options, dates = review.roles.options, review.tally.dates
    answered = split_pairs(options.dates_mean)
    real = [day for day in dates if day not in _PLACEHOLDERS]
    if not real:
        return
    early = _beyond_gap(real[::-1], max(_EARLY_DAYS, _span_of_most(real)))
    late = [] if options.as_of else _beyond_gap(real[len(early) :], _LATE_DAYS)
    usual = real[len(early) : len(real) - len(late)]
    placeholders = [day for day in dates if day in _PLACEHOLDERS and not real[0] < day < real[-1]]
    placeholders = [day for day in placeholders if day <= (options.as_of or day)]
    for group in (placeholders, early, late):
        if odd := sorted(day for day in group if str(day) not in answered):
            _doubt(review, odd, usual)


def _span_of_most(dates: list[dt.date]) -> int:
    return (dates[-1] - dates[len(dates) // 10]).days


def _beyond_gap(dates: list[dt.date], least_gap: int) -> list[dt.date]:
    """Return the few last dates, if a gap far wider than any before it sets them apart."""
    gaps = [abs((later - day).days) for day, later in pairwise(dates)]
    most = max(_MOST_STRAY, int(_STRAY_SHARE * len(dates)))
    for at in range(max(len(dates) - most, _FEWEST_DAYS), len(dates)):
        # Strays at the other end must not hide these.
        usual = sorted(gaps[: at - 1])[-1 - min(most, at // 10)]
        if gaps[at - 1] > max(least_gap, _GAP_TIMES * usual):
            return dates[at:]
    return []


def _doubt(review: Review, odd: list[dt.date], usual: list[dt.date]) -> None:
    rows = review.tally.days.filter(pl.col("day").is_in(odd))["rows"].sum()
    text = (
        f"The log runs from {usual[0]} to {usual[-1]}, but {review.roles.date!r} also has "
        f"{joined(map(str, odd))}, on {counted(int(rows), 'row')}. What is that?"
    )
    choices = {
        label: {"dates_mean": ",".join(f"{day}={meaning}" for day in odd)}
        for meaning, label in (("missing", "No real date"), ("real", "A real date"))
    }
    if odd[0] > usual[-1]:
        choices["Measure up to the usual last day"] = {"as_of": str(usual[-1])}
    review.doubt(text, choices, tolerance=None)
