import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import covey
from covey.clustering.dbscan import dbscan
from covey.clustering.linkage import linkage
from covey.clustering.neighbours import nearest_neighbours

X = np.random.default_rng(0).normal(size=(30_000, 3)).round(2)
X.flags.writeable = False
WORK = {
    "neighbours": lambda: nearest_neighbours(X, 4),
    "dbscan": lambda: vars(dbscan(X, 0.1, 4)),
    "dbscan, huge radius": lambda: vars(dbscan(X, 100, 4)),
    "ward": lambda: linkage(X, "ward"),
    "single": lambda: linkage(X, "single"),
    "average": lambda: linkage(X[:1000], "average"),
}


@pytest.mark.parametrize("name", WORK)
def test_threads_change_no_bit(name):
    try:
        covey.set_threads(1)
        alone = WORK[name]()
        covey.set_threads(5)
        with ThreadPoolExecutor(2) as callers:
            for result in callers.map(lambda _: WORK[name](), range(2)):
                np.testing.assert_equal(result, alone)
    finally:
        covey.set_threads(None)


@pytest.mark.parametrize("name", ["dbscan, huge radius", "ward", "single"])
def test_memory_is_linear(name):
    WORK[name]()  # Compiling takes memory of its own.
    tracemalloc.start()
    try:
        WORK[name]()
        assert tracemalloc.get_traced_memory()[1] < 1000 * len(X)
    finally:
        tracemalloc.stop()
