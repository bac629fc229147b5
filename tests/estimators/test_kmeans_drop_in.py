import os
import pickle
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray
from scipy import sparse
from sklearn import cluster
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import covey
from covey import KMeans
from tests import naive

X = naive.overlapping(400, 3, 4).round(1)
NAMES = ["a", "b", "c"]

# scikit-learn's own KMeans fails these too: its seeding depends on the order of the rows.
ALSO_FAILED_BY_SCIKIT_LEARN = {
    "check_sample_weight_equivalence_on_dense_data": "seeding depends on row order",
    "check_sample_weight_equivalence_on_sparse_data": "seeding depends on row order",
}

# They are explained in docs/scikit-learn.md. Not every release of scikit-learn has them all.
INTENDED_DIFFERENCES = {
    "test_kmeans_init_auto_with_initial_centroids",
    "test_n_init_auto",
    "test_minibatch_kmeans_init_size",
    "test_minibatch_declared_convergence",
    "test_minibatch_iter_steps",
    "test_cluster_size_1",
    "test_kmeans_plusplus_sparse_int64_indices",
    "test_kmeans_tol_scaled_by_mean_feature_variance",
    "test_kmeans_blas_limited_in_openmp_loop",
}


@parametrize_with_checks(
    [KMeans(2), KMeans(2, n_init=2), KMeans(2, metric="cosine"), covey.MiniBatchKMeans(2)],
    expected_failed_checks=lambda _: ALSO_FAILED_BY_SCIKIT_LEARN,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_scikit_learns_own_tests(tmp_path):
    modules = [
        "sklearn.cluster.tests.test_k_means",
        "sklearn.metrics.cluster.tests.test_unsupervised",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "swap_import", "--pyargs", *modules]
    command += ["-p", "no:cacheprovider", "--tb=short", "-rpfE"]
    folders = [str(Path(__file__).parent), str(Path(covey.__file__).parents[1])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    failed = set(re.findall(r"^(?:FAILED|ERROR) .*?::(\w+)", done.stdout, re.MULTILINE))
    passed = set(re.findall(r"^PASSED .*?::(\w+)", done.stdout, re.MULTILINE))
    assert failed == INTENDED_DIFFERENCES & (failed | passed), done.stdout
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 150


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


@pytest.mark.parametrize(
    "container",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        read_only,
        lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows: rows.astype(">f8"),
        lambda rows: rows.astype(object),
        lambda rows: pd.DataFrame(rows, columns=NAMES),
        lambda rows: pl.DataFrame(rows, schema=NAMES),
        xarray.DataArray,
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_array,
    ],
)
def test_every_container_gives_scikit_learns_answer(container):
    given, weights = container(X), np.arange(len(X)) % 3
    ours = KMeans(4, init=X[:4]).fit(given, sample_weight=weights)
    theirs = cluster.KMeans(4, init=X[:4]).fit(X, sample_weight=weights)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    np.testing.assert_allclose(ours.transform(given), theirs.transform(X))
    assert np.array_equal(ours.labels_, theirs.labels_)
    assert np.array_equal(ours.predict(given), theirs.labels_)
    assert ours.labels_.dtype == theirs.labels_.dtype
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert ours.score(given, sample_weight=weights) == pytest.approx(-theirs.inertia_)


def test_a_large_frame_gives_the_same_bits_as_its_array():
    rows = naive.overlapping(60_000, 3, 4)
    expected = KMeans(4, random_state=0).fit(rows)
    model = KMeans(4, random_state=0).fit(frame := pd.DataFrame(rows, columns=NAMES))
    assert np.array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert np.array_equal(model.predict(frame), expected.labels_)


def test_the_input_is_never_changed():
    rows, start, weights = X.copy(), X[:4].copy(), np.arange(len(X), dtype=float)
    KMeans(4, init=start, copy_x=False).fit(rows, sample_weight=weights)
    assert np.array_equal(rows, X)
    assert np.array_equal(start, X[:4])
    assert np.array_equal(weights, np.arange(len(X)))


def test_a_wide_sparse_matrix_is_never_made_dense():
    rng = np.random.default_rng(0)
    topics = rng.integers(4, size=20_000)
    columns = (topics[:, None] * 5000 + rng.zipf(1.5, (20_000, 8)) % 5000).ravel()
    words = sparse.csr_array((np.ones(len(columns)), (np.arange(160_000) // 8, columns)))
    KMeans(4, max_iter=1).fit(words)  # Compile first.
    tracemalloc.start()
    labels = KMeans(4, random_state=0).fit_predict(words)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < np.prod(words.shape) * 8 / 50
    assert len(set(zip(topics, labels, strict=True))) == 4


def test_pipelines_searches_and_copies():
    frame = pd.DataFrame(X, columns=NAMES)
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0)).set_output(
        transform="pandas"
    )
    best = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 3]}).fit(frame).best_estimator_
    assert best.transform(frame).columns.tolist() == ["kmeans0", "kmeans1", "kmeans2"]
    assert best[-1].feature_names_in_.tolist() == NAMES
    assert np.array_equal(pickle.loads(pickle.dumps(best)).predict(frame), best[-1].labels_)
    assert np.array_equal(clone(best).fit_predict(frame), best[-1].labels_)


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("n_init", ["auto", 1])
def test_rows_of_no_weight_shape_nothing(init, n_init):
    rows, weights = np.vstack([X, X + 100]), np.repeat([1, 0], len(X))
    model = KMeans(4, init=init, n_init=n_init, max_iter=1, random_state=0)
    assert model.fit(rows, sample_weight=weights).cluster_centers_.max() < 10


