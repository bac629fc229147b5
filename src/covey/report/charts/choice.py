"""Why this many segments: the curves over k, the silhouettes, and DBSCAN's radius."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covey.arrays import Floats
from covey.report.charts.style import TEXT, frame, number_axis, write
from covey.report.palette import INK, MUTED, NEUTRAL
from covey.report.text import score
from covey.report.view import Group, ReportView
from covey.segmentation.fit_charts import DistanceCurve
from covey.wording import shortened

_K_LABEL = "Number of segments (k)"
_OUTLINE_POINTS = 60


def draw_elbow(ax: Axes, candidates: Sequence[Any], chosen: int | None, elbow: int | None) -> None:
    """Candidates need only `k` and `inertia`."""
    frame(ax, _K_LABEL, "Inertia")
    marks = {elbow: "elbow", chosen: "elbow, chosen" if elbow == chosen else "chosen"}
    _curve(ax, {candidate.k: candidate.inertia for candidate in candidates}, marks)


def draw_silhouette_by_k(ax: Axes, candidates: Sequence[Any], chosen: int | None) -> None:
    """Candidates need only `k` and `silhouette`."""
    frame(ax, _K_LABEL, "Mean silhouette")
    _curve(ax, {c.k: c.silhouette for c in candidates}, {chosen: "chosen"} if chosen else {})


def _curve(ax: Axes, values: dict[int, float], marks: dict[int | None, str]) -> None:
    ax.plot(list(values), list(values.values()), "o-", color=MUTED, lw=1.4, ms=4)
    number_axis(ax.xaxis, 10, integer=True)
    number_axis(ax.yaxis)
    ax.margins(x=0.08, y=0.25)
    ax.update_datalim([(min(values), 0)])
    ax.set_ylim(bottom=min(0, *values.values()))
    for k, text in marks.items():
        if k is not None and k in values:
            ax.plot(k, values[k], "o", ms=9, mec=INK, mfc=INK if "chosen" in text else "white")
            # A falling curve leaves room above and to the right, except near its end.
            side = "left" if k - min(values) < 0.7 * (max(values) - min(values)) else "right"
            place: dict[str, Any] = {"textcoords": "offset points", "ha": side, **TEXT}
            ax.annotate(text, (k, values[k]), (0, 9), color=INK, **place)


def draw_silhouettes(
    ax: Axes, groups: Sequence[Group], fit: Floats, means: Sequence[float | None]
) -> None:
    """One band per group, its members sorted from the best fit down."""
    frame(ax, "Silhouette of each member", grid="x")
    depth, lowest = np.linspace(0, 1, _OUTLINE_POINTS), 0.0
    for row, (group, mean) in enumerate(zip(groups, means, strict=True)):
        outline = np.quantile(np.nan_to_num(fit[group.members]), 1 - depth)
        ax.fill_betweenx(row + 0.44 + depth / 2, outline, color=group.colour, lw=0)
        beside = ax.get_yaxis_transform()
        write(ax, 0, row + 0.24, shortened(group.title, 38), transform=beside)
        write(ax, 1, row + 0.24, score(mean), transform=beside, ha="right")
        lowest = min(lowest, outline[-1])
    ax.set(xlim=(lowest - 0.02, 1), ylim=(len(means) + 0.1, 0), yticks=[])
    number_axis(ax.xaxis, 6)


def draw_segment_silhouettes(ax: Axes, shown: ReportView) -> None:
    means = [shown.run.mean_silhouettes[position] for position in shown.filled]
    draw_silhouettes(ax, shown.groups, shown.run.silhouettes[shown.rows], means)


def draw_k_distances(ax: Axes, curve: DistanceCurve) -> None:
    frame(ax, "Share of rows (%)", f"Radius that holds {curve.min_samples} rows")
    shares = np.linspace(0, 100, len(curve.distances))
    ax.plot(shares, curve.distances, color=MUTED, lw=1.6)
    ax.axhline(curve.eps, color=NEUTRAL, ls="--", lw=1)
    write(ax, 0, curve.eps, f"eps = {curve.eps:.3g}", va="bottom")
    number_axis(ax.yaxis)
