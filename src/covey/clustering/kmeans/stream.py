"""k-means on batches that arrive one at a time and are not kept.

Each batch pulls the centres toward its means, and leaves a few weighted rows in a sample of all
that came. Whenever the stream has grown eightfold, or a batch fits far worse than the earlier ones,
the search runs on that sample. So a poor first batch, or sorted data, does no lasting harm.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.coreset import coreset_size, sample, stack
from covey.clustering.kmeans.fit import KMeansFit, fit_rows
from covey.clustering.kmeans.inputs import local_rows
from covey.clustering.kmeans.lloyd import KMeansPlan
from covey.clustering.kmeans.rows import LocalRows, LocalRun
from covey.clustering.nearest import labels_and_inertia, nearest_centres
from covey.kernels.centres import MASS, move_centres

_GROWTH = 8
_AMORTISED = 40  # At low effort, a search waits for this many times the rows of its sample
_SURPRISE = 1.5  # Times the usual error
_EXCESS = 0.2  # At low effort, surprises must first add up to this share of all the error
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
    excess: float = 0.0  # What batches since the last search had beyond a surprising error

    @classmethod
    def after(cls, fit: KMeansFit, rows: int, seed: int) -> "Stream":
        """Return a stream that goes on from a fit, whose centres stand for the rows that it saw."""
        error = fit.inertia / fit.sizes.sum()
        rng, kept = np.random.default_rng(seed), [(fit.centres, fit.sizes)]
        return cls(fit.centres, fit.sizes, error, rows, rows * _GROWTH, rng, kept)

    @classmethod
    def begin(cls, fit: KMeansFit, batch: LocalRows, seed: int) -> "Stream":
        """Return a stream that goes on from the fit of its first batch."""
        stream = cls.after(fit, batch.count, seed)
        stream.next_search = 3 * batch.count
        few = sample(batch, coreset_size(len(fit.centres)), stream.rng)
        stream.kept = [(few.X.copy(), few.all_weights())]
        return stream

    def __getstate__(self) -> dict[str, Any]:
        """Return the state with the centres in place of the sample, which holds users' rows."""
        return vars(self) | {"kept": [(self.centres, self.masses)]}

    def follow(self, centres: Floats, k: int) -> None:
        """Go on from the centres that the user sees, and may have edited."""
        if not centres.shape == self.centres.shape == (k, centres.shape[-1]):
            raise ValueError(
                f"partial_fit began with centres of shape {self.centres.shape}, but now "
                f"n_clusters={k} and cluster_centers_ has shape {centres.shape}. Call fit, or "
                "start again with a clone."
            )
        if not np.array_equal(centres, self.centres):
            self.masses = self.masses[nearest_centres(centres, self.centres)]
            self.centres = centres.astype(np.float64)

    def add(self, batch: LocalRows, plan: KMeansPlan) -> tuple[Ints, float]:
        """Learn from one more batch. Return its labels and inertia under the new centres."""
        run = batch.start(self.centres)
        run.assign()
        errors = batch.unscaled(run.errors())
        self.seen += batch.count
        self._keep(batch, errors, coreset_size(plan.k))
        self._pull(run)
        if not plan.given and self._should_search(batch, errors, plan):
            self._search(self._pooled(batch, plan.k), plan)
            # Labels must follow the centres as users see them, in the data's type.
            self.centres = self.centres.astype(batch.X.dtype).astype(np.float64)
            return labels_and_inertia(batch.X, self.centres, batch.weights)
        if len(self.kept) > _MOST_PIECES:
            self._pooled(batch, plan.k)
        run.assign()
        return run.labels, batch.unscaled(run.inertia())

    def _should_search(self, batch: LocalRows, errors: Floats, plan: KMeansPlan) -> bool:
        self.excess += self._surprise(batch, errors)
        if plan.effort != "low":
            return self.seen >= self.next_search or self.excess > 0
        is_due = self.seen >= max(self.next_search, _AMORTISED * coreset_size(plan.k))
        return is_due or self.excess > _EXCESS * self.error * self.masses.sum()

    def _surprise(self, batch: LocalRows, errors: Floats) -> float:
        """Return the batch's error beyond what the earlier ones make likely, or zero.

        A few rows may be far by chance, so a hundred usual rows are counted with them.
        """
        mass = batch.all_weights().sum()
        usual = self.error * (mass + 100 * self.masses.sum() / self.seen)
        return max(0.0, float(batch.weigh(errors).sum() - _SURPRISE * usual))

    def _pull(self, run: LocalRun) -> None:
        """Move each centre to the mean of its past and its new rows."""
        past = self.masses / 2  # It counts half, as it was assigned under worse centres.
        self.masses = self.masses + run.totals(MASS)
        run.clusters.tallies[:, :MASS] += past[:, None] * (self.centres - run.rows.origin)
        run.clusters.tallies[:, MASS] += past
        move_centres(run.clusters, 1.0, True)
        self.centres = run.centres

    def _keep(self, batch: LocalRows, errors: Floats, size: int) -> None:
        """Add a sample of the batch to `kept`, favouring rows far from their centres."""
        need = 1 + (errors / self.error if self.error else np.where(errors > 0, np.inf, 0))
        chances = np.minimum(need * (size / self.seen), 1)
        drawn = np.flatnonzero(self.rng.random(batch.count) < chances)
        self.kept.append((batch.X[drawn], batch.weigh(1 / chances)[drawn]))

    def _pooled(self, batch: LocalRows, k: int) -> LocalRows:
        """Return the sample in one piece, thinned if it has grown."""
        pooled = stack(self.kept, batch)
        pooled = local_rows(pooled.X, pooled.weights, spherical=batch.spherical)
        pooled = sample(pooled, coreset_size(k), self.rng)
        self.kept = [(pooled.X, pooled.weights)]
        return pooled

    def _search(self, pooled: LocalRows, plan: KMeansPlan) -> None:
        best = fit_rows(
            pooled, replace(plan, restarts=None, watch=None), int(self.rng.integers(2**62))
        )
        _, now = labels_and_inertia(pooled.X, self.centres, pooled.weights)
        # A fit looks better on its own sample than on all rows, by about this share.
        optimism = 2.5 * plan.k / pooled.count if pooled.count < self.seen else 0
        if best.inertia < now * (1 - min(optimism, 0.05)):
            self.centres, self.masses = best.centres, best.sizes
        self.error = min(now, best.inertia) / pooled.weights.sum()
        self.next_search, self.excess = self.seen * _GROWTH, 0.0