def test_a_callable_start_keeps_its_order():
    model = KMeans(2, init=lambda rows, k, random_state: rows[[-1, 0]]).fit(naive.pair()[:150])
    assert np.bincount(model.labels_).tolist() == [50, 100]


def with_cell(value, rows=X):
    rows = rows.copy()
    rows[len(rows) // 2 + 1, 1] = value
    return rows


@pytest.mark.parametrize(
    "misuse",
    [
        lambda cls: cls().fit(with_cell(np.nan)),
        lambda cls: cls(4, init=X[:4], tol=0).fit(with_cell(np.inf)),
        lambda cls: cls().fit(with_cell(-np.inf, X.astype(np.float32))),
        lambda cls: cls().fit(sparse.csr_array(with_cell(np.nan))),
        lambda cls: cls(1).fit(X).predict(with_cell(np.inf)),
        lambda cls: cls().fit(X).predict(with_cell(np.nan)),
        lambda cls: cls().fit(X).transform(with_cell(np.nan)),
        lambda cls: cls().fit(X).score(with_cell(np.inf)),
        lambda cls: cls().fit(X[:0]),
        lambda cls: cls().fit(X[:3]),
        lambda cls: cls().fit(X[:, 0]),
        lambda cls: cls().fit([["a", "b"]] * 9),
        lambda cls: cls().fit(X).predict(X[:0]),
        lambda cls: cls().fit(X).predict(X[:, :2]),
        lambda cls: cls().fit(X).predict([[1, 2, 3], [1]]),
        lambda cls: (
            cls().fit(pd.DataFrame(X, columns=NAMES)).predict(pd.DataFrame(X, columns=NAMES[::-1]))
        ),
        lambda cls: cls().fit(X, sample_weight=[1, 2]),
        lambda cls: cls().predict(X),
        lambda cls: cls(0).fit(X),
        lambda cls: cls(tol=-1).fit(X),
        lambda cls: cls(3, init=X[:2]).fit(X),
    ],
)
def test_misuse_raises_what_scikit_learn_raises(misuse):
    with pytest.raises(ValueError) as theirs:
        misuse(cluster.KMeans)
    with pytest.raises(theirs.type) as ours:
        misuse(KMeans)
    assert str(ours.value) == str(theirs.value)


def test_a_numpy_integer_is_the_same_seed():
    first, second = (KMeans(20, n_init=1, random_state=seed).fit(X) for seed in (3, np.int64(3)))
    assert np.array_equal(first.cluster_centers_, second.cluster_centers_)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_float32_frame_stays_float32(frame):
    rows = frame(dict(zip(NAMES, X.T.astype(np.float32), strict=True)))
    assert KMeans(4).fit(rows).cluster_centers_.dtype == np.float32


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_to_sklearn_gives_the_plain_class_and_the_same_labels(metric):
    frame = pd.DataFrame(X, columns=NAMES)
    model = KMeans(4, metric=metric, random_state=0).fit(frame)
    assert isinstance(model, cluster.KMeans)
    plain = pickle.dumps(model.to_sklearn())
    assert b"covey" not in plain
    assert type(pickle.loads(plain)) is cluster.KMeans
    assert np.array_equal(pickle.loads(plain).predict(frame), model.labels_)
    assert pickle.loads(plain).transform(frame).shape == (len(X), 4)


@pytest.mark.parametrize("weighted", [False, True])
def test_minibatch_labels_every_row_and_beats_scikit_learns(weighted):
    rows = naive.overlapping(80_000, 5, 12)
    weights = np.where(rows[:, 0] > 0, 5.0, 0.5) if weighted else None
    ours, theirs = (
        kind(12, random_state=0).fit(rows, sample_weight=weights)
        for kind in (covey.MiniBatchKMeans, cluster.MiniBatchKMeans)
    )
    assert ours.get_params() == theirs.get_params()
    assert np.array_equal(ours.labels_, ours.predict(rows))
    assert ours.inertia_ == pytest.approx(-ours.score(rows, sample_weight=weights))
    assert ours.inertia_ < theirs.inertia_
    assert (np.diff(np.bincount(ours.labels_, weights)) <= 0).all()


@pytest.mark.parametrize("trials", [None, 1, 3])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_kmeans_plusplus_puts_a_centre_in_each_far_group(container, trials):
    rows = np.vstack([X + 1000 * group for group in range(5)])
    centres, chosen = covey.kmeans_plusplus(
        container(rows), 5, random_state=0, n_local_trials=trials
    )
    assert np.array_equal(centres, rows[chosen])
    assert sorted(chosen // len(X)) == list(range(5))


@pytest.mark.parametrize(
    "work",
    [
        lambda rows: KMeans(3, random_state=0).fit(rows).cluster_centers_,
        lambda rows: covey.DBSCAN(eps=0.55).fit_predict(rows),
        lambda rows: covey.silhouette_samples(rows, np.arange(len(X)) % 3),
        lambda rows: covey.silhouette_samples(rows, np.arange(len(X)) % 3, metric="cosine"),
        lambda rows: covey.silhouette_samples(rows, np.arange(len(X)) % 3, metric="manhattan"),
    ],
)
def test_repeated_sparse_entries_are_summed(work):
    plain = sparse.csr_array(np.hstack([X, np.zeros((len(X), 100))]))
    halves = plain.data.repeat(2) / 2, plain.indices.repeat(2), plain.indptr * 2
    repeated = sparse.csr_array(halves, plain.shape)
    np.testing.assert_allclose(work(repeated), work(plain))
    assert repeated.nnz == 2 * plain.nnz
