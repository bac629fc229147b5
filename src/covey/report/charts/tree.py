"""The top of a dendrogram. Walked without recursion, however deep the tree."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from covey.arrays import Floats, Ints
from covey.report.charts.style import frame, number_axis, write
from covey.report.palette import MUTED, NEUTRAL, segment_colour
from covey.segmentation.fit_charts import MOST_MERGES, TreeTop, first_leaf
from covey.segmentation.result import Segmentation


def draw_run_dendrogram(ax: Axes, run: Segmentation, tree: TreeTop) -> None:
    colours = {segment.number: segment.colour for segment in run.segments}
    leaf_colours = np.array([colours.get(home, -1) for home in tree.homes])
    draw_dendrogram(ax, np.array(tree.merges), tree.cut, leaf_colours)


def draw_dendrogram(ax: Axes, matrix: Floats, cut: float | None, leaf_colours: Ints) -> None:
    """The last merges of a linkage matrix. Below the cut, they take their leaves' colours."""
    leaves = len(matrix) + 1
    first = max(0, len(matrix) - MOST_MERGES)
    children = matrix[:, :2].astype(int)
    # For each node: where it stands, and its colour.
    nodes = {
        node: (float(x), 0.0, segment_colour(leaf_colours[first_leaf(matrix, node)]))
        for x, node in enumerate(_tips(children, leaves + first))
    }
    lines, colours = [], []
    for merge in range(first, len(matrix)):
        height, pair = matrix[merge, 2], [nodes[child] for child in children[merge]]
        middle = (pair[0][0] + pair[1][0]) / 2
        lines += [[(x, y), (x, height), (middle, height)] for x, y, _ in pair]
        colours += [colour for *_, colour in pair]
        joined = pair[0][2] if cut is None or height <= cut else MUTED
        nodes[leaves + merge] = (middle, height, joined)
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=1.4))
    if cut is not None:
        ax.axhline(cut, color=NEUTRAL, ls="--", lw=1)
        write(ax, 1, cut, "cut", ha="right", va="bottom", transform=ax.get_yaxis_transform())
    frame(ax, "Groups of rows" if first else "Rows", "Distance at the merge", grid=None)
    number_axis(ax.yaxis)
    ax.autoscale_view()
    ax.set(xticks=[], ylim=(0, None))


def _tips(children: Ints, first_drawn: int) -> list[int]:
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
