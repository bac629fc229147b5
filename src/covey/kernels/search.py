"""The whole search for good centres among a few thousand dense rows, in one call.

It is breathing k-means (see `clustering/kmeans/breathing.py`) with Hartigan's moves in place of
Lloyd's (see `hartigan.py`). It works in float32, as it only proposes centres: Lloyd's algorithm
then finishes them exactly.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.distances import BAND, band_squares
from covey.kernels.gather import as_floats, as_integers, pick
from covey.kernels.jit import LANES32, flag, index, inline, integer, kernel
from covey.kernels.lanes import (
    if_equal,
    if_less,
    less_bits,
    load,
    lowest_bit,
    minimum,
    multiply_add,
    splat,
    store,
    total,
)
from covey.kernels.rows import weight_of
from covey.kernels.screen import TILE, DenseView
from covey.kernels.seeding import FAR, SeedTrials, row_at

f32 = np.float32

_CLEAR_GAIN = 1 - 1e-5  # A move must gain more than float32 can err
_GROWN_SWEEPS = 2  # Sweeps with the extra centres in
_MOST_SWEEPS = 60
_HOPELESS = 4  # A try ends when it is this many of its last gains behind the best
_STUCK = 3  # After this many returns to the best optimum, the tries become more varied
_NEARLY_AS_GOOD = 1.025  # Times the best inertia
# The least useful cluster is worth this many times any cluster's error. In slices of a continuum,
# the ratio is 12 at most.
_CLEAR_CUT = 16
_FEW_CENTRES = 16  # Up to here, a random swap may find what breathing does not


class SearchRows(NamedTuple):
    """Centred, scaled rows in float32. Rows of no weight pad them to whole tiles."""

    rows: Floats  # (n, d padded to whole registers)
    tiles: Floats  # (n / TILE, d, TILE), the same again
    weights: Floats  # (n,)
    lightest: float  # The least weight above zero


class Partition(NamedTuple):
    """Rows in clusters. There are slots for more clusters than `k`, and a last one for none."""

    labels: Ints  # (n,) int32, each row's slot
    errors: Floats  # (n,) float32, its squared distance to its centre when last seen
    centres: Floats  # (slots, d padded) float32
    masses: Floats  # (slots,)
    live: Ints  # (slots,) int32: the slots in use come first


class SearchScratch(NamedTuple):
    losses: Floats  # (n,) float32, what each row would lose without its cluster
    rivals: Ints  # (n,) int32, the slot that it would then join
    uses: Floats  # (slots,), the sum of those losses
    trials: SeedTrials  # For BAND candidates
    random: Ints  # (1,) int64, the generator's state


class SearchLimits(NamedTuple):
    """When the search stops."""

    sweeps: float  # No try starts after this many sweeps over all rows
    patience: float  # Nor after this many returns to the best optimum
    tolerance: float  # A try ends with a sweep that gains less than this share of the inertia


@kernel
def lay_out(
    view: DenseView, order: Ints, origin: Floats, out: SearchRows, first: int, stop: int
) -> float:
    """Fill a range of tiles with the rows `order`. Return their weighted squares about `origin`."""
    squares = 0.0
    for place in range(first * TILE, min(stop * TILE, len(order))):
        source, row = view.X[index(order[place])], out.rows[place]
        for j in range(len(source)):
            row[j] = (source[j] - origin[j]) * view.unit
        lanes = splat(f32(0))
        for j in range(0, len(row), LANES32):
            lanes = multiply_add(load(row, j), load(row, j), lanes)
        squares += total(lanes) * weight_of(view, order[place])
    for tile in range(first, stop):
        for j in range(len(origin)):
            for lane in range(TILE):
                out.tiles[tile, j, lane] = out.rows[index(tile * TILE + lane), j]
    return squares


@inline
def _chance(scratch: SearchScratch) -> float:
    """Return a random number from 0 to 1, by Knuth's linear congruential generator."""
    scratch.random[0] = scratch.random[0] * 6364136223846793005 + 1442695040888963407
    return (scratch.random[0] >> 11) * 2.0**-53 + 0.5


