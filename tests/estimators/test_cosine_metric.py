"""`metric="cosine"` in `KMeans`, the silhouette and `choose_k`, dense and sparse."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.preprocessing import normalize

import covey
from covey.clustering.kmeans import fit_kmeans
from tests import naive


def of_any_length(count, columns, k):
    lengths = np.random.default_rng(0).lognormal(0, 3, (count, 1))
    return naive.overlapping(count, columns, k) * lengths


def topics(count=1500):
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=count)
    words = (truth[:, None] * 500 + rng.integers(600, size=(count, 20))).ravel()
    return sparse.csr_array((np.ones(len(words), int), (np.arange(len(words)) // 20, words))), truth


def spherical_lloyd(X, centres, iterations):
    X, centres = normalize(X), normalize(centres)
    for _ in range(iterations):
        labels = (X @ centres.T).argmax(axis=1)
        centres = normalize([X[labels == c].sum(axis=0) for c in range(len(centres))])
    return centres


def mapped(X, folder):
    np.save(folder / "rows.npy", X)
    return np.load(folder / "rows.npy", mmap_mode="r")


@pytest.mark.parametrize(
    "container",
    [
        lambda X, _: X,
        lambda X, _: X * 1e200,
        lambda X, _: sparse.csr_array(X),
        lambda X, _: da.from_array(X, chunks=(700, -1)),
        mapped,
    ],
)
def test_lloyd_matches_a_naive_spherical_one(container, tmp_path):
    X = of_any_length(2000, 11, 5)
    given = container(X, tmp_path)
    model = covey.KMeans(5, metric="cosine", init=X[:5], max_iter=6, tol=0).fit(given)
    expected = spherical_lloyd(X, X[:5], 6)
    distances = metrics.euclidean_distances(normalize(X), expected)
    np.testing.assert_allclose(model.cluster_centers_, expected, atol=1e-9)
    np.testing.assert_allclose(np.asarray(model.transform(given)), distances, atol=1e-7)
    np.testing.assert_array_equal(np.asarray(model.labels_), distances.argmin(axis=1))
    np.testing.assert_array_equal(np.asarray(model.predict(given)), distances.argmin(axis=1))
    assert model.inertia_ == pytest.approx((distances.min(axis=1) ** 2).sum())
    assert model.score(given) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("shape", [(200, 3, 4), (30_000, 3, 6), (20_000, 70, 30), (9000, 32, 300)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_search_ends_with_unit_centres_and_exact_labels(shape, dtype):
    X = of_any_length(*shape).astype(dtype)
    X[5] = 0
    model = covey.KMeans(shape[2], metric="cosine", random_state=0).fit(X)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, atol=1e-6)
    assert np.array_equal(model.predict(X), model.labels_)
    again = covey.KMeans(shape[2], metric="cosine", init=model.cluster_centers_, max_iter=1).fit(X)
    assert again.inertia_ > model.inertia_ * (1 - 5e-4)


def test_batches_keep_unit_centres():
    X, model = of_any_length(20_000, 6, 5), covey.KMeans(5, metric="cosine", random_state=0)
    for batch in np.split(X, 20):
        model.partial_fit(batch)
    np.testing.assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1)
    assert -model.score(X) < 1.02 * covey.KMeans(5, metric="cosine", random_state=0).fit(X).inertia_


def test_sparse_counts_fall_into_their_topics():
    X, truth = topics()
    fit = fit_kmeans(X, 4, metric="cosine")
    assert metrics.adjusted_rand_score(truth, fit.labels) > 0.99
    np.testing.assert_allclose(fit.centres, spherical_lloyd(X.toarray(), fit.centres, 1), atol=1e-9)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_matrix, np.array])
def test_the_silhouette_is_scikit_learns(container, metric):
    X, labels = topics(300)
    X = X.toarray()
    X[7], labels[9] = 0, 4  # A row with no direction, and a row alone
    expected = metrics.silhouette_samples(X, labels, metric=metric)
    found = covey.silhouette_samples(container(X), labels, metric=metric)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_choose_k_takes_sparse_rows_and_prints_briefly(metric):
    choice = covey.choose_k(topics()[0], range(2, 7), metric=metric)
    assert repr(choice) == "KChoice(k=4, elbow=4, among 5 values from 2 to 6)"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_rows_of_zeros_take_no_cluster_and_join_the_first(container, seed):
    X = np.random.default_rng(1).poisson(0.3, (300, 20)) * 1.0
    X[:20] = 0
    model = covey.KMeans(20, metric="cosine", random_state=seed).fit(container(X))
    sizes = np.bincount(model.labels_, minlength=20)
    assert sizes.all()
    assert (np.diff(sizes) <= 0).all()
    assert not model.labels_[:20].any()
    assert model.n_iter_ < 30
    assert np.array_equal(model.predict(container(X)), model.labels_)
    assert model.inertia_ == pytest.approx(-model.score(container(X)))
    assert model.inertia_ == pytest.approx((model.transform(X).min(axis=1) ** 2).sum())
