"""`covey.MiniBatchKMeans`: scikit-learn's interface over a fit to a sample of the rows."""

import warnings
from typing import Any

import numpy as np
from sklearn import cluster

from covey.clustering import nearest
from covey.clustering.kmeans.breathing import MANY_COLUMNS
from covey.clustering.kmeans.fit import KMeansFit, fit_rows
from covey.clustering.kmeans.inputs import local_rows
from covey.clustering.numbering import order_by_size
from covey.estimators.checks import check_weights, is_dask
from covey.estimators.kmeans import BaseKMeans, plan_for

_TOLERANCE = 1e-3
_LEAST_ROWS = 8192
_ROWS_PER_CENTRE = 100  # A mean of so many rows adds about one percent to the inertia
_ROWS_PER_WIDE_CENTRE = 256  # Among many columns, better centres win less of that back


class MiniBatchKMeans(BaseKMeans, cluster.MiniBatchKMeans):
    """Approximate k-means, with the parameters of `sklearn.cluster.MiniBatchKMeans`.

    `fit` runs a short search on a random sample of at least `batch_size` and `init_size` rows,
    and then labels every row exactly. `partial_fit` is that of `covey.KMeans` at low effort.
    `compute_labels`, `max_no_improvement` and `reassignment_ratio` have no effect.
    """

    effort = "low"

    def _fit_rows(self, X: Any, weights: Any, seed: int) -> tuple[KMeansFit, int]:
        if self.init_size is not None and self.init_size < self.n_clusters:
            warnings.warn(
                f"init_size={self.init_size} should be larger than n_clusters={self.n_clusters}. "
                "A larger sample is used.",
                RuntimeWarning,
                stacklevel=4,
            )
        if is_dask(X):
            return super()._fit_rows(X, weights, seed)
        count, weights = X.shape[0], check_weights(weights, X)
        plan = plan_for(self, X, count)
        per_centre = _ROWS_PER_WIDE_CENTRE if X.shape[1] > MANY_COLUMNS else _ROWS_PER_CENTRE
        size = max(_LEAST_ROWS, per_centre * plan.k, self.batch_size, self.init_size or 0)
        if count <= 2 * size:
            return fit_rows(local_rows(X, weights), plan, seed), count
        chances = weights / weights.sum() if len(weights) else None
        drawn = np.sort(np.random.default_rng(seed).choice(count, size, p=chances))
        fit = fit_rows(local_rows(X[drawn]), plan, seed)
        labels, inertia = nearest.labels_and_inertia(X, fit.centres, weights)
        sizes = np.bincount(labels, weights if len(weights) else None, plan.k).astype(np.float64)
        order = np.arange(plan.k) if plan.given else order_by_size(sizes, fit.centres)
        if (np.diff(order) < 0).any():  # Labelled afresh, as a tie goes to the lower number
            labels = nearest.nearest_centres(X, fit.centres[order])
        return KMeansFit(fit.centres[order], labels, sizes[order], inertia, fit.iterations), count

    def _tolerance(self) -> float:
        # In scikit-learn, tol=0 leaves the end to another rule, and does not ask for convergence.
        return float(self.tol) or _TOLERANCE

    @property
    def n_steps_(self) -> int:
        """Iterations of the last run in `fit`, plus the calls to `partial_fit` since."""
        return self.n_iter_
