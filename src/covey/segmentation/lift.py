"""The lift of a campaign: the mean spend of those mailed, less that of those held out.

A few customers spend most of the money, and a small hold-out often has none of them. It then looks
both poor and even, so Welch's interval and the bootstrap are too narrow just when they are wrong.
The interval here is a Bayesian bootstrap that allows for one customer more than was seen on each
side: one who spent nothing, or one who spent much, whichever widens it. For a yes or a no, that is
Clopper and Pearson's way. Over several segments the extra customer joins the one where it counts
most, as in Fay and Feuer's interval. `benchmarks/lift.py` measures how often it covers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.arrays import Floats

_TAIL = 0.025  # Of the interval, on each side
_DRAWS = 4_000
_BINS_PER_E_FOLD = 16  # Amounts within about 6% of each other are drawn together, at their mean.
_DETECTED = 2.8  # Standard errors: the custom, which gives 80% power where spend is normal


@dataclass(frozen=True)
class Lift:
    """The mean spend of both sides, and the 95% interval of the difference."""

    mailed: float
    held: float
    low: float
    high: float


def measure_lift(segments: Sequence[tuple[Floats, Floats]], draws: int = _DRAWS) -> Lift:
    """Return the lift, given the spend of those mailed and those held out in each segment.

    A segment counts by its size on both sides, so that an uneven hold-out does not pass for lift.
    """
    rng = np.random.default_rng(0)
    weights = _shares([len(mailed) + len(held) for mailed, held in segments])
    means = weights @ np.array([(mailed.mean(), held.mean()) for mailed, held in segments])
    drawn = np.array([_drawn_lifts(mailed, held, draws, rng) for mailed, held in segments])
    lifts, falls, rises = (drawn * weights[:, None, None]).swapaxes(0, 1)
    low = lifts.sum(axis=0) - falls[falls.mean(axis=1).argmax()]
    high = lifts.sum(axis=0) + rises[rises.mean(axis=1).argmax()]
    ends = float(np.quantile(low, _TAIL)), float(np.quantile(high, 1 - _TAIL))
    return Lift(float(means[0]), float(means[1]), *ends)


def detectable_lift(segments: Sequence[tuple[Floats, float, float]]) -> float:
    """Return the lift whose interval is above 0 about three times in four.

    Each segment is given as amounts that its members might spend, those mailed and those held out.
    """
    weights = _shares([mailed + held for _, mailed, held in segments])
    variances = [amounts.var() * (1 / mailed + 1 / held) for amounts, mailed, held in segments]
    allowances = [(_large(amounts) - amounts.mean()) / (held + 1) for amounts, _, held in segments]
    return float(_DETECTED * np.sqrt(weights**2 @ variances) + (weights * allowances).max())


def _shares(sizes: Sequence[float]) -> Floats:
    return np.array(sizes) / sum(sizes)


def _large(amounts: Floats) -> float:
    """Return the spend of the customer whom an average unit of money came from."""
    total = np.abs(amounts).sum()
    return float(np.square(amounts).sum() / total) if total else 0.0


def _drawn_lifts(
    mailed: Floats, held: Floats, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Return a segment's lift in each draw, and how far the extra customer lowers and raises it."""
    large = _large(np.append(mailed, held))
    (mailed_mean, mailed_extra), (held_mean, held_extra) = (
        _drawn_means(side, large or 1.0, draws, rng) for side in (mailed, held)
    )
    fall = mailed_extra * mailed_mean + held_extra * (large - held_mean)
    rise = mailed_extra * (large - mailed_mean) + held_extra * held_mean
    return mailed_mean - held_mean, fall, rise


def _drawn_means(
    amounts: Floats, large: float, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the mean under each draw of weights, and the share that one more customer gets."""
    sizes = np.round(_BINS_PER_E_FOLD * np.arcsinh(100 * amounts / large))
    _, bins, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    weights = rng.standard_gamma(counts, (draws, len(counts)))  # Sums of exponential weights
    total, extra = weights.sum(axis=1), rng.standard_exponential(draws)
    means = (weights * np.bincount(bins, amounts) / counts).sum(axis=1) / total
    return means, extra / (total + extra)
