"""The search for a better optimum than Lloyd's algorithm reaches by itself.

It follows breathing k-means (Fritzke): add centres where the error is large, let all settle, remove
the least useful, and keep the result if it is better. Centres are added by k-means++ draws, which
differ on every try and find small, far groups.
"""

from dataclasses import dataclass

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.lloyd import Pace, iterate
from covey.clustering.kmeans.rows import LocalRows, LocalRun
from covey.clustering.kmeans.seeding import Seeder

_GAIN = 1e-4  # A smaller relative gain is kept, but does not prolong the search


@dataclass(frozen=True)
class Optimum:
    centres: Floats
    errors: Floats  # Each row's squared distance to its centre
    inertia: float


def _settle(rows: LocalRows, centres: Floats, pace: Pace) -> LocalRun:
    run = rows.start(centres)
    iterate(run, pace)
    return run


def _optimum(run: LocalRun) -> Optimum:
    run.assign()
    errors = run.errors()
    return Optimum(run.centres, errors, float(run.rows.weigh(errors).sum()))


def _least_useful(run: LocalRun, count: int) -> list[int]:
    """Centres whose rows would lose least without them. Of two neighbours, only one goes."""
    run.label()
    leads = run.leads()
    losses = run.rows.weigh(leads * (leads + 2 * np.sqrt(run.errors())))
    order: Ints = np.bincount(run.labels, losses, len(run.centres)).argsort()
    chosen: list[int] = []
    spared: list[int] = []
    for centre in order.tolist():
        if centre not in spared:
            chosen.append(centre)
            if len(chosen) == count:
                break
            steps = (run.centres - run.centres[centre]) * run.rows.unit
            squares = np.einsum("ij,ij->i", steps, steps)
            squares[chosen] = np.inf
            spared.append(int(squares.argmin()))
    return chosen


def _breathe(seeder: Seeder, best: Optimum, depth: int, pace: Pace) -> Optimum:
    grown = seeder.extend(best.centres, best.errors, depth)
    run = _settle(
        seeder.rows, grown, Pace(min(pace.iterations, P["grow"]), pace.tolerance, pace.stride)
    )
    keep = np.ones(len(grown), bool)
    keep[_least_useful(run, depth)] = False
    return _optimum(_settle(seeder.rows, run.centres[keep], pace))


P = dict(grow=5)


def search(seeder: Seeder, start: Floats, pace: Pace, patience: int) -> list[Optimum]:
    """Breathe from `start` until `patience` tries in a row gain nothing. Returns all it met."""
    k = len(start)
    best = _optimum(_settle(seeder.rows, start, pace))
    met = [best]
    depth, failures = min(k, max(3, k // 6)), 0
    while failures < patience and k > 1 and best.inertia > 0 and len(met) < 8 * patience:
        tried = _breathe(seeder, best, depth, pace)
        met.append(tried)
        failures = 0 if tried.inertia < best.inertia * (1 - _GAIN) else failures + 1
        if tried.inertia < best.inertia:
            best = tried
        if failures:
            depth = depth // 2 if depth > 5 else min(k, int(seeder.rng.integers(1, 5)))
    return met
