"""The silhouette and the choice of k, for any input that scikit-learn takes."""

import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any, get_args

import numpy as np
from scipy import sparse
from sklearn import metrics
from sklearn.utils import check_array, check_random_state, check_X_y

from covey.arrays import Floats
from covey.clustering.kmeans.cosine import Metric, unit_length
from covey.errors import OptionError
from covey.estimators.checks import float_types
from covey.kernels.sparse import with_repeats_summed
from covey.validation import choice
from covey.validation.silhouette import silhouettes

_OURS: dict[str, Metric] = {"euclidean": "euclidean", "l2": "euclidean", "cosine": "cosine"}


def silhouette_samples(X: Any, labels: Any, *, metric: Any = "euclidean", **kwds: Any) -> Floats:
    """Return each row's exact silhouette, in linear memory. -1 is a label like any other.

    Metrics other than Euclidean and cosine go to scikit-learn.
    """
    X = with_repeats_summed(X) if sparse.issparse(X) else X
    if not (isinstance(metric, str) and metric in _OURS and kwds.keys() <= {"n_jobs"}):
        return metrics.silhouette_samples(X, labels, metric=metric, **kwds)
    X, labels = check_X_y(X, labels, accept_sparse="csr")
    names, numbers = np.unique(labels, return_inverse=True)
    if not 1 < len(names) < len(numbers):
        raise ValueError(
            f"Number of labels is {len(names)}. Valid values are 2 to n_samples - 1 (inclusive)"
        )
    values = silhouettes(X, numbers, _OURS[metric])
    return values.astype(np.float32) if X.dtype == np.float32 else values


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    **kwds: Any,
) -> float:
    """Return the mean silhouette: exact, or on `sample_size` rows plus any cluster missed."""
    if sample_size is not None:
        if not isinstance(sample_size, Integral) or sample_size < 1:
            raise ValueError(f"sample_size must be 1 or more, or None; got {sample_size!r}.")
        X, labels = check_X_y(X, labels, accept_sparse="csr")
        order = check_random_state(random_state).permutation(len(labels))
        drawn, weights = _sample_every_cluster(labels[order], sample_size)
        rows = order[drawn]
        X = X[rows][:, rows] if metric == "precomputed" else X[rows]
        values = silhouette_samples(X, labels[rows], metric=metric, **kwds)
        return float(np.average(values, weights=weights))
    return float(silhouette_samples(X, labels, metric=metric, **kwds).mean(dtype=np.float64))


def _sample_every_cluster(labels: Any, size: int) -> tuple[Any, Floats]:
    """Return the first `size` rows and a few of each cluster that they miss, with weights."""
    _, numbers, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    drawn, weights = [np.arange(min(size, len(labels)))], [np.ones(min(size, len(labels)))]
    for missed in np.setdiff1d(np.arange(len(sizes)), numbers[:size]):
        drawn.append(np.flatnonzero(numbers == missed)[:2])
        share = sizes[missed] / len(labels) * size
        weights.append(np.full(len(drawn[-1]), share / len(drawn[-1])))
    return np.concatenate(drawn), np.concatenate(weights)


def choose_k(
    X: Any, ks: Iterable[int] = range(2, 11), *, seed: int = 0, metric: Metric = "euclidean"
) -> choice.KChoice:
    """Fit each k on X as given, and report the silhouette's peak and the inertia's elbow.

    Above 12,000 rows the Euclidean silhouette is estimated, with its standard error in the table.
    """
    if metric not in get_args(Metric):
        raise OptionError(f"metric must be 'euclidean' or 'cosine'; got {metric!r}.")
    X = check_array(X, accept_sparse="csr", dtype=float_types(X), order="C")
    X = with_repeats_summed(X) if sparse.issparse(X) else X
    asked = sorted(set(ks))
    if not all(isinstance(k, Integral) and k >= 1 for k in asked) or max(asked, default=0) < 2:
        raise OptionError(f"ks must be whole numbers from 1 up, one of them above 1; got {asked}.")
    most = min(X.shape[0] - 1, _distinct_rows(X, asked[-1], metric))
    possible = [int(k) for k in asked if k <= most]
    reason = f"X has too few distinct rows for more than {most} clusters"
    if max(possible, default=0) < 2:
        raise OptionError(f"{reason}. Give more rows, or smaller values in ks.")
    if len(possible) < len(asked):
        warnings.warn(f"The range of k is capped at {possible[-1]}: {reason}.", stacklevel=2)
    chosen = choice.choose_k(X, possible, seed=seed, metric=metric)
    if len(possible) > 2 and chosen.k == possible[-1] < most:
        message = f"The silhouette still rises at k={chosen.k}, the end of the range: widen ks."
        warnings.warn(message, stacklevel=2)
    return chosen


def _distinct_rows(X: Any, enough: int, metric: Metric) -> int:
    """Return the number of rows that the metric tells apart, or any count past `enough`."""
    for some in (X[: 20 * enough], X):
        rows = unit_length(some) if metric == "cosine" else some
        if sparse.issparse(rows):
            rows = rows.multiply(rows != 0).tolil()
            count = len(set(zip(map(tuple, rows.rows), map(tuple, rows.data), strict=True)))
        else:
            count = len(np.unique(rows, axis=0))
        if count > enough:
            break
    return count
