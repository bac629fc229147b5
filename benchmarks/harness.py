"""What every benchmark shares: a stopwatch, the row that it reports, and how it is run."""

import importlib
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
    """One case: the same work done by Covey and by its fastest peer."""

    work: str
    seconds: float
    peer: str
    peer_seconds: float
    target: float | None = None  # The ratio that we hold ourselves to
    quality: str = ""  # How the two answers compare
    kind: str = ""  # Cases of one kind share a line of the page

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    def __str__(self) -> str:
        missed = " **missed**" if self.target and self.ratio < self.target else ""
        target = f"{self.target:.3g}x{missed}" if self.target else ""
        own, peer = duration(self.seconds), duration(self.peer_seconds)
        return " | ".join(
            [self.work, own, self.peer, peer, times(self.ratio), target, self.quality]
        )


def times(ratio: float) -> str:
    return f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def timed(work: Callable[[], Any], repeats: int = 3, budget: float = 3.0) -> Timing:
    """The best of a few runs. Slow work stops repeating once it has used `budget` seconds."""
    time.sleep(0.15)  # BLAS and OpenMP threads spin for a while after the previous work.
    seconds: list[float] = []
    while len(seconds) < repeats and sum(seconds) < budget:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return Timing(min(seconds), result)


def in_turns(*works: Callable[[], Any], repeats: int = 3, budget: float = 1.0) -> list[Timing]:
    """`timed` for each in turn, three times over, so that a busy moment cannot hit only one."""
    rounds = [[timed(work, repeats, budget) for work in works] for _ in range(3)]
    return [min(turns, key=lambda turn: turn.seconds) for turns in zip(*rounds, strict=True)]


def measure(topic: str) -> tuple[list[Row], list[tuple[str, str, str]]]:
    """Run one topic's `rows()`, and its `quality()` if it has one."""
    module = importlib.import_module(f"benchmarks.{topic}")
    rows, figures = [], []
    for row in module.rows():
        rows.append(row)
        print(row, flush=True)
    for figure in getattr(module, "quality", list)():
        figures.append(figure)
        print(" | ".join(figure), flush=True)
    return rows, figures
