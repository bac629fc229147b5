"""Hartigan's method: move one row at a time, counting how both centres would shift.

A row of weight `w`, at squared distance `s` from a centre of mass `m`, adds `w s m / (m + w)` to
the inertia by joining it, and saves `w s m / (m - w)` by leaving it. That escapes many optima at
which Lloyd's algorithm stops. These are the moves for rows of a CSR matrix; `search.py` and
`shortlist.py` make them for dense rows.
"""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.gather import prefetch
from covey.kernels.jit import LANES64, index, inline, integer, kernel
from covey.kernels.lanes import (
    load,
    maximum,
    multiply_add,
    splat,
    sqrt,
    store,
)
from covey.kernels.sparse import CsrMatrix, row_products

_CACHED = 2**20  # So many sums stay in the cache, and fetching them ahead only costs time
_FETCHED = 64  # Sums of each column that are fetched ahead; the processor foresees the rest


class SparseSums(NamedTuple):
    """A partition, with each cluster's rows added up. Clusters are padded to whole registers."""

    labels: Ints  # (n,); -1 for a row in no cluster
    own_costs: Floats  # (n,), what each row added to its cluster's inertia when last seen
    losses: Floats  # (n,), how much more it would have added to the next best
    by_column: Floats  # (d, k padded)
    norms: Floats  # (k padded,), squared
    masses: Floats  # (k padded,)
    products: Floats  # (k padded,), with the row in hand
    costs: Floats  # (k padded,), of taking the row in hand
    spherical: bool  # A centre is its cluster's sum at unit length, not the mean


@inline
def _shift(matrix: CsrMatrix, i: int, sums: SparseSums, c: int, weight: float) -> None:
    gain = 0.0
    for entry in range(matrix.starts[i], matrix.starts[i + 1]):
        column, step = index(matrix.columns[index(entry)]), weight * matrix.values[index(entry)]
        gain += step * (2 * sums.by_column[column, index(c)] + step)
        sums.by_column[column, index(c)] += step
    sums.norms[c] += gain
    sums.masses[c] += weight


@inline
def _relabel(matrix: CsrMatrix, i: int, weight: float, sums: SparseSums, label: int) -> None:
    for c, sign in ((integer(sums.labels[i]), -1.0), (integer(label), 1.0)):
        if c >= 0:
            _shift(matrix, i, sums, c, sign * weight)
    sums.labels[i] = label


@kernel
def relabel_rows(
    matrix: CsrMatrix, weights: Floats, sums: SparseSums, rows: Ints, labels: Ints
) -> None:
    """Put these rows in these clusters."""
    for at, i in enumerate(rows):
        if labels[at] != sums.labels[i]:
            _relabel(matrix, i, weights[i], sums, labels[at])


@inline
def _fill_costs(sums: SparseSums, norm: float, weight: float) -> None:
    """Fill `sums.costs` with what the row would add to each cluster's inertia, per unit weight."""
    for c in range(0, len(sums.costs), LANES64):
        mass = load(sums.masses, c)
        # The squared distance times the squared mass
        scaled = mass * multiply_add(splat(-2.0), load(sums.products, c), mass * splat(norm))
        divisor = multiply_add(mass, mass + splat(weight), splat(1e-300))
        store(sums.costs, c, (scaled + load(sums.norms, c)) / divisor)


@inline
def _fill_spherical_costs(sums: SparseSums, norm: float, weight: float, own: int) -> None:
    """Do the same where centres have unit length. A cluster then saves twice its sum's length."""
    if own >= 0:  # Measure the row's own cluster without it.
        kept = sums.norms[own]
        sums.norms[own] -= weight * (2 * sums.products[own] - weight * norm)
        sums.products[own] -= weight * norm
    zero = splat(0.0)
    for c in range(0, len(sums.costs), LANES64):
        before = maximum(load(sums.norms, c), zero)
        growth = multiply_add(splat(2.0), load(sums.products, c), splat(weight * norm))
        after = maximum(multiply_add(splat(weight), growth, before), zero)
        longer = growth / (sqrt(before) + sqrt(after) + splat(1e-300))
        store(sums.costs, c, splat(norm + 1) - longer - longer)
    if own >= 0:
        sums.norms[own] = kept


@kernel
def move_rows(matrix: CsrMatrix, weights: Floats, sums: SparseSums, rows: Ints, k: int) -> None:
    """Put each of these rows where it adds least, counting how the centres shift."""
    for at, i in enumerate(rows):
        if sums.by_column.size > _CACHED:
            ahead = rows[min(at + 1, len(rows) - 1)]
            for entry in range(matrix.starts[ahead], matrix.starts[ahead + 1]):
                start = matrix.columns[index(entry)] * len(sums.costs)
                for c in range(0, min(k, _FETCHED), 8):
                    prefetch(sums.by_column, 8 * (start + c))
        own, weight = sums.labels[i], weights[i]
        norm = row_products(matrix, i, sums.by_column, sums.products, 0)
        others = sums.masses[max(own, 0)] - weight
        alone = others < 1e-6 * weight
        if sums.spherical:
            _fill_spherical_costs(sums, norm, weight, own)
        else:
            _fill_costs(sums, norm, weight)
            if own >= 0:
                sums.costs[own] = 0 if alone else sums.costs[own] * (others + 2 * weight) / others
        best, least, second = 0, np.inf, np.inf
        for c in range(k):
            best = c if sums.costs[c] < least else best
            second = min(second, max(least, sums.costs[c]))
            least = min(least, sums.costs[c])
        sums.own_costs[i], sums.losses[i] = least, weight * (second - least)
        if own < 0 or (best != own and not alone):
            _relabel(matrix, i, weight, sums, best)
