"""Each customer's chance of buying and expected spend, learned from the log's own last days.

The customers are measured as they were one horizon ago. A logistic and a Poisson regression learn
from those measures what they went on to do, and are then applied to today's measures.
"""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats
from covey.decisions import Decision
from covey.errors import OptionError
from covey.features.matrix import floats
from covey.mentions import mention
from covey.progress import announce
from covey.segmentation.dataset import Dataset
from covey.transactions.history import History
from covey.wording import counted, percent

_HORIZON = 90
FEWEST_TESTED, SHORTEST_TEST = 100, 21  # Customers and days, for a test on held-out days
_FEWEST_BUYERS = 5  # In the days that are learned from
_RIDGE = 3.0  # On standardised inputs: about as much as a dozen customers
_LARGEST = 0.999  # Spend above this quantile is capped, so that one order cannot steer the fit.
_SCORED = 0.99  # And above this one in a score
_WEEK = 7  # Added to days before the logarithm: yesterday is much like today.
_OFF = 0.25  # A total that missed by more than this share gets a warning.


@dataclass(frozen=True)
class ForecastTest:
    """How a forecast that was made one horizon ago fared. Scores are R-squared, or AUC."""

    cutoff: dt.date
    r_squared: float
    last_period_r_squared: float  # Of guessing that each customer repeats the period before
    auc: float | None  # Of the chance of buying; None if everyone or nobody bought
    predicted: float
    actual: float
    last_period: float  # The total of the period before


@dataclass(frozen=True)
class Forecast:
    horizon: int
    measure: str  # "spend", or "orders" where the log has no amounts
    buy_chance: Floats
    expected_spend: Floats
    test: ForecastTest | None  # None where the log is too short or too small for one

    @property
    def is_trusted(self) -> bool:
        """Whether the forecast is shown on the cards: it did not lose to a flat guess."""
        return self.test is None or self.test.r_squared > 0

    @property
    def sentence(self) -> str:
        """How far to trust the forecast."""
        test, days = self.test, f"{self.horizon:,} days"
        if test is None:
            return (
                f"The forecast for {days} is untested, so it is rough. A test needs a horizon of "
                f"{SHORTEST_TEST} days or more, and many customers in a log well over that length."
            )
        if not self.is_trusted:
            return (
                f"A forecast made {days} ago could not tell who would go on to buy more, so do not "
                "rely on this one. It is left off the cards and the lists."
            )
        rival = percent(test.last_period_r_squared) if test.last_period_r_squared > 0 else "none"
        ranks_better = test.r_squared > test.last_period_r_squared
        miss, rival_miss = (abs(each - test.actual) for each in (test.predicted, test.last_period))
        sentence = (
            f"For ranking customers, a forecast made {days} ago did "
            f"{'better' if ranks_better else 'no better'} than repeating the period before: it "
            f"explained {percent(test.r_squared)} of the differences in their later "
            f"{self.measure}, against {rival}. For the total, "
            f"{'the forecast' if miss <= rival_miss else 'repeating that period'} came nearer."
        )
        if miss > _OFF * abs(test.actual):
            return f"{sentence} The forecast's total was far off, so do not budget on it."
        return sentence


