"""Passes over the rows of a CSR matrix, with the centres on lanes."""

from typing import Any, NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.centres import count_row
from covey.kernels.jit import LANES64, index, inline, kernel
from covey.kernels.lanes import load, multiply_add, splat, store

_WIDTH = 2 * LANES64  # Centres measured together
_TRUSTED = 1e-4  # A squared distance this much smaller than its terms has lost too many digits


class CsrMatrix(NamedTuple):
    """The arrays of a CSR matrix. Each row's columns are distinct, in any order."""

    starts: Ints
    columns: Ints
    values: Floats


class SparseCentres(NamedTuple):
    centres: Floats  # (k, d)
    by_column: Floats  # (d, k padded to whole registers)
    norms: Floats  # (k padded,), squared
    fine_norms: Floats  # (k, 2), the same as a sum of two floats; NaN until it is needed


def with_repeats_summed(X: Any) -> Any:
    """Return a sparse matrix as CSR with one entry to a cell. The caller's is never changed."""
    X = X.tocsr()
    # Text vectorisers leave the columns unsorted, and sorting takes longer than a prediction.
    if X.has_canonical_format or not _has_repeats(X.indptr, X.indices, np.zeros(X.shape[1], int)):
        return X
    X = X.copy()
    X.sum_duplicates()
    return X


@kernel
def _has_repeats(starts: Ints, columns: Ints, last_seen: Ints) -> bool:
    """Return whether a row has a column twice. `last_seen` has a zero for each column."""
    for row in range(1, len(starts)):
        for entry in range(starts[row - 1], starts[row]):
            column = index(columns[index(entry)])
            if last_seen[column] == row:
                return True
            last_seen[column] = row
    return False


@kernel
def add_columns(matrix: CsrMatrix, sums: Floats, squares: Floats) -> None:
    """Add up each column's values, and their squares."""
    for entry in range(matrix.starts[-1]):
        column, value = index(matrix.columns[entry]), np.float64(matrix.values[entry])
        sums[column] += value
        squares[column] += value * value


@kernel
def fill_by_column(matrix: CsrMatrix, points: SparseCentres, used: Ints) -> None:
    """Fill `points.by_column` for the columns that some row has. `used` has a zero for each."""
    for entry in range(matrix.starts[-1]):
        used[index(matrix.columns[entry])] = 1
    for j in range(len(used)):
        if used[j]:
            for c in range(points.by_column.shape[1]):
                points.by_column[j, c] = points.centres[c, j] if c < len(points.centres) else 0.0


@inline
def _add_finely(high: float, low: float, term: float) -> tuple[float, float]:
    """Return `high + low + term` as a pair whose `low` keeps the rounding (Knuth's two-sum)."""
    total = high + term
    added = total - high
    return total, low + ((high - (total - added)) + (term - added))


@inline
def _exact_square(matrix: CsrMatrix, i: int, points: SparseCentres, c: int) -> float:
    """Return the squared distance from row `i` to centre `c`, without cancellation.

    It sums the differences in the row's own columns, and the rest of the centre's norm.
    """
    centre, norm = points.centres[c], points.fine_norms[c]
    if np.isnan(norm[0] + norm[1]):  # Threads that race here write the same numbers.
        high = low = 0.0
        for value in centre:
            high, low = _add_finely(high, low, value * value)
        norm[0], norm[1] = high, low
    square = high = low = 0.0
    for entry in range(matrix.starts[i], matrix.starts[i + 1]):
        value = centre[index(matrix.columns[index(entry)])]
        square += (matrix.values[index(entry)] - value) ** 2
        high, low = _add_finely(high, low, value * value)
    return square + max(0.0, (norm[0] - high) + (norm[1] - low))


@inline
def row_products(matrix: CsrMatrix, i: int, by_column: Floats, out: Floats, first: int) -> float:
    """Write row `i` times each centre from `out[first]` on. Return its squared length."""
    padded, norm = by_column.shape[1], 0.0
    for c in range(0, padded, _WIDTH):
        norm, low, high, both = 0.0, splat(0.0), splat(0.0), c + LANES64 < padded
        for entry in range(matrix.starts[i], matrix.starts[i + 1]):
            value = np.float64(matrix.values[index(entry)])
            at = matrix.columns[index(entry)] * padded + c
            low = multiply_add(splat(value), load(by_column, at), low)
            if both:
                high = multiply_add(splat(value), load(by_column, at + LANES64), high)
            norm += value * value
        store(out, first + c, low)
        if both:
            store(out, first + c + LANES64, high)
    return norm


@kernel
def fill_squares(matrix: CsrMatrix, points: SparseCentres, squares: Floats, first: int) -> bool:
    """Fill `squares` for the rows from `first` on. Return whether those rows are finite."""
    for r in range(len(squares)):
        norm = row_products(matrix, first + r, points.by_column, squares, r * len(points.norms))
        if not norm < np.inf:
            return False
        for c in range(len(points.centres)):
            squares[r, c] = norm - 2 * squares[r, c] + points.norms[c]
        for c in range(len(points.centres)):
            if squares[r, c] < _TRUSTED * norm:
                squares[r, c] = _exact_square(matrix, first + r, points, c)
    return True


@kernel
def rank_squares(squares: Floats, k: int, labels: Ints, best: Floats, second: Floats) -> None:
    """Fill in each row's nearest centre, and its two least squared distances."""
    for r in range(len(squares)):
        label, least, next_least = 0, np.inf, np.inf
        for c in range(k):
            label = c if squares[r, c] < least else label
            next_least = min(next_least, max(least, squares[r, c]))
            least = min(least, squares[r, c])
        labels[r], best[r], second[r] = label, least, next_least


@kernel
def tally_moves(
    matrix: CsrMatrix, weights: Floats, before: Ints, after: Ints, tallies: Floats
) -> None:
    """Take each row that moved out of its old cluster's tally, if any, and put it in the new."""
    for i in range(len(after)):
        for c, sign in ((before[i], -1.0), (after[i], 1.0)):
            if c >= 0 and before[i] != after[i]:
                tally, weight = tallies[c], weights[i] if len(weights) else 1.0
                for entry in range(matrix.starts[i], matrix.starts[i + 1]):
                    tally[index(matrix.columns[entry])] += sign * weight * matrix.values[entry]
                count_row(tally, weight, sign)
