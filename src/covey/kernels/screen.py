"""Rough distances from a tile of rows to every centre, with a bound on their error.

A score is `|c|^2 / 2 - x.c`, so a squared distance is `|x|^2 + 2 * score`. Scores are computed in
32-bit words, which is fast; whoever needs an exact answer rechecks the close calls in float64.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from covey.arrays import Floats, Ints
from covey.kernels.host import LANES32
from covey.kernels.jit import INLINED, index, inline, kernel
from covey.kernels.lanes import load, splat, store, zeros_for
from covey.kernels.words import (
    FEW,
    add_product,
    as_floats,
    centred_columns,
    last_columns,
    packed_columns,
    prefetch,
)

TILE = 2 * LANES32  # Rows scored together
PANEL = 4  # Centres scored together
QUEUE = 4096  # Rows whose bounds are checked together

MARGIN = 0  # How far int16 rounding can move a distance; infinite if a centre is out of reach
LONGEST = 1  # The length of the longest centre

# The longest centres whose dot products fit an int32 and a float32
_INT16_REACH, _FLOAT_REACH = 32_700.0, 1e18


class View(NamedTuple):
    """Dense rows, and the form in which the screen reads them."""

    X: Floats  # (n, d), read-only
    weights: Floats  # (n,), or empty when all are 1
    source: Any  # X itself, or its rows rounded to int16 pairs, (n, words) int32
    origin: Floats  # (d,), subtracted first so that an offset costs no precision
    unit: float  # A power of two that brings exact distances near 1, against overflow
    scale: float  # What the screen multiplies rows by
    rounding: float  # How far int16 rounding has moved any scaled row; 0 for floats


class Panels(NamedTuple):
    """Negated centres in the order that the screen reads them."""

    words: Any  # (k / PANEL, words, PANEL)
    values: Any  # The same memory, (k / PANEL, words, PANEL, columns per word)
    half_norms: Floats  # (k padded,)
    limits: Floats  # (2,): see MARGIN and LONGEST


class Scratch(NamedTuple):
    """One thread's working space."""

    rows: Ints  # (QUEUE + 3 * TILE,), the rows to score
    tile: Any  # (words + LANES32, TILE)
    norms: Floats  # (TILE,), each row's squared length
    scores: Floats  # (k padded, TILE)
    ranks: Floats  # (RANKS, TILE): see `ranking`
    labels: Ints  # (TILE,) int32, the nearest centre again
    moves: Ints  # (1 + QUEUE, 2): how many rows moved, then each with its former cluster


