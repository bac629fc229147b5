"""Sorts rows into the leaves of a k-d tree. `kernels.walk` describes the tree's shape."""

from covey.arrays import Floats, Ints
from covey.kernels.jit import inline, kernel

_SAMPLE = 32  # Rows that choose a node's axis


@kernel
def split_nodes(X: Floats, rows: Ints, keys: Floats, axes: Ints, half: int) -> None:
    """Split each run of `2 * half` rows so that its first `half` lie lowest on its widest axis.

    `axes` receives one entry for each run. `keys` is scratch space, as long as `rows`.
    """
    for node in range(len(axes)):
        start = 2 * half * node
        stop = start + 2 * half if start + 2 * half < len(rows) else len(rows)
        if stop - start > half:
            axis = axes[node] = _widest_axis(X, rows, start, stop)
            for i in range(start, stop):
                keys[i] = X[rows[i], axis]
            _select(keys, rows, start, stop, start + half)


@inline
def _widest_axis(X: Floats, rows: Ints, start: int, stop: int) -> int:
    step = (stop - start) // _SAMPLE
    widest, most = 0, 0.0
    for axis in range(X.shape[1]):
        total = squares = 0.0
        for i in range(_SAMPLE):
            offset = X[rows[start + i * step], axis] - X[rows[start], axis]
            total += offset
            squares += offset * offset
        spread = squares - total * total / _SAMPLE
        if spread > most:
            widest, most = axis, spread
    return widest


@inline
def _select(keys: Floats, rows: Ints, start: int, stop: int, middle: int) -> None:
    """Quickselect. Equal keys go by row, so duplicates cost no more than distinct rows."""
    draw = middle
    while start < middle < stop:
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = start + (draw * (stop - start) >> 31)
        pivot_key, pivot_row = keys[pivot], rows[pivot]
        below = start
        for i in range(start, stop):  # Always swapping is quicker than a mispredicted branch.
            key, row = keys[i], rows[i]
            keys[i], rows[i] = keys[below], rows[below]
            keys[below], rows[below] = key, row
            below += (key < pivot_key) | ((key == pivot_key) & (row < pivot_row))
        if below <= middle:
            start = below
        else:
            stop = below
