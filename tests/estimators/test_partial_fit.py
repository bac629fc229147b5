import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from covey import KMeans, MiniBatchKMeans
from tests import naive


def streamed(model, X, batch=1000):
    for start in range(0, X.shape[0], batch):
        model.partial_fit(X[start : start + batch])
    return model


@pytest.mark.parametrize("container", [np.array, np.float32, sparse.csr_array])
def test_batches_come_close_to_the_whole_fit(container):
    X = naive.overlapping(60_000, 5, 6)
    best = KMeans(6, random_state=0).fit(X).inertia_
    assert -streamed(KMeans(6, random_state=0), container(X)).score(X) < best * 1.01


@pytest.mark.parametrize("batch", [100, 2500])
def test_a_stream_sorted_by_cluster(batch):
    X, truth = make_blobs(50_000, centers=12 * np.eye(6), shuffle=False, random_state=0)
    model = streamed(KMeans(6, random_state=0), X, batch)
    assert adjusted_rand_score(truth, model.predict(X)) > 0.999


def test_minibatch_usually_finds_the_groups_that_come_last():
    found = 0
    for seed in range(10):
        X, _ = make_blobs(60_000, n_features=6, centers=8, random_state=seed)
        model = streamed(MiniBatchKMeans(8, random_state=0), X[X[:, 0].argsort()])
        found += -model.score(X) < KMeans(8, random_state=0).fit(X).inertia_ * 1.05
    assert found >= 8


def test_a_small_far_group_that_comes_late():
    X, _ = make_blobs(50_000, centers=12 * np.eye(2), random_state=0)
    X[-10:] += 1000
    labels = streamed(KMeans(3, random_state=0), X).predict(X)
    assert sorted(np.bincount(labels))[0] == 10


def test_labels_and_inertia_describe_the_last_batch():
    X = naive.overlapping(3001, 3, 4)
    model = streamed(KMeans(4, random_state=0), X)
    assert np.array_equal(model.labels_, model.predict(X[-1:]))
    assert model.inertia_ == pytest.approx(-model.score(X[-1:]))


def test_it_goes_on_from_a_fit_and_survives_pickling():
    X = naive.overlapping(20_000, 3, 4)
    model = streamed(KMeans(4, random_state=0).fit(X[:5000]), X[5000:10_000])
    model = streamed(pickle.loads(pickle.dumps(model)), X[10_000:])
    assert -model.score(X) < KMeans(4, random_state=0).fit(X).inertia_ * 1.01


def test_a_pickle_holds_none_of_the_rows():
    X = naive.overlapping(3000, 3, 4)
    stored = pickle.dumps(streamed(KMeans(4, random_state=0), X))
    assert not any(row.tobytes() in stored for row in X)


def test_edited_centres_are_followed():
    X = naive.overlapping(3000, 3, 4)
    model = KMeans(4, random_state=0).partial_fit(X[:2900])
    edited = model.cluster_centers_ = model.cluster_centers_[::-1]
    np.testing.assert_allclose(model.partial_fit(X[2900:]).cluster_centers_, edited, atol=0.1)
    with pytest.raises(ValueError, match="n_clusters=5"):
        model.set_params(n_clusters=5).partial_fit(X)


def test_a_refused_refit_leaves_no_mismatch_for_the_kernels():
    model, wide = KMeans(3).fit(naive.pair()), sparse.eye_array(50, 9000, format="csr")
    with pytest.raises(ValueError, match="NaN"):
        model.fit(wide * np.nan)
    with pytest.raises(ValueError, match="do not fit"):
        model.partial_fit(wide)


def test_a_bad_batch_is_refused_and_forgotten():
    X = naive.overlapping(2000, 3, 4)
    model = KMeans(4, random_state=0).partial_fit(X[:1000])
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.vstack([X[1000:], [np.nan] * 3]))
    expected = streamed(KMeans(4, random_state=0), X).cluster_centers_
    assert np.array_equal(model.partial_fit(X[1000:]).cluster_centers_, expected)


def test_given_centres_keep_their_numbers():
    X = np.random.default_rng(0).permutation(np.tile(naive.pair()[:150], (50, 1)))
    model = streamed(KMeans(2, init=[[2, 2], [0, 0]]), X, 100)
    np.testing.assert_allclose(model.cluster_centers_, [[2, 2], [0, 0]], atol=0.05)
