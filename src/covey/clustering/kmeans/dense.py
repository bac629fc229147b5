"""Rows in a NumPy array, in memory or mapped from a file. They are read where they lie."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints, is_mapped
from covey.clustering.kmeans.blocks import (
    BLOCK_WORK,
    CALL_WORK,
    LONE_BLOCK_WORK,
    block_size,
    part_size,
    share_blocks,
    work_per_row,
)
from covey.clustering.kmeans.rows import UNWEIGHTED, LocalRows, LocalRun, NotFiniteError
from covey.clustering.kmeans.screens import new_panels, scratch_for
from covey.kernels.assignment import Sweep, sweep
from covey.kernels.claims import Blocks
from covey.kernels.expiry import RUN, Members, reprieve
from covey.kernels.host import PAIR_PRODUCT
from covey.kernels.pool import T, for_ranges
from covey.kernels.rows import fill_errors, round_rows, survey
from covey.kernels.screen import PANEL, View, fill_panels
from covey.kernels.seeding import Trials, try_candidates

_MANY_CENTRES = 48  # From here on, a few fast centres are worth checking apart

_NO_ERRORS = np.empty(0)
_ONLY_ASSIGN = (0, 0.0, 1.0)


def frame_of(sample: Any) -> tuple[Floats, float]:
    """An origin among these rows, and a power of two that brings their typical spread near 1.

    Both are medians, so that no far or infinite value can drag them away.
    """
    origin = np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)
    origin[~np.isfinite(origin)] = 0
    spreads = sorted(each for each in np.abs(sample - origin).max(axis=1).tolist() if each > 0)
    spread = spreads[(len(spreads) - 1) // 2] if spreads else np.abs(origin).max()
    return origin, math.ldexp(1.0, -max(-1000, math.frexp(spread)[1]))


class DenseRows(LocalRows):
    """A C-ordered array of float32 or float64."""

    def __init__(
        self, X: Floats, weights: Floats = UNWEIGHTED, frame: tuple[Floats, float] | None = None
    ) -> None:
        self.X = X.view(np.ndarray)
        self.X.flags.writeable = False  # One compiled kernel then serves read-only input too.
        self.weights, self.count, self.single = weights, len(X), X.dtype == np.float32
        self.origin, self.unit = frame or frame_of(self.X[:: 1 + len(X) // 32])
        self.least_work = LONE_BLOCK_WORK
        self.view = View(self.X, weights, self.X, self.origin, self.unit, self.unit, 0.0)

    def like(self, X: Any, weights: Floats) -> "DenseRows":
        return DenseRows(X, weights, (self.origin, self.unit))

    def take(self, indices: Ints) -> Floats:
        return self.X.take(indices, axis=0).astype(np.float64, copy=False)

    def part_size(self) -> int:
        return part_size(self.X)

    def survey(self) -> tuple[Floats, float, float]:
        sums = np.zeros(self.X.shape[1])
        return sums, *survey(self.view, self.origin[None], sums, 0, self.count)

    def start(self, centres: Floats) -> "DenseRun":
        return DenseRun(self, centres)

    def work(self, k: int) -> float:
        return self.count * work_per_row(self.X.shape[1], k)

    def block_size(self, k: int) -> int:
        return block_size(self.count, self.X.shape[1], k, self.least_work)

    def try_candidates(self, candidates: Floats, trials: Trials, kept: int) -> None:
        view, panels = self.view, new_panels(self.view, len(candidates))
        fill_panels(view, candidates, panels)
        state = view, candidates, panels
        for_ranges(
            lambda *span: try_candidates(*state, scratch_for(panels), trials, kept, span),
            self.count,
            self.block_size(len(candidates)),
        )

    def expect_many_passes(self, k: int) -> None:
        """Keep a copy rounded to int16, where the screen then does twice the work per cycle."""
        columns, self.least_work = self.X.shape[1], BLOCK_WORK
        wide = columns >= 16 and k >= (8 if columns >= 64 else 16) and self.work(k) > 4 * BLOCK_WORK
        if not (wide and PAIR_PRODUCT) or self.view.rounding or is_mapped(self.X):
            return
        _, squares, longest = self.moments
        # Far rows would leave too few bits for the others.
        if not 0 < longest < 25 * squares / self.count:
            return
        packed = np.zeros((self.count + 1, columns + columns % 2), np.int16)  # One to read past
        scale = self.unit * 32_000 / math.sqrt(longest)
        view = self.view._replace(source=packed.view(np.int32), scale=scale)
        moved = for_ranges(partial(round_rows, view, packed), self.count, self.part_size())
        self.view = view._replace(rounding=max(moved))


class DenseRun(LocalRun):
    rows: DenseRows

    def __init__(self, rows: DenseRows, centres: Floats) -> None:
        self.block = rows.block_size(len(centres))
        super().__init__(rows, centres, blocks=-(-rows.count // self.block))
        self.view = rows.view
        padded = rows.count + RUN
        reprieves = len(centres) >= _MANY_CENTRES and self.block < rows.count
        reach = np.zeros(padded if reprieves else 0, np.float32)
        self.members = Members(np.zeros(padded, np.int32), np.zeros(padded, np.float32), reach)
        self.labels = self.members.labels[: rows.count]
        self.panels = new_panels(self.view, len(centres))
        self.fresh = True

    def _share(self, task: Callable[[Blocks], T]) -> list[T]:
        return share_blocks(task, self.rows.count, self.block, self.rows.work(len(self.centres)))

    def _sweep(self, tally: bool, pace: tuple[int, float, float]) -> tuple[int, float]:
        state = self.view, self.panels, self.clusters, self.members

        def sweep_blocks(blocks: Blocks) -> tuple[int, float]:
            outcome = sweep(
                *state, scratch_for(self.panels), Sweep(blocks, self.fresh, tally), pace
            )
            if math.isnan(outcome[1]):
                raise NotFiniteError
            return outcome

        if self.block < self.rows.count:
            fill_panels(self.view, self.centres, self.panels)
        outcomes = self._share(sweep_blocks)
        self.fresh = False
        self.clusters.shifts[:] = 0  # The expiries now allow for them.
        return outcomes[0]

    def assign(self) -> None:
        if len(self.members.reach) and not self.fresh:
            self._reprieve()
        self._sweep(True, _ONLY_ASSIGN)

    def _reprieve(self) -> None:
        """Where a few centres moved far more than the rest, first check the rows against those."""
        shifts = self.clusters.shifts
        order, few = np.argsort(-shifts, kind="stable"), PANEL * (1 + len(shifts) // 48)
        largest, usual = float(shifts[order[0]]), float(shifts[order[few]])
        if usual < 0.6 * largest:
            fastest = new_panels(self.view, few)
            fill_panels(self.view, self.centres[order[:few]], fastest)
            state = self.view, fastest, self.clusters, self.members
            self._share(
                lambda blocks: reprieve(*state, scratch_for(fastest), blocks, largest - usual)
            )

    def advance(self, iterations: int, tolerance: float, stride: float) -> tuple[int, float]:
        if len(self.clusters.changes) > 1:
            return super().advance(iterations, tolerance, stride)
        at_once = 1 + int(CALL_WORK / self.rows.work(len(self.centres)))
        return self._sweep(True, (min(iterations, at_once), tolerance, stride))

    def label(self) -> None:
        if not self.fresh:
            self.forget()
        self._sweep(False, _ONLY_ASSIGN)

    def forget(self) -> None:
        super().forget()
        self.clusters.drift[:] = 0
        self.members.expiry[:] = 0
        self.fresh = True

    def _measure(self, errors: Floats) -> float:
        view, centres, labels = self.view, self.centres, self.labels
        parts = for_ranges(
            lambda *span: fill_errors(view, centres, labels, errors, *span),
            self.rows.count,
            self.rows.part_size(),
        )
        return sum(parts)

    def inertia(self) -> float:
        return self._measure(_NO_ERRORS)

    def errors(self) -> Floats:
        errors = np.empty(self.rows.count)
        self._measure(errors)
        return errors

    def leads(self) -> Floats:
        # With no drift yet, a row's expiry is its lead.
        return self.members.expiry[: self.rows.count]
