"""The array types that pass between layers."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros on cache lines of their own, so that no vector register straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 128, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def float_type(X: Any) -> Any:
    """Float32 stays float32, and everything else becomes float64."""
    return np.float32 if X.dtype == np.float32 else np.float64


def is_mapped(X: Any) -> bool:
    """Whether the array is a view of a file, which may be far larger than memory."""
    return isinstance(X, np.memmap) or (isinstance(X, np.ndarray) and is_mapped(X.base))


def count_pairs(first: Ints, second: Ints, shape: tuple[int, int]) -> Ints:
    """The cross-table of two groupings that are numbered from 0."""
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)


def draw_at_most(most: int, count: int, rng: np.random.Generator) -> Ints:
    """Up to `most` different positions below `count`, in random order."""
    return rng.choice(count, min(count, most), replace=False)