# Hartigan's moves ---------------------------------------------------------------------------------


@inline
def _square(points: Floats, i: int, centres: Floats, slot: int) -> float:
    width, lanes = centres.shape[1], splat(f32(0))
    for j in range(0, width, LANES32):
        step = load(points, i * width + j) - load(centres, slot * width + j)
        lanes = multiply_add(step, step, lanes)
    return total(lanes)


@inline
def _add_row(rows: Floats, i: int, centres: Floats, slot: int, share: float) -> None:
    width = centres.shape[1]
    for j in range(0, width, LANES32):
        centre = load(centres, slot * width + j)
        step = load(rows, i * width + j) - centre
        store(centres, slot * width + j, multiply_add(step, splat(f32(share)), centre))


@inline
def _move(data: SearchRows, now: Partition, i: int, slot: int, forced: bool) -> float:
    """Move row `i` to the slot if that lowers the inertia, or if forced. Return the gain."""
    own, weight = integer(now.labels[index(i)]), data.weights[index(i)]
    left, joined = now.masses[index(own)] - weight, now.masses[index(slot)] + weight
    gain = 0.0
    if own < len(now.masses) - 1:
        if left < data.lightest / 2:
            return 0.0
        saved = _square(data.rows, i, now.centres, own) * (1 + weight / left)
        added = _square(data.rows, i, now.centres, slot) * (1 - weight / joined)
        if not (added < saved * _CLEAR_GAIN or forced):
            return 0.0
        gain, now.masses[index(own)] = weight * (saved - added), left
        _add_row(data.rows, i, now.centres, own, -weight / left)
    _add_row(data.rows, i, now.centres, slot, weight / joined)
    now.masses[index(slot)], now.labels[index(i)] = joined, slot
    return gain


@inline
def _keep_rival(ranked: Any, own: Any, square: Any, number: Any, factor: Any) -> Any:
    error, least, rival = ranked
    cost = if_equal(own, number, least, square * factor)
    error = if_equal(own, number, square, error)
    return error, minimum(cost, least), if_less(cost, least, number, rival)


@inline
def _sweep(data: SearchRows, now: Partition, scratch: SearchScratch, count: int) -> Any:
    """Offer each row a move among `count` clusters. Return the inertia seen, and the gain."""
    inertia = gain = 0.0
    far, one, last = splat(f32(FAR)), splat(f32(1)), count - 1
    for tile in range(len(data.tiles)):
        first, live = tile * TILE, now.live
        own = as_floats(load(now.labels, first)), as_floats(load(now.labels, first + LANES32))
        low = high = (far, far, far)
        for c in range(0, count, BAND):
            slots = (
                live[index(c)],
                live[index(min(c + 1, last))],
                live[index(min(c + 2, last))],
                live[index(min(c + 3, last))],
            )
            squares = band_squares(data.tiles, tile, now.centres, slots)
            for r in range(BAND):
                mass, number = f32(now.masses[index(slots[r])]), splat(f32(slots[r]))
                factor = splat(mass / (mass + f32(data.lightest)))
                low = _keep_rival(low, own[0], squares[r][0], number, factor)
                high = _keep_rival(high, own[1], squares[r][1], number, factor)
        moving = 0
        for lane in range(0, TILE, LANES32):
            error, least, rival = high if lane else low
            weight, mass = (
                load(data.weights, first + lane),
                pick(now.masses, now.labels, first + lane),
            )
            saved = if_less(weight, mass, error / (one - weight / mass), error)
            store(now.errors, first + lane, error)
            store(scratch.losses, first + lane, weight * (least - error))
            store(scratch.rivals, first + lane, as_integers(rival))
            moving |= less_bits(least * weight, saved * weight) << lane
            inertia += total(error * weight)
        while moving:
            i = first + lowest_bit(moving)
            gain += _move(data, now, i, integer(scratch.rivals[index(i)]), flag(False))
            moving &= moving - 1
    return inertia, gain


