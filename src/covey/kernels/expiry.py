"""Which rows need a new look after the centres have moved.

A row's lead is how much nearer its centre is than the next. While the centres have drifted less
than that, its label stands (Hamerly's bound, in one number).
"""

from typing import NamedTuple

from covey.arrays import Floats, Ints
from covey.kernels.centres import Clusters
from covey.kernels.claims import Blocks, claim
from covey.kernels.host import LANES32
from covey.kernels.jit import index, inline, kernel
from covey.kernels.lanes import less_bits, load, lowest_bit
from covey.kernels.ranking import nearest_bound, rank_scores
from covey.kernels.screen import QUEUE, TILE, Panels, Scratch, View, score_tile
from covey.kernels.words import look_up, pick

RUN = 64  # Rows whose expiries are checked at once, as the bits of one integer
SLACK = 2.0**-21  # More than storing a bound as float32 can move it, relatively


class Members(NamedTuple):
    """The state of one Lloyd run that is kept per row, padded to a multiple of RUN."""

    labels: Ints  # (n,) int32
    expiry: Floats  # (n,) float32: the drift of its cluster at which the row needs a new look
    reach: Floats  # (n,) float32, or empty: its distance at most, less its centre's travel by then


@inline
def _fill_last_tile(rows: Ints, count: int) -> None:
    for spare in range(TILE):
        rows[index(count + spare)] = rows[index(max(count - 1, 0))]


@inline
def queue_all(rows: Ints, start: int, stop: int) -> int:
    """List every row of a range. Reading new, untouched expiries would fault their pages twice."""
    for place in range(stop - start):
        rows[index(place)] = start + place
    _fill_last_tile(rows, stop - start)
    return stop - start


@inline
def queue_expired(members: Members, drift: Floats, rows: Ints, start: int, stop: int) -> int:
    """List the expired rows of a range in `rows`, and count them."""
    for c in range(LANES32):  # `rows` is free so far, and serves to fetch the first drifts.
        rows[c] = min(c, len(drift) - 1)
    count, first_drifts = 0, pick(drift, rows, 0)
    for first in range(start, stop, RUN):
        valid = 0
        for lane in range(0, RUN, LANES32):
            if len(drift) <= LANES32:
                drifts = look_up(first_drifts, load(members.labels, first + lane))
            else:
                drifts = pick(drift, members.labels, first + lane)
            valid |= less_bits(drifts, load(members.expiry, first + lane)) << lane
        expired = ~valid if stop - first >= RUN else ~valid & ((1 << (stop - first)) - 1)
        if expired == -1:  # All of them, which is quicker on lanes
            for place in range(RUN):
                rows[index(count + place)] = first + place
            count, expired = count + RUN, 0
        while expired:
            rows[index(count)] = first + lowest_bit(expired)
            expired &= expired - 1
            count += 1
    _fill_last_tile(rows, count)
    return count


@inline
def _queue_hopeful(members: Members, drift: Floats, rows: Ints, count: int, excused: float) -> int:
    """Keep the queued rows that would not have expired with `excused` less drift."""
    kept = 0
    for place in range(count):
        i = index(rows[place])
        if members.expiry[i] + excused > drift[index(members.labels[i])]:
            rows[index(kept)] = i
            kept += 1
    _fill_last_tile(rows, kept)
    return kept


@inline
def _renew(clusters: Clusters, members: Members, i: int, to_fastest: float, excused: float) -> None:
    c = index(members.labels[i])
    own = members.reach[i] + clusters.travel[c] * (1 + SLACK)
    by_fastest = clusters.drift[c] + to_fastest - own * (1 + SLACK)
    if by_fastest > clusters.drift[c]:
        members.expiry[i] = min(members.expiry[i] + excused, by_fastest) * (1 - SLACK)


@kernel
def reprieve(
    view: View,
    fastest: Panels,
    clusters: Clusters,
    members: Members,
    scratch: Scratch,
    blocks: Blocks,
    excused: float,
) -> None:
    """Renew the rows that expired only on account of a few fast centres, which are far from them.

    `excused` is how much less the last move would have added to the drift without those centres.
    Call this once after a move, before the rows are assigned.
    """
    for _ in range(blocks.quota):
        _, begin, end = claim(blocks)
        for start in range(begin, end, QUEUE):
            stop = min(start + QUEUE, end)
            count = queue_expired(members, clusters.drift, scratch.rows, start, stop)
            count = _queue_hopeful(members, clusters.drift, scratch.rows, count, excused)
            for first in range(0, count, TILE):
                score_tile(view, fastest, scratch, first)
                rank_scores(view, fastest, scratch, len(fastest.half_norms))
                for lane in range(min(TILE, count - first)):
                    i, far = scratch.rows[first + lane], nearest_bound(view, fastest, scratch, lane)
                    _renew(clusters, members, index(i), far, excused)
