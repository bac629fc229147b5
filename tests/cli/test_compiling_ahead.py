"""After `covey compile`, other jobs on other data compile nothing."""

import os
import subprocess
import sys

JOBS = """
import covey, numpy as np, pandas as pd
from scipy import sparse
from covey.transactions.synthetic import synthetic_log

X = np.random.default_rng(1).random((9000, 20))
words = sparse.csr_array(X * (X > 0.9))
for rows in (X, X[:, :2], X.astype("f4"), pd.DataFrame(X), words, words[:, [7, 3, 5, 1]]):
    covey.KMeans(6).fit(rows).predict(rows)
covey.choose_k(X[:500], range(2, 4))
covey.segment(X[:700, :4]).means
covey.segment(synthetic_log(800)).save("run")
"""


def test_nothing_is_left_to_compile(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run(*arguments):
        command = [sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stderr

    assert f"The compiled code is in {tmp_path}" in run("-m", "covey", "compile")
    compiled = set(tmp_path.rglob("*.kernel"))
    run("-c", JOBS)
    assert set(tmp_path.rglob("*.kernel")) == compiled
