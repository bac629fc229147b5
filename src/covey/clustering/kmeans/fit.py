"""A whole k-means fit: choose a strategy, run it, then number and measure the clusters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.breathing import MANY_COLUMNS
from covey.clustering.kmeans.coreset import coreset_size, sample
from covey.clustering.kmeans.coreset_search import search_coreset
from covey.clustering.kmeans.cosine import Metric, zero_rows
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.first_fit import compile_side_by_side
from covey.clustering.kmeans.hartigan import search_sparse
from covey.clustering.kmeans.inputs import local_rows, under_metric
from covey.clustering.kmeans.lloyd import (
    KMeansPlan,
    StopRule,
    attempts,
    best_of_starts,
    iterate,
    iterate_while_it_gains,
    new_seeder,
)
from covey.clustering.kmeans.many_centres import search_many_centres
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows, Rows, Run
from covey.clustering.kmeans.search import sweep_work
from covey.clustering.kmeans.sparse import SparseRows
from covey.clustering.numbering import order_by_size
from covey.kernels.centres import MASS


@dataclass(frozen=True)
class KMeansFit:
    centres: Floats  # (k, d) float64
    labels: Any  # Each row's nearest centre
    sizes: Floats  # The weight of each cluster's rows
    inertia: float
    iterations: int


def fit_kmeans(
    X: Any, k: int, *, seed: int = 0, weights: Floats | None = None, metric: Metric = "euclidean"
) -> KMeansFit:
    """Return the k-means fit, at high effort, of at least `k` finite rows, dense or sparse."""
    checked = UNWEIGHTED if weights is None else np.array(weights, np.float64)
    return fit_rows(local_rows(X, checked), KMeansPlan(k, metric, "high"), seed)


def fit_rows(rows: Rows, plan: KMeansPlan, seed: int) -> KMeansFit:
    """Return the fit that the plan asks for, on any kind of rows."""
    rows = under_metric(rows, plan.metric)
    if not isinstance(rows, LocalRows):
        return _fit(rows, plan, seed)
    directed = _without_zero_rows(rows, plan.k)
    fit = _fit(directed, plan, seed)
    if directed is rows:
        return fit
    # Each row of zeros is at distance 1 from the first centre, as from every other.
    zeros = zero_rows(rows.X)
    weight = float(rows.all_weights()[zeros].sum())
    fit.labels[zeros] = 0
    fit.sizes[0] += weight
    return replace(fit, inertia=fit.inertia + weight)


def _without_zero_rows(rows: LocalRows, k: int) -> LocalRows:
    """Return spherical rows with no weight on those that are zero, if `k` others are left."""
    if not rows.spherical or not len(zeros := zero_rows(rows.X)):
        return rows
    weights = rows.all_weights()
    weights[zeros] = 0
    return rows.like(rows.X, weights) if np.count_nonzero(weights) >= k else rows


def _fit(rows: Rows, plan: KMeansPlan, seed: int) -> KMeansFit:
    """Return the fit. If most columns are empty, as in hashed texts, it runs without those."""
    rows.expect_many_passes(plan.k)
    stop_rule = StopRule(plan.iterations, rows.tolerance(plan.tolerance), watch=plan.watch)
    if plan.given or not isinstance(rows, SparseRows) or (used := rows.few_used_columns()) is None:
        return _run_strategy(rows, plan, stop_rule, seed)
    fit = _run_strategy(rows.like(rows.X[:, used], rows.weights), plan, stop_rule, seed)
    centres = np.zeros((plan.k, len(rows.origin)))
    centres[:, used] = fit.centres
    return replace(fit, centres=centres)


def _run_strategy(rows: Rows, plan: KMeansPlan, stop_rule: StopRule, seed: int) -> KMeansFit:
    if isinstance(rows, DenseRows) and not plan.restarts:
        compile_side_by_side(rows)
    strategy = choose_strategy(rows, plan)
    run, done = strategy(rows, plan, stop_rule, seed)
    run.assign()
    if not plan.given:
        run = _number_by_size(run, StopRule(plan.iterations - done, stop_rule.tolerance))
    inertia = run.inertia()
    if done < plan.iterations and _rounding_shows(run, inertia):
        run.forget()
        iterate(run, StopRule(1, stop_rule.tolerance))
        run.assign()
        inertia = run.inertia()
    inertia = rows.unscaled(inertia)
    return KMeansFit(run.centres, run.labels, run.totals(MASS), inertia, done)


def _rounding_shows(run: Run, inertia: float) -> bool:
    """Return whether a centre is so far out that rounding in the running sums may matter."""
    farthest = float(np.abs(run.centres - run.rows.origin).max()) * run.rows.unit
    return 0 < inertia**0.5 < 1e-9 * farthest


def _number_by_size(run: Run, stop_rule: StopRule) -> Run:
    """Return a run with the same clusters, numbered by falling size.

    A row midway between two centres goes to the lower number, so renumbering can move it. Lloyd
    then runs again.
    """
    for _ in range(4):
        sizes = run.totals(MASS)
        order = order_by_size(sizes, run.centres)
        if (order[1:] > order[:-1]).all():
            break
        run = run.renumbered(order)
        run.assign()
        if (np.abs(run.totals(MASS) - sizes[order]) <= 1e-12 * sizes[order]).all():
            break
        iterate(run, stop_rule)
        run.assign()
    return run


# The choice of strategy ---------------------------------------------------------------------------

# Takes rows of the kind that it was chosen for, and a seed. Returns a run and its iterations.
Strategy = Callable[[Any, KMeansPlan, StopRule, int], tuple[Run, int]]

_SAMPLE_ROWS = 250_000  # The most rows in a sample that stands in for all
_SAMPLE_CELLS = 2**24  # The most numbers in it
_TIMES_THE_SAMPLE = 8  # Sampling pays once there are this many times more rows
_MANY_CENTRES = 25  # Shortlists pay from this many centres on,
_DEAR_SWEEP = 5_000_000  # if a sweep over all of them takes this many cycles,
_DEAR_ROW = 300  # and this many a row, or the columns are too many for a coreset.
_MOST_FILLED = 0.05  # The share of cells that are filled, in rows like texts
_HEAVY_COLUMNS = 8  # In rows like texts, the heaviest columns hold
_HEAVY_SHARE = 0.5  # less than this share of the rows' squared length.


def choose_strategy(rows: Rows, plan: KMeansPlan, *, may_sample: bool = True) -> Strategy:
    """Return the function that will find the centres. The first case that applies wins."""
    if plan.restarts:
        return _plain_restarts
    is_huge = rows.count > _TIMES_THE_SAMPLE * _sample_size(rows, plan.k)
    if not isinstance(rows, LocalRows) or (is_huge and may_sample):
        return _search_a_sample
    if isinstance(rows, DenseRows) and _has_many_centres(rows, plan.k):
        return _many_centres
    if isinstance(rows, SparseRows) and plan.k > 1 and _is_like_text(rows):
        return _hartigan_sparse
    return search_coreset


def _sample_size(rows: Rows, k: int) -> int:
    """Return how many rows a sample needs to stand in for all."""
    size = max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(rows.origin)), 2 * coreset_size(k))
    if isinstance(rows, SparseRows):  # Few rows share a column, so it takes many to show a group.
        return max(size, _SAMPLE_ROWS // 4)
    return size


def _has_many_centres(rows: DenseRows, k: int) -> bool:
    work = sweep_work(rows.count, len(rows.origin), k)
    is_dear = work > _DEAR_ROW * rows.count or len(rows.origin) > MANY_COLUMNS
    return k >= _MANY_CENTRES and work > _DEAR_SWEEP and is_dear


def _is_like_text(rows: SparseRows) -> bool:
    """Return whether few cells are filled and no few columns dominate the distances."""
    if rows.X.nnz > _MOST_FILLED * rows.count * len(rows.origin):
        return False
    _, squares = rows.column_sums
    return bool(np.sort(squares)[-_HEAVY_COLUMNS:].sum() < _HEAVY_SHARE * squares.sum())


# The strategies -----------------------------------------------------------------------------------


def _plain_restarts(
    rows: Rows, plan: KMeansPlan, stop_rule: StopRule, seed: int
) -> tuple[Run, int]:
    """Run plain Lloyd from each of `plan.restarts` starts, and keep the best."""
    count = plan.restarts or 1
    if plan.given:
        starts = [plan.given() for _ in range(count)]
    else:
        few = sample(rows, max(4096, 40 * plan.k), np.random.default_rng(seed))
        starts = attempts(
            lambda i: next(plan.starts(new_seeder(few, plan.k, seed, i))), count, few.work(plan.k)
        )
    if count == 1:
        run = rows.start(starts[0])
        return run, iterate(run, stop_rule)
    centres, done = best_of_starts(rows, starts, stop_rule)
    return rows.start(centres), done


def _search_a_sample(
    rows: Rows, plan: KMeansPlan, stop_rule: StopRule, seed: int
) -> tuple[Run, int]:
    """Find the centres on a sample held in memory, then run Lloyd on all rows."""
    few = sample(rows, _sample_size(rows, plan.k), np.random.default_rng(seed))
    few = _without_zero_rows(few, plan.k)
    few.expect_many_passes(plan.k)
    strategy = choose_strategy(few, plan, may_sample=False)
    found, _ = strategy(few, plan, replace(stop_rule, watch=None), seed)
    run = rows.start(found.centres)
    return run, iterate(run, stop_rule)


def _many_centres(
    rows: DenseRows, plan: KMeansPlan, stop_rule: StopRule, seed: int
) -> tuple[Run, int]:
    """Search by Hartigan's moves among each row's near centres, then run Lloyd."""
    run = rows.start(search_many_centres(rows, plan, seed))
    # At the default tolerance, the step that is left out would gain under 0.05%.
    return run, iterate_while_it_gains(run, stop_rule, plan.tolerance * 3)


def _hartigan_sparse(
    rows: SparseRows, plan: KMeansPlan, stop_rule: StopRule, seed: int
) -> tuple[Run, int]:
    """Search rows like texts by Hartigan's moves, then run Lloyd."""
    run = rows.start(search_sparse(rows, plan, seed))
    return run, iterate_while_it_gains(run, stop_rule, plan.tolerance / 10)
