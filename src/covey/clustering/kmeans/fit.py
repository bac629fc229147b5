"""A whole fit: summarise, seed, search or restart, finish on all rows, and number the clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.lloyd import OVERSHOOT, Pace, iterate
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows, Rows, Run
from covey.clustering.kmeans.search import P, search
from covey.clustering.kmeans.seeding import Seeder
from covey.clustering.kmeans.summary import cells, sample
from covey.clustering.numbering import order_by_size
from covey.kernels.centres import MASS
from covey.kernels.pool import for_each

P.update(
    chains=2, per=32, patience=6, finalists=3, cells=1024, sample=4096, narrow=6, stol=3, ftol=0.03, rtol=3
)


@dataclass(frozen=True)
class KMeansFit:
    centres: Floats
    labels: Any
    sizes: Floats  # The weight of each cluster's rows
    inertia: float
    iterations: int


def fit_kmeans(X: Any, k: int, *, seed: int = 0, weights: Any = None, restarts: Any = None) -> KMeansFit:
    rows = DenseRows(
        np.ascontiguousarray(X, np.float64),
        UNWEIGHTED if weights is None else np.array(weights, np.float64),
    )
    rng = np.random.default_rng(seed)
    tol = rows.tolerance(1e-4)
    rows.expect_many_passes(k)
    if restarts:
        few = sample(rows, k, max(2048, 20 * k), rng)
        runs = [rows.start(Seeder(few, k, rng).seed(k)) for _ in range(restarts)]
        for run in runs:
            n = iterate(run, Pace(300, tol))
            run.assign()
        run = min(runs, key=lambda r: r.inertia())
    else:
        if X.shape[1] <= P["narrow"]:
            few = cells(sample(rows, k, max(100_000, 400 * k), rng), max(P["cells"], P["per"] * k), rng)
        else:
            few = sample(rows, k, max(P["sample"], 100 * k), rng)
        few.expect_many_passes(k)
        pace = Pace(100, tol * P["stol"], OVERSHOOT)

        def chain(g):
            seeder = Seeder(few, k, g)
            return search(seeder, seeder.seed(k), pace, P["patience"])

        gs = rng.spawn(P["chains"])
        met = sorted(sum(for_each(lambda i: chain(gs[i]), len(gs)), []), key=lambda o: o.inertia)
        fin = [met[0]]
        for o in met[1:]:
            if (
                few is not rows
                and len(fin) < P["finalists"]
                and o.inertia < met[0].inertia * 1.02
                and all(
                    few.weigh(np.abs(o.errors - f.errors)).sum()
                    > P.get("distinct", 0.1) * o.inertia
                    for f in fin
                )
            ):
                fin.append(o)

        def race(i):
            run = rows.start(fin[i].centres)
            iterate(run, Pace(100, tol * P["rtol"], OVERSHOOT))
            run.assign()
            return run.inertia(), i, run

        run = min(for_each(race, len(fin)))[2]
        n = iterate(run, Pace(150, tol * P["ftol"], OVERSHOOT)) + iterate(run, Pace(150, tol))
        run.assign()
    order = order_by_size(run.totals()[:, MASS], run.centres)
    run = rows.start(run.centres[order])
    run.assign()
    return KMeansFit(
        run.centres, run.labels, run.totals()[:, MASS], run.inertia() / rows.unit**2, n
    )
