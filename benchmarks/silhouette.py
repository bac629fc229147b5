"""The exact silhouette and `choose_k` beside scikit-learn."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import cluster, metrics

import covey
from benchmarks.harness import Row, timed
from benchmarks.mixtures import overlapping
from covey.arrays import Floats

_KS = range(2, 11)
_SAMPLED = 10_000


def _textbook_loop(X: Floats, sample_size: int | None = None) -> list[float]:
    fits = (cluster.KMeans(k, n_init=10, random_state=0).fit(X) for k in _KS)
    return [metrics.silhouette_score(X, fit.labels_, sample_size=sample_size) for fit in fits]


def rows() -> Iterator[Row]:
    for count, columns, target in [(300, 4, 1), (50_000, 3, 100), (20_000, 64, 5)]:
        X = overlapping(count, columns, 8)
        labels = covey.KMeans(8, random_state=0).fit_predict(X)
        own, peer = (timed(partial(m.silhouette_samples, X, labels), 9) for m in (covey, metrics))
        gap = f"every row within {np.abs(own.result - peer.result).max():.0e}"
        work = f"Exact silhouette, {count:,} x {columns}"
        yield Row(work, own.seconds, "scikit-learn", peer.seconds, target, gap, "Exact silhouette")

    X = overlapping(50_000, 3, 5, seed=1)
    own, peer = timed(partial(covey.choose_k, X, _KS)), timed(partial(_textbook_loop, X))
    gap = np.abs(own.result.table["silhouette"].to_numpy() - peer.result).max()
    quality = f"k={own.result.k}, peer k={_KS[np.argmax(peer.result)]}; scores within {gap:.3f}"
    work = "`choose_k` from 2 to 10, 50,000 x 3, estimated silhouettes"
    yield Row(work, own.seconds, "scikit-learn loop, exact silhouettes", peer.seconds, 200, quality)
    peer = timed(partial(_textbook_loop, X, _SAMPLED))
    sampled = f"scikit-learn loop, silhouettes of {_SAMPLED:,} rows"
    yield Row(work, own.seconds, sampled, peer.seconds, 2, f"peer k={_KS[np.argmax(peer.result)]}")