@kernel
def fill_panels(view: View, centres: Floats, panels: Panels) -> None:
    """Lay the centres out for the screen."""
    packed, longest, farthest = view.rounding > 0, 0.0, 0.0
    for c in range(len(centres)):
        norm = moved = 0.0
        for j in range(centres.shape[1]):
            exact = (centres[c, j] - view.origin[j]) * view.scale
            value = np.rint(exact) if packed else exact
            word, half = (j // 2, j % 2) if packed else (j, 0)
            panels.values[c // PANEL, word, c % PANEL, half] = -value
            norm += value * value
            moved += (value - exact) ** 2
        panels.half_norms[c] = norm / 2
        longest, farthest = max(longest, norm), max(farthest, moved)
    in_reach = longest < (_INT16_REACH if packed else _FLOAT_REACH) ** 2
    panels.limits[MARGIN] = view.rounding + np.sqrt(farthest) if in_reach else np.inf
    panels.limits[LONGEST] = np.sqrt(longest)


@inline
def float_error(view: View) -> Any:
    """Float32 moves a squared distance by less than this times `(|x| + |c|)^2`."""
    return np.float32((8 + (0 if view.rounding else view.X.shape[1])) * 2.0**-24)


@inline
def _store_columns(tile: Any, offset: int, columns: Any) -> None:
    for j in range(len(columns)):
        store(tile, offset + j * TILE, columns[j])


@inline
def _fetch_next_rows(X: Floats, rows: Ints, first: int, column: int) -> None:
    """Reading down the columns of long rows leaves the processor guessing, so tell it."""
    for lane in range(LANES32):
        start = (rows[index(first + lane)] * X.shape[1] + column) * X.itemsize
        for byte in range(0, LANES32 * X.itemsize, 64):
            prefetch(X, start + byte)


def _fill_lanes(view: View, scratch: Scratch, first: int, lane: int) -> None:
    """Copy the rows `scratch.rows[first:]` into one register's width of the tile."""


@overload(_fill_lanes, jit_options=INLINED, strict=False)
def _choose_fill(view: Any, scratch: Any, first: Any, lane: Any) -> Any:
    def from_floats(view: View, scratch: Scratch, first: int, lane: int) -> None:
        whole = view.X.shape[1] & -LANES32
        for j in range(0, whole, LANES32):
            _fetch_next_rows(view.X, scratch.rows, first + LANES32, j)
            columns = centred_columns(view.X, scratch.rows, first, j, view.origin, view.scale)
            _store_columns(scratch.tile, j * TILE + lane, columns)
        for j in range(whole, view.X.shape[1], FEW):
            few = last_columns(view.X, scratch.rows, first, j, view.origin, view.scale)
            _store_columns(scratch.tile, j * TILE + lane, few)

    def from_packed(view: View, scratch: Scratch, first: int, lane: int) -> None:
        # This reads up to a register past each row, into spare room at the tile's end.
        for j in range(0, view.source.shape[1], LANES32):
            columns = packed_columns(view.source, scratch.rows, first, j)
            _store_columns(scratch.tile, j * TILE + lane, columns)

    return from_packed if view[View._fields.index("source")].dtype == types.int32 else from_floats


@inline
def _fill_tile(view: View, scratch: Scratch, first: int) -> None:
    tile = scratch.tile
    for lane in range(0, TILE, LANES32):
        _fill_lanes(view, scratch, first + lane, lane)
    low = high = zeros_for(tile)
    for j in range(view.source.shape[1]):
        x, y = load(tile, j * TILE), load(tile, j * TILE + LANES32)
        low, high = add_product(low, x, x), add_product(high, y, y)
    store(scratch.norms, 0, as_floats(low))
    store(scratch.norms, LANES32, as_floats(high))


@inline
def fetch_ahead(table: Any, row: int) -> None:
    """Start loading a row that is needed soon. The processor cannot foresee scattered rows."""
    size = table.shape[1] * table.itemsize
    for byte in range(0, min(size, 512), 64):
        prefetch(table, row * size + byte)


@inline
def _add_column(sums: Any, low: Any, high: Any, word: Any) -> Any:
    centre = splat(word)
    return add_product(sums[0], low, centre), add_product(sums[1], high, centre)


@inline
def _store_scores(scores: Floats, c: int, sums: Any, half_norm: Any) -> None:
    store(scores, c * TILE, as_floats(sums[0]) + splat(half_norm))
    store(scores, c * TILE + LANES32, as_floats(sums[1]) + splat(half_norm))


@inline
def score_tile(view: View, panels: Panels, scratch: Scratch, first: int) -> None:
    """Fill `scratch.norms` and `scratch.scores` for the rows `scratch.rows[first:][:TILE]`."""
    if scratch.rows[first + 3 * TILE - 1] - scratch.rows[first + 2 * TILE] > 1.5 * TILE:
        for ahead in range(first + 2 * TILE, first + 3 * TILE):
            fetch_ahead(view.source, scratch.rows[index(ahead)])
    _fill_tile(view, scratch, first)
    tile, words, scores, half_norms = scratch.tile, panels.words, scratch.scores, panels.half_norms
    for p in range(len(words)):
        a = b = c = d = (zeros_for(tile), zeros_for(tile))
        for j in range(words.shape[1]):
            low, high = load(tile, j * TILE), load(tile, j * TILE + LANES32)
            a = _add_column(a, low, high, words[p, j, 0])
            b = _add_column(b, low, high, words[p, j, 1])
            c = _add_column(c, low, high, words[p, j, 2])
            d = _add_column(d, low, high, words[p, j, 3])
        at = p * PANEL
        _store_scores(scores, at, a, half_norms[at])
        _store_scores(scores, at + 1, b, half_norms[at + 1])
        _store_scores(scores, at + 2, c, half_norms[at + 2])
        _store_scores(scores, at + 3, d, half_norms[at + 3])
