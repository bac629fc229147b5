"""The natural groups of the data, in three steps.

1. Propose groupings: basins of density, k-means, and Gaussian mixtures.
2. Score each border by its valley, and merge the groups whose border falls short.
3. Keep the finest grouping that is left.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from covey.arrays import Floats, Ints, count_pairs
from covey.clustering.assigners import NOISE, group_means
from covey.clustering.density import (
    CLOSE,
    Graph,
    connected_sets,
    find_basins,
    keep_largest,
    merge_groups,
    without_gaps,
)
from covey.clustering.kmeans import fit_kmeans
from covey.clustering.mixture import MixtureFit, fit_nested_pair, refine, whitener_of
from covey.clustering.nearest import nearest_centres
from covey.clustering.neighbours import nearest_neighbours
from covey.validation import valleys
from covey.validation.choice import Candidate, try_k
from covey.validation.evidence import draw_sample, principal_components
from covey.validation.valleys import ON_GRAPH, ON_LINE, Bar

FEWEST_ROWS = 20  # Below this no valley could be told from chance.
_FEWEST_IN_GROUP = 8
_SAMPLED_IN_GROUP = 50  # The sample is large enough for the smallest segment to have this many.
_FITTED_ROWS = 2_000  # For k-means and mixtures
MINGLED = 0.04  # From `benchmarks/calibrate_verdict.py`: the mingling of groups that overlap
_MOST_GAUSSIANS, _ALWAYS_TRIED, _MOST_TRIED = 10, 22, 200


@dataclass(frozen=True)
class NaturalGroups:
    """The natural groups of a sample. There is one group where the data is a continuum."""

    rows: Ints  # The sampled rows
    graph: Graph
    labels: Ints
    smallest: int  # The fewest sampled rows in a group
    cells: Ints | None  # What k-means or a mixture proposed before any merge, if either did

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def are_halves(self) -> bool:
        """Whether these are two groups that overlap, which say little more than a cut in half."""
        return self.count == 2 and self.graph.mingling(self.labels) > MINGLED

    @property
    def are_fringes(self) -> bool:
        """Whether one group has most rows and thins out into the others, so slices say more."""
        touching = (self.labels[self.graph.starts] != self.labels[self.graph.ends]).any()
        return bool(touching and np.bincount(self.labels).max() >= 0.75 * len(self.labels))

    def keeps_whole(self, labels: Ints) -> bool:
        """Return whether these labels of all rows give each segment whole groups, and no parts."""
        sampled = self._sampled(labels)
        return self._agree(sampled, _by_majority(self.labels, sampled))

    def keeps_apart(self, labels: Ints) -> bool:
        """Return whether these labels of all rows put no two natural groups in one segment."""
        return self._agree(_by_majority(self._sampled(labels), self.labels), self.labels)

    def find_again(self, points: Floats, k: int, seed: int) -> Ints:
        """Return about `k` groups of other points, found from scratch but on the same scales."""
        if self.cells is None or k != self.count:
            return density_groups(Graph.of(points), self.smallest // 2, k)
        known, count = self.graph.points, int(self.cells.max()) + 1
        scaled = points @ whitener_of(known - group_means(known, self.cells)[self.cells])
        start = fit_kmeans(scaled, min(count, len(points)), seed=seed).labels
        # k-means misses groups that nest or cross, so the known ones are a second start.
        nearest = nearest_neighbours(known, 1, queries=points)[1][:, 0]
        fits = (refine(points, labels) for labels in (start, self.cells[nearest]))
        cells = without_gaps(min(fits, key=lambda fit: fit.bic).rule.assign(points))
        return cells if count == k else merge_groups(Graph.of(points), cells, lambda *_: False, k)

    def _sampled(self, labels: Ints) -> Ints:
        """Return the sample's labels. Noise draws no border, so it joins its nearest segment."""
        sampled, points = labels[self.rows], self.graph.points
        noise = sampled == NOISE
        if noise.any() and not noise.all():
            nearest = nearest_neighbours(points[~noise], 1, queries=points[noise])[1][:, 0]
            sampled[noise] = sampled[~noise][nearest]
        return np.maximum(sampled, 0)

    def _agree(self, labels: Ints, groups: Ints) -> bool:
        """Return whether `labels` has these groups, with borders that cut hardly more edges."""
        same_groups = len(np.unique(labels)) == len(np.unique(groups))
        strays = 1 / len(labels) + 1 / 500
        clean = self.graph.mingling(labels) <= 1.5 * self.graph.mingling(groups) + strays
        return bool(same_groups and np.mean(labels == groups) >= 0.9 and clean)


