"""Allocates the buffers that the screening kernels fill."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np

from covey.kernels.screen import PANEL, QUEUE, TILE, Panels, Scratch, View


def _aligned(shape: tuple[int, ...], dtype: Any) -> Any:
    """Zeros that start on a cache line, so that no register straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 128, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def new_panels(view: View, k: int) -> Panels:
    """Room for `k` centres."""
    panels, words = -(-k // PANEL), view.source.shape[1]
    if view.rounding:
        values: Any = np.zeros((panels, words, PANEL, 2), np.int16)
        merged = values.view(np.int32)[..., 0]
    else:
        values = np.zeros((panels, words, PANEL, 1), np.float32)
        merged = values[..., 0]
    return Panels(merged, values, np.zeros(panels * PANEL, np.float32), np.zeros(1))


def scratch_for(panels: Panels) -> Scratch:
    """The calling thread's working space. Making it anew would cost more than a small sweep."""
    return _scratch(threading.get_ident(), panels.words.shape, panels.words.dtype)


@lru_cache(maxsize=128)
def _scratch(thread: int, shape: tuple[int, ...], word: Any) -> Scratch:
    return Scratch(
        rows=_aligned((QUEUE + 2 * TILE,), np.int64),
        tile=_aligned((shape[1] + TILE, TILE), word),
        norms=_aligned((TILE,), np.float32),
        scores=_aligned((shape[0] * PANEL, TILE), np.float32),
        ranks=_aligned((3, TILE), np.float32),
        before=_aligned((TILE,), np.int32),
    )
