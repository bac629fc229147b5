"""Segments the customers as of an earlier day, and sees what each group went on to do."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints
from covey.clustering.kmeans import fit_kmeans
from covey.clustering.nearest import nearest_centres
from covey.clustering.rules import renumber
from covey.features.fitting import fit_customers
from covey.features.matrix import floats, prepare
from covey.features.wording import percent
from covey.segmentation.customer_names import find_rhythm, name_customer_segments
from covey.segmentation.findings import Backtest, Forecast, Outcome
from covey.segmentation.members import Members, present, quantiles, some_of
from covey.segmentation.profiles import profile_segments

_GROUPS = 5  # As many as the baselines have. The run's own k has seen the held-out days.
_FEWEST_CUSTOMERS = 100
_FITTED_ROWS = 200_000
_TIE = 0.01
_FIFTHS = ("Bottom fifth", "Second fifth", "Middle fifth", "Fourth fifth", "Top fifth")


@dataclass(frozen=True)
class History:
    """The customers as they stood at a cut-off, and what they did from then on."""

    cutoff: date
    days: int  # Held out
    window: int  # Days before the cut-off
    rfm: pl.DataFrame
    tenures: Floats
    later_orders: Floats
    later_spend: Floats | None  # None for a log without amounts


def run_backtest(history: History, *, k: int | None, seed: int, scale: bool) -> Backtest | None:
    """None where there are too few customers, or none came back."""
    if history.rfm.height < max(_FEWEST_CUSTOMERS, k or 0) or not history.later_orders.any():
        return None
    members = _segments(history, k or _GROUPS, seed, scale)
    measure, past = ("orders", "frequency") if history.later_spend is None else ("spend", "monetary")
    fifths = _fifths(floats(history.rfm[past]))
    forecasts = (
        _forecast("Covey's segments", members.positions, _names(members, history), history),
        _forecast(f"{measure.capitalize()} quintiles", 4 - fifths, _FIFTHS[::-1], history),
        _forecast("RFM scores", *_score_bands(members.values), history),
    )
    sentence = _sentence(forecasts, measure, history.days)
    return Backtest(history.cutoff, history.days, history.rfm.height, measure, forecasts, sentence)


def _segments(history: History, k: int, seed: int, scale: bool) -> Members:
    fitted = fit_customers(history.rfm, scale=scale)
    values = history.rfm.select(fitted.preparation.columns)
    X = prepare(values, fitted.preparation)
    ordinary = np.flatnonzero(~fitted.far)
    sample = X[ordinary[some_of(len(ordinary), _FITTED_ROWS)]]
    k = min(k, pl.DataFrame(sample).n_unique())
    labels = nearest_centres(X, fit_kmeans(sample, k, seed=seed).centres)
    order = Members(values, X, fitted.preparation, labels, k).by_falling_spend()
    return Members(values, X, fitted.preparation, renumber(labels, order), k)


def _names(members: Members, history: History) -> tuple[str, ...]:
    recency, frequency = floats(history.rfm["recency"]), floats(history.rfm["frequency"])
    rhythm = find_rhythm(recency, frequency, history.tenures, history.window)
    captions = name_customer_segments(members, *profile_segments(members, spend=None), rhythm)
    return tuple(caption.name for caption in captions)


def _fifths(values: Floats) -> Ints:
    """From 0 to 4 by value alone, so that equal customers get equal scores."""
    return np.searchsorted(quantiles(present(values), 0.2, 0.4, 0.6, 0.8), values)


def _score_bands(rfm: pl.DataFrame) -> tuple[Ints, tuple[str, ...]]:
    """The classic score, one to five for each measure, added up and cut into five bands."""
    signed = (floats(column) * (-1 if column.name == "recency" else 1) for column in rfm)
    scores = np.sum([_fifths(values) + 1 for values in signed], axis=0)
    bands = 4 - _fifths(scores.astype(float))
    names = []
    for band in range(_GROUPS):
        own = scores[bands == band]
        ends = dict.fromkeys((own.min(), own.max()) if len(own) else ())
        names.append("Score " + " to ".join(map(str, ends)))
    return bands, tuple(names)


def _forecast(name: str, labels: Ints, names: tuple[str, ...], history: History) -> Forecast:
    later = history.later_orders if history.later_spend is None else history.later_spend
    sizes = np.bincount(labels, minlength=len(names))
    repeats = np.bincount(labels, history.later_orders > 0, len(names))
    totals = np.bincount(labels, later, len(names))
    shares = totals / totals.sum() if totals.sum() > 0 else np.zeros(len(names))
    groups = (
        Outcome(names[i], size, repeats.item(i) / size, totals.item(i) / size, shares.item(i))
        for i, size in enumerate(sizes.tolist())
        if size
    )
    return Forecast(name, r_squared(labels, later), tuple(groups))


def r_squared(labels: Ints, later: Floats) -> float:
    """The share of the variance that group means explain, with the top 1% capped."""
    capped = np.minimum(later, np.quantile(later, 0.99))
    means = np.bincount(labels, capped) / np.maximum(np.bincount(labels), 1)
    return float(1 - (capped - means[labels]).var() / capped.var()) if capped.var() else 0.0


def _sentence(forecasts: tuple[Forecast, ...], measure: str, days: int) -> str:
    ours, *baselines = forecasts
    rival = max(baselines, key=lambda forecast: forecast.r_squared)
    label = rival.name if rival.name.startswith("RFM") else rival.name.lower()
    opening = (
        f"Segments made {days} days earlier explain {percent(ours.r_squared)} of the differences "
        f"in customers' later {measure}"
    )
    if max(ours.r_squared, rival.r_squared) < 0.05:
        return f"{opening}. No grouping foretells much here, so use these to describe, not predict."
    if rival.r_squared > ours.r_squared + _TIE:
        return f"{opening}. Plain {label} do better, at {percent(rival.r_squared)}."
    if rival.r_squared > ours.r_squared - _TIE:
        return f"{opening}. Plain {label} do as well, at {percent(rival.r_squared)}."
    return f"{opening}, against {percent(rival.r_squared)} for {label}, the best simple baseline."
