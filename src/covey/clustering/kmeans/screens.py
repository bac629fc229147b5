"""Allocates the buffers that the screening kernels fill."""

import threading
from functools import lru_cache
from typing import Any

import numpy as np

from covey.arrays import aligned_zeros
from covey.kernels.ranking import RANKS
from covey.kernels.screen import PANEL, QUEUE, TILE, Panels, Scratch, View


def new_panels(view: View, k: int) -> Panels:
    """Room for `k` centres."""
    panels, words = -(-k // PANEL), view.source.shape[1]
    if view.rounding:
        values: Any = np.zeros((panels, words, PANEL, 2), np.int16)
        merged = values.view(np.int32)[..., 0]
    else:
        values = np.zeros((panels, words, PANEL, 1), np.float32)
        merged = values[..., 0]
    return Panels(merged, values, np.zeros(panels * PANEL, np.float32), np.zeros(2))


def scratch_for(panels: Panels) -> Scratch:
    """The calling thread's working space. Making it anew would cost more than a small sweep."""
    return _scratch(threading.get_ident(), panels.words.shape, panels.words.dtype)


@lru_cache(maxsize=128)
def _scratch(thread: int, shape: tuple[int, ...], word: Any) -> Scratch:
    return Scratch(
        rows=aligned_zeros((QUEUE + 3 * TILE,), np.int64),
        tile=aligned_zeros((shape[1] + TILE, TILE), word),
        norms=aligned_zeros((TILE,), np.float32),
        scores=aligned_zeros((shape[0] * PANEL, TILE), np.float32),
        ranks=aligned_zeros((RANKS, TILE), np.float32),
        labels=aligned_zeros((TILE,), np.int32),
        moves=aligned_zeros((1 + QUEUE, 2), np.int64),
    )
