"""How far two groupings of the same rows agree."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.arrays import Ints


@dataclass(frozen=True)
class CrossTable:
    """`counts[i, j]` rows have `rows[i]` in the first grouping and `columns[j]` in the second."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    counts: Ints


def count_pairs(first: Ints, second: Ints, shape: tuple[int, int]) -> Ints:
    """The cross-table of two groupings that are numbered from 0."""
    cells = first.astype(np.int64) * shape[1] + second
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def cross_table(first: ArrayLike, second: ArrayLike) -> CrossTable:
    """Count the rows under each pair of labels, which may be numbers or text."""
    rows, row_codes = np.unique(first, return_inverse=True)
    columns, column_codes = np.unique(second, return_inverse=True)
    counts = count_pairs(row_codes, column_codes, (len(rows), len(columns)))
    return CrossTable(rows, columns, counts)


def adjusted_rand_index(first: ArrayLike, second: ArrayLike) -> float:
    """1 for the same partition, and about 0 for unrelated ones."""
    _, row_codes, row_sizes = np.unique(first, return_inverse=True, return_counts=True)
    _, column_codes, column_sizes = np.unique(second, return_inverse=True, return_counts=True)
    # Only occupied cells are counted: the whole table is quadratic when most labels differ.
    cells = row_codes.astype(np.int64) * len(column_sizes) + column_codes
    both = _pairs_within(np.unique(cells, return_counts=True)[1])
    in_rows, in_columns = _pairs_within(row_sizes), _pairs_within(column_sizes)
    pairs = len(cells) * (len(cells) - 1) // 2
    chance = 2 * in_rows * in_columns
    most = pairs * (in_rows + in_columns) - chance
    return (2 * pairs * both - chance) / most if most else 1.0


def _pairs_within(sizes: Ints) -> int:
    """A Python integer, because products of these counts overflow 64 bits."""
    return int((sizes * (sizes - 1) // 2).sum())