def find_natural_groups(
    measured: Floats, smallest_share: Fraction, seed: int, most: int | None = None
) -> NaturalGroups | None:
    """Return the natural groups of a sample of rows, or None if there are too few to tell.

    `measured` holds NaN where a value is missing. k-means proposes `most` groups at most.
    """
    rows, points = draw_sample(measured, math.ceil(_SAMPLED_IN_GROUP / smallest_share), seed)
    if len(rows) < FEWEST_ROWS:
        return None
    smallest = math.ceil(len(rows) * smallest_share)
    if len(rows) < len(measured):  # Leave room for a small group's bad luck in the draw.
        smallest -= int(2.5 * np.sqrt(smallest))
    graph, smallest = Graph.of(points), max(smallest, _FEWEST_IN_GROUP)
    shapes = density_groups(graph, smallest)
    # The graph's borders cut about half as many edges even by chance, so they must do far better.
    best, best_cells, merit = shapes, None, (float(shapes.max()), -3 * graph.mingling(shapes))
    for cells in compact_proposals(points, shapes, smallest, seed, most):
        labels = merge_on_lines(graph, cells, smallest)
        # A merge is a sign that the groups are not compact, so it counts as one group fewer.
        fineness = max(2 * labels.max() - cells.max(), 0.5)
        if labels.max() and (fineness, -graph.mingling(labels)) > merit:
            best, best_cells, merit = labels, cells, (fineness, -graph.mingling(labels))
    return NaturalGroups(rows, graph, best, smallest, best_cells)


def density_groups(graph: Graph, smallest: int, k: int | None = None, bar: Bar = ON_GRAPH) -> Ints:
    """Return the basins of density, merged until each border has a valley or `k` remain."""
    basins = find_basins(graph, smallest)
    needed = bar.at(basins.max() + 1)

    def stands(labels: Ints, border: Ints) -> bool:
        return valleys.score_on_graph(graph, labels, border, bar.ratio) >= needed

    if k:  # With the number given, only the last merges are in doubt.
        basins = merge_groups(graph, basins, lambda *_: False, fewest=2 * k + 8)
    labels = merge_groups(graph, basins, stands, fewest=k or 1)
    return keep_largest(graph.points, labels, k or len(labels), smallest)


def compact_proposals(
    points: Floats, shapes: Ints, smallest: int, seed: int, most: int | None
) -> Iterator[Ints]:
    """Yield a few groupings. None is picked for its valleys, which would make chance ones pass."""
    fitted = points[:_FITTED_ROWS]
    candidates = _sweep(fitted, seed, most)
    peak = max(candidates, key=lambda candidate: candidate.silhouette)
    yield without_gaps(nearest_centres(points, peak.fit.centres))
    starts = {each.k: each.fit.labels for each in [*candidates[: _MOST_GAUSSIANS - 1], peak]}
    mixtures = {k: refine(fitted, labels) for k, labels in starts.items()}
    likeliest = min(mixtures, key=lambda k: mixtures[k].bic)
    for fit in [*(mixtures[k] for k in {peak.k, likeliest}), *_along_axes(points, smallest)]:
        yield without_gaps(fit.rule.assign(points))
    if (cells := _split_nested(points, shapes, smallest)).max() > shapes.max():
        yield cells


