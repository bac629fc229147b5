"""The default fit finds the best optimum, small far groups included."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import covey
from tests import naive


@pytest.mark.parametrize("seed", range(20))
def test_every_seed_finds_a_grid_of_blobs(seed):
    grid = 6.0 * np.indices((5, 5)).reshape(2, -1).T
    X, _ = make_blobs(2500, centers=grid, random_state=0)
    best = covey.KMeans(25, init=grid).fit(X).inertia_
    assert covey.KMeans(25, random_state=seed).fit(X).inertia_ < best * 1.001


@pytest.mark.parametrize("distance", [3e3, 1e5, 1e12])
@pytest.mark.parametrize("seed", range(3))
def test_distant_groups_share_the_centres_fairly(distance, seed):
    X = naive.grid_of_blobs()
    best, both = 2 * covey.KMeans(25, random_state=0).fit(X).inertia_, np.vstack([X, X + distance])
    assert covey.KMeans(50, random_state=seed).fit(both).inertia_ < best * 1.001
    assert covey.KMeans(50, n_init=3, random_state=seed).fit(both).inertia_ < best * 1.5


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


@pytest.mark.parametrize("columns", [2, 12])
@pytest.mark.parametrize("n_init", ["auto", 3])
def test_a_small_far_group_survives_the_coreset(columns, n_init):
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


@pytest.mark.parametrize("k", [3, 5, 6])
def test_a_few_hundred_rows_end_as_low_as_hundreds_of_restarts(k):
    X = naive.overlapping(250, 3, 4)
    least = covey.KMeans(k, n_init=300, tol=0, random_state=0).fit(X).inertia_
    found = [covey.KMeans(k, random_state=seed).fit(X).inertia_ for seed in range(20)]
    assert np.mean(found) < least * 1.0002
