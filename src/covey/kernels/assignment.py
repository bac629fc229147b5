"""Lloyd's assignment: give each row its nearest centre, exactly, with as little work as can be.

A row's lead is how much nearer its centre is than the next. While the centres have drifted less
than that, the row is skipped (Hamerly's bound, in one number). The rest are screened in tiles,
and only the close calls are settled in float64. Only rows that move touch the sums.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.centres import HAS_EMPTY, MASS, MEMBERS, TRAFFIC, Clusters, move_centres
from covey.kernels.host import LANES32
from covey.kernels.jit import inline, kernel
from covey.kernels.lanes import if_less, load, maximum, minimum, splat, sqrt, store
from covey.kernels.rows import exact_square, weight_of
from covey.kernels.screen import (
    QUEUE,
    TILE,
    Panels,
    Scratch,
    View,
    fill_panels,
    float_error,
    score_tile,
)

f32, index = np.float32, np.uint64  # Unsigned indices spare Numba's check for negative ones.

_UNDERFLOW = 1e-30  # More than float32 can lose near zero
_ROUND_DOWN = 1 - 2.0**-22  # So that storing an expiry as float32 never delays it


class Members(NamedTuple):
    """The state of one Lloyd run that is kept per row."""

    labels: Ints  # (n,) int32; -1 for a row that is not finite
    expiry: Floats  # (n,) float32: the drift of its cluster at which the row needs a new look


class Sweep(NamedTuple):
    """The rows to assign, and what to do afterwards."""

    block: int
    start: int
    stop: int
    fresh: bool  # The rows belong to no cluster yet
    tally: bool  # Keep the clusters' sums up to date


@inline
def _queue_expired(members: Members, drift: Floats, rows: Ints, start: int, stop: int) -> int:
    count = 0
    for i in range(start, stop):
        rows[index(count)] = i
        count += not members.expiry[index(i)] > drift[np.uint32(members.labels[index(i)])]
    for spare in range(TILE):  # Fill the last tile with a row that exists.
        rows[index(count + spare)] = start
    return count


@inline
def _rank_scores(view: View, margin: Any, scratch: Scratch, k: int, lane: int) -> None:
    """Find each row's nearest centre, and a lead that holds despite all rounding."""
    best = second = splat(f32(np.inf))
    label = number = zero = splat(f32(0))
    one = splat(f32(1))
    for c in range(k):
        score = load(scratch.scores, c * TILE + lane)
        label = if_less(score, best, number, label)
        second = minimum(second, maximum(best, score))
        best = minimum(best, score)
        number += one
    norm, error = load(scratch.norms, lane), splat(float_error(view))
    doubt = norm * error * splat(f32(8)) + splat(f32(_UNDERFLOW))
    spread, both = error * splat(f32(4)), splat(f32(2 * margin))
    upper = sqrt((norm + best + best + doubt) * (one + spread)) + both
    lower = sqrt(maximum(zero, (norm + second + second - doubt) * (one - spread)))
    limit = (upper * upper * (one + spread + spread) + doubt - norm) * splat(f32(0.5))
    store(scratch.ranks, lane, label)
    store(scratch.ranks, TILE + lane, lower - upper)
    store(scratch.ranks, 2 * TILE + lane, limit)


@inline
def _settle(view: View, centres: Floats, scratch: Scratch, lane: int, i: int) -> int:
    """The nearest in float64 of the centres that the screen cannot rule out; the first on a tie."""
    label, least = -1, np.inf
    for c in range(len(centres)):
        if not scratch.scores[c, lane] > scratch.ranks[2, lane]:
            square = exact_square(view, i, centres, c)
            if square < least:
                label, least = c, square
    return label


@inline
def _tally(view: View, i: int, change: Floats, sign: float) -> None:
    weight = weight_of(view, i)
    for j in range(view.X.shape[1]):
        change[j] += sign * weight * (view.X[index(i), j] - view.origin[j])
    change[MASS] += sign * weight
    change[MEMBERS] += sign if weight else 0.0
    change[TRAFFIC] += 1.0


@inline
def _assign(
    view: View, panels: Panels, clusters: Clusters, members: Members, scratch: Scratch, job: Sweep
) -> bool:
    """Assign the job's rows. Returns False on meeting a row that is not finite."""
    changes, per_score = clusters.changes[job.block], view.unit / view.scale
    for start in range(job.start, job.stop, QUEUE):
        stop = min(start + QUEUE, job.stop)
        count = _queue_expired(members, clusters.drift, scratch.rows, start, stop)
        for first in range(0, count, TILE):
            score_tile(view, panels, scratch, first)
            for lane in range(0, TILE, LANES32):
                _rank_scores(view, panels.margin[0], scratch, len(clusters.centres), lane)
            for lane in range(min(TILE, count - first)):
                i = scratch.rows[index(first + lane)]
                label, lead = np.int64(scratch.ranks[0, lane]), scratch.ranks[1, lane] * per_score
                if not lead > 0:
                    label, lead = _settle(view, clusters.centres, scratch, lane, i), 0.0
                    if label < 0:
                        return False
                before = members.labels[index(i)]
                members.labels[index(i)] = label
                members.expiry[index(i)] = (clusters.drift[index(label)] + lead) * _ROUND_DOWN
                if job.tally and (job.fresh or label != before):
                    _tally(view, i, changes[index(label)], 1.0)
                    if not job.fresh:
                        _tally(view, i, changes[index(before)], -1.0)
    return True


@kernel
def sweep(
    view: View,
    panels: Panels,
    clusters: Clusters,
    members: Members,
    scratch: Scratch,
    job: Sweep,
    pace: tuple[int, float, float],
) -> tuple[int, float]:
    """Assign the job's rows, and with `pace = (iterations, tolerance, stride)` go on iterating.

    A job that holds every row can iterate here, far faster than Python can call. Returns the
    assignments made and the last result of `move_centres`, or NaN for a row that is not finite.
    """
    iterations, tolerance, stride = pace
    done, moved = 0, 0.0
    while True:
        if not _assign(view, panels, clusters, members, scratch, job):
            return done, np.nan
        done += 1
        if iterations:
            moved = move_centres(clusters, stride, np.bool_(False))
            fill_panels(view, clusters.centres, panels)
        if done >= iterations or moved <= tolerance or moved == HAS_EMPTY:
            return done, moved
        job = Sweep(job.block, job.start, job.stop, np.bool_(False), job.tally)
