"""Independent attempts at one fit, and how they share the threads."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.lloyd import Pace, iterate
from covey.clustering.kmeans.rows import LocalRows, Rows
from covey.clustering.kmeans.seeding import Seeder
from covey.kernels.pool import for_each

T = TypeVar("T")

# In cycles per pass. Below this, attempts would only queue for the GIL.
_SMALL_WORK = 20_000
# Above this, one attempt fills the threads by itself, and several would cost memory.
_LARGE_WORK = 30_000_000
_ROUNDING = 1e-12  # A run must win by more than this share, or the earlier one stands


def attempts(task: Callable[[int], T], count: int, work: float) -> list[T]:
    """`task(0)` to `task(count - 1)`, side by side where that pays."""
    if _SMALL_WORK < work < _LARGE_WORK:
        return for_each(task, count)
    return [task(number) for number in range(count)]


def race(rows: Rows, starts: list[Floats], pace: Pace) -> tuple[Floats, int]:
    """Run Lloyd from each start. Returns the centres that end lowest, and their iterations."""

    def finish(number: int) -> tuple[float, Floats, int]:
        done = iterate(run := rows.start(starts[number]), pace)
        run.assign()
        return run.inertia(), run.centres, done

    ends = attempts(finish, len(starts), 0 if pace.watch else rows.work(len(starts[0])))
    least = min(inertia for inertia, *_ in ends)
    return next(end[1:] for end in ends if end[0] <= least * (1 + _ROUNDING))


def new_seeder(rows: LocalRows, k: int, seed: int, number: int) -> Seeder:
    """A seeder whose draws depend on the attempt's number, not on which thread runs it."""
    return Seeder(rows, k, np.random.default_rng([seed, number]))
