"""What a fit is asked to do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from covey.arrays import Floats
from covey.clustering.kmeans.lloyd import Watch
from covey.clustering.kmeans.seeding import Seeder, random_centres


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
