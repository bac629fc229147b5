"""The search for small problems. It is one kernel call, as Python's overhead would dominate."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans.dense import DenseRows
from covey.clustering.kmeans.lloyd import Pace
from covey.clustering.kmeans.rows import LocalRows
from covey.clustering.kmeans.search import search
from covey.clustering.kmeans.seeding import Seeder
from covey.kernels.host import LANES64
from covey.kernels.swaps import Partition, swap_centres

_SMALL_PASS = 100_000  # Rows times centres times (columns + 4)
_ALL_PASSES = 2_500_000  # The same, over all swaps
_MOST_SWAPS = 400


def _pass_work(rows: LocalRows, k: int) -> int:
    return rows.count * k * (len(rows.origin) + 4)


def suits_swaps(rows: LocalRows, k: int) -> bool:
    return isinstance(rows, DenseRows) and _pass_work(rows, k) <= _SMALL_PASS


def search_small(seeder: Seeder, starts: Iterator[Floats], pace: Pace) -> Floats:
    """The best centres found. Where few swaps per centre are affordable, breathing goes first."""
    centres = next(starts)
    work = _pass_work(seeder.rows, len(centres))
    swaps = min(_ALL_PASSES // work, _MOST_SWAPS)
    if swaps < 6 * len(centres):
        centres = search(seeder, chain([centres], starts), pace)[0].centres
        swaps //= 2
    patience = min(max(6 * len(centres), swaps // 3), 25 * len(centres))
    return _swap(seeder.rows, centres, seeder.rng.random(swaps), patience)


def _swap(rows: LocalRows, centres: Floats, chances: Floats, patience: int) -> Floats:
    k, padded = len(centres), -(-rows.count // LANES64) * LANES64
    columns = np.zeros((len(rows.origin), padded))
    columns[:, : rows.count] = ((rows.X - rows.origin) * rows.unit).T
    weights, labels, errors, running = np.zeros((4, padded))
    weights[: rows.count] = rows.all_weights()
    best = (centres - rows.origin) * rows.unit
    now = Partition(columns, weights, labels, errors, np.zeros(LANES64), best.copy(), np.zeros(k))
    swap_centres(now, best, running, chances, patience)
    return (best / rows.unit + rows.origin).astype(rows.X.dtype)
