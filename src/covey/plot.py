"""The report's charts, on your own Matplotlib axes. Each function returns the axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covey.api import Result
from covey.arrays import Floats, Ints
from covey.errors import OptionError
from covey.report.charts import choice, flows, maps, tree
from covey.report.charts.profile import draw_profile
from covey.report.grids import profile_grid
from covey.report.view import ReportView, labelled_groups
from covey.segmentation.result import Segmentation
from covey.validation.choice import KChoice
from covey.validation.silhouette import estimate_silhouettes

__all__ = ["clusters", "dendrogram", "elbow", "migration", "profile", "silhouette"]

_ROWS = "a result, or X and its labels, as in (X, model.labels_)"


def elbow(result: Result | KChoice, *, ax: Axes | None = None) -> Axes:
    """Inertia against k, from `segment` or `choose_k`."""
    takes = "a result of segment() or choose_k()"
    found: Any = result if isinstance(result, KChoice) else _run(result, takes).diagnostics
    if found is None or not found.candidates:
        raise OptionError("This result tried no other k with k-means. Plot choose_k(X).")
    chosen = None
    if isinstance(result, KChoice):
        chosen = result.k
    elif result.method == "kmeans":
        chosen = result.segmentation.model.fitted_k
    choice.draw_elbow(ax := _axes(ax), found.candidates, chosen, found.elbow)
    return ax


def silhouette(source: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each group's silhouettes, for a result or `X, labels`. For `choose_k`, the mean by k."""
    if labels is not None:
        X, labels = _labelled(source, labels)
        X, labels = X[labels >= 0], labels[labels >= 0]
        if len(groups := labelled_groups(labels)) < 2:
            raise OptionError("Silhouettes need at least two clusters, beside any noise.")
        fit = estimate_silhouettes(X, np.unique(labels, return_inverse=True)[1])
        means = [float(fit[group.members].mean()) for group in groups]
        choice.draw_silhouettes(ax := _axes(ax), groups, fit, means)
    elif isinstance(source, KChoice):
        choice.draw_silhouette_by_k(ax := _axes(ax), source.candidates, source.k)
    else:
        shown = ReportView(_run(source, _ROWS))
        choice.draw_segment_silhouettes(ax := _axes(ax), shown)
    return ax


def clusters(source: Any, labels: Any = None, *, ax: Axes | None = None) -> Axes:
    """The rows and centres of a result or of `X, labels`, projected above two features."""
    if labels is None:
        shown = ReportView(_run(source, _ROWS))
        draw = maps.draw_projection if maps.needs_projection(shown) else maps.draw_map
        draw(ax := _axes(ax), shown)
    else:
        X, labels = _labelled(source, labels)
        names = getattr(source, "columns", [f"column {i + 1}" for i in range(X.shape[1])])
        maps.draw_labelled(ax := _axes(ax), X, labelled_groups(labels), list(map(str, names)))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, markerscale=2)
    return ax


def profile(result: Result, *, ax: Axes | None = None) -> Axes:
    """A heatmap of each segment's means against the overall ones."""
    grid = profile_grid(ReportView(_run(result, "a result of segment() or assign()")))
    size = max(8, 3 + 0.7 * len(grid.columns)), max(4.8, 1.5 + 0.3 * len(grid.rows))
    draw_profile(ax := _axes(ax, size), grid)
    return ax


def dendrogram(source: Any, *, ax: Axes | None = None) -> Axes:
    """The last merges of a result, a fitted `AgglomerativeClustering` or a linkage matrix."""
    if isinstance(source, Result):
        run = source.segmentation
        if not run.fit_charts.tree:
            raise OptionError("This result has no dendrogram. Segment with method='hierarchical'.")
        tree.draw_run_dendrogram(ax := _axes(ax), run, run.fit_charts.tree)
        return ax
    matrix = _linkage_matrix(source)
    labels = getattr(source, "labels_", np.zeros(len(matrix) + 1, int))
    k = labels.max() + 1
    cut = float(np.append(0, matrix[:, 2])[-k:][:2].mean()) if k > 1 else None
    tree.draw_dendrogram(ax := _axes(ax), matrix, cut, labels)
    return ax


def migration(result: Result, *, ax: Axes | None = None) -> Axes:
    """Who moved between segments since the saved run."""
    run = _run(result, "a result of assign()")
    if not run.movers:
        raise OptionError("This result has no movers. Plot one from assign(), on rows with ids.")
    flows.draw_migration(ax := _axes(ax), ReportView(run), run.movers)
    return ax


def _run(result: object, takes: str) -> Segmentation:
    if not isinstance(result, Result):
        raise OptionError(f"This chart cannot draw a {type(result).__name__}. Give it {takes}.")
    return result.segmentation


def _labelled(X: Any, labels: Any) -> tuple[Floats, Ints]:
    """`labels` may also be a fitted estimator, or a choice of k."""
    from sklearn.utils import check_X_y

    if isinstance(labels, KChoice):
        labels = next(c.fit.labels for c in labels.candidates if c.k == labels.k)
    try:
        X, labels = check_X_y(X, getattr(labels, "labels_", labels), dtype=float, order="C")
    except (TypeError, ValueError) as error:
        raise OptionError(f"This chart takes {_ROWS}. {error}") from error
    if labels.dtype.kind not in "iub":
        raise OptionError("Labels must be integers, with -1 for noise.")
    return X, labels.astype(int)


def _linkage_matrix(source: Any) -> Floats:
    from scipy.cluster.hierarchy import is_valid_linkage

    matrix = np.asarray(getattr(source, "linkage_matrix_", source))
    if matrix.dtype != float or not is_valid_linkage(matrix):
        raise OptionError(
            "A dendrogram needs a hierarchical result, a fitted covey.AgglomerativeClustering "
            "or a linkage matrix."
        )
    return matrix


def _axes(ax: Axes | None, size: tuple[float, float] = (8, 4.8)) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    return ax
