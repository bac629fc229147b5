"""Rows flowing between two groupings: as k grows, and from one run to the next."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.path import Path

from covey.arrays import Floats
from covey.report.charts.style import frame, write
from covey.report.palette import NEUTRAL, segment_colour
from covey.report.text import title
from covey.report.view import ReportView
from covey.segmentation.fit_charts import Split
from covey.segmentation.movers import Movers

_MOST_RIBBONS = 120  # Between two columns. The thinner ones could not be seen.
_CURVE, _LINE = [Path.CURVE4] * 3, [Path.LINETO]


@dataclass(frozen=True)
class _Stack:
    """Groups stacked from 0 to 1, with gaps."""

    x: int
    shares: Floats
    colours: Sequence[str]
    gaps: float  # The part of the height that the gaps take

    @property
    def heights(self) -> Floats:
        return self.shares * (1 - self.gaps)

    @property
    def tops(self) -> Floats:
        return np.cumsum(self.heights + self.gaps / len(self.shares)) - self.heights

    def draw(self, ax: Axes) -> None:
        x = np.full(len(self.shares), self.x)
        ax.vlines(x, self.tops, self.tops + self.heights, self.colours, linewidth=8)


def _ribbons(ax: Axes, left: _Stack, right: _Stack, shares: Floats, colours: Sequence[str]) -> None:
    """`shares[i, j]` of all rows go from group i on the left to j on the right, in `colours[i]`."""
    widths = shares * (1 - left.gaps)
    starts = left.tops[:, None] + widths.cumsum(axis=1) - widths
    ends = right.tops + widths.cumsum(axis=0) - widths
    widest = np.argsort(-widths, axis=None, kind="stable")[:_MOST_RIBBONS]
    pairs = [
        pair for pair in zip(*np.unravel_index(widest, widths.shape), strict=True) if widths[pair]
    ]
    x = [left.x, left.x + 0.5, left.x + 0.5, right.x]
    paths = []
    for pair in pairs:
        top = np.repeat([starts[pair], ends[pair]], 2)
        outline = np.column_stack([x + x[::-1], np.append(top, top[::-1] + widths[pair])])
        paths.append(Path(outline, [Path.MOVETO, *_CURVE, *_LINE, *_CURVE]))
    fills = [colours[i] for i, _ in pairs]
    ribbons = PathCollection(paths, facecolors=fills, alpha=0.3, linewidths=0)
    ribbons.set_transform(ax.transData)
    ax.add_collection(ribbons, autolim=False)


def draw_splits(ax: Axes, shown: ReportView, splits: Sequence[Split]) -> None:
    """Each group takes the colour of the final segment that holds most of it."""
    palette = {segment.number: segment_colour(segment.colour) for segment in shown.run.segments}
    rows, stacks = sum(splits[0].sizes), []
    for x, split in enumerate(splits):
        colours = [palette.get(home, NEUTRAL) for home in split.homes]
        stacks.append(_Stack(x, np.array(split.sizes) / rows, colours, 0.16))
    for split, (left, right) in zip(splits, pairwise(stacks), strict=False):
        shares = np.zeros((len(left.shares), len(right.shares)))
        for before, after, count in split.onward:
            shares[before, after] = count / rows
        _ribbons(ax, left, right, shares, left.colours)
    for stack in stacks:
        stack.draw(ax)
    _finish(ax, [str(split.k) for split in splits], "Number of segments (k)")


def draw_migration(ax: Axes, shown: ReportView, movers: Movers) -> None:
    """From the saved run on the left to now on the right."""
    groups = {s.number: (title(s, 44), segment_colour(s.colour)) for s in shown.segments.values()}
    other = "Other" if len(shown.segments) < len(shown.run.segments) else "Noise"
    place = defaultdict(lambda: len(groups), {number: i for i, number in enumerate(groups)})
    counts = np.zeros((len(groups) + 2,) * 2)
    for before, after, rows in movers.flows:
        counts[tuple(-1 if side is None else place[side] for side in (before, after))] += rows
    columns = []
    for x, absent in enumerate(("Joined the data", "Gone")):
        sizes = counts.sum(axis=1 - x)
        looks = [*groups.values(), (other, NEUTRAL), (absent, NEUTRAL)]
        names, colours = zip(
            *(look for look, n in zip(looks, sizes, strict=True) if n), strict=True
        )
        columns.append(_Stack(x, sizes[sizes > 0] / counts.sum(), colours, 0.42))
        _name_groups(ax, columns[-1], names)
    shares = counts[counts.any(axis=1)][:, counts.any(axis=0)] / counts.sum()
    _ribbons(ax, columns[0], columns[1], shares, columns[0].colours)
    days = movers.since, movers.until
    _finish(ax, [f"{d.day} {d:%b %Y}" for d in days if d] if all(days) else ["Before", "Now"])
    for tick, side in zip(ax.get_xticklabels(), ("left", "right"), strict=True):
        tick.set(horizontalalignment=side)


def _name_groups(ax: Axes, column: _Stack, names: Sequence[str]) -> None:
    column.draw(ax)
    x, side = (0.97, "right") if column.x else (0.03, "left")
    for name, middle in zip(names, column.tops + column.heights / 2, strict=True):
        # The left side has the whole width for names, so the right gives only numbers.
        write(ax, x, middle, name.partition(" · ")[0] if column.x else name, ha=side)


def _finish(ax: Axes, ticks: Sequence[str], label: str = "") -> None:
    frame(ax, label, grid=None)
    ax.spines["bottom"].set_visible(False)
    ax.set_xticks(range(len(ticks)), ticks)
    ax.set(xlim=np.array([-0.03, 1.03]) * (len(ticks) - 1), ylim=(1.03, 0), yticks=[])
