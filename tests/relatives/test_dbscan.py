import numpy as np
import pytest
from awkward import same_partition, squares, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster

from covey.clustering.dbscan import dbscan


def naive(X, eps, min_samples, weights):
    near = squares(X, X) <= eps * eps
    core = near @ weights >= min_samples
    labels = np.full(len(X), -1)
    for seed in np.flatnonzero(core):
        front = [seed] if labels[seed] < 0 else []
        while len(front):
            reached = near[front].any(axis=0) & (labels < 0)
            labels[reached] = seed
            front = np.flatnonzero(reached & core)
    return labels, core


def radius(X, quantile):
    """One of the data's own distances, so that some pairs lie on the boundary."""
    return np.sqrt(np.quantile(squares(X, X), quantile, method="lower")) or 1e-3


QUANTILES = st.sampled_from([0.003, 0.01, 0.02, 0.05, 0.3, 1])


@settings(max_examples=200)
@given(tables(), QUANTILES, st.sampled_from([1, 2, 4, 9, 80]), st.sampled_from([None, 0, -1]))
def test_clusters_are_those_of_the_definition(X, quantile, min_samples, lightest):
    weights = None if lightest is None else lightest + np.arange(len(X)) % 7 / 2
    eps = radius(X, quantile)
    fit = dbscan(X, eps, min_samples, weights)
    labels, core = naive(X, eps, min_samples, np.ones(len(X)) if weights is None else weights)
    assert np.array_equal(fit.core, core)
    assert same_partition(fit.labels, labels)


@pytest.mark.parametrize(("columns", "eps"), [(2, 0.03), (3, 0.15), (8, 1.2)])
def test_many_leaves_give_scikit_learns_partition(columns, eps):
    X = np.random.default_rng(0).normal(size=(9001, columns))
    assert same_partition(dbscan(X, eps, 5).labels, cluster.DBSCAN(eps).fit_predict(X))
