"""k-means on batches that arrive one at a time and are not kept.

Each batch pulls the centres toward its means, and leaves a few weighted rows in a sample of all
that came. Whenever the stream has grown sixfold, or a batch fits far worse than the earlier ones,
the search runs on that sample. So a poor first batch, or sorted data, does no lasting harm.
"""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.fit import KMeansFit, fit_rows
from covey.clustering.kmeans.local import local_rows
from covey.clustering.kmeans.plan import Plan
from covey.clustering.kmeans.rows import LocalRows, LocalRun
from covey.clustering.kmeans.search import rough_pace, search
from covey.clustering.kmeans.seeding import Seeder
from covey.clustering.kmeans.summary import sample, stack, summary_size
from covey.clustering.nearest import labels_and_inertia, nearest_centres
from covey.kernels.centres import MASS

_GROWTH = 6
_SURPRISE = 1.5  # Times the usual error
_MOST_PIECES = 256


@dataclass
class Stream:
    centres: Floats
    masses: Floats  # The weight that each centre has seen
    error: float  # The mean squared distance at the last search
    seen: int  # Rows so far
    next_search: int
    rng: np.random.Generator
    kept: list[tuple[Any, Floats]]  # The sample, in pieces, with weights

    @classmethod
    def after(cls, fit: KMeansFit, rows: int, seed: int) -> "Stream":
        """A stream that goes on from a fit, whose centres stand for the rows that it saw."""
        error = fit.inertia / fit.sizes.sum()
        rng, kept = np.random.default_rng(seed), [(fit.centres, fit.sizes)]
        return cls(fit.centres, fit.sizes, error, rows, rows * _GROWTH, rng, kept)

    @classmethod
    def begin(cls, batch: LocalRows, plan: Plan, seed: int) -> "Stream":
        stream = cls.after(fit_rows(batch, plan, seed), batch.count, seed)
        few = sample(batch, summary_size(plan.k), stream.rng)
        stream.kept = [(few.X.copy(), few.weigh(np.ones(few.count)))]
        return stream

    def __getstate__(self) -> dict[str, Any]:
        """Models get passed around, so the centres stand in for the user's rows."""
        return vars(self) | {"kept": [(self.centres, self.masses)]}

    def follow(self, centres: Floats, k: int) -> None:
        """Go on from the centres that the user sees, and may have edited."""
        if not centres.shape == self.centres.shape == (k, centres.shape[-1]):
            raise ValueError(
                f"partial_fit began with centres of shape {self.centres.shape}, but now "
                f"n_clusters={k} and cluster_centers_ has shape {centres.shape}. Call fit, or "
                "start again with a clone."
            )
        if not np.array_equal(centres, self.centres.astype(centres.dtype)):
            self.masses = self.masses[nearest_centres(centres, self.centres)]
            self.centres = centres.astype(np.float64)

    def add(self, batch: LocalRows, plan: Plan) -> None:
        """Learn from one more batch."""
        run = batch.start(self.centres)
        run.assign()
        errors = run.errors() / batch.unit / batch.unit
        masses = run.totals(MASS)
        self.seen += batch.count
        self._keep(batch, errors, summary_size(plan.k))
        self._pull(run, masses)
        # A few rows may be far by chance, so they are weighed against a cluster's worth of others.
        usual = self.error * (masses.sum() + self.masses.sum() / self.seen * 100)
        surprised = batch.weigh(errors).sum() > _SURPRISE * usual
        if not plan.given and (surprised or self.seen >= self.next_search):
            self._search(self._pooled(batch, plan.k), plan)
        elif len(self.kept) > _MOST_PIECES:
            self._pooled(batch, plan.k)

    def _pull(self, run: LocalRun, masses: Floats) -> None:
        # The past counts half: it was assigned under worse centres.
        weights = (self.masses / 2 + masses)[:, None]
        pull = run.totals(slice(MASS)) - masses[:, None] * (self.centres - run.rows.origin)
        self.centres = self.centres + pull / np.where(weights > 0, weights, 1)
        self.masses = self.masses + masses

    def _keep(self, batch: LocalRows, errors: Floats, size: int) -> None:
        """Sample the batch, far rows first."""
        need = 1 + (errors / self.error if self.error else np.where(errors > 0, np.inf, 0))
        chances = np.minimum(need * (size / self.seen), 1)
        drawn = np.flatnonzero(self.rng.random(batch.count) < chances)
        self.kept.append((batch.X[drawn], batch.weigh(1 / chances)[drawn]))

    def _pooled(self, batch: LocalRows, k: int) -> LocalRows:
        """The sample in one piece, thinned if it has grown."""
        pooled = stack(self.kept, batch)
        pooled = sample(local_rows(pooled.X, pooled.weights), summary_size(k), self.rng)
        self.kept = [(pooled.X, pooled.weights)]
        return pooled

    def _search(self, pooled: LocalRows, plan: Plan) -> None:
        seeder = Seeder(pooled, plan.k, self.rng)
        starts = chain([self.centres], plan.starts(seeder))
        best = search(seeder, starts, rough_pace(pooled, plan.iterations))[0]
        _, now = labels_and_inertia(pooled.X, self.centres, pooled.weights)
        found = best.inertia / pooled.unit / pooled.unit
        # A fit flatters itself on its own sample, by about this much.
        flattery = 2.5 * plan.k / pooled.count if pooled.count < self.seen else 0
        if found < now * (1 - min(flattery, 0.05)):
            self.centres, self.masses = best.by_size(pooled)
        self.error = min(now, found) / pooled.weights.sum()
        self.next_search = self.seen * _GROWTH
