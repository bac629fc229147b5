"""What every benchmark shares: a stopwatch and the row that it reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Timing:
    seconds: float
    result: Any


@dataclass(frozen=True)
class Row:
    """One line of the table: the same work done by Covey and by its fastest peer."""

    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None  # The ratio that we hold ourselves to
    quality: str = ""  # How the two answers compare

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def timed(work: Callable[[], Any], repeats: int = 3, budget: float = 3.0) -> Timing:
    """The best of a few runs. Slow work stops repeating once it has used `budget` seconds."""
    time.sleep(0.15)  # BLAS and OpenMP threads spin for a while after the previous work.
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return Timing(min(times), result)
