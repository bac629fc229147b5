"""Pools rows by the cell of a regular grid in which they lie."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.jit import index, inline, integer, kernel
from covey.kernels.rows import weight_of
from covey.kernels.screen import View

_MIX = 0x2545F4914F6CDD1D  # Odd, with well-spread bits
_EDGE = 2.0**60  # Cells past this merge, as an int64 could not number them


@inline
def _cell_key(view: View, i: int, per_side: float) -> int:
    key = 0
    for j in range(view.X.shape[1]):
        place = np.floor((view.X[index(i), j] - view.origin[j]) * per_side)
        key = (key + integer(min(max(place, -_EDGE), _EDGE))) * _MIX
        key ^= key >> 32 & 0xFFFF_FFFF
    return key


@kernel
def pool_cells(view: View, per_side: float, slots: Ints, keys: Ints, sums: Floats) -> int:
    """Fill `sums[cell]` with the cell's weighted sum of centred rows, then its weight.

    `slots` is a zeroed hash table whose size is a power of two above the number of rows. Returns
    the number of cells, which are in order of first appearance.
    """
    cells, columns, last = 0, view.X.shape[1], len(slots) - 1
    for i in range(len(view.X)):
        key = _cell_key(view, i, per_side)
        slot = key & last
        while slots[slot] and keys[slots[slot] - 1] != key:
            slot = (slot + 1) & last
        if not slots[slot]:
            keys[cells] = key
            cells += 1
            slots[slot] = cells
        cell, weight = index(slots[slot] - 1), weight_of(view, i)
        for j in range(columns):
            sums[cell, j] += weight * (view.X[index(i), j] - view.origin[j])
        sums[cell, columns] += weight
    return cells
