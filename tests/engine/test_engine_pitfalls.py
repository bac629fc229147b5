"""Inputs on which other k-means tools have gone wrong."""

import tracemalloc

import naive
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

import covey


@pytest.mark.parametrize(("offset", "dtype"), [(10_000, np.float32), (1.7e9, np.float64)])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_an_offset_changes_nothing(offset, dtype, container):
    X = container((naive.pair() + offset).astype(dtype))
    model = covey.KMeans(2, random_state=0).fit(X)
    assert model.labels_.tolist() == [0] * 100 + [1] * 100
    assert np.array_equal(model.predict(X), model.labels_)
    assert covey.silhouette_score(X, model.labels_) == pytest.approx(0.94, abs=0.01)


@pytest.mark.parametrize("factor", [1e-150, 1e-30, 1e30, 1e150])
def test_a_scale_changes_nothing(factor):
    X = naive.overlapping(500, 3, 4)
    plain, scaled = (covey.KMeans(4, random_state=0).fit(rows) for rows in (X, X * factor))
    assert np.array_equal(plain.labels_, scaled.labels_)
    assert scaled.inertia_ == pytest.approx(plain.inertia_ * factor**2, rel=1e-6, abs=0)


def test_fit_on_float32_and_predict_on_anything():
    model = covey.KMeans(2, random_state=0).fit(naive.pair().astype(np.float32))
    for rows in (naive.pair(), naive.pair().tolist()):
        assert np.array_equal(model.predict(rows), model.labels_)
    assert model.predict([[0, 0], [2, 2]]).tolist() == [0, 1]


def test_labels_follow_an_empty_cluster_that_moves():
    X = [[10], [20], [30]]
    model = covey.KMeans(3, init=[[41], [-1], [10]]).fit(X)
    assert model.inertia_ == 0
    assert np.array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("repeats", [1, 30_000])
@pytest.mark.parametrize("options", [{}, {"n_init": 2}, {"init": "random", "n_init": 1, "tol": 0}])
def test_too_few_distinct_rows(repeats, options):
    with pytest.warns(ConvergenceWarning, match="only 2 distinct rows"):
        model = covey.KMeans(3, random_state=0, **options).fit([[0.1], [0.1], [0.1], [5]] * repeats)
    assert model.inertia_ < 1e-15
    assert model.n_iter_ < 10


@pytest.mark.parametrize("seed", range(20))
def test_every_seed_finds_a_grid_of_blobs(seed):
    grid = 6.0 * np.indices((5, 5)).reshape(2, -1).T
    X, _ = make_blobs(2500, centers=grid, random_state=0)
    best = covey.KMeans(25, init=grid).fit(X).inertia_
    assert covey.KMeans(25, random_state=seed).fit(X).inertia_ < best * 1.001


def grid_of_blobs():
    return make_blobs(3000, centers=8.0 * np.indices((5, 5)).reshape(2, -1).T, random_state=0)[0]


@pytest.mark.parametrize("distance", [3e3, 1e5, 1e12])
@pytest.mark.parametrize("seed", range(3))
def test_distant_groups_share_the_centres_fairly(distance, seed):
    X = grid_of_blobs()
    best, both = 2 * covey.KMeans(25, random_state=0).fit(X).inertia_, np.vstack([X, X + distance])
    assert covey.KMeans(50, random_state=seed).fit(both).inertia_ < best * 1.001
    assert covey.KMeans(50, n_init=3, random_state=seed).fit(both).inertia_ < best * 1.5


@pytest.mark.parametrize("row", [0, 7])
@pytest.mark.parametrize("far", [1e17, 9.97e36])
def test_a_fill_value_takes_one_centre_and_spoils_nothing(row, far):
    X = grid_of_blobs()
    best = covey.KMeans(25, random_state=0).fit(np.delete(X, row, axis=0)).inertia_
    X[row] = far
    assert covey.KMeans(26, random_state=0).fit(X).inertia_ == pytest.approx(best, rel=1e-3)
    model = covey.KMeans(3, init=X[10:13], tol=0).fit(X)
    assert np.array_equal(model.cluster_centers_[model.labels_[row]], X[row])


@pytest.mark.parametrize("far", [1e170, 1e300, np.inf])
def test_a_centre_can_be_put_out_of_play(far):
    model = covey.KMeans(5, random_state=0).fit(X := grid_of_blobs())
    expected = 1 + naive.squared_distances(X, model.cluster_centers_[1:]).argmin(axis=1)
    model.cluster_centers_[0] = far
    assert np.array_equal(model.predict(X), expected)


def test_the_search_finds_close_groups_in_many_columns():
    X = naive.overlapping(30_000, 64, 60, seed=3)
    means = np.random.default_rng(3).normal(size=(60, 64)) / 2
    planted = covey.KMeans(60, init=means).fit(X).inertia_
    found = [covey.KMeans(60, random_state=seed).fit(X).inertia_ for seed in range(3)]
    assert np.mean(found) < planted * 1.0005


@pytest.mark.parametrize("seed", range(12))
def test_small_far_groups_are_kept_among_many_columns(seed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 40))
    X[:35] += np.repeat(rng.normal(size=(5, 40)) * 8, 7, axis=0)
    sizes = np.bincount(covey.KMeans(8, random_state=seed).fit_predict(X))
    assert sizes[-5:].tolist() == [7] * 5


