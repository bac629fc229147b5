"""Lloyd's assignment: give each row its nearest centre, exactly, with as little work as can be.

Rows whose labels have expired are screened in tiles, and only the close calls are settled in
float64. Only rows that move touch the sums.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats
from covey.kernels.centres import HAS_EMPTY, Clusters, count_row, move_centres
from covey.kernels.claims import Blocks, claim
from covey.kernels.expiry import SLACK, Members, queue_all, queue_expired
from covey.kernels.host import LANES32
from covey.kernels.jit import flag, index, inline, integer, kernel
from covey.kernels.lanes import less_bits, load, lowest_bit, splat, store
from covey.kernels.ranking import CUTOFF, FARTHEST, LABEL, LEAD, rank_scores
from covey.kernels.rows import exact_square, weight_of
from covey.kernels.screen import (
    QUEUE,
    TILE,
    Panels,
    Scratch,
    View,
    fetch_ahead,
    fill_panels,
    score_tile,
)
from covey.kernels.words import as_floats, as_integers, pick, scatter

f32 = np.float32


class Sweep(NamedTuple):
    """The rows to assign, and how."""

    blocks: Blocks
    fresh: bool  # The rows belong to no cluster yet
    tally: bool  # Keep the clusters' sums up to date


@inline
def _record(members: Members, clusters: Clusters, scratch: Scratch, first: int, job: Sweep) -> int:
    """Record the tile as screened. Returns a bit for each row that needs nothing more."""
    done, rows = 0, scratch.rows
    for lane in range(0, TILE, LANES32):
        label = load(scratch.ranks, LABEL * TILE + lane)
        lead = load(scratch.ranks, LEAD * TILE + lane)
        store(scratch.labels, lane, as_integers(label))
        expiry = (pick(clusters.drift, scratch.labels, lane) + lead) * splat(f32(1 - SLACK))
        scatter(members.expiry, rows, first + lane, expiry)
        if len(members.reach):
            reach = load(scratch.ranks, FARTHEST * TILE + lane)
            reach = reach - pick(clusters.travel, scratch.labels, lane)
            scatter(members.reach, rows, first + lane, reach)
        sure = less_bits(splat(f32(0)), lead)
        if not job.fresh:
            step = label - as_floats(pick(members.labels, rows, first + lane))
            done |= (sure & less_bits(step * step, splat(f32(0.5)))) << lane
        elif not job.tally:
            scatter(members.labels, rows, first + lane, as_integers(label))
            done |= sure << lane
    return done


@inline
def _settle(view: View, centres: Floats, scratch: Scratch, lane: int, i: int) -> Any:
    """Compare in float64 the centres that the screen cannot rule out.

    Returns the nearest (the first on a tie), its distance, and a bound on that of any other.
    """
    label, least, second = -1, np.inf, np.inf
    for c in range(len(centres)):
        if not scratch.scores[c, lane] > scratch.ranks[CUTOFF, lane]:
            square = exact_square(view, i, centres, c)
            second = min(second, max(least, square))
            if square < least:
                label, least = c, square
    others, ruled_out = np.sqrt(second), scratch.ranks[FARTHEST, lane]
    return label, np.sqrt(least), ruled_out if ruled_out < others else others


@inline
def _tally(view: View, i: int, change: Floats, sign: float) -> None:
    weight = weight_of(view, i)
    for j in range(view.X.shape[1]):
        change[j] += sign * weight * (view.X[index(i), j] - view.origin[j])
    count_row(change, weight, sign)


@inline
def _place(
    view: View, clusters: Clusters, members: Members, scratch: Scratch, job: Sweep, at: Any
) -> bool:
    """Settle one row of the tile, and list its move. Returns False if it is not finite."""
    first, lane = at
    i, label = scratch.rows[index(first + lane)], integer(scratch.labels[index(lane)])
    if not scratch.ranks[LEAD, index(lane)] > 0:
        label, own, others = _settle(view, clusters.centres, scratch, lane, i)
        if label < 0:
            return False
        own *= 1 + SLACK
        members.expiry[index(i)] = (clusters.drift[label] + max(others - own, 0.0)) * (1 - SLACK)
        if len(members.reach):
            members.reach[index(i)] = own - clusters.travel[label]
    before = members.labels[index(i)]
    members.labels[index(i)] = label
    if job.tally and (job.fresh or label != before):
        last = scratch.moves[0, 0] = scratch.moves[0, 0] + 1
        scratch.moves[index(last), 0], scratch.moves[index(last), 1] = i, before
    return True


@inline
def _tally_moves(
    view: View, changes: Floats, members: Members, scratch: Scratch, fresh: bool
) -> None:
    """Tally the listed moves. Done together, each row can be fetched well before it is read."""
    count = scratch.moves[0, 0]
    for move in range(1, count + 1):
        if view.rounding:  # Otherwise the screen has just read it.
            fetch_ahead(view.X, scratch.moves[index(min(move + 6, count)), 0])
        i, before = scratch.moves[index(move), 0], scratch.moves[index(move), 1]
        _tally(view, i, changes[index(members.labels[index(i)])], 1.0)
        if not fresh:
            _tally(view, i, changes[index(before)], -1.0)


@inline
def _assign(
    view: View, panels: Panels, clusters: Clusters, members: Members, scratch: Scratch, job: Sweep
) -> bool:
    """Assign the next block. Returns False on meeting a row that is not finite."""
    block, begin, end = claim(job.blocks)
    for start in range(begin, end, QUEUE):
        stop = min(start + QUEUE, end)
        if job.fresh:
            count = queue_all(scratch.rows, start, stop)
        else:
            count = queue_expired(members, clusters.drift, scratch.rows, start, stop)
        scratch.moves[0, 0] = 0
        for first in range(0, count, TILE):
            score_tile(view, panels, scratch, first)
            rank_scores(view, panels, scratch, len(clusters.centres))
            done = _record(members, clusters, scratch, first, job)
            unplaced = ~done & ((1 << min(TILE, count - first)) - 1)
            waiting = unplaced if view.rounding else 0  # The screen has not read these from X.
            while waiting:
                fetch_ahead(view.X, scratch.rows[index(first + lowest_bit(waiting))])
                waiting &= waiting - 1
            while unplaced:
                at = first, lowest_bit(unplaced)
                if not _place(view, clusters, members, scratch, job, at):
                    return False
                unplaced &= unplaced - 1
        _tally_moves(view, clusters.changes[index(block)], members, scratch, job.fresh)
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
    """Assign blocks of rows, and with `pace = (iterations, tolerance, stride)` go on iterating.

    A job of only one block fills its own panels and can iterate here, far faster than Python
    can call. Returns the assignments made and the last result of `move_centres`, or NaN for a row
    that is not finite.
    """
    iterations, tolerance, stride = pace
    done, moved = 0, 0.0
    while True:
        if job.blocks.size >= job.blocks.rows:
            fill_panels(view, clusters.centres, panels)
            job.blocks.taken[0] = 0
        for _ in range(job.blocks.quota):
            if not _assign(view, panels, clusters, members, scratch, job):
                return done, np.nan
        done += 1
        if iterations:
            moved = move_centres(clusters, stride, flag(False))
        if done >= iterations or moved <= tolerance or moved == HAS_EMPTY:
            return done, moved
        job = Sweep(job.blocks, flag(False), job.tally)
