"""The natural groups of the data: the finest grouping whose every border is a valley of density.

Density peaks and k-means both propose borders. A border stands if the valley is deeper than
chance allows, along the neighbour graph or along the line between the two centres.
"""

from dataclasses import dataclass

import numpy as np

from covey.arrays import Ints
from covey.clustering.density import DEGREE, Graph, connected_sets, find_peaks
from covey.clustering.nearest import nearest_centres
from covey.evaluation.agreement import count_pairs
from covey.evaluation.choice import choose_k
from covey.evaluation.evidence import Evidence, draw_sample
from covey.evaluation.options import MOST_SEGMENTS, GroupingOptions
from covey.evaluation.valleys import Lines

FEWEST_ROWS = 20  # Below this no valley could be told from chance.
_SIGNIFICANT = 2.5  # Standard errors, along a line
_HINT = 0.3  # The clarity from which a valley in the graph is worth testing along a line
_SWEEP_ROWS = 2_000
_SWEEP_GROUPS = 22


@dataclass(frozen=True)
class Structure:
    """The natural groups of a sample. There is one group where the data is a continuum."""

    rows: Ints  # The sampled rows
    graph: Graph
    labels: Ints
    scale: int  # The number of neighbours at which density showed the most groups
    smallest: int  # The fewest sampled rows in a group

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    def keeps_whole(self, labels: Ints) -> bool:
        """Whether these labels of all rows give each segment whole natural groups, and no parts."""
        return _follows(self.graph, labels[self.rows], self.labels)

    def keeps_apart(self, labels: Ints) -> bool:
        """Whether these labels of all rows put no two natural groups in one segment."""
        return _refines(self.graph, labels[self.rows], self.labels)


def find_structure(evidence: Evidence, options: GroupingOptions) -> Structure | None:
    """Look for valleys. None means that there is too little to look at."""
    sample = draw_sample(evidence, options.seed)
    rows = len(sample.rows)
    if rows < FEWEST_ROWS:
        return None
    smallest = options.smallest_segment(rows)
    if rows < len(evidence.values):  # Leave room for a small group's bad luck in the draw.
        smallest -= int(2.5 * np.sqrt(smallest))
    graph = Graph.of(sample.points)
    by_scale = {scale: _peak_groups(graph, scale, smallest) for scale in graph.scales}
    scale = max(by_scale, key=lambda s: (by_scale[s].max(), -graph.crossings(by_scale[s])))
    labels = _round_groups(graph, by_scale[scale], smallest, options.seed)
    return Structure(sample.rows, graph, labels, scale, smallest)


def _peak_groups(graph: Graph, scale: int, smallest: int) -> Ints:
    """Part the rows at clear valleys, and at faint ones that a line between the peaks confirms."""
    peaks = find_peaks(graph, scale, smallest)
    clear, faint = peaks.groups(), peaks.groups(_HINT)
    labels = clear.copy()
    for group in range(clear.max() + 1):
        rows = np.flatnonzero(clear == group)
        parts = _confirmed(graph, rows, np.unique(faint[rows], return_inverse=True)[1])
        labels[rows] = np.where(parts > 0, labels.max() + parts, group)
    return labels


def _confirmed(graph: Graph, rows: Ints, parts: Ints) -> Ints:
    """Merge neighbouring parts until a valley lies between each two."""
    if not parts.any():
        return parts
    lines = Lines.of(graph.points[rows], parts)
    links = lines.links()
    level = np.array([lines.score(*link) < _SIGNIFICANT for link in links])
    return connected_sets(links[level], parts.max() + 1)[parts]


def _round_groups(graph: Graph, peaks: Ints, smallest: int, seed: int) -> Ints:
    """The finest k-means grouping that has valleys all round and honours `peaks`; or `peaks`."""
    points = graph.points[:_SWEEP_ROWS]
    found = int(peaks.max()) + 1
    most = min(max(_SWEEP_GROUPS, found * 3 // 2), len(points) // 10, MOST_SEGMENTS)
    if most < max(found, 2):
        return peaks
    choice = choose_k(points, range(max(found, 2), most + 1), seed=seed)
    for candidate in reversed(choice.candidates):
        labels = nearest_centres(graph.points, candidate.fit.centres)
        if (
            np.bincount(labels, minlength=candidate.k).min() >= smallest
            and _parted(Lines.of(graph.points, labels), together=candidate.k == choice.k)
            and _refines(graph, labels, peaks)
        ):
            return labels
    return peaks


def _parted(lines: Lines, together: bool) -> bool:
    """Whether every group has a valley between it and its neighbour.

    Valleys may be weighed together only for a grouping that was not picked for its valleys.
    """
    if not together:
        return all(lines.score(*link) >= _SIGNIFICANT for link in lines.links())
    scores = np.array([lines.score(*link) for link in lines.links()])
    lowest = np.quantile(scores, 0.1, method="lower")
    return bool(lowest > 0 and np.median(scores) * np.sqrt(len(scores)) >= _SIGNIFICANT)


def _follows(graph: Graph, labels: Ints, groups: Ints) -> bool:
    """Whether the borders of `labels` are among those of `groups`."""
    merged = _majority(groups, labels)
    return _as_clean(graph, labels, merged)


def _refines(graph: Graph, labels: Ints, groups: Ints) -> bool:
    """Whether the borders of `groups` are among those of `labels`."""
    merged = _majority(labels, groups)
    return _as_clean(graph, merged, groups)


def _majority(parts: Ints, wholes: Ints) -> Ints:
    """Move each part, entire, to the whole that has most of it."""
    counts = count_pairs(parts, wholes, (parts.max() + 1, wholes.max() + 1))
    return counts.argmax(axis=1)[parts]


def _as_clean(graph: Graph, labels: Ints, valleys: Ints) -> bool:
    """Whether `labels` has the groups of `valleys`, with borders that cut hardly more edges."""
    same_groups = len(np.unique(labels)) == len(np.unique(valleys))
    same_rows = np.mean(labels == valleys) >= 0.8
    stray_rows = 1 + len(labels) / 500
    allowed = 1.5 * graph.crossings(valleys) + DEGREE * stray_rows
    return bool(same_groups and same_rows and graph.crossings(labels) <= allowed)
