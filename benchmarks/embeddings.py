"""A thousand centres on embeddings, beside ten iterations of each peer on all rows."""

from collections.abc import Iterator
from functools import partial

import faiss
import superkmeans
from sklearn import cluster

import covey
from benchmarks import real
from benchmarks.harness import Row, timed
from benchmarks.mixtures import against
from covey.clustering.kmeans.rows import UNWEIGHTED
from covey.clustering.nearest import labels_and_inertia

_ITERATIONS = 10
_AS_GOOD = 1.002  # A peer within this factor of faiss's inertia counts as reaching it


def _faiss(X, k):
    model = faiss.Kmeans(X.shape[1], k, niter=_ITERATIONS, max_points_per_centroid=len(X))
    model.train(X)
    return model.centroids


def _scikit_learn(X, k):
    model = cluster.KMeans(k, init="random", n_init=1, max_iter=_ITERATIONS, random_state=0)
    return model.fit(X).cluster_centers_


def _superkmeans(X, k, **options):
    return superkmeans.SuperKMeans(k, X.shape[1], **options).train(X)


def _peers(X):
    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    return {
        "faiss, 10 iterations": _faiss,
        "scikit-learn, 10 iterations": _scikit_learn,
        "SuperKMeans, 10 iterations": partial(
            _superkmeans, hierarchical=False, iters=_ITERATIONS, **every_row
        ),
        "SuperKMeans, hierarchical": partial(_superkmeans, hierarchical=True),
    }


def compare(name, X, k) -> Iterator[Row]:
    """Yield the rows for the default fit, for low effort, and against the quickest rough peer."""
    covey.KMeans(1024, tol=1e-6).fit(X[:20_000])  # Compiles
    seconds, inertias = {}, {}
    for peer, fit in _peers(X).items():
        run = timed(partial(fit, X, k), repeats=1)
        seconds[peer], inertias[peer] = (
            run.seconds,
            labels_and_inertia(X, run.result, UNWEIGHTED)[1],
        )
    reference = "faiss, 10 iterations"
    as_good = [peer for peer in seconds if inertias[peer] <= inertias[reference] * _AS_GOOD]
    fits = {
        effort: timed(partial(covey.KMeans(k, effort=effort, random_state=0).fit, X), repeats=1)
        for effort in ("medium", "low")
    }
    for effort, peer, target, kind in [
        ("medium", reference, 1, "Embeddings, k from 1,024"),
        ("low", min(as_good, key=seconds.get), 4, "The same at low effort"),
        ("low", "SuperKMeans, hierarchical", None, "The same, against a rougher peer"),
    ]:
        call = f"`KMeans({k})`" if effort == "medium" else f'`KMeans({k}, effort="low")`'
        work = f"{call}, {name}, {len(X):,} x {X.shape[1]}"
        quality = against(fits[effort].result.inertia_, inertias[peer])
        yield Row(work, fits[effort].seconds, peer, seconds[peer], target, quality, kind)


def rows() -> Iterator[Row]:
    X = real.pooled_vectors(100_000)
    yield from compare("token vectors", real.token_vectors(100_000), 1024)
    yield from compare("text vectors", X, 1024)
    covey.KMeans(100, metric="cosine").fit(X[:10_000])  # Compiles
    cosine, euclidean = (
        timed(partial(covey.KMeans(1024, metric=metric, random_state=0).fit, X), repeats=1)
        for metric in ("cosine", "euclidean")
    )
    work = '`KMeans(1024, metric="cosine")`, text vectors, 100,000 x 384'
    yield Row(work, cosine.seconds, "Covey, Euclidean", euclidean.seconds)
