"""`covey compile`: small jobs that between them call every kernel, and so fill the cache."""

from typing import Any

import numpy as np
from scipy import sparse

import covey
from covey.arrays import Floats
from covey.progress import announce
from covey.transactions.synthetic import synthetic_log

# Rows, columns and clusters. The search and the screen each differ by the size of the problem.
_SHAPES = [(300, 3, 3), (30_000, 3, 8), (30_000, 12, 8), (6_000, 200, 40), (30_000, 12, 300)]


def compile_kernels() -> None:
    """Run each method on each kind of array."""
    for kind in (np.float64, np.float32):
        announce(f"Compiling k-means for {kind.__name__}")
        for rows, columns, k in _SHAPES:
            _use_kmeans(_groups(rows, columns).astype(kind), k)
        texts = sparse.random(600, 3_000, 0.005, "csr", kind, random_state=0)
        _use_kmeans(texts, 5)
        _use_kmeans(texts[:, ::-1], 5)  # A vectoriser leaves the entries of a row unsorted.
        announce(f"Compiling the other methods for {kind.__name__}")
        for rows, columns in [(300, 2), (6_000, 2), (300, 40)]:
            _use_relatives(_groups(rows, columns).astype(kind))
    announce("Compiling the segmentation")
    results = [covey.segment(synthetic_log(3_000))]
    for method in ("auto", "density", "dbscan", "hierarchical"):
        results.append(covey.segment(_groups(1_000, 3), method=method))
    for result in results:
        _ = result.means, result.summary  # Each is worked out on first use.


def _groups(rows: int, columns: int) -> Floats:
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=8, size=(4, columns))
    return centres[np.arange(rows) % 4] + rng.normal(size=(rows, columns))


def _use_kmeans(X: Any, k: int) -> None:
    for options in ({}, {"n_init": 1}, {"metric": "cosine"}):
        model = covey.KMeans(k, random_state=0, **options).fit(X)
        model.predict(X)
        model.transform(X[:100])
        model.score(X)
    covey.KMeans(k, random_state=0).partial_fit(X).partial_fit(X)


def _use_relatives(X: Floats) -> None:
    covey.DBSCAN(1.0).fit(X)
    for linkage in ("ward", "single", "average"):
        labels = covey.AgglomerativeClustering(4, linkage=linkage).fit_predict(X)
    covey.silhouette_score(X, labels)
