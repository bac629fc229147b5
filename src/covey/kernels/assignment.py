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
from covey.kernels.jit import flag, index, inline, integer, kernel
from covey.kernels.lanes import (
    if_less,
    less_bits,
    load,
    lowest_bit,
    maximum,
    minimum,
    splat,
    sqrt,
    store,
)
from covey.kernels.rows import exact_square, weight_of
from covey.kernels.screen import (
    LONGEST,
    MARGIN,
    QUEUE,
    TILE,
    Panels,
    Scratch,
    View,
    fill_panels,
    float_error,
    score_tile,
)
from covey.kernels.words import as_floats, as_integers, pick, scatter

f32 = np.float32

RUN = 64  # Rows whose expiries are checked at once, as the bits of one integer
_UNDERFLOW = 1e-30  # More than float32 can lose near zero
_ROUND_DOWN = 1 - 2.0**-21  # So that storing an expiry as float32 never delays it


class Members(NamedTuple):
    """The state of one Lloyd run that is kept per row, padded to a multiple of RUN."""

    labels: Ints  # (n,) int32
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
    for first in range(start, stop, RUN):
        valid = 0
        for lane in range(0, RUN, LANES32):
            drifts = pick(drift, members.labels, first + lane)
            valid |= less_bits(drifts, load(members.expiry, first + lane)) << lane
        expired = ~valid if stop - first >= RUN else ~valid & ((1 << (stop - first)) - 1)
        while expired:
            rows[index(count)] = first + lowest_bit(expired)
            expired &= expired - 1
            count += 1
    for spare in range(TILE):  # Fill the last tile with repeats.
        rows[index(count + spare)] = rows[index(max(count - 1, 0))]
    return count


@inline
def _keep_best_two(ranked: Any, score: Any, number: Any) -> Any:
    label, best, second = ranked
    label = if_less(score, best, number, label)
    return label, minimum(best, score), minimum(second, maximum(best, score))


@inline
def _float_doubt(view: View, panels: Panels, norm: Any) -> Any:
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
    """Turn the best two scores into a lead that holds despite all rounding."""
    label, best, second = ranked
    zero, one, norm = splat(f32(0)), splat(f32(1)), load(scratch.norms, lane)
    doubt, spread = _float_doubt(view, panels, norm)
    margins = splat(f32(2 * panels.limits[MARGIN]))
    upper = sqrt((norm + best + best + doubt) * (one + spread)) + margins
    lower = sqrt(maximum(zero, (norm + second + second - doubt) * (one - spread)))
    limit = (upper * upper * (one + spread + spread) + doubt - norm) * splat(f32(0.5))
    store(scratch.ranks, lane, label)
    store(scratch.ranks, TILE + lane, (lower - upper) * splat(f32(view.unit / view.scale)))
    store(scratch.ranks, 2 * TILE + lane, limit)


@inline
def _rank_scores(view: View, panels: Panels, scratch: Scratch, k: int) -> None:
    number, far = splat(f32(0)), splat(f32(np.inf))
    low = high = (number, far, far)
    for c in range(k):
        low = _keep_best_two(low, load(scratch.scores, c * TILE), number)
        high = _keep_best_two(high, load(scratch.scores, c * TILE + LANES32), number)
        number += splat(f32(1))
    _store_ranks(view, panels, scratch, low, integer(0))
    _store_ranks(view, panels, scratch, high, integer(LANES32))


@inline
def _record(members: Members, drift: Floats, scratch: Scratch, first: int, job: Sweep) -> int:
    """Record the tile as screened. Returns a bit for each row that needs nothing more."""
    done, rows = 0, scratch.rows
    for lane in range(0, TILE, LANES32):
        label, lead = load(scratch.ranks, lane), load(scratch.ranks, TILE + lane)
        store(scratch.labels, lane, as_integers(label))
        expiry = (pick(drift, scratch.labels, lane) + lead) * splat(f32(_ROUND_DOWN))
        scatter(members.expiry, rows, first + lane, expiry)
        sure = less_bits(splat(f32(0)), lead)
        if not job.fresh:
            step = label - as_floats(pick(members.labels, rows, first + lane))
            done |= (sure & less_bits(step * step, splat(f32(0.5)))) << lane
        elif not job.tally:
            scatter(members.labels, rows, first + lane, as_integers(label))
            done |= sure << lane
    return done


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
def _place(
    view: View, clusters: Clusters, members: Members, scratch: Scratch, job: Sweep, at: Any
) -> bool:
    """Settle one row of the tile, and tally its move. Returns False if it is not finite."""
    first, lane = at
    i, label = scratch.rows[index(first + lane)], integer(scratch.labels[index(lane)])
    if not scratch.ranks[1, index(lane)] > 0:
        label = _settle(view, clusters.centres, scratch, lane, i)
        if label < 0:
            return False
        members.expiry[index(i)] = 0.0
    before = members.labels[index(i)]
    members.labels[index(i)] = label
    if job.tally and (job.fresh or label != before):
        _tally(view, i, clusters.changes[index(job.block), index(label)], 1.0)
        if not job.fresh:
            _tally(view, i, clusters.changes[index(job.block), index(before)], -1.0)
    return True


@inline
def _assign(
    view: View, panels: Panels, clusters: Clusters, members: Members, scratch: Scratch, job: Sweep
) -> bool:
    """Assign the job's rows. Returns False on meeting a row that is not finite."""
    for start in range(job.start, job.stop, QUEUE):
        stop = min(start + QUEUE, job.stop)
        count = _queue_expired(members, clusters.drift, scratch.rows, start, stop)
        for first in range(0, count, TILE):
            score_tile(view, panels, scratch, first)
            _rank_scores(view, panels, scratch, len(clusters.centres))
            done = _record(members, clusters.drift, scratch, first, job)
            unplaced = ~done & ((1 << min(TILE, count - first)) - 1)
            while unplaced:
                if not _place(view, clusters, members, scratch, job, (first, lowest_bit(unplaced))):
                    return False
                unplaced &= unplaced - 1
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

    A job that holds every row fills its own panels and can iterate here, far faster than Python
    can call. Returns the assignments made and the last result of `move_centres`, or NaN for a row
    that is not finite.
    """
    iterations, tolerance, stride = pace
    done, moved = 0, 0.0
    while True:
        if job.stop - job.start == len(view.X):
            fill_panels(view, clusters.centres, panels)
        if not _assign(view, panels, clusters, members, scratch, job):
            return done, np.nan
        done += 1
        if iterations:
            moved = move_centres(clusters, stride, flag(False))
        if done >= iterations or moved <= tolerance or moved == HAS_EMPTY:
            return done, moved
        job = Sweep(job.block, job.start, job.stop, flag(False), job.tally)
