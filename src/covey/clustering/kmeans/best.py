"""The default fit: search on a summary, race the best finds on all rows, and polish the winner."""

from dataclasses import replace

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.lloyd import OVERSHOOT, Pace, iterate
from covey.clustering.kmeans.plan import SMALL_WORK, Plan, attempts, new_seeder
from covey.clustering.kmeans.rows import LocalRows, Rows, Run
from covey.clustering.kmeans.search import SAME, P, Optimum, search
from covey.clustering.kmeans.summary import summarise
from covey.clustering.numbering import order_by_size

_CONTENDER = 1.02  # A summary can misjudge an optimum by about this factor


def _explore(summary: LocalRows, plan: Plan, pace: Pace, seed: int) -> list[Optimum]:
    """Search twice, and twice more if the two disagree. A small problem is searched once."""

    def searches(first: int, count: int) -> list[list[Optimum]]:
        def search_from_seed(number: int) -> list[Optimum]:
            seeder = new_seeder(summary, plan.k, seed, first + number)
            return search(seeder, plan.first_centres(seeder), pace)[: 3 * P["fin"]]

        return attempts(search_from_seed, count, work)

    work = summary.work(plan.k)
    found = searches(0, 2 if work > SMALL_WORK else 1)
    inertias = [met[0].inertia for met in found]
    if max(inertias) > min(inertias) * (1 + (SAME if not len(summary.weights) else 0.005)) and plan.k <= 32:
        found += searches(2, 2)
    return sorted((each for met in found for each in met), key=lambda optimum: optimum.inertia)


def _finalists(summary: LocalRows, met: list[Optimum], most: int) -> list[Floats]:
    """The best optima that really differ, each with its centres by falling size."""
    chosen = met[:1]
    for optimum in met[1:]:
        if len(chosen) == most or optimum.inertia > _CONTENDER * met[0].inertia:
            break
        gaps = (summary.weigh(np.abs(optimum.errors - other.errors)).sum() for other in chosen)
        if min(gaps) > P["distinct"] * optimum.inertia:
            chosen.append(optimum)
    weights = summary.weigh(np.ones(summary.count))
    return [
        each.centres[order_by_size(np.bincount(each.labels, weights, len(each.centres)), each.centres)]
        for each in chosen
    ]


def _race(rows: Rows, finalists: list[Floats], pace: Pace) -> Run:
    runs = [rows.start(centres) for centres in finalists]

    def finish(number: int) -> float:
        iterate(runs[number], pace)
        runs[number].assign()
        return runs[number].inertia()

    if len(runs) == 1:
        return runs[0]
    return runs[int(np.argmin(attempts(finish, len(runs), rows.work(len(finalists[0])))))]


def search_for_best(rows: Rows, plan: Plan, pace: Pace, seed: int) -> tuple[Run, int]:
    """The run that ends on the best optimum found, and the iterations of its polish."""
    summary = summarise(rows, plan.k, np.random.default_rng(seed))
    summary.expect_many_passes(plan.k)
    rough = Pace(min(plan.iterations, 100), rows.tolerance(max(plan.tolerance, 1e-4)) * P["stol"], OVERSHOOT)
    met = _explore(summary, plan, rough, seed)
    run = _race(rows, _finalists(summary, met, 1 if summary is rows else P["fin"]), rough)
    # Going well past the tolerance costs little here, as the bounds then skip nearly every row.
    done = iterate(run, Pace(plan.iterations // 2, pace.tolerance / 30, OVERSHOOT))
    return run, done + iterate(run, replace(pace, iterations=plan.iterations - done))
