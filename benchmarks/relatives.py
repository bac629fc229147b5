"""DBSCAN and hierarchical clustering beside scikit-learn, fastcluster and the dbscan package."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import dbscan
import fastcluster
import numpy as np
from scipy.cluster.hierarchy import fcluster
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import covey
from benchmarks.harness import Row, timed
from covey.arrays import Floats, Ints

_CLUSTERS = 10
_MIN_SAMPLES = 5


@dataclass(frozen=True)
class _Case:
    rows: int
    columns: int
    peer: str
    target: float | None = 1
    rounded: bool = False  # To whole numbers, which leaves mostly duplicates

    def data(self) -> Floats:
        X = make_blobs(self.rows, self.columns, centers=_CLUSTERS, random_state=0)[0]
        return X.round() if self.rounded else X

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.columns}" + (" whole numbers" if self.rounded else "")


_DBSCAN_BY_EPS = [
    (2, _Case(300, 3, "scikit-learn")),
    (0.3, _Case(50_000, 3, "scikit-learn", 20)),
    (0.15, _Case(1_000_000, 3, "dbscan")),
    (0.5, _Case(1_000_000, 3, "dbscan", rounded=True)),
    (4, _Case(50_000, 20, "scikit-learn")),
    (26.5, _Case(10_000, 384, "scikit-learn")),
]
_LINKAGES = [
    ("ward", _Case(300, 3, "scikit-learn")),
    ("ward", _Case(2_000, 3, "fastcluster", None, rounded=True)),
    ("ward", _Case(50_000, 3, "fastcluster", 4)),
    ("ward", _Case(10_000, 20, "scikit-learn")),
    ("ward", _Case(6_000, 384, "scikit-learn")),
    ("single", _Case(50_000, 3, "scikit-learn", 20)),
    ("single", _Case(50_000, 3, "fastcluster", 4)),
    ("single", _Case(10_000, 20, "scikit-learn")),
    ("complete", _Case(10_000, 3, "fastcluster")),
    ("average", _Case(10_000, 20, "fastcluster")),
]


def rows() -> Iterator[Row]:
    for eps, case in _DBSCAN_BY_EPS:
        ours = covey.DBSCAN(eps, min_samples=_MIN_SAMPLES).fit_predict
        yield _compare(f"DBSCAN, eps {eps}", case, ours, partial(_peer_dbscan, case.peer, eps))
    for method, case in _LINKAGES:
        ours = covey.AgglomerativeClustering(_CLUSTERS, linkage=method).fit_predict
        theirs = partial(_peer_linkage, case.peer, method)
        yield _compare(f"{method.capitalize()} linkage", case, ours, theirs)


def _peer_dbscan(peer: str, eps: float, X: Floats) -> Ints:
    if peer == "dbscan":
        return dbscan.DBSCAN(X, eps, _MIN_SAMPLES)[0]
    # Its threads pay only on large data.
    jobs = -1 if len(X) > 5_000 else None
    return cluster.DBSCAN(eps, min_samples=_MIN_SAMPLES, n_jobs=jobs).fit_predict(X)


def _peer_linkage(peer: str, method: str, X: Floats) -> Ints:
    if peer == "scikit-learn":
        return cluster.AgglomerativeClustering(_CLUSTERS, linkage=method).fit_predict(X)
    link = fastcluster.linkage_vector if method in ("ward", "single") else fastcluster.linkage
    return fcluster(link(X, method), _CLUSTERS, "maxclust")


def _compare(
    work: str, case: _Case, ours: Callable[[Floats], Ints], theirs: Callable[[Floats], Ints]
) -> Row:
    X = case.data()
    ours(X)  # Compiles
    own, peer = timed(lambda: ours(X), repeats=5), timed(lambda: theirs(X), repeats=5, budget=1.5)
    quality = f"ARI {adjusted_rand_score(own.result, peer.result):.3f} with the peer"
    if noise := np.mean(own.result < 0):
        quality += f"; {noise:.0%} noise"
    kind = work.partition(",")[0]
    return Row(f"{work}, {case}", own.seconds, case.peer, peer.seconds, case.target, quality, kind)
