"""Passes over the rows of a CSR matrix, with the centres on lanes."""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.centres import count_row
from covey.kernels.host import LANES64
from covey.kernels.jit import index, inline, kernel
from covey.kernels.lanes import load, multiply_add, splat, store

WIDTH = 2 * LANES64  # Centres measured together
_TRUSTED = 1e-4  # A squared distance this much smaller than its terms has lost too many digits


class Matrix(NamedTuple):
    """Sorted and without repeats within each row."""

    starts: Ints
    columns: Ints
    values: Floats


class Points(NamedTuple):
    centres: Floats  # (k, d)
    by_column: Floats  # (d, k padded to a multiple of WIDTH)
    norms: Floats  # (k padded,), squared
    filled: Ints  # (k,), how many columns are not zero; -1 until that is needed


@inline
def _exact_square(matrix: Matrix, i: int, points: Points, c: int) -> float:
    centre, square, shared = points.centres[c], 0.0, 0
    at, stop = matrix.starts[i], matrix.starts[i + 1]
    for entry in range(at, stop):
        square += (matrix.values[entry] - centre[matrix.columns[entry]]) ** 2
        shared += centre[matrix.columns[entry]] != 0
    if points.filled[c] < 0:  # Threads that race here write the same number.
        filled = 0
        for value in centre:
            filled += value != 0
        points.filled[c] = filled
    for j in range(len(centre) if shared < points.filled[c] else 0):
        if at < stop and matrix.columns[at] == j:
            at += 1
        else:
            square += centre[j] ** 2
    return square


@kernel
def fill_squares(matrix: Matrix, points: Points, squares: Floats, first: int) -> bool:
    """Squared distances for the rows from `first` on. Returns whether the rows are finite."""
    padded = len(points.norms)
    for r in range(len(squares)):
        norm, entries = 0.0, range(matrix.starts[first + r], matrix.starts[first + r + 1])
        for c in range(0, padded, WIDTH):
            norm, low, high = 0.0, load(points.norms, c), load(points.norms, c + LANES64)
            for entry in entries:
                value = np.float64(matrix.values[index(entry)])
                at = matrix.columns[index(entry)] * padded + c
                low = multiply_add(splat(-2 * value), load(points.by_column, at), low)
                high = multiply_add(splat(-2 * value), load(points.by_column, at + LANES64), high)
                norm += value * value
            store(squares, r * padded + c, low + splat(norm))
            store(squares, r * padded + c + LANES64, high + splat(norm))
        if not norm < np.inf:
            return False
        for c in range(len(points.centres)):
            if squares[r, c] < _TRUSTED * norm:
                squares[r, c] = _exact_square(matrix, first + r, points, c)
    return True


@kernel
def rank_squares(squares: Floats, k: int, labels: Ints, best: Floats, second: Floats) -> None:
    """Each row's nearest centre, and its two least squared distances."""
    for r in range(len(squares)):
        label, least, next_least = 0, np.inf, np.inf
        for c in range(k):
            label = c if squares[r, c] < least else label
            next_least = min(next_least, max(least, squares[r, c]))
            least = min(least, squares[r, c])
        labels[r], best[r], second[r] = label, least, next_least


@kernel
def tally_moves(
    matrix: Matrix, weights: Floats, before: Ints, after: Ints, tallies: Floats
) -> None:
    """Take each row that moved out of its old cluster's tally, if any, and put it in the new."""
    for i in range(len(after)):
        for c, sign in ((before[i], -1.0), (after[i], 1.0)):
            if c >= 0 and before[i] != after[i]:
                tally, weight = tallies[c], weights[i] if len(weights) else 1.0
                for entry in range(matrix.starts[i], matrix.starts[i + 1]):
                    tally[index(matrix.columns[entry])] += sign * weight * matrix.values[entry]
                count_row(tally, weight, sign)