def choose_horizon(history: History, wanted: int | None) -> int:
    """Return the days `wanted`, up to the log's length; or else 90, or a quarter of a short log."""
    return max(min(wanted, history.days) if wanted else min(_HORIZON, history.days // 4), 1)


def check_horizon(data: Dataset, horizon: int | None) -> None:
    """Raise if a forecast is asked for more days than the log covers."""
    history = data.customers.history if data.customers else None
    if history and horizon and horizon > history.days:
        raise OptionError(
            f"The log covers {counted(history.days, 'day')}, which cannot tell what customers "
            f"will do in {horizon:,}. Lower {mention('horizon')} to {history.days:,} or less."
        )


def make_forecast(data: Dataset, horizon: int) -> Forecast | None:
    """Return the forecast for the rows of `data`, or None where too few came back to learn from."""
    history = data.customers.history if data.customers else None
    if not (history and data.stages and data.stages.has_rhythm):
        return None
    announce("Learning a forecast")
    predicted = _predict(history, history.end, horizon, data.frame)
    if predicted is None:
        return None
    chance, spend = predicted
    measure = "spend" if history.has_amount else "orders"
    return Forecast(horizon, measure, chance.round(4), spend.round(2), _test(history, horizon))


def forecast_columns(forecast: Forecast | None, rows: int) -> list[pl.Series]:
    """Return `buy_chance` and `expected_spend`. They are empty where there is no such forecast."""
    empty = pl.repeat(None, rows, dtype=pl.Float64, eager=True)
    in_money = forecast and forecast.measure == "spend"
    return [
        pl.Series("buy_chance", forecast.buy_chance if forecast else empty),
        pl.Series("expected_spend", forecast.expected_spend if forecast and in_money else empty),
    ]


def describe_forecast(forecast: Forecast | None) -> list[Decision]:
    """Return the decision on a log's forecast."""
    if forecast is None:
        return [Decision("Made no forecast", "too few customers came back to learn one from")]
    choice = f"Forecast each customer's next {forecast.horizon:,} days"
    reason = "it is learned from what the log's own customers did most lately"
    return [Decision(choice, reason, mention("horizon"), routine=True)]


def r_squared(actual: Floats, predicted: Floats) -> float:
    """Return the share of the variance that a prediction explains, with the top 1% capped."""
    cap = np.quantile(actual, _SCORED)
    actual, predicted = np.minimum(actual, cap), np.minimum(predicted, cap)
    return float(1 - np.square(actual - predicted).mean() / actual.var()) if actual.var() else 0.0


def capped_spend(spend: Floats) -> Floats:
    """Return later spend as `r_squared` scores it."""
    return np.minimum(spend, np.quantile(spend, _SCORED))


def _test(history: History, horizon: int) -> ForecastTest | None:
    cutoff = history.end - dt.timedelta(horizon)
    if horizon < SHORTEST_TEST or cutoff <= history.start:
        return None
    then = history.customers_before(cutoff)
    predicted = _predict(history, cutoff, horizon, then) if then.height >= FEWEST_TESTED else None
    if predicted is None:
        return None
    chance, expected = predicted
    later = history.activity(then["customer"], cutoff, horizon)
    before = history.activity(then["customer"], cutoff - dt.timedelta(horizon), horizon)
    actual = floats(later["spend"])
    return ForecastTest(
        cutoff,
        r_squared(actual, expected),
        r_squared(actual, floats(before["spend"])),
        _auc(floats(later["orders"]) > 0, chance),
        predicted=round(float(expected.sum()) / history.share, 2),
        actual=round(float(actual.sum()) / history.share, 2),
        last_period=round(float(floats(before["spend"]).sum()) / history.share, 2),
    )


def _auc(bought: Flags, chance: Floats) -> float | None:
    """Return the chance that a buyer ranks above someone who did not buy."""
    buyers, others = int(bought.sum()), int((~bought).sum())
    if not (buyers and others):
        return None
    ranks = pl.Series(chance).rank().to_numpy()
    return float((ranks[bought].sum() - buyers * (buyers + 1) / 2) / (buyers * others))


def _predict(
    history: History, end: dt.date, horizon: int, customers: pl.DataFrame
) -> tuple[Floats, Floats] | None:
    """Return each customer's chance and expected spend, learned from the days before `end`."""
    days = min(horizon, (end - history.start).days // 2)  # The other half is needed as history.
    start = end - dt.timedelta(days)
    earlier = history.customers_before(start)
    if not (days and earlier.height):
        return None
    outcome = history.activity(earlier["customer"], start, days)
    bought, spend = floats(outcome["orders"]) > 0, floats(outcome["spend"]).clip(0)
    if bought.sum() < _FEWEST_BUYERS or not spend.any():
        return None
    spend = np.minimum(spend, max(np.quantile(spend, _LARGEST), np.median(spend[spend > 0])))
    unit = float(np.median(spend[spend > 0]))
    if "average_order" in earlier:
        unit = max(float(np.median(floats(earlier["average_order"]))), unit / 100)
    known, wanted = _inputs(earlier, unit), _inputs(customers, unit)
    mean, spread = known.mean(axis=0), np.maximum(known.std(axis=0), 0.1)
    known, wanted = (np.insert((X - mean) / spread, 0, 1, axis=1) for X in (known, wanted))
    # A horizon that is longer than the days learned from scales the odds and the spend.
    stretch = np.log(horizon / days)
    log_odds = wanted @ _regress(known, bought.astype(float), _logistic) + stretch
    log_spend = wanted @ _regress(known, spend / spend.mean(), _poisson) + stretch
    return _logistic(log_odds)[0], np.exp(log_spend) * spend.mean()


def _inputs(customers: pl.DataFrame, unit: float) -> Floats:
    """Return the logarithms of the measures. `unit` is a usual order, in which money is counted."""
    columns = [floats(customers[name]) + _WEEK for name in ("recency", "tenure")]
    columns += [floats(customers["purchase_days"]), floats(customers["recent_orders"]) + 0.1]
    for name in ("recent_spend", "average_order"):
        if name in customers:
            columns.append(floats(customers[name]).clip(0) / unit + 0.1)
    return np.log(np.column_stack(columns))


def _logistic(score: Floats) -> tuple[Floats, Floats]:
    chance = 1 / (1 + np.exp(-score))
    return chance, chance * (1 - chance)


def _poisson(score: Floats) -> tuple[Floats, Floats]:
    return np.exp(score), np.exp(score)


def _regress(X: Floats, y: Floats, family: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
    """Return the coefficients of a generalised linear model, by Newton's method with a ridge.

    `family` turns scores into means and variances. The first column is the intercept.
    scikit-learn has these models, but importing it would take longer than the whole command.
    """
    penalty = np.diag([1e-3, *[_RIDGE] * (X.shape[1] - 1)])
    coefficients = np.zeros(X.shape[1])
    for _ in range(50):
        mean, variance = family(X @ coefficients)
        slope = X.T @ (y - mean) - penalty @ coefficients
        step = np.linalg.solve((X.T * variance) @ X + penalty, slope)
        largest = np.abs(X @ step).max()
        coefficients += step / max(1, largest / 3)  # A long step could overshoot and overflow.
        if largest < 1e-6:
            break
    return coefficients
