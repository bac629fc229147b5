"""`covey.KMeans`: scikit-learn's interface over Covey's engine."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self, TypeVar, get_args

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.cluster import KMeans as PlainKMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import assert_all_finite, check_is_fitted

from covey.arrays import Floats, float_type
from covey.clustering import nearest
from covey.clustering.kmeans.cosine import Metric, unit_length, zero_rows
from covey.clustering.kmeans.fit import KMeansFit, fit_rows
from covey.clustering.kmeans.inputs import local_rows
from covey.clustering.kmeans.lloyd import Effort, KMeansPlan
from covey.clustering.kmeans.rows import NotFiniteError, Run
from covey.clustering.kmeans.stream import Stream
from covey.estimators.checks import (
    check_parameters,
    check_rows,
    check_weights,
    is_dask,
    rows_to_fit,
)
from covey.kernels.pool import thread_count

T = TypeVar("T")

_FITTED = ["cluster_centers_", "labels_", "inertia_", "n_iter_"]
_FITTED += ["n_features_in_", "feature_names_in_", "_n_features_out"]


class BaseKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """The methods that `KMeans` and `MiniBatchKMeans` share."""

    # These also serve pickles that were made before the two parameters existed.
    metric: Metric = "euclidean"
    effort: Effort = "medium"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        check_parameters(self)
        X = check_rows(self, X, reset=True)
        seed = seed_from(self.random_state)
        fit, count = self._naming_bad_values(X, partial(self._fit_rows, X, sample_weight, seed))
        _warn_of_empty_clusters(fit)
        self._set_centres(fit.centres, X)
        self.labels_ = _labels(X, fit.centres, self.metric) if fit.labels is None else fit.labels
        self.inertia_, self.n_iter_ = fit.inertia, fit.iterations
        self._stream = Stream.after(fit, count, seed)
        return self

    def _fit_rows(self, X: Any, weights: Any, seed: int) -> tuple[KMeansFit, int]:
        rows = rows_to_fit(X, weights)
        return fit_rows(rows, plan_for(self, X, rows.count), seed), rows.count

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch. `labels_` and `inertia_` then describe that batch.

        Batches may come in any order: the estimator keeps a bounded sample, which is not pickled.
        Cluster numbers can change from one call to the next, unless you gave the centres.
        """
        first = not hasattr(self, "_stream")
        if first:
            check_parameters(self)
        X = check_rows(self, X.compute() if is_dask(X) else X, reset=first)
        weights = check_weights(sample_weight, X)
        self._naming_bad_values(X, partial(self._learn, X, weights, first))
        self.n_iter_ = 1 if first else self.n_iter_ + 1
        return self

    def _learn(self, X: Any, weights: Any, first: bool) -> None:
        spherical = self.metric == "cosine"
        X = unit_length(X) if spherical else X
        if first:
            batch, seed = local_rows(X, weights, spherical=spherical), seed_from(self.random_state)
            plan = plan_for(self, X, batch.count)
            # A harder search waits for more rows than one batch.
            fit = fit_rows(batch, replace(plan, effort="low"), seed)
            self._stream = Stream.begin(fit, batch, seed)
            self.labels_, self.inertia_ = fit.labels, fit.inertia
        else:
            centres = np.asarray(self.cluster_centers_)
            self._stream.follow(centres, self.n_clusters)
            batch = local_rows(X, weights, near=centres, spherical=spherical)
            self.labels_, self.inertia_ = self._stream.add(batch, plan_for(self, X))
            if spherical:
                self.labels_[zero_rows(X)] = 0
        self._set_centres(self._stream.centres, X)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight)._transform(X)

    def predict(self, X: Any) -> Any:
        """Return the number of each row's nearest centre."""
        X, centres = self._checked(X)
        return self._naming_bad_values(X, partial(_labels, X, centres, self.metric))

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each centre."""
        return self._transform(X)

    def _transform(self, X: Any) -> Any:
        X, centres = self._checked(X)
        measure = _remote().lazy_distances if is_dask(X) else nearest.distances_to
        return self._naming_bad_values(X, partial(measure, X, centres, self.metric))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of X about the fitted centres."""
        X, centres = self._checked(X)
        if is_dask(X):
            return -_remote().total_inertia(X, centres, sample_weight, self.metric)
        weights = check_weights(sample_weight, X)
        measure = partial(nearest.labels_and_inertia, X, centres, weights, self.metric)
        return -self._naming_bad_values(X, measure)[1]

    def _tolerance(self) -> float:
        return float(self.tol)

    def _checked(self, X: Any) -> tuple[Any, Any]:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        X, centres = check_rows(self, X, reset=False), np.asarray(self.cluster_centers_)
        if centres.shape[1:] != X.shape[1:] or not len(centres):  # Programs do replace them.
            raise ValueError(f"cluster_centers_ has shape {centres.shape}, but X has {X.shape}.")
        return X, centres

    def _naming_bad_values(self, X: Any, work: Callable[[], T]) -> T:
        """Return `work()`, and let scikit-learn word the error if it meets NaN or infinity."""
        try:
            return work()
        except NotFiniteError as error:
            fault = error
        if not is_dask(X):
            assert_all_finite(X, estimator_name=type(self).__name__, input_name="X")
        raise fault

    def _set_centres(self, centres: Any, X: Any) -> None:
        self.cluster_centers_ = centres.astype(float_type(X))
        self._n_features_out = len(centres)