# Adding and removing centres ----------------------------------------------------------------------


@inline
def _try_rows(data: SearchRows, trials: SeedTrials, kept: int, drawn: Any) -> Any:
    """Fill the trials for the drawn rows. Return the number of the best, and its total error."""
    padded = len(data.weights)
    for tile in range(len(data.tiles)):
        low, high = tile * TILE, tile * TILE + LANES32
        squares = band_squares(data.tiles, tile, data.rows, drawn)
        before = load(trials.errors, kept * padded + low), load(trials.errors, kept * padded + high)
        for r in range(BAND):
            errors = minimum(squares[r][0], before[0]), minimum(squares[r][1], before[1])
            store(trials.errors, r * padded + low, errors[0])
            store(trials.errors, r * padded + high, errors[1])
            weighted = errors[0] * load(data.weights, low) + errors[1] * load(data.weights, high)
            trials.totals[r, tile] = total(weighted)
    best, least = 0, np.inf
    for r in range(BAND):
        error = 0.0
        for tile in range(len(data.tiles)):
            error += trials.totals[r, tile]
        if error < least:
            best, least = r, error
    return best, least


@inline
def _farthest_row(data: SearchRows, now: Partition) -> int:
    row, largest = 0, f32(0)
    for i in range(len(now.errors)):
        if now.errors[i] > largest and data.weights[i]:
            row, largest = i, now.errors[i]
    return row


