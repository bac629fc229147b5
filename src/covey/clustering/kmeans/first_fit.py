"""Shortens the first fit on a machine, by compiling its two large kernels side by side.

Numba compiles on one thread to a process. So a second process compiles the search into the cache,
while this one compiles Lloyd's pass. If that process fails, the search is compiled here as usual.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np

from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.search import ONE_TRY, CompactSearch
from covey.kernels import cache
from covey.kernels.pool import thread_count

_LONGEST_WAIT = 10  # Seconds. The second process has less to do, and is seldom waited for.
_tried = threading.Lock()  # Taken once and kept, so that only one thread ever tries


def compile_side_by_side(rows: DenseRows) -> None:
    """Compile both kernels for such rows, if this process has found the cache empty."""
    is_compiling = bool(cache.saved)
    if not is_compiling or "search_centres" in cache.loaded | cache.saved:
        return
    # In a frozen program, `sys.executable` is the program itself.
    if thread_count() == 1 or getattr(sys, "frozen", False) or not _tried.acquire(blocking=False):
        return
    code = f"from {__name__} import compile_search; compile_search({rows.X.dtype.name!r})"
    command = [sys.executable, "-P", "-c", code]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    nowhere = subprocess.DEVNULL
    with (
        suppress(OSError, subprocess.TimeoutExpired),
        subprocess.Popen(
            command, env=environment, stdin=nowhere, stdout=nowhere, stderr=nowhere
        ) as second,
    ):
        try:
            run = rows.start(rows.take(np.arange(1)))
            run.label()
            run.inertia()
            second.wait(_LONGEST_WAIT)
        finally:
            second.kill()


def compile_search(dtype: str) -> None:
    """Run the smallest search on rows of this type."""
    few = DenseRows(np.eye(2, dtype=dtype))
    CompactSearch(few, np.arange(2), few.origin).run(1, ONE_TRY, 0)
