"""What the k-means drivers need from data, whether it is dense, sparse or on other machines."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.cosine import unit_centres
from covey.kernels.centres import EXTRAS, MASS, MEMBERS, Clusters, move_centres
from covey.kernels.pool import for_ranges
from covey.kernels.seeding import SeedTrials

T = TypeVar("T")

UNWEIGHTED = np.empty(0)


class NotFiniteError(ValueError):
    """The rows hold NaN or infinity, or differ by more than float64 can square."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message or "X contains NaN, infinity or values too far apart to compare.")


class Rows(ABC):
    """Weighted rows. Every distance that leaves this class is multiplied by `unit`."""

    count: int
    origin: Floats  # A typical row; sums are taken relative to it
    unit: float
    single: bool  # The rows are float32
    spherical = False  # The centres of a run on them keep unit length

    @abstractmethod
    def take(self, indices: Ints) -> Floats:
        """Return the rows at these indices, dense and float64."""

    @abstractmethod
    def map(self, task: Callable[["LocalRows", int], T]) -> list[T]:
        """Return `task(part, its first row's number)` for each part, in order."""

    @abstractmethod
    def start(self, centres: Floats) -> "Run":
        """Return a Lloyd run from a copy of these centres, with no row assigned yet."""

    def work(self, k: int) -> float:
        """Return roughly how many processor cycles it takes to assign all rows to `k` centres."""
        return math.inf

    def expect_many_passes(self, k: int) -> None:  # noqa: B027 - most rows have no such form
        """Prepare a form of the rows that is faster to read, if there is one."""

    def surveys(self) -> list[tuple[Floats, float, float]]:
        """Return the `moments` of each part."""
        return self.map(lambda part, _: part.survey())

    @cached_property
    def moments(self) -> tuple[Floats, float, float]:
        """The rows' sum, and the sum and the largest of their squared lengths, about the origin."""
        sums, squares, longest = zip(*self.surveys(), strict=True)
        if not math.isfinite(sum(squares)):
            raise NotFiniteError
        return sum(sums[1:], sums[0]), sum(squares), max(longest)

    def unscaled(self, squares: Any) -> Any:
        """Return squared distances in the data's own units. The square of `unit` might overflow."""
        return squares / self.unit / self.unit

    def tolerance(self, relative: float) -> float:
        """Return a tolerance on squared shifts: `relative` times the mean column variance."""
        if relative == 0:
            return 0.0
        sums, squares, _ = self.moments
        mean = sums * (self.unit / self.count)
        return relative * max(0.0, squares / self.count - float(mean @ mean)) / len(mean)


class LocalRows(Rows):
    """Rows that this process can index."""

    X: Any
    weights: Floats  # Empty when all are 1

    @abstractmethod
    def survey(self) -> tuple[Floats, float, float]:
        """Return `moments`, computed on this thread."""

    @abstractmethod
    def start(self, centres: Floats) -> "LocalRun": ...

    @abstractmethod
    def like(self, X: Any, weights: Floats) -> "LocalRows":
        """Return other rows with the same origin, unit and metric."""

    @abstractmethod
    def try_candidates(self, candidates: Floats, trials: SeedTrials, kept: int) -> None:
        """Fill the trials, starting from the errors of the candidate `kept`."""

    @abstractmethod
    def part_size(self) -> int:
        """Return how many rows one thread takes at a time."""

    def map(self, task: Callable[["LocalRows", int], T]) -> list[T]:
        if self.count <= self.part_size():
            return [task(self, 0)]
        return for_ranges(
            lambda start, stop: task(
                self.like(self.X[start:stop], self.weights[start:stop]), start
            ),
            self.count,
            self.part_size(),
        )

    def all_weights(self) -> Floats:
        return self.weights.copy() if len(self.weights) else np.ones(self.count)

    def weigh(self, values: Floats) -> Floats:
        """Return each row's value times the row's weight."""
        return values * self.weights if len(self.weights) else values


class Run(ABC):
    """Lloyd's algorithm in progress on some rows."""

    labels: Any

    def __init__(self, rows: Rows, centres: Floats, blocks: int) -> None:
        if centres.shape[1:] != rows.origin.shape or not len(centres):  # No kernel checks this.
            raise ValueError(
                f"Centres of shape {centres.shape} do not fit {len(rows.origin)} columns."
            )
        k, width = len(centres), centres.shape[1] + EXTRAS
        self.rows = rows
        self.centres: Floats = np.array(centres, np.float64, order="C")
        if rows.spherical:
            self.centres = unit_centres(self.centres, rows.single)
        self.clusters = Clusters(
            self.centres,
            tallies=np.zeros((k, width)),
            # The spare rows keep two threads off one cache line.
            changes=np.zeros((blocks, k + (4 if blocks > 1 else 0), width)),
            drift=np.zeros(k),
            shifts=np.zeros(k),
            travel=np.zeros(k),
            origin=rows.origin,
            unit=rows.unit,
            single=rows.single,
            spherical=rows.spherical,
        )

    @abstractmethod
    def assign(self) -> None:
        """Give every row its nearest centre, and bring the tallies or their changes up to date."""

    @abstractmethod
    def inertia(self) -> float:
        """Return the weighted sum of squared distances to the assigned centres."""

    def forget(self) -> None:
        """Make the next assignment start afresh."""
        self.clusters.tallies[:] = 0
        self.clusters.changes[:] = 0

    def renumbered(self, order: Ints) -> "Run":
        """Return a run whose cluster `c` is this one's `order[c]`. It must be assigned again."""
        return self.rows.start(self.centres[order])

    def advance(
        self, iterations: int, tolerance: float, over_relaxation: float
    ) -> tuple[int, float]:
        """Iterate from 1 to `iterations` times. Return the count and the last `move_centres`."""
        self.assign()
        return 1, move_centres(self.clusters, over_relaxation, False)

    def next_gain(self) -> float:
        """Return how much moving the centres would lower the inertia; infinite if one is empty."""
        tallies = self.totals(slice(None))
        if not tallies[:, MEMBERS].all():
            return math.inf
        masses = tallies[:, MASS]
        means: Floats = self.rows.origin + tallies[:, :MASS] / masses[:, None]
        if self.rows.spherical:
            masses, means = masses * np.linalg.norm(means, axis=1), unit_centres(means, False)
        steps = (means - self.centres) * self.rows.unit
        return float(masses @ np.einsum("ij,ij->i", steps, steps))

    def totals(self, part: int | slice) -> Floats:
        """Return some columns of the tallies of the current assignment, such as `MASS`."""
        changes = self.clusters.changes[:, : len(self.centres), part]
        return self.clusters.tallies[:, part] + changes.sum(axis=0)


class LocalRun(Run):
    """A run whose rows this process can index."""

    rows: LocalRows
    labels: Ints

    @abstractmethod
    def label(self) -> None:
        """Assign the rows afresh, and tally nothing."""

    @abstractmethod
    def errors(self) -> Floats:
        """Return each row's squared distance to its centre."""

    @abstractmethod
    def margins(self) -> Floats:
        """Return about how much farther each row is from its second centre. Call `label` first."""
