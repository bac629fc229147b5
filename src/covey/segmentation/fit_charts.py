"""The figures behind the charts of a fit. They are saved, so that an edited run has the charts."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from covey.arrays import Floats, Ints, count_pairs
from covey.clustering.assigners import NOISE
from covey.clustering.nearest import nearest_centres
from covey.segmentation.fitting.fit import Dendrogram, KDistances
from covey.segmentation.profiles import Members
from covey.validation.choice import Candidate

# What a chart of a page's width can show
MOST_MERGES = 59
_MOST_STEPS, _MOST_GROUPS = 6, 30
_CURVE_POINTS = 101


class Split(Struct, frozen=True):
    """The groups of k-means for one k, in the order in which they are stacked."""

    k: int
    homes: tuple[int, ...]  # For each group, the number of the segment that holds most of it
    sizes: tuple[int, ...]
    onward: tuple[tuple[int, int, int], ...]  # A group, a group of the next k, and their rows


class TreeTop(Struct, frozen=True):
    """The last merges of a dendrogram."""

    merges: tuple[tuple[int, int, float], ...]  # Two nodes and a height, as in a linkage matrix
    homes: tuple[int, ...]  # For each leaf, the number of its segment
    cut: float


class DistanceCurve(Struct, frozen=True):
    """The curve from which DBSCAN's radius is read."""

    distances: tuple[float, ...]  # At even steps from the nearest row to the furthest
    eps: float
    min_samples: int


class FitCharts(Struct, frozen=True):
    splits: tuple[Split, ...] = ()
    tree: TreeTop | None = None
    curve: DistanceCurve | None = None

    def after_merges(self, successors: Mapping[int, int]) -> Self:
        """Return the same figures, with each merged segment under its new number."""

        def moved(homes: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(successors.get(home, home) for home in homes)

        return replace(
            self,
            splits=tuple(replace(split, homes=moved(split.homes)) for split in self.splits),
            tree=self.tree and replace(self.tree, homes=moved(self.tree.homes)),
        )


def follow_splits(
    candidates: Sequence[Candidate], k: int, members: Members, labels: Ints
) -> tuple[Split, ...]:
    """Return how the rows regroup over the few candidates nearest to `k`."""
    small = (each for each in candidates if each.k <= _MOST_GROUPS)
    nearest = sorted(small, key=lambda each: abs(each.k - k))[:_MOST_STEPS]
    steps = sorted(nearest, key=lambda each: each.k)
    groups = [_stacked_groups(step, members) for step in steps]
    splits = []
    for place, (step, own) in enumerate(zip(steps, groups, strict=True)):
        overlap = _counts(own, labels - NOISE)
        homes, sizes = overlap.argmax(axis=1) + NOISE, overlap.sum(axis=1)
        onward = _counts(own, groups[place + 1]) if place + 1 < len(groups) else np.zeros((0, 0))
        paths = tuple((i, j, int(onward[i, j])) for i, j in np.argwhere(onward).tolist())
        splits.append(Split(step.k, tuple(homes.tolist()), tuple(sizes.tolist()), paths))
    return tuple(splits)


def _stacked_groups(step: Candidate, members: Members) -> Ints:
    """Return each row's group, sorted by where their rows end up so that bands do not cross."""
    own = step.fit.labels
    if len(own) != len(members.positions):  # Outliers were not fitted.
        own = nearest_centres(members.prepared, step.fit.centres)
    sizes = np.bincount(own)
    ends = np.bincount(own, members.positions) / np.maximum(sizes, 1)
    return np.argsort(np.lexsort((sizes, ends, sizes == 0)))[own]


def _counts(first: Ints, second: Ints) -> Ints:
    return count_pairs(first, second, (first.max() + 1, second.max() + 1))


def top_of_tree(tree: Dendrogram, labels: Ints) -> TreeTop:
    """Return the merges that a chart can show and one more, which tells that there are others."""
    last = tree.matrix[-MOST_MERGES - 1 :]
    nodes, children = np.unique(last[:, :2].astype(int), return_inverse=True)
    leaves = [first_leaf(tree.matrix, node) for node in nodes[: len(last) + 1]]
    pairs = zip(children.reshape(-1, 2).tolist(), last[:, 2].tolist(), strict=True)
    merges = tuple((one, other, _short(height)) for (one, other), height in pairs)
    return TreeTop(merges, tuple(labels[tree.rows[leaves]].tolist()), _short(tree.height))


def first_leaf(matrix: Floats, node: int) -> int:
    """Return the leftmost leaf under a node of a linkage matrix."""
    while node > len(matrix):
        node = int(matrix[node - len(matrix) - 1, 0])
    return node


def distance_curve(found: KDistances) -> DistanceCurve:
    distances = np.quantile(found.distances, np.linspace(0, 1, _CURVE_POINTS))
    return DistanceCurve(tuple(map(_short, distances)), found.eps, found.min_samples)


def _short(distance: float) -> float:
    return float(f"{distance:.4g}")
