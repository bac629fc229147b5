"""The default fit of sparse rows that share few columns."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.feature_extraction.text import TfidfTransformer

import covey
from covey.clustering.kmeans.hartigan import SparsePartition
from covey.clustering.kmeans.sparse import SparseRows


def texts(count, topics, seed=0, words=4000):
    """Thirty words each, of which a third come from the text's own topic."""
    rng = np.random.default_rng(seed)
    chances = 1 / np.arange(1, words + 1)
    drawn = rng.choice(words, (count, 30), p=chances / chances.sum())
    own = (drawn + 197 * rng.integers(1, topics + 1, size=(count, 1))) % words
    columns = np.where(rng.random(drawn.shape) < 0.3, own, drawn).ravel().astype(np.int32)
    rows = np.arange(columns.size, dtype=np.int32) // 30
    counts = sparse.csr_array((np.ones(columns.size), (rows, columns)), (count, words))
    return TfidfTransformer().fit_transform(counts)


def inertia(X, weights, labels):
    groups = [labels == label for label in np.unique(labels)]
    steps = [(X[rows] - np.average(X[rows], 0, weights[rows]), weights[rows]) for rows in groups]
    return sum(weight @ (step**2).sum(axis=1) for step, weight in steps)


@pytest.mark.parametrize("seed", range(3))
def test_texts_end_lower_than_ten_restarts(seed):
    X = texts(1500, 12, seed)
    model = covey.KMeans(12, effort="high", random_state=seed).fit(X)
    default = covey.KMeans(12, random_state=seed).fit(X)
    assert default.inertia_ <= cluster.KMeans(12, random_state=seed).fit(X).inertia_
    assert model.inertia_ <= cluster.KMeans(12, n_init=10, random_state=seed).fit(X).inertia_
    assert np.array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("k", [2, 7, 19])
def test_a_sweep_makes_the_moves_of_its_naive_twin(k):
    rng = np.random.default_rng(k)
    X = rng.normal(size=(60, 25)) * (rng.random((60, 25)) < 0.3)
    weights, labels = rng.uniform(0.5, 2, 60), np.arange(60) % k
    partition = SparsePartition(SparseRows(sparse.csr_array(X), weights), k)
    partition.relabel(np.arange(60), labels)
    partition.sweep(np.arange(60))
    for i in range(60):
        if np.count_nonzero(labels == labels[i]) > 1:
            tried = [np.where(np.arange(60) == i, c, labels) for c in range(k)]
            labels = min(tried, key=lambda each: inertia(X, weights, each))
    assert partition.sums.labels.tolist() == labels.tolist()
    squares = weights @ (X**2).sum(axis=1)
    assert squares - partition.explained == pytest.approx(inertia(X, weights, labels))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("distinct", "k"), [(3, 5), (12, 12), (12, 36), (36, 2)])
def test_repeats_empty_rows_and_weights_of_zero(distinct, k, dtype):
    X = texts(distinct, 3)[np.arange(36) % distinct]
    X = sparse.vstack([X, X[:4] * 0], format="csr").astype(dtype)
    weights = np.arange(40) % 3
    model = covey.KMeans(k, random_state=0).fit(X, sample_weight=weights)
    assert np.isfinite(model.cluster_centers_).all()
    assert model.inertia_ == pytest.approx(-model.score(X, sample_weight=weights), abs=1e-9)
    assert (model.inertia_ < 1e-9) == (k > distinct or (k, distinct) == (12, 12))


def test_a_far_column_costs_no_precision():
    X = texts(200, 3).toarray()
    X[:, 0] = 1.7e9
    model = covey.KMeans(3, random_state=0).fit(sparse.csr_array(X))
    expected = np.linalg.norm(X[:, None] - model.cluster_centers_, axis=2)
    assert model.transform(sparse.csr_array(X)) == pytest.approx(expected, rel=1e-9)


def test_columns_in_any_order_give_the_same_labels_and_stay_in_that_order():
    ordered = texts(600, 4)
    ordered.sort_indices()
    rows = np.repeat(np.arange(600), np.diff(ordered.indptr))
    backwards = np.lexsort((-ordered.indices, rows))
    parts = ordered.data[backwards], ordered.indices[backwards], ordered.indptr
    mixed = sparse.csr_array(parts, ordered.shape, copy=True)
    models = [covey.KMeans(4, random_state=0).fit(X) for X in (ordered, mixed)]
    assert np.array_equal(models[0].labels_, models[1].labels_)
    assert np.array_equal(models[0].predict(mixed), models[0].labels_)
    assert np.array_equal(mixed.indices, parts[1])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_empty_columns_change_nothing(metric):
    X = sparse.random(400, 300, 0.03, "csr", random_state=0)
    places = np.sort(np.random.default_rng(0).choice(2**16, 300, replace=False))
    hashed = sparse.csr_array((X.data, places[X.indices], X.indptr), (400, 2**16))
    wide, narrow = (covey.KMeans(4, metric=metric, random_state=0).fit(M) for M in (hashed, X))
    assert np.array_equal(wide.labels_, narrow.labels_)
    np.testing.assert_allclose(wide.cluster_centers_[:, places], narrow.cluster_centers_)
    assert not np.delete(wide.cluster_centers_, places, axis=1).any()
