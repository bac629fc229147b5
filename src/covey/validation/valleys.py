"""The one statistic of the verdict: how clearly rows are scarcer on a border than on both sides.

Rows are counted in a band on the border, and in a band inside each group. The bands follow the
neighbour graph for groups of any shape, and lie across the line between the centres for compact
groups, which needs far fewer rows. Groups that nest or cross have no such line, and get rings.
"""

from dataclasses import dataclass

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.density import Graph
from covey.clustering.mixture import whitener_of


@dataclass(frozen=True)
class Bar:
    """What a valley must reach. `benchmarks/calibrate_verdict.py` sets these figures."""

    ratio: float  # Its density is at most this share of that of the sparser side,
    score: float  # by this many standard errors,
    rise: float = 0.35  # and by this many more for each unit of the log-odds against a border.

    def at(self, odds: float) -> float:
        """Return the score needed where this many borders were proposed in vain for each kept."""
        return self.score + self.rise * float(np.log(odds))


# A border on the graph winds through chance gaps, and may cross a waist, so it must be emptier.
ON_GRAPH = Bar(ratio=0.7, score=1.4)
ON_LINE = Bar(ratio=0.85, score=2.1)
_ALWAYS_EMPTY = 0.5  # Of the rows' spacing, on each side of a border
_NESTED = 2.0  # One group's centre lies within this many standard deviations of the other's,
_WIDER = 2.5  # and in some direction one is this many times as wide.


def valley_score(valley: Ints, side: Ints, ratio: Floats | float) -> Floats:
    """Return by how many standard errors a valley's count is under `ratio` times a side's.

    It is the signed root of the binomial likelihood ratio. The half rows make it nearly exact.
    """
    low, high = valley + 0.5, np.maximum(side - 0.5, 0.5)
    even = (low + high) / (1 + ratio)
    deviance = 2 * (low * np.log(low / (ratio * even)) + high * np.log(high / even))
    return np.sign(high - even) * np.sqrt(np.abs(deviance))


def score_on_graph(graph: Graph, labels: Ints, border: Ints, ratio: float) -> float:
    """Return the score of the border that these edges cross, at the best width of band."""
    depths, beside = graph.depths(labels, border), np.unique(graph.starts[border])
    reached = depths < np.inf
    sides = [np.sort(depths[reached & (labels == group)]) for group in np.unique(labels[beside])]
    # Any border winds between the rows, so a part of their spacing is empty even with no valley.
    spacing = max(np.median(graph.distances[beside, 1]), 1e-12)
    reaches = spacing * 2 ** (np.arange(12) / 2)
    widest = min(side[len(side) // 2] for side in sides) / 2
    reaches = reaches[: max(np.count_nonzero(reaches <= widest), 1)]
    valley = np.add(*(side.searchsorted(reaches) for side in sides))
    width, scores = 2 * (reaches - _ALWAYS_EMPTY * spacing), []
    for side in sides:
        # Stay near the border, or a thin stroke would be a valley between two distant blots.
        start = np.clip(side[len(side) // 5], reaches, 2 * reaches)
        stop = np.maximum(np.minimum(16 * reaches, side[4 * len(side) // 5]), start + reaches)
        inside = side.searchsorted(stop) - side.searchsorted(start)
        scores.append(valley_score(valley, inside, ratio * width / (stop - start)))
    return float(np.minimum(*scores).max())


def score_on_line(points: Floats, first: Ints, second: Ints, ratio: float) -> float:
    """Return the score of the border between two compact groups, at the best width of band."""
    centres = np.array([points[rows].mean(axis=0) for rows in (first, second)])
    within = np.vstack([points[first] - centres[0], points[second] - centres[1]])
    whitener = whitener_of(within)
    offsets, line = (points - centres[0]) @ whitener, (centres[1] - centres[0]) @ whitener
    length = line @ line + 1e-300
    along, squares = offsets @ line / length, np.einsum("ij,ij->i", offsets, offsets) / length
    # Rows of any group count if they lie in a tube around the line. The two groups' own outlines
    # would not do: they narrow towards their border even where the data is even.
    aside = squares - along**2
    tube = aside <= max(np.quantile(aside[rows], 0.9) for rows in (first, second)) + 1e-9
    border = np.sort(along[np.append(first, second)])[len(first)]
    # A row pulls its own centre towards itself, which would open a false valley.
    along[first] += squares[first] / len(first)
    along[second] -= (squares[second] - 2 * along[second] + 1) / len(second)
    return _score_along(along[tube], border, ratio)


def score_on_rings(points: Floats, first: Ints, second: Ints, ratio: float) -> float:
    """Return the score of the border between groups that nest or cross, or -inf for any others.

    Rings around the tighter group widen in proportion to their radius. One population fills them
    with a single peak, however long its tails, and a dense group within a sparse one with two.
    """
    centres = [points[rows].mean(axis=0) for rows in (first, second)]
    whiteners = [whitener_of(points[first] - centres[0]), whitener_of(points[second] - centres[1])]
    if np.linalg.norm((centres[1] - centres[0]) @ np.array(whiteners), axis=1).min() > _NESTED:
        return -np.inf
    along, inside = np.zeros(len(points)), np.zeros(len(points), bool)
    for side, own, other, sign in ((0, first, second, 1), (1, second, first, -1)):
        offsets = (points - centres[side]) @ whiteners[side]
        radii = np.linalg.norm(offsets, axis=1)
        inside |= radii <= radii[own].max()
        # Only the directions in which the other group reaches much further tell the two apart.
        squares, axes = np.linalg.eigh(offsets[other].T @ offsets[other] / len(other))
        along += sign * np.log(np.square(offsets @ axes[:, squares > _WIDER**2]).sum(axis=1) + 1e-9)
    start, stop = np.median(along[first]), np.median(along[second])
    if stop <= start:
        return -np.inf
    along = (along - start) / (stop - start)
    return _score_along(along[inside], np.sort(along[np.append(first, second)])[len(first)], ratio)


def _score_along(along: Floats, border: float, ratio: float) -> float:
    """Return the score of a border among these places, where the groups' middles are 0 and 1."""
    middles = np.append([0, 1], np.clip(border, 0.15, 0.85) + np.array([-0.12, 0, 0.12]))[:, None]
    reaches, places = np.array([1 / 4, 1 / 6, 1 / 10]), np.sort(along)
    counts = places.searchsorted(middles + reaches) - places.searchsorted(middles - reaches)
    return float(valley_score(counts[2:].min(axis=0), counts[:2].min(axis=0), ratio).max())


def valleys_in(column: Floats) -> Floats:
    """Return the places at which a column's own histogram has a deep valley."""
    found = []
    for bins in (6, 12, 24, 48, 96):
        counts, edges = np.histogram(column, bins)
        peaks = lower_flanking_peaks(counts)
        deep = valley_score(counts, peaks, ON_GRAPH.ratio) >= ON_GRAPH.at(bins)
        stretches = np.cumsum(counts >= ON_GRAPH.ratio * peaks)[deep]  # One number for each valley
        middles = (edges[:-1] + edges[1:])[deep] / 2
        found.append(np.array([middles[stretches == each].mean() for each in np.unique(stretches)]))
    return max(found, key=len)


def lower_flanking_peaks(counts: Ints) -> Ints:
    """Return, for each bin of a histogram, the lower of the highest bins on its two sides."""
    return np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
