"""Local search for small problems, where Lloyd's algorithm has many shallow optima.

Hartigan's move hands one row to another cluster, counting how both centres shift. A random swap
puts one centre on a badly served row, and is kept if Hartigan's moves then end lower.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats
from covey.kernels.host import LANES64
from covey.kernels.jit import index, inline, kernel
from covey.kernels.lanes import (
    if_less,
    less_bits,
    load,
    lowest_bit,
    multiply_add,
    splat,
    store,
    total,
)

_MOST_PASSES = 30
_CLEAR_GAIN = 1 - 1e-9


class Partition(NamedTuple):
    """Rows of no weight pad each per-row array to whole registers. All is float64."""

    columns: Floats  # (d, n), the centred rows
    weights: Floats  # (n,)
    labels: Floats  # (n,)
    errors: Floats  # (n,), weighted
    rivals: Floats  # (LANES64,), the best other cluster of the rows in hand
    centres: Floats  # (k, d)
    masses: Floats  # (k,)


@inline
def _compare(now: Partition, first: int, weight: Any) -> int:
    """Find a register of rows' rivals and errors. Returns a bit for each row that should move."""
    own, zero, half = load(now.labels, first), splat(0.0), splat(0.5)
    rival, least, error, saved = zero, splat(np.inf), zero, zero
    for c in range(len(now.centres)):
        square, number, mass = zero, splat(np.float64(c)), splat(now.masses[c])
        for j in range(len(now.columns)):
            step = load(now.columns, j * len(now.labels) + first) - splat(now.centres[c, j])
            square = multiply_add(step, step, square)
        apart = (own - number) * (own - number)
        cost = square * mass / (mass + if_less(apart, half, zero - weight, weight))
        error, saved = if_less(apart, half, square, error), if_less(apart, half, cost, saved)
        cost = if_less(apart, half, least, cost)
        rival, least = if_less(cost, least, number, rival), if_less(cost, least, cost, least)
    store(now.rivals, 0, rival)
    store(now.errors, first, error * weight)
    return less_bits(least * weight, saved * weight * splat(_CLEAR_GAIN))


@inline
def _add_row(now: Partition, i: int, cluster: float, weight: float) -> None:
    c = index(cluster)
    now.masses[c] += weight
    share = weight / now.masses[c] if weight else 0.0
    for j in range(len(now.columns)):
        now.centres[c, j] += (now.columns[j, index(i)] - now.centres[c, j]) * share


@inline
def _start(now: Partition) -> None:
    """Give each row its nearest centre, and move the centres to the means."""
    for c in range(len(now.masses)):
        now.masses[c] = 1.0
    for first in range(0, len(now.labels), LANES64):
        store(now.labels, first, splat(-1.0))
        _compare(now, first, splat(0.0))
        store(now.labels, first, load(now.rivals, 0))
    for c in range(len(now.masses)):
        now.masses[c] = 0.0
    for i in range(len(now.labels)):
        _add_row(now, i, now.labels[i], now.weights[i])


@inline
def _descend(now: Partition) -> float:
    """Make Hartigan's moves until none is left, and return the inertia."""
    for _ in range(_MOST_PASSES):
        moved, errors = False, splat(0.0)
        for first in range(0, len(now.labels), LANES64):
            restless = _compare(now, first, load(now.weights, first))
            errors += load(now.errors, first)
            if restless:  # One move shifts the centres, so the register's other rows wait.
                lane = lowest_bit(restless)
                i = first + lane
                if now.weights[i] < now.masses[index(now.labels[i])] * _CLEAR_GAIN:
                    _add_row(now, i, now.labels[i], -now.weights[i])
                    _add_row(now, i, now.rivals[lane], now.weights[i])
                    now.labels[i], moved = now.rivals[lane], True
        if not moved:
            break
    return total(errors)


@inline
def _copy(source: Floats, target: Floats) -> None:
    for c in range(len(source)):
        for j in range(source.shape[1]):
            target[c, j] = source[c, j]


@inline
def _first_past(running: Floats, share: float) -> int:
    i = 0
    while running[i] < share * running[-1]:
        i += 1
    return i


@kernel
def swap_centres(
    now: Partition, best: Floats, running: Floats, chances: Floats, patience: int
) -> None:
    """Improve the centres `best` until `patience` swaps in a row fail, or the chances run out.

    `running` is room for the running sum of the best partition's errors.
    """
    least, failures = np.inf, 0
    for number in range(len(chances)):
        _copy(best, now.centres)
        i = _first_past(running, chances[number])
        for j in range(len(now.columns) if number else 0):
            now.centres[number % len(best), j] = now.columns[j, i]
        _start(now)
        inertia = _descend(now)
        failures += 1
        if inertia < least * _CLEAR_GAIN:
            least, failures, so_far = inertia, 0, 0.0
            _copy(now.centres, best)
            for i in range(len(running)):
                so_far += now.errors[i]
                running[i] = so_far
        if failures == patience or least == 0:
            break