@inline
def _grow(
    data: SearchRows, now: Partition, scratch: SearchScratch, starts: Ints, span: Any, greedy: bool
) -> None:
    """Start the clusters of a span on single rows: the `starts`, and then by greedy k-means++.

    A cluster that grows from one row tends to the same place. So where `greedy` is off, it starts
    on any row drawn, with all rows that are nearer to that than to their own centres.
    """
    trials, kept, error = scratch.trials, integer(0), 0.0
    for first in range(0, len(now.errors), LANES32):
        errors = load(now.errors, first)
        store(trials.errors, first, errors)
        so_far = trials.totals[0, first // TILE] if first % TILE else 0.0
        share = total(errors * load(data.weights, first))
        trials.totals[0, first // TILE], error = so_far + share, error + share
    for c in range(span[0], span[1]):
        row = starts[min(c, len(starts) - 1)]
        for r in range(BAND):
            if c >= len(starts) and (greedy or r == 0):
                row = row_at(trials, kept, _chance(scratch) * error)
            scratch.rivals[r] = row if row >= 0 else starts[0]
        # A small, far group holds too little of the error to be drawn often.
        if greedy and c == span[0] > 0:
            scratch.rivals[0] = _farthest_row(data, now)
        drawn = scratch.rivals[0], scratch.rivals[1], scratch.rivals[2], scratch.rivals[3]
        kept, error = _try_rows(data, trials, kept, drawn)
        slot = integer(now.live[c])
        now.masses[slot] = 0
        row = integer(drawn[kept])
        for i in range(row, row + 1) if greedy else range(len(now.errors)):
            if greedy or (trials.errors[kept, i] < now.errors[i] and data.weights[i]):
                _move(data, now, i, slot, flag(True))


@inline
def _add_up_uses(now: Partition, scratch: SearchScratch) -> None:
    for slot in range(len(scratch.uses)):
        scratch.uses[slot] = 0
    for i in range(len(now.labels)):
        scratch.uses[index(now.labels[i])] += scratch.losses[i]


@inline
def _is_clear_cut(data: SearchRows, now: Partition, scratch: SearchScratch, k: int) -> bool:
    """Return whether the clusters are so far apart that no other optimum can be as good."""
    _add_up_uses(now, scratch)
    most_error = np.inf
    for c in range(k):
        most_error = min(most_error, scratch.uses[now.live[c]] / _CLEAR_CUT)
        scratch.uses[now.live[c]] = 0
    for i in range(len(now.labels)):
        scratch.uses[index(now.labels[i])] += now.errors[i] * data.weights[i]
        if scratch.uses[index(now.labels[i])] > most_error:
            return False
    return True


@inline
def _shrink(now: Partition, scratch: SearchScratch, span: Any, at_random: bool) -> None:
    """Dissolve the least useful clusters, but never two neighbours, until `span[0]` are left."""
    uses, live, none = scratch.uses, now.live, len(now.masses) - 1
    if at_random:
        for slot in range(len(uses)):
            uses[slot] = 0
        uses[live[int(_chance(scratch) * span[0])]] = -np.inf
    else:
        _add_up_uses(now, scratch)
    for last in range(span[1] - 1, span[0] - 1, -1):
        worst = 0
        for c in range(last + 1):
            worst = c if uses[live[c]] < uses[live[worst]] else worst
        slot, neighbour, least = integer(live[worst]), 0, np.inf
        live[worst], live[last], now.masses[slot] = live[last], slot, -1
        for c in range(last):
            square = _square(now.centres, slot, now.centres, integer(live[c]))
            if square < least:
                neighbour, least = live[c], square
        uses[neighbour] = np.inf
    for i in range(len(now.labels)):
        now.labels[i] = none if now.masses[index(now.labels[i])] < 0 else now.labels[i]


@inline
def _copy(source: Partition, target: Partition) -> None:
    for i in range(0, len(source.labels), LANES32):
        store(target.labels, i, load(source.labels, i))
        store(target.errors, i, load(source.errors, i))
    for at in range(0, source.centres.size, LANES32):
        store(target.centres, at, load(source.centres, at))
    for slot in range(len(source.live)):
        target.masses[slot], target.live[slot] = source.masses[slot], source.live[slot]


@inline
def _evidence(inertia: float, least: float, same: float) -> float:
    """Return how strongly a try that ended no lower suggests that the best is found."""
    if inertia <= least + same:
        return 1.0
    # Another optimum that is nearly as good is a sign of many shallow ones.
    return 0.1 if inertia < least * _NEARLY_AS_GOOD else 0.5


@kernel
def search_centres(
    data: SearchRows,
    now: Partition,
    best: Partition,
    scratch: SearchScratch,
    starts: Ints,
    k: int,
    limits: SearchLimits,
) -> float:
    """Leave in `best` the best partition found, and return its inertia.

    `now` begins with every row in the last slot. The first centres are put on the rows `starts`.
    """
    least, sweeps, failures, tries = np.inf, 0.0, 0.0, 0
    depth = deepest = len(now.live) - 1 - k
    while sweeps < limits.sweeps and failures < limits.patience and least > 0:
        stuck = failures > _STUCK
        swap = k <= _FEW_CENTRES and tries > 0 and tries % 2 == 0
        span = (k, k + (1 if swap else depth)) if tries else (0, k)
        _grow(data, now, scratch, starts, span, not stuck)
        sweeps += (span[1] - span[0] + 1) * BAND / (k + 2)
        count, inertia, all_placed = span[1], 0.0, tries > 0
        for step in range(_MOST_SWEEPS):
            if count > k and (swap or step == _GROWN_SWEEPS):
                _shrink(now, scratch, span, swap)
                count, all_placed = k, False
            seen, gain = _sweep(data, now, scratch, count)
            sweeps, inertia = sweeps + 1, seen - gain / 2
            ended = gain <= limits.tolerance * inertia or inertia - least > _HOPELESS * gain
            if ended and all_placed and count == k:
                break
            all_placed = True
        same = limits.tolerance * least + 1e-6 * inertia
        if inertia < least - same or not tries:
            failures = np.inf if _is_clear_cut(data, now, scratch, k) else 0.0
        else:
            failures += _evidence(inertia, least, 3 * same)
            depth = depth // 2 if depth > 5 else min(deepest, 1 + tries // 2 % 3)
        # A search that is stuck goes on from any optimum that is nearly as good.
        if inertia < least or inertia > least * _NEARLY_AS_GOOD or not stuck:
            source, target = (now, best) if inertia < least else (best, now)
            _copy(source, target)
        least, tries = min(least, inertia), tries + 1
    return least
