"""scikit-learn's `AgglomerativeClustering`, on Covey's kernels."""

from typing import Any, Self

import numpy as np
from sklearn import cluster
from sklearn.utils.validation import check_memory, validate_data

from covey.arrays import Floats, Ints
from covey.clustering.linkage import check_linkage, cut, linkage
from covey.clustering.numbering import number_by_size
from covey.errors import OptionError


class AgglomerativeClustering(cluster.AgglomerativeClustering):
    """A hierarchy of clusters, made by merging the nearest two again and again.

    The parameters, attributes and partition are those of `sklearn.cluster.AgglomerativeClustering`.
    Clusters are numbered by falling size. Ward and single linkage take linear memory; complete and
    average take at most 25,000 rows. Other metrics, and `connectivity`, run in scikit-learn.

    Attributes
    ----------
    labels_ : (n_samples,) Each row's cluster.
    linkage_matrix_ : (n_samples - 1, 4) The merges, for `scipy.cluster.hierarchy.dendrogram`.
    children_ : (n_samples - 1, 2) The two clusters of each merge.
    distances_ : (n_samples - 1,) Their heights, given `distance_threshold` or `compute_distances`.
    n_clusters_, n_leaves_, n_connected_components_ : int
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the hierarchy of `X` and cut it. `y` is ignored."""
        self._validate_params()
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise OptionError(
                "Exactly one of n_clusters and distance_threshold has to be set; "
                "set the other to None."
            )
        X = validate_data(self, X, ensure_min_samples=2)
        has_kernel = self.connectivity is None and self.metric in ("euclidean", "l2")
        labels = self._fit_on_kernels(X) if has_kernel else self._fit_in_scikit_learn(X)
        places = np.arange(float(len(X)))[:, None] if self.metric == "precomputed" else X
        self.labels_, self.n_leaves_ = number_by_size(places, labels), len(X)
        self.children_ = self.linkage_matrix_[:, :2].astype(np.intp)
        self.__dict__.pop("distances_", None)  # Those of an earlier fit
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = self.linkage_matrix_[:, 2].copy()
        return self

    def _fit_on_kernels(self, X: Floats) -> Ints:
        matrix = check_memory(self.memory).cache(linkage)(X, self.linkage)
        self.linkage_matrix_, self.n_connected_components_ = matrix, 1
        self.n_clusters_ = self.n_clusters or 1 + int(
            np.sum(matrix[:, 2] >= self.distance_threshold)
        )
        return cut(matrix, self.n_clusters_)

    def _fit_in_scikit_learn(self, X: Floats) -> Ints:
        if self.connectivity is None and self.metric != "precomputed":
            check_linkage(self.linkage, len(X))
        parameters = self.get_params(deep=False) | {"compute_distances": True}
        fit = cluster.AgglomerativeClustering(**parameters).fit(X)
        sizes = [1] * len(X)
        for a, b in fit.children_.tolist():
            sizes.append(sizes[a] + sizes[b])
        self.linkage_matrix_ = np.column_stack([fit.children_, fit.distances_, sizes[len(X) :]])
        self.n_clusters_, self.n_connected_components_ = (
            fit.n_clusters_,
            fit.n_connected_components_,
        )
        return fit.labels_
