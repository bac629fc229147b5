"""Thirty Lloyd iterations from the same centres, as whole `fit` calls, beside every peer."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import faiss
import numpy as np
import superkmeans
from sklearn import cluster

import covey
from benchmarks.harness import Row, in_turns
from benchmarks.mixtures import against, overlapping
from covey.arrays import Floats

_ITERATIONS = 30
_CASES = [
    (1_000_000, 3, 8, np.float64, 4),
    (200_000, 16, 32, np.float64, 4),
    (100_000, 64, 100, np.float64, 4),
    (50_000, 384, 256, np.float32, 2),
    (100_000, 2, 1000, np.float64, 2),
    (5_000, 2000, 10, np.float32, 1),
]


def _fit(estimator: Any, X: Floats, k: int, **options: Any) -> Any:
    return estimator(k, init=X[:k], n_init=1, max_iter=_ITERATIONS, tol=0, **options).fit(X)


def _faiss(X: Floats, k: int) -> None:
    model = faiss.Kmeans(X.shape[1], k, niter=_ITERATIONS, max_points_per_centroid=len(X))
    model.train(np.asarray(X, np.float32), init_centroids=np.asarray(X[:k], np.float32))


def _superkmeans(X: Floats, k: int) -> None:
    """It takes no starting centres, so only its time compares."""
    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    model = superkmeans.SuperKMeans(
        k, X.shape[1], hierarchical=False, iters=_ITERATIONS, early_termination=False, **every_row
    )
    model.train(np.asarray(X, np.float32))


def _peers() -> dict[str, Callable[[Floats, int], Any]]:
    peers = {
        "scikit-learn": partial(_fit, cluster.KMeans),
        "scikit-learn (Elkan)": partial(_fit, cluster.KMeans, algorithm="elkan"),
        "faiss": _faiss,
        "SuperKMeans": _superkmeans,
    }
    if find_spec("sklearnex"):  # It exists only for x86.
        from sklearnex.cluster import KMeans

        peers["scikit-learn-intelex"] = partial(_fit, KMeans)
    return peers


def rows() -> Iterator[Row]:
    for count, columns, k, dtype, target in _CASES:
        X = overlapping(count, columns, k).astype(dtype)
        _fit(covey.KMeans, X, k)  # Compiles
        fits = {"Covey": partial(_fit, covey.KMeans), **_peers()}
        ours, *others = in_turns(*(partial(fit, X, k) for fit in fits.values()), budget=0.7)
        peers = dict(zip(_peers(), others, strict=True))
        fastest, usual = min(peers, key=lambda name: peers[name].seconds), peers["scikit-learn"]
        quality = against(ours.result.inertia_, usual.result.inertia_)
        quality += f"; {usual.seconds / ours.seconds:.1f}x scikit-learn"
        work = f"30 Lloyd iterations, {count:,} x {columns} {np.dtype(dtype)}, k={k}"
        yield Row(
            work,
            ours.seconds,
            fastest,
            peers[fastest].seconds,
            target,
            quality,
            "30 Lloyd iterations",
        )
