"""The default fit: search on a summary, race the best finds on all rows, and polish the winner."""

from dataclasses import replace
from functools import partial

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.attempts import attempts, new_seeder, race
from covey.clustering.kmeans.lloyd import OVERSHOOT, Pace, iterate
from covey.clustering.kmeans.plan import Plan
from covey.clustering.kmeans.rows import LocalRows, Rows, Run
from covey.clustering.kmeans.search import MOST_TRIES, Optimum, rough_pace, search
from covey.clustering.kmeans.sparse import SparseRows
from covey.clustering.kmeans.summary import sample, summarise, summary_size
from covey.clustering.kmeans.swaps import search_small, suits_swaps
from covey.clustering.kmeans.thin import is_thin, search_thin

# The search's budget: about the time of one plain fit by scikit-learn, or a fifth of a second.
_TRIES_ON_ALL_ROWS = 7
_FREE_WORK = 50_000_000
_PYTHON_BOUND = 40_000  # With less work to a pass, a second search would only queue for the GIL
_QUICK_CENTRES = 12  # Up to here a search ends so soon that a second is worth it even then
_CONTENDER = 1.02  # A summary can misjudge an optimum by about this factor
_DISAGREEMENT = 1.005  # Searches that end closer than this have little more to find
_FINALISTS = 4
_MANY, _LAST_TRIES = 24, 5  # With more columns and centres than this, breathe on all rows too
_DISTINCT = 0.07  # Two optima differ if the rows' errors differ by this share of the inertia
_RACE_CELLS = 2**24  # Finalists race on a sample of about this many numbers, where that is fewer
_RACE_ROWS = 250_000


def _explore(rows: LocalRows, summary: LocalRows, plan: Plan, seed: int) -> list[Optimum]:
    """Search once, twice, or four times if the first two disagree, as the budget allows."""
    work, pace = summary.work(plan.k), rough_pace(rows, plan.iterations)
    tries = int((_TRIES_ON_ALL_ROWS * rows.work(plan.k) + _FREE_WORK) / work)
    slow_for_its_size = summary is rows and work < _PYTHON_BOUND and plan.k > _QUICK_CENTRES
    at_once = 2 if tries >= 40 and not slow_for_its_size else 1

    def search_from_seed(first: int, number: int) -> list[Optimum]:
        seeder = new_seeder(summary, plan.k, seed, first + number)
        return search(seeder, plan.starts(seeder), pace, min(MOST_TRIES, tries // at_once))

    found = attempts(partial(search_from_seed, 0), at_once, work)
    inertias = [met[0].inertia for met in found]
    if tries >= 120 and max(inertias) > min(inertias) * _DISAGREEMENT:
        found += attempts(partial(search_from_seed, 2), 2, work)
    return sorted((each for met in found for each in met), key=lambda optimum: optimum.inertia)


def _finalists(summary: LocalRows, met: list[Optimum], most: int) -> list[Floats]:
    """The best optima that really differ."""
    chosen = met[:1]
    for optimum in met[1:]:
        if len(chosen) == most or optimum.inertia > _CONTENDER * met[0].inertia:
            break
        gaps = (summary.weigh(np.abs(optimum.errors - other.errors)).sum() for other in chosen)
        if min(gaps) > _DISTINCT * optimum.inertia:
            chosen.append(optimum)
    # Ordering the centres now usually spares a pass over all rows to renumber them.
    return [optimum.by_size(summary)[0] for optimum in chosen]


def _search_summary(rows: LocalRows, plan: Plan, seed: int) -> tuple[Run, Pace]:
    summary = summarise(rows, plan.k, np.random.default_rng(seed))
    summary.expect_many_passes(plan.k)
    met = _explore(rows, summary, plan, seed)
    finalists = _finalists(summary, met, 1 if summary is rows else _FINALISTS)
    rough = met[0].tighten(rough_pace(rows, plan.iterations), summary)
    winner = race(rows, finalists, rough)[0] if len(finalists) > 1 else finalists[0]
    if summary is not rows and plan.k > _MANY and len(rows.origin) > _MANY:
        # Among many columns, a sample's noise can hide that two close groups share a centre.
        seeder = new_seeder(rows, plan.k, seed, 4)
        winner = search(seeder, iter([winner]), rough, _LAST_TRIES)[0].centres
    return rows.start(winner), rough


def _search_locally(rows: LocalRows, plan: Plan, pace: Pace, seed: int) -> tuple[Run, int]:
    if suits_swaps(rows, plan.k):
        seeder = new_seeder(rows, plan.k, seed, 0)
        centres = search_small(seeder, plan.starts(seeder), rough_pace(rows, plan.iterations))
        run: Run = rows.start(centres)
        return run, iterate(run, pace)
    if plan.k > 1 and is_thin(rows):
        run = rows.start(search_thin(rows, plan, seed))
        return run, iterate(run, pace)
    run, rough = _search_summary(rows, plan, seed)
    # Going well past the tolerance costs little here, as the bounds then skip nearly every row.
    fine = min(pace.tolerance, rough.tolerance) / 30
    done = iterate(run, Pace(plan.iterations // 2, fine, OVERSHOOT))
    return run, done + iterate(run, replace(pace, iterations=plan.iterations - done))


def search_for_best(rows: Rows, plan: Plan, pace: Pace, seed: int) -> tuple[Run, int]:
    """The run that ends on the best optimum found, and the iterations of its polish."""
    size = max(min(_RACE_ROWS, _RACE_CELLS // len(rows.origin)), 2 * summary_size(plan.k))
    if isinstance(rows, SparseRows):  # Few rows share a column, so it takes many to show a group.
        size = max(size, _RACE_ROWS // 4)
    if isinstance(rows, LocalRows) and rows.count <= 8 * size:
        return _search_locally(rows, plan, pace, seed)
    stand_in = sample(rows, size, np.random.default_rng(seed))
    stand_in.expect_many_passes(plan.k)
    run = rows.start(_search_locally(stand_in, plan, replace(pace, watch=None), seed)[0].centres)
    return run, iterate(run, pace)
