"""Local search for small problems, where Lloyd's algorithm has many shallow optima.

Hartigan's move hands one row to another cluster, counting how both centres shift. A random swap
puts one centre on a random row, and is kept if Hartigan's moves then end lower.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.jit import index, inline, integer, kernel
from covey.kernels.rows import exact_square, weight_of
from covey.kernels.screen import View

_MOST_PASSES = 12
_CLEAR_GAIN = 1 - 1e-6


class Trial(NamedTuple):
    """Working space for one partition."""

    centres: Floats  # (k, d)
    masses: Floats  # (k,)
    labels: Ints  # (n,) int64


@inline
def _add_row(view: View, trial: Trial, i: int, c: int, weight: float) -> None:
    trial.masses[c] += weight
    share = weight / trial.masses[c] if weight else 0.0
    for j in range(view.X.shape[1]):
        trial.centres[index(c), j] += (view.X[index(i), j] - trial.centres[index(c), j]) * share


@inline
def _cheapest(view: View, trial: Trial, i: int, own: int) -> int:
    """The cluster to which row `i` adds least inertia; the nearest if it has none yet (-1)."""
    weight, best, least = weight_of(view, i), own, np.inf
    for c in range(len(trial.centres)):
        cost, mass = exact_square(view, i, trial.centres, c), trial.masses[c]
        if c == own:
            if weight > mass * _CLEAR_GAIN:
                return own  # A cluster keeps its last row.
            cost *= _CLEAR_GAIN * mass / (mass - weight)
        elif own >= 0:
            cost *= mass / (mass + weight)
        if cost < least:
            best, least = c, cost
    return best


@inline
def _descend(view: View, trial: Trial) -> float:
    """Partition the rows by the trial's centres, make Hartigan's moves, and return the inertia."""
    labels = trial.labels
    for i in range(len(labels)):
        labels[i] = max(0, _cheapest(view, trial, i, integer(-1)))
    for c in range(len(trial.masses)):
        trial.masses[c] = 0.0
    for i in range(len(labels)):
        _add_row(view, trial, i, labels[i], weight_of(view, i))
    for _ in range(_MOST_PASSES):
        moves = 0
        for i in range(len(labels)):
            home = _cheapest(view, trial, i, labels[i])
            if home != labels[i]:
                _add_row(view, trial, i, labels[i], -weight_of(view, i))
                _add_row(view, trial, i, home, weight_of(view, i))
                labels[i], moves = home, moves + 1
        if not moves:
            break
    inertia = 0.0
    for i in range(len(labels)):
        inertia += exact_square(view, i, trial.centres, labels[i]) * weight_of(view, i)
    return inertia


@inline
def _copy(source: Floats, target: Floats) -> None:
    for c in range(len(source)):
        for j in range(source.shape[1]):
            target[c, j] = source[c, j]


@kernel
def improve_centres(view: View, centres: Floats, trial: Trial, chances: Floats) -> None:
    """Descend from the centres, then from one random swap for each further pair of chances."""
    least = np.inf
    for number in range(len(chances)):
        _copy(centres, trial.centres)
        c, i = int(chances[number, 0] * len(centres)), int(chances[number, 1] * len(view.X))
        for j in range(centres.shape[1] if number and weight_of(view, i) else 0):
            trial.centres[c, j] = view.X[i, j]
        inertia = _descend(view, trial)
        if inertia < least * _CLEAR_GAIN:
            least = inertia
            _copy(trial.centres, centres)
