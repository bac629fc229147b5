"""The top of a dendrogram. Walked without recursion, however deep the tree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from covey.evaluation.findings import Dendrogram
from covey.report.charts.style import frame, number_axis, write
from covey.report.palette import MUTED, NEUTRAL, segment_colour
from covey.segmentation.result import Segmentation

_MERGES = 59


def draw_dendrogram(ax: Axes, run: Segmentation, tree: Dendrogram) -> None:
    """The last merges, coloured by segment below the cut."""
    leaves = len(tree.matrix) + 1
    first = max(0, len(tree.matrix) - _MERGES)
    children = tree.matrix[:, :2].astype(int)
    # For each node: where it stands, and its segment's colour.
    nodes = {
        node: (float(x), 0.0, _colour(run, tree, node))
        for x, node in enumerate(_tips(children, leaves + first))
    }
    lines, colours = [], []
    for merge in range(first, len(tree.matrix)):
        height, pair = tree.matrix[merge, 2], [nodes[child] for child in children[merge]]
        middle = (pair[0][0] + pair[1][0]) / 2
        lines += [[(x, y), (x, height), (middle, height)] for x, y, _ in pair]
        colours += [colour for *_, colour in pair]
        joined = pair[0][2] if height <= tree.height else MUTED
        nodes[leaves + merge] = (middle, height, joined)
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=1.4))
    ax.axhline(tree.height, color=NEUTRAL, ls="--", lw=1)
    write(ax, 1, tree.height, "cut", ha="right", va="bottom", transform=ax.get_yaxis_transform())
    frame(ax, "Groups of rows" if first else "Rows", "Distance at the merge", grid=None)
    number_axis(ax.yaxis)
    ax.autoscale_view()
    ax.set(xticks=[], ylim=(0, None))


def _tips(children: np.ndarray, first_drawn: int) -> list[int]:
    """From left to right, the nodes whose own merges are not drawn."""
    leaves = len(children) + 1
    tips, waiting = [], [2 * leaves - 2]
    while waiting:
        node = waiting.pop()
        if node < first_drawn:
            tips.append(node)
        else:
            waiting.extend(children[node - leaves][::-1])
    return tips


def _colour(run: Segmentation, tree: Dendrogram, node: int) -> str:
    leaves = len(tree.matrix) + 1
    while node >= leaves:
        node = int(tree.matrix[node - leaves, 0])
    position = run.positions[tree.rows[node]]
    return segment_colour(run.segments[position].colour) if position >= 0 else NEUTRAL
