"""What a fit is asked to do, and how its independent attempts share the threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.lloyd import Pace, Watch, iterate
from covey.clustering.kmeans.rows import LocalRows, Rows
from covey.clustering.kmeans.seeding import Seeder, random_centres
from covey.kernels.pool import for_each

Result = TypeVar("Result")

# In cycles per pass. Below this, attempts would only queue for the GIL.
_SMALL_WORK = 20_000
# Above this, one attempt fills the threads by itself, and several would cost memory.
_LARGE_WORK = 30_000_000
_ROUNDING = 1e-12  # A run must win by more than this share, or the earlier one stands


@dataclass(frozen=True)
class Plan:
    k: int
    restarts: int | None = None  # This many plain Lloyd runs; None searches
    random_start: bool = False  # Rows drawn at random in place of k-means++
    given: Callable[[], Floats] | None = None  # The caller's centres, which keep their order
    iterations: int = 300
    tolerance: float = 1e-4  # Relative to the mean column variance
    watch: Watch | None = None

    def starts(self, seeder: Seeder) -> Iterator[Floats]:
        """Fresh starting centres, as many times as are wanted."""
        while True:
            rows, k = seeder.rows, self.k
            yield random_centres(rows, k, seeder.rng) if self.random_start else seeder.seed(k)


def attempts(task: Callable[[int], Result], count: int, work: float) -> list[Result]:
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
