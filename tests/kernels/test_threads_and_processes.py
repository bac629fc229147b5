import os
import platform
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import covey
from tests import naive

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(script, **environment):
    script = "import covey, numpy as np\n" + textwrap.dedent(script)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([sys.executable, "-c", script], env=os.environ | environment, **pipes)


def output_of(script, **environment):
    process = python(script, **environment)
    output, _ = process.communicate(timeout=300)
    assert process.returncode == 0, output
    return output.strip()


@pytest.mark.parametrize("shape", [(300_000, 3, 8), (40_000, 40, 20), (3000, 5, 7)])
@pytest.mark.parametrize("n_init", ["auto", 3])
def test_the_same_bits_on_any_number_of_threads(shape, n_init):
    X, results = naive.overlapping(*shape), set()
    for threads in (1, 2, 5):
        covey.set_threads(threads)
        model = covey.KMeans(shape[2], n_init=n_init, random_state=1).fit(X)
        score = covey.silhouette_score(X[:3000], model.labels_[:3000])
        results.add(
            (model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_, score)
        )
    assert len(results) == 1


def test_fits_from_several_threads_at_once():
    X = naive.overlapping(200_000, 3, 8)
    with ThreadPoolExecutor(4) as pool:
        inertias = pool.map(lambda _: covey.KMeans(8, random_state=0).fit(X).inertia_, range(8))
    assert len(set(inertias)) == 1


def test_threadpoolctl_and_a_cpu_quota_bound_the_threads():
    script = """
        import contextlib, os, threading, threadpoolctl
        model = covey.KMeans(8)
        limit = int(os.environ["LIMIT"])
        with threadpoolctl.threadpool_limits(limit) if limit else contextlib.nullcontext():
            model.fit(np.random.default_rng(0).random((300_000, 3)))
        print(sum(thread.name == "covey" for thread in threading.enumerate()))
    """
    assert output_of(script, LIMIT="1", OMP_NUM_THREADS="3") == "0"
    # joblib applies this variable just as it does a container's quota.
    assert output_of(script, LIMIT="0", LOKY_MAX_CPU_COUNT="1") == "0"


@pytest.mark.parametrize(("limit", "workers"), [("1", "0"), ("3,2", "2")])
def test_omp_num_threads_is_honoured(limit, workers):
    script = """
        import threading
        covey.KMeans(8).fit(np.random.default_rng(0).random((300_000, 3)))
        print(sum(thread.name == "covey" for thread in threading.enumerate()))
    """
    assert output_of(script, OMP_NUM_THREADS=limit) == workers


@posix_only
def test_a_fit_in_a_forked_child():
    script = """
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        X = np.random.default_rng(0).random((300_000, 3))
        def fit(seed):
            return covey.KMeans(8, random_state=seed).fit(X).inertia_
        here = fit(0)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(fit, [0]) == here)
    """
    assert output_of(script) == "True"


@posix_only
def test_ctrl_c_stops_a_fit_that_would_take_hours():
    process = python("""
        X = np.random.default_rng(0).random((20_000, 5))
        covey.KMeans(50, n_init=2).fit(X)
        print("fitting", flush=True)
        try:
            covey.KMeans(50, n_init=1_000_000, tol=0).fit(X)
        except KeyboardInterrupt:
            print("stopped, then found", len(covey.KMeans(2).fit(X).cluster_centers_))
    """)
    assert process.stdout.readline() == "fitting\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "stopped, then found 2\n"


COUNT_COMPILES = """
    from covey.clustering.nearest import distances_to
    from covey.kernels.distances import fill_distances
    distances = distances_to(np.zeros((1, 2)), np.array([[3.0, 4.0]]))
    print(distances, len(fill_distances.stats.cache_misses))
"""


