"""A whole fit: search or restart, then number the clusters and measure them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.attempts import attempts, new_seeder, race
from covey.clustering.kmeans.best import search_for_best
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.lloyd import Pace, iterate
from covey.clustering.kmeans.plan import Plan
from covey.clustering.kmeans.rows import UNWEIGHTED, Rows, Run
from covey.clustering.kmeans.summary import sample
from covey.clustering.numbering import order_by_size
from covey.kernels.centres import MASS


@dataclass(frozen=True)
class KMeansFit:
    centres: Floats  # (k, d) float64
    labels: Any  # Each row's nearest centre
    sizes: Floats  # The weight of each cluster's rows
    inertia: float
    iterations: int


def fit_kmeans(X: Floats, k: int, *, seed: int = 0, weights: Floats | None = None) -> KMeansFit:
    """The default fit of at least `k` finite rows."""
    checked = UNWEIGHTED if weights is None else np.array(weights, np.float64)
    return fit_rows(DenseRows(np.ascontiguousarray(X, np.float64), checked), Plan(k), seed)


def fit_rows(rows: Rows, plan: Plan, seed: int) -> KMeansFit:
    """Carry out the plan on any kind of rows."""
    rows.expect_many_passes(plan.k)
    pace = Pace(plan.iterations, rows.tolerance(plan.tolerance), watch=plan.watch)
    run, done = (_restart if plan.restarts else search_for_best)(rows, plan, pace, seed)
    run.assign()
    if not plan.given:
        run = _number_by_size(run, replace(pace, iterations=plan.iterations - done, watch=None))
    inertia = run.inertia()
    if done < plan.iterations and _rounding_shows(run, inertia):
        run.forget()
        iterate(run, Pace(1, pace.tolerance))
        run.assign()
        inertia = run.inertia()
    inertia = rows.unscaled(inertia)
    return KMeansFit(run.centres, run.labels, run.totals(MASS), inertia, done)


def _rounding_shows(run: Run, inertia: float) -> bool:
    """Whether a centre is so far out that what passed through its sum may have left a trace."""
    farthest = float(np.abs(run.centres - run.rows.origin).max()) * run.rows.unit
    return 0 < inertia**0.5 < 1e-9 * farthest


def _restart(rows: Rows, plan: Plan, pace: Pace, seed: int) -> tuple[Run, int]:
    """The best of some plain Lloyd runs, and its iterations."""
    count = plan.restarts or 1
    if plan.given:
        starts = [plan.given() for _ in range(count)]
    else:
        few = sample(rows, max(4096, 40 * plan.k), np.random.default_rng(seed))
        starts = attempts(
            lambda i: next(plan.starts(new_seeder(few, plan.k, seed, i))), count, few.work(plan.k)
        )
    if count == 1:
        return (run := rows.start(starts[0])), iterate(run, pace)
    centres, done = race(rows, starts, pace)
    return rows.start(centres), done


def _number_by_size(run: Run, pace: Pace) -> Run:
    """The same clusters by falling size.

    A row midway between two centres goes to the lower number, so renumbering can move it. Lloyd
    then has more to do.
    """
    for _ in range(4):
        sizes = run.totals(MASS)
        order = order_by_size(sizes, run.centres)
        if (order[1:] > order[:-1]).all():
            break
        run = run.rows.start(run.centres[order])
        run.assign()
        if np.allclose(run.totals(MASS), sizes[order], rtol=1e-12, atol=0):
            break
        iterate(run, pace)
        run.assign()
    return run