def test_repeated_rows_are_counted_not_sampled():
    kinds = np.random.default_rng(0).integers(60, size=30_000)
    rest = np.sort(np.bincount(kinds))[:-9]  # The nine commonest kinds get a centre each.
    best = rest.sum() - (rest**2).sum() / rest.sum()
    assert covey.KMeans(10, random_state=0).fit(np.eye(60)[kinds]).inertia_ < best * 1.001


def test_float32_near_its_last_bit_comes_to_rest():
    X = (np.random.default_rng(0).normal(size=(20_000, 2)) * 0.001 + [40.7, -74]).astype("f4")
    assert covey.KMeans(20, random_state=0).fit(X).n_iter_ < 100


def test_shuffled_rows_get_the_same_numbers():
    X, _ = make_blobs([50, 50, 50, 80], random_state=1, cluster_std=0.3)
    order = np.random.default_rng(0).permutation(len(X))
    labels = covey.KMeans(4, random_state=0).fit_predict(X)
    assert np.array_equal(covey.KMeans(4, random_state=5).fit_predict(X[order]), labels[order])


@pytest.mark.parametrize("seed", range(30))
def test_labels_equal_predict_despite_ties(seed):
    X = np.random.default_rng(seed).integers(5, size=(40, 2))
    model = covey.KMeans(4, n_init=1, random_state=seed).fit(X)
    assert np.array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize("columns", [2, 12])
@pytest.mark.parametrize("n_init", ["auto", 3])
def test_a_small_far_group_survives_the_summary(columns, n_init):
    X, truth = make_blobs(200_000, columns, centers=3, shuffle=False, random_state=0)
    X[77_000:77_010] += 1000
    truth[77_000:77_010] = 3
    labels = covey.KMeans(4, n_init=n_init, random_state=0).fit_predict(X)
    assert np.flatnonzero(labels == 3).tolist() == list(range(77_000, 77_010))
    assert adjusted_rand_score(truth, labels) > 0.7


def test_the_default_fit_ends_at_a_fixed_point():
    X = naive.overlapping(30_000, 3, 8)
    centres = covey.KMeans(8, tol=0, random_state=0).fit(X).cluster_centers_
    np.testing.assert_allclose(naive.lloyd(X, centres, 1), centres, atol=1e-12)


@pytest.mark.parametrize("columns", [3, 40])
def test_extra_memory_stays_under_a_float32_copy_and_a_few_numbers_a_row(columns):
    X = naive.overlapping(200_000, columns, 64)
    covey.KMeans(64, random_state=0).fit(X)  # Compile first.
    tracemalloc.start()
    covey.KMeans(64, random_state=0).fit(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.size * 4 + len(X) * 8 * 8


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f4", "F"), ("i2", "C")])
def test_a_mapped_array_is_never_copied(tmp_path, dtype, order):
    X = (naive.overlapping(600_000, 64, 16) * 100).astype(dtype, order)
    np.save(tmp_path / "rows.npy", X)
    expected = covey.KMeans(16, init=X[:16], max_iter=5).fit(X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = covey.KMeans(16, init=X[:16], max_iter=5).fit(mapped)
    assert np.array_equal(model.labels_, expected.labels_)
    covey.KMeans(16, n_init=1, max_iter=1).fit(mapped[:20_000])  # Compile first.
    covey.set_threads(2)  # Each thread holds one part.
    tracemalloc.start()
    covey.KMeans(16, n_init=1, max_iter=5, random_state=0).fit(mapped)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.size * 4 / 4


def test_a_sampled_silhouette_keeps_a_cluster_of_five():
    X = np.random.default_rng(0).normal(size=(5005, 2))
    X[-5:] += 50
    labels = np.arange(5005) >= 5000
    sampled = covey.silhouette_score(X, labels, sample_size=100, random_state=0)
    assert sampled == pytest.approx(covey.silhouette_score(X, labels), abs=0.01)


def test_tight_clusters_far_from_the_rest_keep_an_exact_silhouette():
    X = np.vstack([naive.pair(), naive.pair(1) + 1e7])
    labels = np.arange(400) // 100
    found = covey.silhouette_samples(X, labels)
    np.testing.assert_allclose(found, naive.silhouettes(X, labels), atol=1e-6)


def test_an_estimated_silhouette_is_within_its_stated_error():
    X = naive.overlapping(20_000, 3, 4)
    X[:5] += 1000
    for candidate in covey.choose_k(X, [2, 5]).candidates:
        exact = covey.silhouette_score(X, candidate.fit.labels)
        assert 0 < candidate.silhouette_error < 0.005
        assert abs(candidate.silhouette - exact) < 4 * candidate.silhouette_error


def test_a_range_past_the_rows_is_capped():
    with pytest.warns(UserWarning, match="capped at 5"):
        choice = covey.choose_k([[0], [1], [10], [11], [20], [21]])
    assert choice.table["k"].to_list() == [2, 3, 4, 5]
    assert choice.k == 3


def test_a_peak_at_the_end_of_the_range_asks_for_more():
    X, _ = make_blobs(900, centers=10 * np.eye(9), random_state=0)
    with pytest.warns(UserWarning, match="widen"):
        covey.choose_k(X, range(2, 6))


@pytest.mark.parametrize("ks", [[], [1], [0, 2], [2.5]])
def test_a_senseless_range_is_refused(ks):
    with pytest.raises(ValueError, match="ks must be"):
        covey.choose_k(naive.pair(), ks)
