"""Whether new data still resembles what a model was fitted on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats
from covey.features.matrix import count_holders, floats
from covey.features.preparation import CategoryFeature, Feature, Preparation
from covey.features.privacy import shared_value
from covey.features.skew import fences
from covey.segmentation.compatibility import REFIT
from covey.segmentation.model import Model, Spread
from covey.segmentation.profiles import Members, present
from covey.wording import joined

STEADY, SHIFTED = 0.1, 0.25  # The customary limits of the population stability index
_FEWEST_ROWS = 30  # With fewer, most of the ten bins hold a row or two by chance.


@dataclass(frozen=True)
class Shift:
    column: str
    index: float  # Population stability index


@dataclass(frozen=True)
class Drift:
    """How far new data lies from the data that the model was fitted on."""

    refit: bool
    sentence: str
    features: tuple[Shift, ...]  # The largest first
    segments: float  # The same index, for the segments' shares


def record_spreads(values: pl.DataFrame, preparation: Preparation) -> tuple[Spread, ...]:
    return tuple(_spread(values[feature.column], feature) for feature in preparation.features)


def _spread(column: pl.Series, feature: Feature) -> Spread:
    if isinstance(feature, CategoryFeature):
        return Spread(column.name, (), tuple(_shares(column, feature, ()).tolist()))
    ordered = present(floats(column))
    deciles = ordered[np.arange(1, 10) * len(ordered) // 10]
    cuts = tuple(sorted({shared_value(ordered, decile) for decile in deciles}))
    far = _rounded_outwards(*fences(ordered, feature.roots))
    return Spread(column.name, cuts, tuple(_shares(column, feature, cuts).tolist()), *far)


def _rounded_outwards(low: float, high: float) -> tuple[float | None, float | None]:
    """Exact fences would give away the two rows from which they were worked out."""
    if not np.isfinite(high - low):
        return None, None
    step = 10 ** (np.floor(np.log10(high - low)) - 1)
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)


def beyond_fences(model: Model, values: pl.DataFrame) -> Flags:
    """The rows that lie far outside what the model was fitted on."""
    far = np.zeros(values.height, dtype=bool)
    for spread in model.spreads:
        if spread.far_below is not None and spread.far_above is not None:
            numbers = floats(values[spread.column])
            far |= (numbers < spread.far_below) | (numbers > spread.far_above)
    return far


def _shares(column: pl.Series, feature: Feature, cuts: tuple[float, ...]) -> Floats:
    if isinstance(feature, CategoryFeature):
        counts = count_holders(column, feature)
    else:
        ordered = present(floats(column))
        counts = np.diff([0, *np.searchsorted(ordered, cuts, side="right"), len(ordered)])
    return counts / max(counts.sum(), 1)


def measure_drift(model: Model, members: Members) -> Drift:
    rows = members.values.height
    sizes = (model.rows, rows)
    shifts = []
    for feature, spread in zip(model.preparation.features, model.spreads, strict=True):
        shares = _shares(members.values[feature.column], feature, spread.cuts)
        shifts.append(Shift(feature.column, _index(np.array(spread.shares), shares, sizes)))
    shifts.sort(key=lambda shift: -shift.index)
    before = np.array([segment.share for segment in model.segments])
    segments = _index(_with_noise(before), _with_noise(members.sizes / rows), sizes)
    moved = [repr(shift.column) for shift in shifts if shift.index > SHIFTED][:4]
    if segments > SHIFTED:
        moved.append("the segments' shares")
    refit = bool(moved) and rows >= _FEWEST_ROWS
    return Drift(refit, _sentence(moved, rows), tuple(shifts), segments)


def _with_noise(shares: Floats) -> Floats:
    return np.append(shares, max(1 - shares.sum(), 0))


def _index(before: Floats, after: Floats, sizes: tuple[int, int]) -> float:
    """The population stability index, less what two samples of one population would score."""
    used = (before > 0) | (after > 0)
    # An empty bin counts as holding half a row.
    old, new = (np.maximum(shares[used], 0.5 / min(sizes)) for shares in (before, after))
    freedom, per_bin = max(used.sum() - 1, 0), 1 / sizes[0] + 1 / sizes[1]
    chance = (freedom + 2 * np.sqrt(2 * freedom)) * per_bin
    return max(float(((new - old) * np.log(new / old)).sum() - chance), 0.0)


def _sentence(moved: list[str], rows: int) -> str:
    if rows < _FEWEST_ROWS:
        return "There are too few rows to tell whether the data has drifted."
    if not moved:
        return "The data still resembles that on which the segments were drawn."
    return (
        f"The data has drifted in {joined(moved)}. Refit it with {REFIT}, "
        "which keeps the numbers, names and colours of the segments that remain."
    )
