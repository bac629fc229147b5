"""Groups of any shape: the neighbour graph, its basins of density, and the merging of basins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey.arrays import Floats, Ints, count_pairs
from covey.clustering.neighbours import nearest_neighbours
from covey.kernels.graph import grow_basins, shorten_paths

DEGREE = 16  # The edges from each row. With fewer, chance alone breaks a long, thin group.
CLOSE = 5  # The neighbours that give a row's density. More would blur narrow gaps.


@dataclass(frozen=True)
class Graph:
    """Each row's nearest neighbours, and the edges to them in both directions."""

    points: Floats
    distances: Floats  # (rows, DEGREE), rising
    closest: Ints  # (rows, CLOSE)
    radii: Floats  # The distance to the last of those
    starts: Ints  # Of the edges, rising
    ends: Ints
    lengths: Floats
    firsts: Ints  # Each row's first edge, and then the number of edges

    @classmethod
    def of(cls, points: Floats) -> Self:
        distances, rows = nearest_neighbours(points, min(DEGREE, len(points) - 1))
        here, there, lengths = np.indices(rows.shape)[0].ravel(), rows.ravel(), distances.ravel()
        one_way = lengths >= distances[there, -1]
        starts, ends = np.append(here, there[one_way]), np.append(there, here[one_way])
        order = starts.argsort(kind="stable")
        edges = starts[order], ends[order], np.append(lengths, lengths[one_way])[order]
        firsts = np.searchsorted(edges[0], np.arange(len(points) + 1))
        return cls(points, distances, rows[:, :CLOSE], distances[:, :CLOSE][:, -1], *edges, firsts)

    def contacts(self, labels: Ints) -> Ints:
        """Return a (k, k) count of the edges to closest neighbours, by the groups they join."""
        k = int(labels.max()) + 1
        counts = count_pairs(labels[:, None], labels[self.closest], (k, k))
        return counts + counts.T

    def mingling(self, labels: Ints) -> float:
        """Return the share of closest neighbours that lie across a border."""
        return float(np.mean(labels[:, None] != labels[self.closest]))

    def depths(self, labels: Ints, border: Ints) -> Floats:
        """Return each row's shortest path, within its group, to the border that these edges cross.

        The border runs half-way between each row beside it and the nearest row on the other side.
        """
        starts, ends, lengths = self.starts[border], self.ends[border], self.lengths[border]
        gaps, paths = np.full((2, len(labels)), np.inf)
        np.minimum.at(gaps, ends, lengths)
        np.minimum.at(paths, starts, lengths - gaps[ends] / 2)
        queue = np.empty(len(labels) + 1, np.intp)
        shorten_paths(self.firsts, self.ends, self.lengths, labels, paths, paths < np.inf, queue)
        return paths


def find_basins(graph: Graph, smallest: int) -> Ints:
    """Return a label for each peak of density that has `smallest` rows, and for the rows below it.

    Rows are joined from the densest place outward, in the order of HDBSCAN's mutual reachability.
    """
    radii, once = graph.radii, graph.starts < graph.ends
    edges = np.column_stack([graph.starts[once], graph.ends[once]])
    levels = np.maximum(np.maximum(*radii[edges.T]), graph.lengths[once])
    roots = np.arange(len(radii))
    grow_basins(edges[levels.argsort(kind="stable")], smallest, roots, np.ones_like(roots))
    return without_gaps(roots)


def merge_groups(
    graph: Graph, labels: Ints, stands: Callable[[Ints, Ints], bool], fewest: int = 1
) -> Ints:
    """Return the labels with touching groups merged, until every border stands or `fewest` remain.

    Those that touch most go first. `stands` is given the labels, and the edges across one border.
    """
    labels, sizes = labels.copy(), np.bincount(labels)
    across = np.flatnonzero(labels[graph.starts] != labels[graph.ends])
    pairs = labels[np.array([graph.starts[across], graph.ends[across]])]
    # Where merges are forced, long edges count less, or thin strokes side by side would go first.
    usual = np.maximum(graph.radii[graph.starts[across]], graph.radii[graph.ends[across]])
    weights = np.clip(usual / (graph.lengths[across] + 1e-12), 0.01, 1) ** (6 if fewest > 1 else 0)
    contacts = np.zeros((len(sizes), len(sizes)))
    np.add.at(contacts, (pairs[0], pairs[1]), weights)
    untried, count = contacts > 0, len(sizes)
    while count > fewest and untried.any():
        closeness = untried * contacts / np.minimum.outer(sizes, sizes)
        kept, other = np.unravel_index(closeness.argmax(), closeness.shape)
        border = ((pairs == kept) | (pairs == other)).all(axis=0)
        untried[kept, other] = untried[other, kept] = False
        if stands(labels, across[border]):
            continue
        across, pairs = across[~border], pairs.compress(~border, axis=1)
        labels[labels == other] = pairs[pairs == other] = kept
        sizes[kept] += sizes[other]
        contacts[kept] = contacts[:, kept] = contacts[kept] + contacts[other]
        contacts[other] = contacts[:, other] = contacts[kept, kept] = 0
        untried[[kept, other]] = contacts[[kept, other]] > 0
        untried[:, [kept, other]] = untried[[kept, other]].T
        count -= 1
    return without_gaps(labels)


def keep_largest(points: Floats, labels: Ints, most: int, smallest: int) -> Ints:
    """Return labels for the `most` largest groups of `smallest` rows. Others join the closest."""
    sizes = np.bincount(labels)
    count = np.clip(np.count_nonzero(sizes >= smallest), 1, most)
    labels = np.argsort(np.argsort(-sizes, kind="stable"))[labels]
    stray = labels >= count
    if stray.any():
        gaps, closest = nearest_neighbours(points[~stray], 1, queries=points[stray])
        by_gap = gaps[:, 0].argsort(kind="stable")
        _, first = np.unique(labels[stray][by_gap], return_index=True)
        hosts = labels[~stray][closest[by_gap[first], 0]]
        labels[stray] = hosts[labels[stray] - count]
    return labels


def connected_sets(edges: Ints, count: int) -> Ints:
    """Return labels from 0 for `count` nodes, equal at the two ends of each edge."""
    roots = np.arange(count)
    grow_basins(np.ascontiguousarray(edges, np.intp), count + 1, roots, np.ones_like(roots))
    return without_gaps(roots)


def without_gaps(labels: Ints) -> Ints:
    """Return the same groups, numbered from 0 with no number left out."""
    return np.unique(labels, return_inverse=True)[1]
