"""The README's chart of how many times faster Covey is."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.harness import Row, times

# Every default fit, and the main case of each other kind of work
_CHARTED = re.compile(
    r"^`KMeans\(\d+\)`|1024, effort=.*token|30 Lloyd.*k=(32|256)$|Exact silhouette, 50,000"
    r"|`choose_k` from|DBSCAN.*50,000 x 3$|Ward.*50,000 x 3$"
)
_DEFAULT = "scikit-learn's default"
_FASTER, _SLOWER = "#0072b2", "#d55e00"


def draw(rows: list[Row], path: Path) -> None:
    """Draw two panels: the cases against scikit-learn's default, and the others."""
    rows = [row for row in rows if _CHARTED.search(row.work)]
    panels = {
        "The default call against scikit-learn's default": [
            (row.work, row.ratio) for row in rows if row.peer == _DEFAULT
        ],
        "Other work": [
            (f"{row.work}\nagainst {row.peer}", row.ratio) for row in rows if row.peer != _DEFAULT
        ],
    }
    heights = [
        1 + sum(1 + 0.7 * label.count("\n") for label, _ in bars) for bars in panels.values()
    ]
    with rc_context({"svg.hashsalt": "covey", "svg.fonttype": "none", "font.size": 9}):
        figure = Figure((8, 1 + 0.22 * sum(heights)), layout="constrained")
        both = figure.subplots(2, sharex=True, height_ratios=heights)
        for axes, (title, bars) in zip(both, panels.items(), strict=True):
            _draw_bars(axes, title, bars)
        ratios = [row.ratio for row in rows]
        both[1].set(xscale="log", xlim=(min([1, *ratios]) / 3, 3 * max(ratios, default=1)))
        both[1].set_xlabel("Times faster than the peer (log scale); below 1x, Covey is slower")
        both[1].xaxis.set_major_formatter("{x:g}x")
        figure.savefig(path, metadata={"Date": None})


def _draw_bars(axes, title: str, bars: list[tuple[str, float]]) -> None:
    lengths = [ratio - 1 for _, ratio in bars]
    colours = [_FASTER if length >= 0 else _SLOWER for length in lengths]
    drawn = axes.barh(range(len(bars)), lengths, 0.6, left=1, color=colours)
    axes.bar_label(drawn, [times(ratio) for _, ratio in bars], padding=4)
    axes.set_yticks(range(len(bars)), [label.replace("`", "") for label, _ in bars])
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
