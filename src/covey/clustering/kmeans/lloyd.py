"""Lloyd's algorithm: assign, move, and repeat until the centres rest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.rows import LocalRows, Run
from covey.kernels.centres import EXTRAS, HAS_EMPTY, MEMBERS, move_centres

OVERSHOOT = 1.8

Watch = Callable[[int, Run, float, float], None]  # Iteration, run, shift and tolerance


@dataclass(frozen=True)
class Pace:
    """How a run moves and when it stops."""

    iterations: int
    tolerance: float  # On the sum of the centres' squared shifts, in the rows' unit
    stride: float = 1.0  # See `move_centres`
    watch: Watch | None = None


def iterate(run: Run, pace: Pace) -> int:
    """Move the centres until they rest, and count the iterations. Labels lag one move behind."""
    done = 0
    while done < pace.iterations:
        steps, moved = run.advance(
            1 if pace.watch else pace.iterations - done, pace.tolerance, pace.stride
        )
        done += steps
        refilled = moved == HAS_EMPTY and _refill_empty(run)
        if moved == HAS_EMPTY:
            moved = move_centres(run.clusters, 1.0, True)
        if refilled:
            run.forget()  # The tallies no longer match the labels.
        if pace.watch:
            pace.watch(done, run, moved, pace.tolerance)
        if moved <= pace.tolerance and not refilled:
            break
    return done


def _refill_empty(run: Run) -> bool:
    """Give each empty cluster one of the rows that are farthest from their centres, if any is."""
    tallies = run.clusters.tallies
    empty = np.flatnonzero(tallies[:, MEMBERS] == 0)
    found = run.rows.map(partial(_farthest, run.centres, len(empty)))
    errors, labels, points, weights = (np.concatenate(part) for part in zip(*found, strict=True))
    for cluster, far in zip(empty, np.argsort(-errors, kind="stable"), strict=False):
        tally = np.zeros(points.shape[1] + EXTRAS)
        tally[: MEMBERS + 1] = *(weights[far] * (points[far] - run.rows.origin)), weights[far], 1
        tallies[labels[far]] -= tally
        tallies[cluster] = tally
    return len(errors) > 0


def _farthest(
    centres: Floats, count: int, part: LocalRows, _: int
) -> tuple[Floats, Ints, Floats, Floats]:
    run = part.start(centres)
    run.label()
    weights = part.all_weights()
    errors = run.errors() * (weights > 0)
    far = np.argpartition(-errors, min(count, part.count) - 1)[:count]
    points, own = part.take(far), centres[run.labels[far]]
    # A mean of equal rows can differ from them by rounding, which is no reason to split them.
    rounding = 1e-11 * np.abs(own - part.origin) + 4e-16 * np.abs(own)
    apart = (errors[far] > 0) & (np.abs(points - own) > rounding).any(axis=1)
    return errors[far][apart], run.labels[far][apart], points[apart], weights[far][apart]
