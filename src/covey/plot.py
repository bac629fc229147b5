"""The report's charts, on your own Matplotlib axes. Each function returns the axes."""

from typing import Any

from matplotlib.axes import Axes

from covey.api import Result
from covey.errors import OptionError
from covey.evaluation.choice import KChoice
from covey.report.charts import choice, flows, maps, tree
from covey.report.charts.profile import draw_profile
from covey.report.selection import Selection

__all__ = ["clusters", "dendrogram", "elbow", "migration", "profile", "silhouette"]


def elbow(result: Result | KChoice, ax: Axes | None = None) -> Axes:
    """Inertia against k, from `segment` or `choose_k`."""
    found: Any = result if isinstance(result, KChoice) else result.segmentation.grouping
    if found is None or not found.candidates:
        raise OptionError("This result tried no other k. Plot one from segment() or choose_k().")
    chosen = found.k if isinstance(result, KChoice) or found.method == "kmeans" else None
    ax = _axes(ax)
    choice.draw_elbow(ax, found.candidates, chosen, found.elbow)
    return ax


def silhouette(result: Result | KChoice, ax: Axes | None = None) -> Axes:
    """Each segment's silhouettes or, from `choose_k`, the mean silhouette against k."""
    ax = _axes(ax)
    if isinstance(result, KChoice):
        choice.draw_silhouette_by_k(ax, result.candidates, result.k)
    else:
        choice.draw_silhouettes(ax, Selection(result.segmentation))
    return ax


def clusters(result: Result, ax: Axes | None = None) -> Axes:
    """The rows and centres: in your units for one or two features, and otherwise projected."""
    ax, shown = _axes(ax), Selection(result.segmentation)
    earlier = len(ax.collections)
    (maps.draw_projection if maps.needs_projection(shown) else maps.draw_map)(ax, shown)
    # Large segments are drawn first, but listed by number.
    layers = sorted(
        ax.collections[earlier:], key=lambda layer: str(layer.get_label()).split()[0].zfill(9)
    )
    ax.legend(handles=layers, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    return ax


def profile(result: Result, ax: Axes | None = None) -> Axes:
    """A heatmap of each segment's means against the overall ones."""
    ax = _axes(ax)
    draw_profile(ax, Selection(result.segmentation))
    return ax


def dendrogram(result: Result, ax: Axes | None = None) -> Axes:
    """The last merges of a hierarchical clustering, and the cut."""
    run = result.segmentation
    if not (run.grouping and run.grouping.dendrogram):
        raise OptionError("This result has no dendrogram. Segment with method='hierarchical'.")
    ax = _axes(ax)
    tree.draw_dendrogram(ax, run, run.grouping.dendrogram)
    return ax


def migration(result: Result, ax: Axes | None = None) -> Axes:
    """Who moved between segments since the saved run."""
    run = result.segmentation
    if not run.movers:
        raise OptionError("This result has no movers. Plot one from assign(), on rows with ids.")
    ax = _axes(ax)
    flows.draw_migration(ax, Selection(run), run.movers)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(8, 4.8), layout="constrained").add_subplot()
    return ax
