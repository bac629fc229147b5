"""The default fit, `predict`, `transform` and `partial_fit` beside their scikit-learn twins."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from bkmeans import BKMeans
from scipy import sparse
from sklearn import cluster

import covey
from benchmarks.harness import Row, in_turns, timed
from benchmarks.mixtures import against, overlapping, skewed
from covey.kernels import pool

_SHAPES = {"sipu/a1": 20, "sipu/a3": 50, "sipu/s4": 15, "sipu/unbalance": 8, "sipu/birch1": 100}
_SHAPES |= {"uci/yeast": 10, "uci/statlog": 7, "uci/ecoli": 8}


def _documents(count: int, words: int, topics: int) -> Any:
    rng = np.random.default_rng(0)
    shifts = rng.integers(topics, size=(count, 1)) * 997 * (rng.random((count, 40)) < 0.5)
    columns = ((rng.zipf(1.1, (count, 40)) + shifts) % words).ravel().astype(np.int32)
    lines = np.arange(columns.size, dtype=np.int32) // 40
    return sparse.csr_array((np.ones(columns.size), (lines, columns)), (count, words)).sign()


def _default_fit(name: str, X: Any, k: int, target: float, weights: Any = None) -> Row:
    ours, peer = covey.KMeans(k, random_state=0), cluster.KMeans(k, n_init=10, random_state=0)
    ours.fit(X, sample_weight=weights)  # Compiles
    own, other = (timed(partial(m.fit, X, sample_weight=weights), 9, 1.5) for m in (ours, peer))
    work = f"Default fit, {X.shape[0]:,} x {X.shape[1]:,}{name}, k={k}"
    quality = against(ours.inertia_, peer.inertia_)
    peer_name, kind = "scikit-learn, n_init=10", "`KMeans(k)`, synthetic"
    return Row(work, own.seconds, peer_name, other.seconds, target, quality, kind)


def _default_fits() -> Iterator[Row]:
    yield _default_fit("", overlapping(300, 4, 5, seed=11), 5, 3)
    for count, columns, k in [
        (50_000, 3, 8),
        (1_000_000, 3, 8),
        (200_000, 16, 32),
        (100_000, 64, 100),
    ]:
        yield _default_fit("", overlapping(count, columns, k, seed=11), k, 10)
    yield _default_fit(" skewed", skewed(50_000, 10, seed=11), 6, 10)
    yield _default_fit(" rounded", overlapping(200_000, 3, 8, seed=12).round(), 8, 10)
    weights = np.random.default_rng(0).lognormal(size=100_000)
    yield _default_fit(" weighted", overlapping(100_000, 8, 12, seed=13), 12, 10, weights)
    yield _default_fit(" sparse", _documents(50_000, 20_000, 10), 10, 10)


def _beside_breathing() -> Iterator[Row]:
    folder = os.environ.get("COVEY_DATA")
    for name, k in _SHAPES.items() if folder else ():
        X = np.loadtxt(Path(str(folder), "shapes", f"{name}.data.gz"))
        seeds = range(2 if len(X) > 50_000 else 8)

        def mean_inertia(model: Any, X: Any = X, k: int = k, seeds: range = seeds) -> float:
            return np.mean([model(n_clusters=k, random_state=s).fit(X).inertia_ for s in seeds])

        own, peer = (
            timed(partial(mean_inertia, model), budget=1) for model in (covey.KMeans, BKMeans)
        )
        quality, kind = against(own.result, peer.result), "`KMeans(k)`, published sets"
        times = own.seconds / len(seeds), "bkmeans", peer.seconds / len(seeds)
        yield Row(f"Default fit, {name}, k={k}", *times, 2, quality, kind)


def _applying() -> Iterator[Row]:
    cases = [
        (1, 16, 32),
        (1000, 16, 32),
        (1_000_000, 3, 8),
        (1_000_000, 16, 32),
        (100_000, 30, 3),
        (100_000, 64, 100),
    ]
    for count, columns, k, framed in [*((*case, False) for case in cases), (1, 16, 32, True)]:
        X = overlapping(max(count, 5000), columns, k)
        start, X = X[:k], pd.DataFrame(X).rename(columns=str) if framed else X
        models = [kind(k, init=start).fit(X[:5000]) for kind in (covey.KMeans, cluster.KMeans)]
        for method in ("predict", "transform"):
            calls = [partial(getattr(model, method), X[:count]) for model in models]
            own, peer = in_turns(*calls, repeats=200, budget=0.2)
            gap = np.abs(own.result - peer.result).max()
            work = f"`{method}`, {count:,} x {columns}{' frame' * framed}, k={k}"
            yield Row(
                work,
                own.seconds,
                "scikit-learn",
                peer.seconds,
                2,
                f"differs by {gap:.0e}",
                f"`{method}`",
            )


def _streaming() -> Iterator[Row]:
    for count, columns, k, batch in [(1_000_000, 3, 8, 1024), (1_000_000, 16, 32, 10_000)]:
        X = overlapping(count, columns, k, seed=14)

        def stream(kind: Any, X: Any = X, k: int = k, batch: int = batch) -> Any:
            model = kind(k, random_state=0)
            for start in range(0, len(X), batch):
                model.partial_fit(X[start : start + batch])
            return model

        own, peer = in_turns(
            partial(stream, covey.KMeans), partial(stream, cluster.MiniBatchKMeans)
        )
        work = f"`partial_fit`, {count:,} x {columns} in batches of {batch:,}, k={k}"
        quality = against(own.result.score(X), peer.result.score(X))
        yield Row(
            work, own.seconds, "MiniBatchKMeans", peer.seconds, 2, quality, "`KMeans.partial_fit`"
        )


def rows() -> Iterator[Row]:
    for part in (_default_fits, _beside_breathing, _applying, _streaming):
        yield from part()


def _serial_share(model: Any, X: Any) -> float:
    """The share of a fit's time, on one thread, in tasks that no other thread could share."""
    shared, attempt = [0.0], pool._Job.attempt

    def clocked(job: Any, block: int) -> None:
        start = time.perf_counter()
        attempt(job, block)
        shared[0] += (time.perf_counter() - start) * (job.parent is None)

    covey.set_threads(16)
    model.fit(X)
    # The pool believes in many threads but wakes none, so the caller does every task in turn.
    with (
        patch.object(pool._Workers, "invite", lambda *_: None),
        patch.object(pool._Job, "attempt", clocked),
    ):
        seconds = timed(partial(model.fit, X), repeats=1).seconds
    covey.set_threads(None)
    return 1 - shared[0] / seconds


def quality() -> Iterator[tuple[str, str, str]]:
    shares = []
    for count, columns, k in [(1_000_000, 3, 8), (1_000_000, 16, 32), (100_000, 64, 100)]:
        X = overlapping(count, columns, k)
        shares.append(_serial_share(covey.KMeans(k, init=X[:k], max_iter=30, tol=0), X))
        shares.append(_serial_share(covey.KMeans(k, random_state=0), X))
    span = f"{min(shares):.0%} to {max(shares):.0%}"
    yield "Share of a large fit that other threads cannot take", span, "under 10%"
