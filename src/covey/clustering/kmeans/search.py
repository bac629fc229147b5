"""The search for a better optimum than Lloyd's algorithm reaches by itself.

It follows breathing k-means (Fritzke): add centres where the error is large, let all settle, remove
the least useful, and keep the result if it is better. Centres are added by k-means++ draws, which
differ on every try and find small, far groups.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.lloyd import OVERSHOOT, Pace, iterate
from covey.clustering.kmeans.rows import LocalRows, LocalRun
from covey.clustering.kmeans.seeding import Seeder
from covey.clustering.numbering import order_by_size

SAME = 2e-4  # Two inertias this close, relatively, count as one optimum
_SETTLING = 5  # Iterations with the extra centres in; more gain nothing
_PATIENCE = 3  # The search ends after this many returns to its best optimum
_WORSE = 0.45  # Landing on a worse optimum says less, and counts as this much of a return
MOST_TRIES = 60
_REMEMBERED = 8
_MANY_COLUMNS = 24
_OUTLYING = 2.5  # Times the mean squared distance
_MANY_NUMBERS = 50_000  # Centres this large, as for text, are too costly to remember so often
_FEW_CENTRES = 16  # Up to here, a fresh start or a random swap may find what breathing does not


@dataclass(frozen=True)
class Optimum:
    centres: Floats
    labels: Ints
    errors: Floats  # Each row's squared distance to its centre
    inertia: float

    def tighten(self, pace: Pace, rows: LocalRows) -> Pace:
        """Where groups lie far apart, a tolerance set by the variance stops Lloyd at once."""
        mass = rows.all_weights().sum()
        within = self.inertia / mass / len(rows.origin)
        return replace(pace, tolerance=min(pace.tolerance, 5e-3 * within))

    def by_size(self, rows: LocalRows) -> tuple[Floats, Floats]:
        """The centres and their weights on the searched rows, the largest first."""
        sizes: Any = np.bincount(self.labels, rows.all_weights(), len(self.centres))
        order = order_by_size(sizes, self.centres)
        return self.centres[order], sizes[order]


_INERTIA = attrgetter("inertia")


def rough_pace(rows: LocalRows, iterations: int) -> Pace:
    """Far enough to tell optima apart."""
    return Pace(min(iterations, 100), rows.tolerance(1e-4), OVERSHOOT)


def _settle(rows: LocalRows, centres: Floats, pace: Pace) -> Optimum:
    run = rows.start(centres)
    iterate(run, pace)
    run.assign()
    errors = run.errors()
    return Optimum(run.centres, run.labels, errors, float(rows.weigh(errors).sum()))


def _least_useful(run: LocalRun, count: int) -> list[int]:
    """Centres whose rows would lose least without them. Of two neighbours, only one goes."""
    run.label()
    leads = run.leads()
    losses = run.rows.weigh(leads * (leads + 2 * np.sqrt(run.errors())))
    order = np.bincount(run.labels, losses, len(run.centres)).argsort(kind="stable").tolist()
    chosen = [order.pop(0)]
    while len(chosen) < count:
        steps = (run.centres.take(order, axis=0) - run.centres[chosen[-1]]) * run.rows.unit
        del order[np.einsum("ij,ij->i", steps, steps).argmin()]
        chosen.append(order.pop(0))
    return chosen


def _in_worst_clusters(seeder: Seeder, best: Optimum, count: int) -> Floats:
    """A random row from each of `count` clusters with much error. Two groups may share one."""
    weights = seeder.rows.all_weights()
    totals = np.bincount(best.labels, weights * best.errors, len(best.centres))
    worst = np.argsort(-totals * seeder.rng.uniform(0.5, 1, len(totals)), kind="stable")[:count]
    keys = weights * seeder.rng.random(len(weights))
    drawn = [np.where(best.labels == cluster, keys, -1).argmax() for cluster in worst]
    return seeder.rows.take(np.array(drawn, np.int64))


def _grow(seeder: Seeder, best: Optimum, depth: int) -> Floats:
    rows = seeder.rows
    if not (isinstance(rows, DenseRows) and len(rows.origin) > _MANY_COLUMNS):
        return seeder.extend(best.centres, best.errors, depth)
    splits = _in_worst_clusters(seeder, best, depth // 2)
    grown = np.concatenate([seeder.extend(best.centres, best.errors, depth - len(splits)), splits])
    grown[-depth:] = _beside_their_centres(rows, best, grown[-depth:])
    return grown


def _beside_their_centres(rows: DenseRows, best: Optimum, points: Floats) -> Floats:
    """Among many columns a usual row is far from all others, and a centre on it would win none.

    A centre beside the row's own splits that cluster instead. Outlying rows stay where they are.
    """
    run = DenseRows(points, frame=(rows.origin, rows.unit)).start(best.centres)
    run.label()
    own = best.centres[run.labels]
    outlying = run.errors() > _OUTLYING * best.inertia / rows.all_weights().sum()
    return np.where(outlying[:, None], points, own + (points - own) / 16)


def _breathe(seeder: Seeder, best: Optimum, depth: int, pace: Pace) -> Optimum:
    run = seeder.rows.start(_grow(seeder, best, depth))
    iterate(run, replace(pace, iterations=min(pace.iterations, _SETTLING)))
    keep = np.ones(len(run.centres), bool)
    keep[_least_useful(run, depth)] = False
    return _settle(seeder.rows, run.centres[keep], pace)


def _swap(seeder: Seeder, best: Optimum, pace: Pace) -> Optimum:
    """Move a random centre. Breathing alone tends to undo its own step."""
    centres = seeder.extend(best.centres, best.errors, 1)
    leaving = seeder.rng.integers(len(best.centres))
    return _settle(seeder.rows, np.delete(centres, leaving, axis=0), pace)


def search(
    seeder: Seeder, starts: Iterator[Floats], pace: Pace, most: int = MOST_TRIES
) -> list[Optimum]:
    """Breathe until that stops paying, or `most` times. Returns the best few optima, in order."""
    met = [_settle(seeder.rows, next(starts), pace)]
    k, pace = len(met[0].centres), met[0].tighten(pace, seeder.rows)
    if 1 < k <= _FEW_CENTRES and most > 10:
        met += [_settle(seeder.rows, next(starts), pace) for _ in range(2)]
    met.sort(key=_INERTIA)
    remembered = _REMEMBERED if met[0].centres.size < _MANY_NUMBERS else 2
    depth, returns = min(k, max(3, k // 6)), 0.0
    for tries in range(most if k > 1 else 0):
        if returns >= _PATIENCE or met[0].inertia == 0:
            break
        swap = k <= _FEW_CENTRES and tries % 3 == 1
        tried = _swap(seeder, met[0], pace) if swap else _breathe(seeder, met[0], depth, pace)
        change = tried.inertia / met[0].inertia - 1
        met = sorted([*met, tried], key=_INERTIA)[:remembered]
        if change < -SAME:
            returns = 0
        else:
            returns += 1 if change < SAME else _WORSE
            depth = depth // 2 if depth > 5 else min(k, 1 + tries % 4)
    return met