@pytest.fixture
def installed(tmp_path):
    """A copy of the package with no cache, and the environment that uses it."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(covey.__file__).parent, tmp_path / "covey", ignore=ignore)
    return tmp_path / "covey" / "kernels", {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": ""}


def test_the_cache_serves_a_second_process_until_any_kernel_changes(installed):
    kernels, environment = installed
    assert output_of(COUNT_COMPILES, **environment) == "[[5.]] 1"
    assert output_of(COUNT_COMPILES, **environment) == "[[5.]] 0"
    with (kernels / "lanes.py").open("a") as callee:
        callee.write("# An edit\n")
    assert output_of(COUNT_COMPILES, **environment) == "[[5.]] 1"


def test_with_nowhere_to_cache_it_works_and_says_so_once(installed):
    kernels, environment = installed
    (blocker := kernels / "__pycache__").touch()  # Stops even root, whom permissions do not.
    environment |= {"HOME": str(blocker), "XDG_CACHE_HOME": str(blocker)}
    second_kernel = """
    from covey.kernels.union_find import flatten
    flatten(np.arange(3))
    """
    warning, answer = output_of(COUNT_COMPILES + second_kernel, **environment).splitlines()
    assert "cannot keep its compiled code" in warning
    assert "NUMBA_CACHE_DIR" in warning
    assert answer == "[[5.]] 1"


FIRST_FIT = """
    import gc
    from covey.kernels.search import search_centres
    inertia = covey.KMeans(2).fit([[0], [1], [9]]).inertia_
    print(inertia, len(search_centres.stats.cache_misses), gc.isenabled())
"""


def test_the_first_fit_has_a_second_process_compile_the_search(tmp_path):
    output = output_of(FIRST_FIT, NUMBA_CACHE_DIR=str(tmp_path), OMP_NUM_THREADS="2")
    assert output == "0.5 0 True"


def test_the_first_fit_does_without_a_second_process_that_cannot_start(tmp_path):
    script = "\n    import sys; sys.executable = 'no-such-program'" + FIRST_FIT
    assert output_of(script, NUMBA_CACHE_DIR=str(tmp_path), OMP_NUM_THREADS="2") == "0.5 1 True"


def test_a_damaged_cache_heals_itself(tmp_path):
    script = """
        import os, pathlib, numba
        from covey.kernels import jit, union_find

        def compiles():
            flatten, parents = jit.kernel(union_find.flatten.py_func), np.array([0, 0, 1])
            flatten(parents)
            assert parents.tolist() == [0, 0, 0]
            return len(flatten.stats.cache_misses)

        assert (compiles(), compiles()) == (1, 0)
        [file] = pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*.kernel")
        sound = file.read_bytes()
        flipped = bytearray(sound)
        flipped[len(sound) // 4] ^= 1
        for damaged in (b"", sound[:-100], sound[::-1], flipped):
            file.write_bytes(damaged)
            print(compiles(), compiles())
    """
    assert output_of(script, NUMBA_CACHE_DIR=str(tmp_path)).splitlines() == ["1 0"] * 4


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names features of x86")
def test_features_that_are_switched_off_are_not_used(tmp_path):
    script = """
        X = np.random.default_rng(0).random((3000, 200))
        model = covey.KMeans(40, init=X[:40], max_iter=5).fit(X)
        squares = ((X[:, None] - model.cluster_centers_) ** 2).sum(axis=2)
        print((squares.argmin(axis=1) == model.labels_).all())
    """
    assert output_of(script, NUMBA_CPU_FEATURES="-avx", NUMBA_CACHE_DIR=str(tmp_path)) == "True"
    # No processor has both.
    lacking = python("covey.KMeans", NUMBA_CPU_FEATURES="+xop,+avx512f")
    assert "which this processor lacks" in lacking.communicate()[0]


def test_importing_covey_loads_nothing_heavy():
    script = "import sys; print({'numba', 'sklearn', 'polars', 'matplotlib'} & set(sys.modules))"
    assert output_of(script) == "set()"
