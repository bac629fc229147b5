"""`KMeans(k)` and `MiniBatchKMeans(k)` beside the same calls in scikit-learn, on real data."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import cluster, datasets

import covey
from benchmarks import real
from benchmarks.harness import Row, Timing
from benchmarks.mixtures import against, overlapping

_LARGE = 50_000  # From this many rows, the target is higher


def _cases():
    """Yield each data set's name, its rows and the values of k."""
    yield "iris", datasets.load_iris().data, [3]
    yield "overlapping groups", overlapping(300, 4, 5, seed=11), [5]
    yield "breast cancer", datasets.load_breast_cancer().data, [2]
    yield "digits", datasets.load_digits().data, [10, 50]
    if real.public_folder():
        yield "sipu/a3", real.shape("sipu/a3"), [50]
        yield "credit cards", real.credit_cards(), [7, 30]
    yield "noise", np.random.default_rng(0).normal(size=(300, 20_000)), [4]
    yield "token vectors", real.token_vectors(2_000), [10]
    yield "token vectors", real.token_vectors(5_000, 50), [500]
    yield "sparse texts", real.sparse_texts(5_000), [8]
    yield "sparse word counts", real.word_counts(3_000), [30]
    yield "sparse texts", real.sparse_texts(60_000), [20]
    yield "blobs far apart", datasets.make_blobs(60_000, 50, centers=10, random_state=0)[0], [10]
    yield "photograph", real.photograph(), [16, 256]
    yield "token vectors", real.token_vectors(65_536, 8), [256]
    yield "token vectors", real.token_vectors(50_000), [100]
    yield "text vectors", real.pooled_vectors(60_000), [20]


def _over_seeds(fit, budget=0.5):
    """Return the median time and the mean inertia of `fit(seed)`, over 3 to 30 seeds."""
    time.sleep(0.15)  # BLAS and OpenMP threads spin for a while after the previous work.
    seconds, inertias = [], []
    while len(seconds) < 3 or (len(seconds) < 30 and sum(seconds) < budget):
        start = time.perf_counter()
        inertias.append(fit(len(seconds)))
        seconds.append(time.perf_counter() - start)
    return Timing(np.median(seconds), np.mean(inertias))


def _row(kind, work, fit, estimator, target):
    """Return the row for `fit(class, seed)`, with the class of that name from each library."""
    ours, theirs = (partial(fit, getattr(library, estimator)) for library in (covey, cluster))
    ours(0)  # Compiles
    own, peer = _over_seeds(ours), _over_seeds(theirs)
    quality = against(own.result, peer.result)
    return Row(work, own.seconds, "scikit-learn's default", peer.seconds, target, quality, kind)


def _fit(X, k, estimator, seed):
    return estimator(k, random_state=seed).fit(X).inertia_


def _stream(X, k, batch, estimator, seed):
    """Return the inertia of the last batch, after all have been learnt."""
    model = estimator(k, random_state=seed)
    for start in range(0, X.shape[0] - batch + 1, batch):
        model.partial_fit(X[start : start + batch])
    return model.inertia_


def _shape(name, X):
    return f"{name}, {X.shape[0]:,} x {X.shape[1]:,}"


def _layout(X):
    return "dense" if isinstance(X, np.ndarray) else "sparse"


def rows() -> Iterator[Row]:
    for name, X, ks in _cases():
        size, target = ("from", 5) if X.shape[0] >= _LARGE else ("under", 1.5)
        kind = f"`KMeans(k)`, {size} {_LARGE:,} {_layout(X)} rows"
        for k in ks:
            work = f"`KMeans({k})`, {_shape(name, X)}"
            yield _row(kind, work, partial(_fit, X, k), "KMeans", target)
    pixels = np.random.default_rng(0).permutation(real.photograph())
    for name, X, k in [
        ("photograph", pixels, 16),
        ("text vectors", real.pooled_vectors(60_000), 20),
        ("sparse texts", real.sparse_texts(60_000), 20),
    ]:
        work = f"`MiniBatchKMeans({k})`, {_shape(name, X)}"
        yield _row("`MiniBatchKMeans.fit`", work, partial(_fit, X, k), "MiniBatchKMeans", 2)
        for batch in (1024, 10_000):
            stream = partial(_stream, X, k, batch)
            kind = f"`MiniBatchKMeans.partial_fit`, {_layout(X)}"
            yield _row(kind, f"{work}, `partial_fit` of {batch:,}", stream, "MiniBatchKMeans", 2)


def _with_far_groups():
    X = overlapping(100_000, 8, 10)
    X[:50] += np.repeat(np.random.default_rng(0).normal(size=(5, 8)) * 100, 10, axis=0)
    return X


def quality() -> Iterator[tuple[str, str, str]]:
    """Compare `n_init=1`, which seeds from a sample, with seeding from all rows."""
    for name, X, k in [
        ("photograph", real.photograph()[::3].copy(), 16),
        ("token vectors", real.token_vectors(50_000, 8), 32),
        ("five far groups of ten rows", _with_far_groups(), 15),
    ]:
        sampled, whole = [], []
        for seed in range(30):
            sampled.append(covey.KMeans(k, n_init=1, random_state=seed).fit(X).inertia_)
            start, _ = covey.kmeans_plusplus(X, k, random_state=seed)
            whole.append(covey.KMeans(k, init=start).fit(X).inertia_)
        ratios = np.array(sampled) / whole
        result = f"inertia {ratios.mean() - 1:+.2%}, standard error {ratios.std() / 30**0.5:.2%}"
        measure = f"`n_init=1` against seeding from all rows: {name}"
        yield measure, result, "no higher"