class KMeans(BaseKMeans, PlainKMeans):
    """Exact k-means, with scikit-learn's parameters, attributes and methods.

    It takes arrays, frames, sparse matrices, memory-mapped arrays, and Dask arrays and frames.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable
        Centres that you give keep their order. Otherwise clusters are numbered by falling size.
    n_init : "auto" or int, default="auto"
        "auto" searches for a better optimum than restarts find. A number, or centres that you
        give, means plain Lloyd runs, as in scikit-learn.
    max_iter : int, default=300
        The most iterations in one run.
    tol : float, default=1e-4
        A run ends when the centres' squared shifts sum to this times the mean column variance.
    verbose : int, default=0
    random_state : int, RandomState or None, default=None
        One seed gives the same bits on any number of threads.
    copy_x : bool, default=True
        Has no effect: X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both give Lloyd's result, and Covey chooses how to reach it.
    metric : {"euclidean", "cosine"}, default="euclidean"
        With "cosine", rows and centres are scaled to unit length first (spherical k-means).
    effort : {"low", "medium", "high"}, default="medium"
        How hard the search works. It has no effect on plain Lloyd runs.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre in float64; a lazy array for Dask input.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.
    n_iter_ : int
        Iterations of the final run on all rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Set when X has column names that are all strings.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PlainKMeans._parameter_constraints,
        "metric": [StrOptions(set(get_args(Metric)))],
        "effort": [StrOptions(set(get_args(Effort)))],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: Any = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: Metric = "euclidean",
        effort: Effort = "medium",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.effort = effort

    def to_sklearn(self) -> Any:
        """Return a copy that is a plain `sklearn.cluster.KMeans`, for ONNX, MLflow and the like.

        Under the cosine metric it predicts the same labels. Its `transform` and `score` need rows
        of unit length.
        """
        check_is_fitted(self, "cluster_centers_")
        plain = PlainKMeans()
        plain.set_params(**{name: deepcopy(getattr(self, name)) for name in plain.get_params()})
        for name in _FITTED:
            if hasattr(self, name):
                setattr(plain, name, deepcopy(getattr(self, name)))
        plain.labels_, plain._n_threads = np.asarray(plain.labels_), thread_count()
        return plain


def _remote() -> Any:
    from covey.distributed import kmeans  # Dask is an extra.

    return kmeans


def _labels(X: Any, centres: Any, metric: Metric) -> Any:
    return (_remote().lazy_labels if is_dask(X) else nearest.nearest_centres)(X, centres, metric)


def _warn_of_empty_clusters(fit: KMeansFit) -> None:
    found, asked = np.count_nonzero(fit.sizes > 1e-12 * fit.sizes.max()), len(fit.sizes)
    if found < asked:
        warnings.warn(
            f"Number of distinct clusters ({found}) found smaller than n_clusters ({asked}). "
            f"Possibly due to duplicate points in X. It may have only {found} distinct rows.",
            ConvergenceWarning,
            stacklevel=3,
        )


# From parameters to a plan ------------------------------------------------------------------------


_CALLABLE_RESTARTS = 10  # scikit-learn's meaning of n_init="auto" for a callable


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)  # Building a RandomState takes as long as a small Lloyd run.
    return int(check_random_state(random_state).randint(2**31 - 1))


def plan_for(estimator: Any, X: Any, count: int | None = None) -> KMeansPlan:
    """Return the plan for X, which has `count` rows. A later batch of any size passes None."""
    k, init = int(estimator.n_clusters), estimator.init
    if count is not None and count < k:
        raise ValueError(f"n_samples={count} should be >= n_clusters={k}.")
    if k == 1 and getattr(estimator, "algorithm", None) == "elkan":
        message = (
            "algorithm='elkan' doesn't make sense for a single cluster. Using 'lloyd' instead."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=5)
    return KMeansPlan(
        k,
        estimator.metric,
        estimator.effort,
        restarts=_restarts(estimator),
        random_start=isinstance(init, str) and init == "random",
        given=None if isinstance(init, str) else _given_centres(estimator, X),
        iterations=int(estimator.max_iter),
        tolerance=estimator._tolerance(),
        watch=_print_iteration if estimator.verbose else None,
    )


def _restarts(estimator: Any) -> int | None:
    asked = None if estimator.n_init == "auto" else int(estimator.n_init)
    if isinstance(estimator.init, str):
        return asked
    if callable(estimator.init):
        return asked or _CALLABLE_RESTARTS
    if asked not in (None, 1):
        warnings.warn(
            "Explicit initial center position passed: performing only one init in "
            f"{type(estimator).__name__} instead of n_init={asked}.",
            RuntimeWarning,
            stacklevel=6,
        )
    return 1


def _given_centres(estimator: Any, X: Any) -> Callable[[], Floats]:
    k, init = estimator.n_clusters, estimator.init
    state = check_random_state(estimator.random_state) if callable(init) else None

    def centres() -> Floats:
        given = init(X, k, random_state=state) if callable(init) else init
        given = check_array(given, dtype=float_type(X))
        fault = f"The shape of the initial centers {given.shape} does not match the number of"
        if len(given) != k:
            raise ValueError(f"{fault} clusters {k}.")
        if given.shape[1] != X.shape[1]:
            raise ValueError(f"{fault} features of the data {X.shape[1]}.")
        return given

    return centres


def _print_iteration(done: int, run: Run, shift: float, tolerance: float) -> None:
    unscaled = run.rows.unscaled
    if done == 1:
        print("Initialization complete")
    print(f"Iteration {done - 1}, inertia {unscaled(run.inertia())}.")
    if shift == 0:
        print(f"Converged at iteration {done - 1}: strict convergence.")
    elif shift <= tolerance:
        print(
            f"Converged at iteration {done - 1}: center shift {unscaled(shift)} within "
            f"tolerance {unscaled(tolerance)}."
        )
