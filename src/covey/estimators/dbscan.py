"""scikit-learn's `DBSCAN`, on Covey's kernels."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import cluster
from sklearn.utils.validation import _check_sample_weight, validate_data

from covey.arrays import Floats, Ints
from covey.clustering.dbscan import dbscan
from covey.clustering.numbering import number_by_size
from covey.kernels.sparse import with_repeats_summed


class DBSCAN(cluster.DBSCAN):
    """Clusters of any shape: dense regions, with the rows between them left as noise.

    The parameters, attributes and partition are those of `sklearn.cluster.DBSCAN`. Clusters are
    numbered by falling size. Euclidean distance on dense data takes linear memory whatever `eps`
    is, and ignores `algorithm`, `leaf_size` and `n_jobs`; anything else runs in scikit-learn.

    Attributes
    ----------
    labels_ : (n_samples,) Each row's cluster, or -1 for noise.
    core_sample_indices_ : (n_core_samples,) The rows with `min_samples` within `eps`.
    components_ : (n_core_samples, n_features) A copy of those rows.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster `X`. A row of weight 2 counts as two rows; `y` is ignored."""
        self._validate_params()
        if sparse.issparse(X):
            X = with_repeats_summed(X)
        data = validate_data(self, X, accept_sparse="csr")
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, data)
        if self._is_euclidean() and not sparse.issparse(data):
            fit = dbscan(data, self.eps, self.min_samples, weights)
            self.labels_, self.core_sample_indices_ = fit.labels, np.flatnonzero(fit.core)
            self.components_ = data.take(self.core_sample_indices_, axis=0)
            return self
        labels = super().fit(X, sample_weight=weights).labels_
        if self.metric == "precomputed":
            data = np.arange(len(labels))[:, None]
        elif sparse.issparse(data):
            data = _centre_ranks(data, labels, weights)
        self.labels_ = number_by_size(data, labels, weights)
        return self

    def _is_euclidean(self) -> bool:
        minkowski = self.metric in ("minkowski", "p") and self.p in (None, 2)
        return (minkowski or self.metric in ("euclidean", "l2")) and not self.metric_params


def _centre_ranks(X: Any, labels: Ints, weights: Floats | None) -> Floats:
    """Return one dense column by which equal-sized clusters sort as their sparse centres would."""
    rows = np.arange(len(labels))
    members = sparse.csr_array(
        (np.ones(len(rows)) if weights is None else weights, (labels + 1, rows))
    )
    sums = sparse.lil_array(members @ X)

    def key(number: int) -> list[tuple[float, ...]]:
        entries = zip(sums.rows[number], sums.data[number], strict=True)
        return [*((np.sign(x), -np.sign(x) * column, x) for column, x in entries if x), (0,)]

    return np.argsort(sorted(range(sums.shape[0]), key=key))[labels + 1, None].astype(np.float64)