def _split_nested(points: Floats, groups: Ints, smallest: int) -> Ints:
    """Return the groups, each parted if it may be two Gaussians that nest or cross."""
    cells = 2 * groups
    for group in range(groups.max() + 1):
        own = points[groups == group]
        sides = fit_nested_pair(own[:_FITTED_ROWS]).rule.assign(own)
        first, second = np.flatnonzero(sides == 0), np.flatnonzero(sides == 1)
        large = min(len(first), len(second)) >= smallest
        if large and valleys.score_on_rings(own, first, second, ON_LINE.ratio) > 0:
            cells[groups == group] += sides
    return without_gaps(cells)


def _sweep(points: Floats, seed: int, most: int | None) -> list[Candidate]:
    """Return a k-means fit for each k from 2 up, for as long as the silhouette may still rise."""
    candidates = [try_k(points, 2, seed)]
    for k in range(3, min(most or _MOST_TRIED, len(points) // 10) + 1):
        best = max(candidates, key=lambda candidate: candidate.silhouette).k
        if k > max(_ALWAYS_TRIED, best + 2 + best // 4):
            break
        candidates.append(try_k(points, k, seed))
    return candidates


def _along_axes(points: Floats, smallest: int) -> Iterator[MixtureFit]:
    """Yield mixtures that start from the valleys of single columns, and of principal components.

    Standardising shrinks just the directions that have groups, so k-means can miss them.
    """
    for axes in (points, principal_components(points, points.shape[1])):
        cells: Ints = np.zeros(len(points), np.intp)
        for column in axes.T:
            if len(cuts := valleys.valleys_in(column)):
                cells = without_gaps(cells * (len(cuts) + 1) + cuts.searchsorted(column))
        large = np.bincount(cells) >= smallest
        if np.count_nonzero(large) > 1:
            rows = np.flatnonzero(large[cells])[:_FITTED_ROWS]
            yield refine(points[rows], cells[rows])


def merge_on_lines(graph: Graph, cells: Ints, smallest: int, bar: Bar = ON_LINE) -> Ints:
    """Return the cells, merged with each neighbour from which no valley parts them."""
    points, k = graph.points, int(cells.max()) + 1
    members = [np.flatnonzero(cells == cell) for cell in range(k)]
    centres = group_means(points, cells)
    # A line from a centre that lies outside its rows, as an arc's does, shows nothing.
    hollows = nearest_neighbours(points, CLOSE, queries=centres)[0][:, -1]
    sound = [
        len(rows) >= smallest and hollow <= 1.5 * np.median(graph.radii[rows])
        for rows, hollow in zip(members, hollows, strict=True)
    ]
    pairs = _neighbours(graph.contacts(cells), centres)
    scores = np.full(len(pairs), -np.inf)
    for pair, (first, second) in enumerate(pairs):
        if sound[first] and sound[second]:
            border = points, members[first], members[second], bar.ratio
            scores[pair] = max(valleys.score_on_line(*border), valleys.score_on_rings(*border))
    groups: Ints = np.arange(k)
    kept = k
    while 0 < groups.max() < kept:  # Each border that falls raises the bar for the others.
        kept = groups.max()
        groups = connected_sets(pairs[scores < bar.at((k - kept) / kept)], k)
    # Where most cells merge, they are slices of longer shapes, and some border would pass by luck.
    return groups[cells] if 2 * (groups.max() + 1) >= k else np.zeros_like(cells)


def _neighbours(contacts: Ints, centres: Floats) -> Ints:
    """Return the pairs of groups that touch a good deal, or have no centre between theirs."""
    np.fill_diagonal(contacts, 0)
    near = 4 * contacts > np.minimum.outer(contacts.max(axis=1), contacts.max(axis=1))
    gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
    near |= gaps <= np.maximum(gaps[:, None], gaps).min(axis=2)
    return np.argwhere(np.triu(near, 1))


def _by_majority(parts: Ints, wholes: Ints) -> Ints:
    """Return, for each row, the whole that has most of the row's part."""
    return count_pairs(parts, wholes, (parts.max() + 1, wholes.max() + 1)).argmax(axis=1)[parts]
