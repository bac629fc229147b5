"""The two steps of greedy k-means++: try candidate centres, then draw the next ones."""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.host import LANES32
from covey.kernels.jit import inline, integer, kernel
from covey.kernels.lanes import load, maximum, minimum, splat, store, total
from covey.kernels.screen import TILE, Panels, Scratch, View, float_error, score_tile


class Trials(NamedTuple):
    """What the error would be with each candidate added. Rows are padded to whole tiles."""

    errors: Floats  # (candidates, n) float32, each row's squared distance to its nearest centre
    totals: Floats  # (candidates, n / TILE), the weighted sum of those in each tile
    weights: Floats  # (n,) float32, with a mean near 1; zero for padding


@kernel
def try_candidates(
    view: View, panels: Panels, scratch: Scratch, trials: Trials, kept: int, start: int, stop: int
) -> None:
    """Fill the trials for some rows, starting from the errors of the candidate `kept`."""
    errors, padded = trials.errors, trials.errors.shape[1]
    # Rounding down means that a row which repeats a centre is never drawn.
    shrink = splat(np.float32(1) - np.float32(8) * float_error(view))
    zero, to_unit = splat(np.float32(0)), splat(np.float32((view.unit / view.scale) ** 2))
    for first in range(start, stop, TILE):
        for lane in range(TILE):
            scratch.rows[lane] = min(first + lane, stop - 1)
        score_tile(view, panels, scratch, integer(0))
        before = load(errors, kept * padded + first), load(errors, kept * padded + first + LANES32)
        for c in range(len(errors)):
            weighted = zero
            for half in range(2):
                lane = half * LANES32
                score = load(scratch.scores, c * TILE + lane)
                square = (load(scratch.norms, lane) * shrink + score + score) * to_unit
                error = minimum(maximum(zero, square), before[half])
                store(errors, c * padded + first + lane, error)
                weighted += error * load(trials.weights, first + lane)
            trials.totals[c, first // TILE] = total(weighted)


@inline
def _sum(values: Floats) -> float:
    result = 0.0
    for value in values:
        result += value
    return result


@inline
def _row_at(trials: Trials, kept: int, target: float) -> int:
    """The row at which the running weighted error passes `target`, or -1 if there is no error."""
    totals, tile, row = trials.totals[kept], 0, -1
    while tile < len(totals) - 1 and target >= totals[tile]:
        target -= totals[tile]
        tile += 1
    for i in range(tile * TILE, (tile + 1) * TILE):
        share = trials.errors[kept, i] * trials.weights[i]
        if share > 0 and target >= 0:
            row = i
        target -= share
    return row


@kernel
def keep_best_and_draw(trials: Trials, tried: int, chances: Floats, drawn: Ints) -> int:
    """Return the best of the first `tried` candidates, and draw rows by its errors into `drawn`.

    Where no error is left to draw by, the last candidates stay.
    """
    kept, least = 0, np.inf
    for c in range(tried):
        error = _sum(trials.totals[c])
        if error < least:
            kept, least = c, error
    for c in range(len(drawn)):
        row = _row_at(trials, kept, chances[c] * least)
        if row >= 0:
            drawn[c] = row
    return kept
