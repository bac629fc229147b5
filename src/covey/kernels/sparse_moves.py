"""Hartigan's moves on the rows of a CSR matrix. `swaps` has them for small, dense rows."""

from typing import NamedTuple

import numpy as np

from covey.arrays import Floats, Ints
from covey.kernels.host import LANES64
from covey.kernels.jit import index, inline, integer, kernel
from covey.kernels.lanes import load, multiply_add, splat, store
from covey.kernels.sparse import Matrix, row_products


class Sums(NamedTuple):
    """A partition, with each cluster's rows added up. Clusters are padded as in `Points`."""

    labels: Ints  # (n,); -1 for a row in no cluster
    own_costs: Floats  # (n,), what each row added to its cluster's inertia when last seen
    losses: Floats  # (n,), how much more it would have added to the next best
    by_column: Floats  # (d, k padded)
    norms: Floats  # (k padded,), squared
    masses: Floats  # (k padded,)
    products: Floats  # (k padded,), with the row in hand
    costs: Floats  # (k padded,), of taking the row in hand


@inline
def _shift(matrix: Matrix, i: int, sums: Sums, c: int, weight: float) -> None:
    gain = 0.0
    for entry in range(matrix.starts[i], matrix.starts[i + 1]):
        column, step = index(matrix.columns[index(entry)]), weight * matrix.values[index(entry)]
        gain += step * (2 * sums.by_column[column, index(c)] + step)
        sums.by_column[column, index(c)] += step
    sums.norms[c] += gain
    sums.masses[c] += weight


@inline
def _relabel(matrix: Matrix, i: int, weight: float, sums: Sums, label: int) -> None:
    for c, sign in ((integer(sums.labels[i]), -1.0), (integer(label), 1.0)):
        if c >= 0:
            _shift(matrix, i, sums, c, sign * weight)
    sums.labels[i] = label


@kernel
def relabel_rows(matrix: Matrix, weights: Floats, sums: Sums, rows: Ints, labels: Ints) -> None:
    """Put these rows in these clusters."""
    for at, i in enumerate(rows):
        if labels[at] != sums.labels[i]:
            _relabel(matrix, i, weights[i], sums, labels[at])


@inline
def _fill_costs(sums: Sums, norm: float, weight: float) -> None:
    """What the row would add to each cluster's inertia, over its weight."""
    for c in range(0, len(sums.costs), LANES64):
        mass = load(sums.masses, c)
        # The squared distance times the squared mass
        scaled = mass * multiply_add(splat(-2.0), load(sums.products, c), mass * splat(norm))
        divisor = multiply_add(mass, mass + splat(weight), splat(1e-300))
        store(sums.costs, c, (scaled + load(sums.norms, c)) / divisor)


@kernel
def move_rows(matrix: Matrix, weights: Floats, sums: Sums, rows: Ints, k: int) -> None:
    """Put each of these rows where it adds least, counting how the centres shift."""
    for i in rows:
        own, weight = sums.labels[i], weights[i]
        _fill_costs(sums, row_products(matrix, i, sums.by_column, sums.products, 0), weight)
        others = sums.masses[max(own, 0)] - weight
        alone = others < 1e-6 * weight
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
