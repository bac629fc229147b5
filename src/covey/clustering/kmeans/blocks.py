"""How dense rows are cut up for the threads."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from covey.kernels.claims import Blocks
from covey.kernels.expiry import RUN
from covey.kernels.pool import T, for_each, thread_count

# Work is counted in rough processor cycles.
BLOCK_WORK = 1_000_000  # Less than this is better iterated inside one kernel call
LONE_BLOCK_WORK = 150_000  # For a single pass, this much repays a thread's wake-up
CALL_WORK = 100_000_000  # More than this in one kernel call would delay Ctrl-C
_MOST_BLOCKS = 64


def part_size(X: Any) -> int:
    """How many of an array's rows one thread takes at a time."""
    return max(256, min(2**15, 2**20 // X.shape[1]))


def work_per_row(columns: int, k: int) -> float:
    return 16 + k / 4 + columns * (1 + k / 16)


@lru_cache
def block_size(count: int, columns: int, k: int, least_work: int) -> int:
    """Rows per block. It depends on the shape alone, never on the number of threads."""
    work = count * work_per_row(columns, k)
    blocks = min(_MOST_BLOCKS, max(work // BLOCK_WORK, min(4, work // least_work)))
    blocks = max(blocks, work // CALL_WORK)
    blocks = min(blocks, count // (8 * k))  # Each block keeps k sums of its own.
    return math.ceil(count / (blocks if blocks > 2 else 1) / RUN) * RUN


def share_blocks(task: Callable[[Blocks], T], rows: int, size: int, work: float) -> list[T]:
    """Call `task` often enough, on all threads, for its kernel to claim every block."""
    count = -(-rows // size)
    # A long pass takes many short calls, so that no thread is left alone with a long last one.
    quota = count if work < CALL_WORK else 1 + int(count * CALL_WORK / work / 16)
    blocks = Blocks(np.zeros(1, np.int64), size, rows, quota)
    calls = 1 if count == 1 else max(min(count, thread_count()), -(-count // quota))
    return for_each(lambda _: task(blocks), calls)
