"""Lloyd's algorithm: one run until the centres stop moving, and the best of several runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeVar

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.cosine import Metric, zero_rows
from covey.clustering.kmeans.rows import LocalRows, Rows, Run
from covey.clustering.kmeans.seeding import Seeder, random_rows
from covey.kernels.centres import EXTRAS, HAS_EMPTY, MASS, MEMBERS, move_centres
from covey.kernels.pool import for_each

OVER_RELAXATION = 1.8

Watch = Callable[[int, Run, float, float], None]  # Iteration, run, shift and tolerance


@dataclass(frozen=True)
class StopRule:
    """How a run moves and when it stops."""

    iterations: int
    tolerance: float  # On the sum of the centres' squared shifts, in the rows' unit
    over_relaxation: float = 1.0  # See `move_centres`
    watch: Watch | None = None


def iterate(run: Run, stop_rule: StopRule) -> int:
    """Run Lloyd until the rule stops it, and return the iterations. Labels lag one move behind."""
    done = 0
    while done < stop_rule.iterations:
        steps, moved = run.advance(
            1 if stop_rule.watch else stop_rule.iterations - done,
            stop_rule.tolerance,
            stop_rule.over_relaxation,
        )
        done += steps
        refilled = moved == HAS_EMPTY and _refill_empty(run)
        if moved == HAS_EMPTY:
            moved = move_centres(run.clusters, 1.0, True)
        if refilled:
            run.forget()  # The tallies no longer match the labels.
        if stop_rule.watch:
            stop_rule.watch(done, run, moved, stop_rule.tolerance)
        if moved <= stop_rule.tolerance and not refilled:
            break
    return done


def iterate_while_it_gains(run: Run, stop_rule: StopRule, share: float) -> int:
    """Run Lloyd until a step would gain less than this share of the inertia. Return the passes.

    After Hartigan's moves there is often nothing to gain, and this then takes a single pass.
    """
    run.assign()
    least_gain, done = share * run.inertia(), 1
    while done < stop_rule.iterations and run.next_gain() > least_gain:
        before = run.centres.copy()
        done += iterate(run, replace(stop_rule, iterations=1))
        run.assign()
        if np.array_equal(before, run.centres):  # Only rounding is left, or too few distinct rows.
            break
    return done


def _refill_empty(run: Run) -> bool:
    """Give each empty cluster one of the rows farthest from their centres. Return whether any."""
    tallies = run.clusters.tallies
    empty = np.flatnonzero(tallies[:, MEMBERS] == 0)
    found = run.rows.map(partial(_farthest, run.centres, len(empty)))
    errors, labels, points, weights = (np.concatenate(part) for part in zip(*found, strict=True))
    for cluster, far in zip(empty, np.argsort(-errors, kind="stable"), strict=False):
        tally = np.zeros(points.shape[1] + EXTRAS)
        tally[:MASS] = weights[far] * (points[far] - run.rows.origin)
        tally[MASS], tally[MEMBERS] = weights[far], 1
        tallies[labels[far]] -= tally
        tallies[cluster] = tally
    return len(errors) > 0


def _farthest(
    centres: Floats, count: int, part: LocalRows, _: int
) -> tuple[Floats, Ints, Floats, Floats]:
    """Return the errors, labels, values and weights of a part's `count` farthest rows."""
    run = part.start(centres)
    run.label()
    weights = part.all_weights()
    errors = run.errors() * (weights > 0)
    if part.spherical:
        errors[zero_rows(part.X)] = 0
    far = np.argpartition(-errors, min(count, part.count) - 1)[:count]
    points, own = part.take(far), centres[run.labels[far]]
    # A mean of equal rows can differ from them by rounding, which is no reason to split them.
    rounding = 1e-11 * np.abs(own - part.origin) + 4e-16 * np.abs(own)
    apart = (errors[far] > 0) & (np.abs(points - own) > rounding).any(axis=1)
    return errors[far][apart], run.labels[far][apart], points[apart], weights[far][apart]


# Several independent runs -------------------------------------------------------------------------


T = TypeVar("T")

# In cycles per pass. Below this, attempts would only queue for the GIL.
_SMALL_WORK = 20_000
# Above this, one attempt fills the threads by itself, and several would cost memory.
_LARGE_WORK = 30_000_000
_ROUNDING = 1e-12  # A run must win by more than this share, or the earlier one stands


def attempts(task: Callable[[int], T], count: int, work: float) -> list[T]:
    """Return `task(0)` to `task(count - 1)`, computed side by side where that is faster."""
    if _SMALL_WORK < work < _LARGE_WORK:
        return for_each(task, count)
    return [task(number) for number in range(count)]


def best_of_starts(rows: Rows, starts: list[Floats], stop_rule: StopRule) -> tuple[Floats, int]:
    """Run Lloyd from each start. Return the centres that end lowest, and their iterations."""

    def finish(number: int) -> tuple[float, Floats, int]:
        run = rows.start(starts[number])
        done = iterate(run, stop_rule)
        run.assign()
        return run.inertia(), run.centres, done

    ends = attempts(finish, len(starts), 0 if stop_rule.watch else rows.work(len(starts[0])))
    least = min(inertia for inertia, *_ in ends)
    return next(
        (centres, done) for inertia, centres, done in ends if inertia <= least * (1 + _ROUNDING)
    )


def new_seeder(rows: LocalRows, k: int, seed: int, number: int) -> Seeder:
    """Return a seeder whose draws depend on the attempt's number, not on which thread runs it."""
    return Seeder(rows, k, np.random.default_rng([seed, number]))


# What a whole fit is asked to do ------------------------------------------------------------------


Effort = Literal["low", "medium", "high"]


@dataclass(frozen=True)
class KMeansPlan:
    k: int
    metric: Metric = "euclidean"
    effort: Effort = "medium"  # How hard the search works
    restarts: int | None = None  # This many plain Lloyd runs; None searches
    random_start: bool = False  # Rows drawn at random in place of k-means++
    given: Callable[[], Floats] | None = None  # The caller's centres, which keep their order
    iterations: int = 300
    tolerance: float = 1e-4  # Relative to the mean column variance
    watch: Watch | None = None

    def starts(self, seeder: Seeder) -> Iterator[Floats]:
        """Yield fresh starting centres, as many times as are wanted."""
        while True:
            rows, k = seeder.rows, self.k
            yield (
                rows.take(random_rows(rows, k, seeder.rng)) if self.random_start else seeder.seed(k)
            )
