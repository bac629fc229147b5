"""Passes over dense rows in full precision."""

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.host import LANES64
from covey.kernels.jit import index, inline, integer, kernel
from covey.kernels.lanes import load, load_as_float64, multiply_add, splat, total
from covey.kernels.screen import View


@inline
def weight_of(view: View, i: int) -> float:
    return view.weights[index(i)] if len(view.weights) else 1.0


@inline
def exact_square(view: View, i: int, centres: Floats, c: int) -> float:
    """The squared distance from row `i` to centre `c` in float64, in the view's unit."""
    columns = view.X.shape[1]
    whole = columns & -LANES64
    lanes = splat(0.0)
    for j in range(0, whole, LANES64):
        step = load_as_float64(view.X, i * columns + j) - load(centres, c * columns + j)
        step = step * splat(view.unit)
        lanes = multiply_add(step, step, lanes)
    square = total(lanes)
    for j in range(whole, columns):
        at = index(j)
        square += ((view.X[index(i), at] - centres[index(c), at]) * view.unit) ** 2
    return square


@kernel
def fill_errors(
    view: View, centres: Floats, labels: Ints, errors: Floats, start: int, stop: int
) -> float:
    """Sum the weighted squared distances to the rows' own centres, and keep each if asked."""
    inertia = 0.0
    for i in range(start, stop):
        square = exact_square(view, i, centres, labels[index(i)])
        inertia += square * weight_of(view, i)
        if len(errors):
            errors[index(i)] = square
    return inertia


@kernel
def survey(view: View, origin: Floats, sums: Floats, start: int, stop: int) -> tuple[float, float]:
    """Add the centred rows to `sums`. Returns the sum and the largest of their squared lengths."""
    squares = longest = 0.0
    for i in range(start, stop):
        square = exact_square(view, i, origin, 0)
        squares += square
        longest = square if square > longest else longest
        for j in range(len(sums)):
            sums[j] += view.X[index(i), j] - origin[0, j]
    return squares, longest


@kernel
def round_rows(view: View, packed: Ints, start: int, stop: int) -> float:
    """Centre and scale rows to int16. Returns a bound on how far that moves any of them."""
    farthest = 0
    for i in range(start, stop):
        row, out, moved = view.X[i], packed[i], 0
        for j in range(len(row)):
            exact = (row[j] - view.origin[j]) * view.scale
            out[j] = np.int32(np.rint(exact))
            # In 256ths, rounded up, because only a sum of integers may be reordered onto lanes.
            steps = np.int32(abs(np.rint(exact) - exact) * 256) + 1
            moved += integer(np.int32(steps * steps))
        farthest = max(farthest, moved)
    return np.sqrt(farthest) / 256
