"""The usual search: breathe on a coreset, compare its best optima on all rows, and finish one."""

from dataclasses import dataclass, replace
from itertools import repeat
from operator import attrgetter

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.breathing import (
    MANY_COLUMNS,
    MOST_TRIES,
    Optimum,
    breathing_search,
    rough_stop_rule,
)
from covey.clustering.kmeans.coreset import build_coreset
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.lloyd import (
    OVER_RELAXATION,
    KMeansPlan,
    StopRule,
    attempts,
    best_of_starts,
    iterate,
    new_seeder,
)
from covey.clustering.kmeans.rows import LocalRows, Run
from covey.clustering.kmeans.search import CompactSearch, sweep_work
from covey.kernels.pool import for_each
from covey.kernels.search import SearchLimits


@dataclass(frozen=True)
class _Budget:
    """What one level of effort spends."""

    rows_per_centre: int  # Bounds the coreset where rows are wide and centres few
    searches: int
    sweeps: int  # Over the coreset, in each search
    passes: int  # And as many more as cost this many passes over all rows
    patience: int  # See `SearchLimits`
    small_work: int  # Small problems have many shallow optima. Under these cycles a sweep, go on
    tolerance: float  # See `SearchLimits`
    finalists: int
    finer: int  # The last run goes this many times past the tolerance
    breaths: int  # The most tries by Lloyd runs afterwards, where the kernel had time for few


_BUDGETS = {
    "low": _Budget(500, 1, 20, 0, 1, 0, 1e-3, 1, 1, 0),
    "medium": _Budget(750, 2, 30, 4, 3, 80_000, 2e-4, 2, 3, 0),
    "high": _Budget(6000, 4, 150, 16, 8, 200_000, 5e-5, 4, 30, 40),
}

_SWEEPS_IN_A_TRY = 8
_MOST_CELLS = 2**24  # A larger coreset is not copied for the search in one call
_LEAST_FILLED = 0.02  # With this share of its cells filled, a sparse coreset is quicker dense
_MOST_WORK = 1_000_000_000  # The cycles in that call, so that Ctrl-C is heard
_WORTH_A_THREAD = 150_000  # The cycles in a sweep
_LARGE_PASS = 1_500_000  # From this many cycles in a pass, Python's overhead no longer shows
_CONTENDER = 1.02  # A coreset can misjudge an optimum by about this factor
_DISTINCT = 0.07  # Two optima differ if the rows' errors differ by this share of the inertia


def search_coreset(
    rows: LocalRows, plan: KMeansPlan, stop_rule: StopRule, seed: int
) -> tuple[Run, int]:
    """Return a converged run on all rows from the coreset's best optimum, and its iterations."""
    budget, rng = _BUDGETS[plan.effort], np.random.default_rng(seed)
    coreset = build_coreset(rows, plan.k, rng, budget.rows_per_centre)
    optima = _in_one_call(rows, coreset, plan, rng) or _by_lloyd_runs(rows, coreset, plan, seed)
    optima.sort(key=attrgetter("inertia"))
    finalists = _finalists(coreset, optima, 1 if coreset is rows else budget.finalists)
    if coreset is rows and plan.effort != "high":
        run = rows.start(finalists[0])
        return run, iterate(run, stop_rule)
    rough = optima[0].tighten(rough_stop_rule(rows, plan.iterations), coreset)
    winner = best_of_starts(rows, finalists, rough)[0] if len(finalists) > 1 else finalists[0]
    if budget.breaths and coreset is not rows and coreset.work(plan.k) > _LARGE_PASS:
        searched = rows if len(rows.origin) > MANY_COLUMNS else coreset
        seeder = new_seeder(searched, plan.k, seed, budget.searches)
        winner = breathing_search(seeder, repeat(winner), rough, budget.breaths)[0].centres
    run = rows.start(winner)
    # Going past the tolerance costs little here, as the bounds then skip nearly every row.
    fine = min(stop_rule.tolerance, rough.tolerance) / budget.finer
    done = iterate(run, StopRule(plan.iterations // 2, fine, OVER_RELAXATION))
    return run, done + iterate(run, replace(stop_rule, iterations=plan.iterations - done))


def _in_one_call(
    rows: LocalRows, coreset: LocalRows, plan: KMeansPlan, rng: np.random.Generator
) -> list[Optimum]:
    """Return the optima of some searches in a kernel, or none if the coreset does not suit it."""
    cells, is_sample = coreset.count * len(coreset.origin), coreset is not rows
    if cells > _MOST_CELLS:
        return []
    if not isinstance(coreset, DenseRows):
        if coreset.X.nnz < _LEAST_FILLED * cells:
            return []
        # The same unit keeps the errors comparable with those of the sparse rows.
        coreset = DenseRows(coreset.X.toarray(), coreset.weights, (coreset.origin, coreset.unit))
    budget, work = _BUDGETS[plan.effort], sweep_work(coreset.count, len(coreset.origin), plan.k)
    for_small = (budget.small_work / work) ** 2
    spare = for_small + (budget.passes * rows.work(plan.k) / work if is_sample else 0)
    # With more columns than rows, the first try is already far better than Lloyd's optima.
    sweeps = budget.sweeps * min(1, max(0.1, coreset.count / len(coreset.origin)))
    # Spare sweeps buy patience. Only all rows can tell the shallowest optima apart.
    patience = min(plan.k if is_sample else 3 * plan.k, spare / _SWEEPS_IN_A_TRY)
    limits = SearchLimits(
        sweeps=min(sweeps + spare, _MOST_WORK / work) if plan.k > 1 else 1.0,
        patience=float(budget.patience + patience),
        tolerance=budget.tolerance / (1 + for_small / budget.sweeps),
    )
    search = CompactSearch(coreset, rng.permutation(coreset.count), coreset.origin)
    side_by_side = work > _WORTH_A_THREAD or is_sample or plan.effort == "high"
    count = budget.searches if side_by_side else 1
    seeds = rng.integers(2**62, size=count).tolist()
    optima = for_each(lambda i: search.run(plan.k, limits, seeds[i], plan.random_start), count)
    return [search.in_row_order(each) for each in optima if search.resolves(each)]


def _by_lloyd_runs(
    rows: LocalRows, coreset: LocalRows, plan: KMeansPlan, seed: int
) -> list[Optimum]:
    """Return the optima of some searches that Python drives, which suit any rows."""
    coreset.expect_many_passes(plan.k)
    budget, work = _BUDGETS[plan.effort], coreset.work(plan.k)
    sweeps = budget.sweeps + budget.passes * rows.work(plan.k) / work
    tries = min(MOST_TRIES, int(sweeps / _SWEEPS_IN_A_TRY))
    stop_rule = rough_stop_rule(rows, plan.iterations)

    def search(number: int) -> list[Optimum]:
        seeder = new_seeder(coreset, plan.k, seed, number)
        return breathing_search(seeder, plan.starts(seeder), stop_rule, tries)

    found = attempts(search, max(1, budget.searches // 2), work)
    return [optimum for optima in found for optimum in optima]


def _finalists(coreset: LocalRows, optima: list[Optimum], most: int) -> list[Floats]:
    """Return the centres of at most `most` of the best optima that clearly differ."""
    chosen = optima[:1]
    for optimum in optima[1:]:
        if len(chosen) == most or optimum.inertia > _CONTENDER * optima[0].inertia:
            break
        gaps = (coreset.weigh(np.abs(optimum.errors - other.errors)).sum() for other in chosen)
        if min(gaps) > _DISTINCT * optimum.inertia:
            chosen.append(optimum)
    return [optimum.centres for optimum in chosen]
