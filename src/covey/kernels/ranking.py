"""Turns a tile's rough scores into each row's nearest centre, and bounds that hold for certain."""

from typing import Any

import numpy as np

from covey.kernels.host import LANES32
from covey.kernels.jit import inline, integer
from covey.kernels.lanes import if_less, load, maximum, minimum, splat, sqrt, store
from covey.kernels.screen import LONGEST, MARGIN, TILE, Panels, Scratch, View, float_error

# The rows of `Scratch.ranks`. Distances are in the view's unit.
LABEL = 0  # The centre with the best score
LEAD = 1  # It is nearer than any other by at least this; not above zero for a close call
CUTOFF = 2  # A centre whose score is above this cannot be the nearest
FARTHEST = 3  # The nearest centre is at most this far
_LEAST_SQUARE = 4  # See `nearest_bound`
RANKS = 5

f32 = np.float32
_UNDERFLOW = 1e-30  # More than float32 can lose near zero


@inline
def _keep_best_two(ranked: Any, score: Any, number: Any) -> Any:
    label, best, second = ranked
    label = if_less(score, best, number, label)
    return label, minimum(best, score), minimum(second, maximum(best, score))


@inline
def float_doubt(view: View, panels: Panels, norm: Any) -> Any:
    """A squared distance `s` is off by less than `doubt + spread * s`.

    `|c|` is at most the longest centre, and also at most `|x|` plus the distance, which is the
    tighter bound where some centre is far.
    """
    error, reach = splat(float_error(view)), sqrt(norm) + splat(f32(panels.limits[LONGEST]))
    by_longest, by_distance = reach * reach, norm * splat(f32(8))
    spread = if_less(by_longest, by_distance, splat(f32(2.0**-21)), error * splat(f32(4)))
    return minimum(by_longest, by_distance) * error + splat(f32(_UNDERFLOW)), spread


@inline
def _store_ranks(view: View, panels: Panels, scratch: Scratch, ranked: Any, lane: int) -> None:
    label, best, second = ranked
    zero, one, norm = splat(f32(0)), splat(f32(1)), load(scratch.norms, lane)
    doubt, spread = float_doubt(view, panels, norm)
    margin, to_unit = splat(f32(panels.limits[MARGIN])), splat(f32(view.unit / view.scale))
    farthest = sqrt((norm + best + best + doubt) * (one + spread)) + margin
    least = maximum(zero, (norm + best + best - doubt) * (one - spread))
    runner_up = sqrt(maximum(zero, (norm + second + second - doubt) * (one - spread))) - margin
    reach = farthest + margin
    cutoff = (reach * reach * (one + spread + spread) + doubt - norm) * splat(f32(0.5))
    store(scratch.ranks, LABEL * TILE + lane, label)
    store(scratch.ranks, LEAD * TILE + lane, (runner_up - farthest) * to_unit)
    store(scratch.ranks, CUTOFF * TILE + lane, cutoff)
    store(scratch.ranks, FARTHEST * TILE + lane, farthest * to_unit)
    store(scratch.ranks, _LEAST_SQUARE * TILE + lane, least)


@inline
def rank_scores(view: View, panels: Panels, scratch: Scratch, k: int) -> None:
    """Fill `scratch.ranks` from the scores of the first `k` centres."""
    number, far = splat(f32(0)), splat(f32(np.inf))
    low = high = (number, far, far)
    for c in range(k):
        low = _keep_best_two(low, load(scratch.scores, c * TILE), number)
        high = _keep_best_two(high, load(scratch.scores, c * TILE + LANES32), number)
        number += splat(f32(1))
    _store_ranks(view, panels, scratch, low, integer(0))
    _store_ranks(view, panels, scratch, high, integer(LANES32))


@inline
def nearest_bound(view: View, panels: Panels, scratch: Scratch, lane: int) -> float:
    """No centre is nearer than this to one row of the ranked tile."""
    scaled = np.sqrt(np.float64(scratch.ranks[_LEAST_SQUARE, lane])) - panels.limits[MARGIN]
    return scaled * (view.unit / view.scale)
