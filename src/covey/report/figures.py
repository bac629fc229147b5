"""Which charts a run's report has, each with its heading and the words that explain it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup
from matplotlib.axes import Axes

from covey.clustering.assigners import PointAssigner
from covey.report.charts import choice, flows, maps, profile, tree
from covey.report.charts.style import Canvas, render_svg
from covey.report.text import number, score
from covey.report.view import ReportView
from covey.segmentation.fitting.fit import Diagnostics
from covey.wording import shortened

_MOST_DISTRIBUTIONS = 6
_MAP = Canvas(height=250, top=22)


@dataclass(frozen=True)
class Chart:
    heading: str
    caption: str
    alt: str  # What the chart shows, for those who cannot see it
    draw: Callable[[Axes], None]
    canvas: Canvas

    def svg(self, name: str) -> Markup:
        return render_svg(self.draw, self.canvas, name, shortened(self.alt, 1200))


def _rows_canvas(shown: ReportView, bottom: float) -> Canvas:
    height = bottom + 6 + 34 * len(shown.filled)
    return Canvas(height, left=10, bottom=bottom, right=20, top=2)


def distribution_charts(shown: ReportView) -> Iterator[Chart]:
    for feature in shown.features(_MOST_DISTRIBUTIONS):
        if feature.column == shown.tier_column:  # The cards give its bounds, and the map shows it.
            continue
        label = shown.run.phrases.heading(feature.column)
        medians = (
            f"{s.name}: {shown.written(shown.figures(s.profile, feature).median, feature)}"
            for s in shown.filled.values()
        )
        yield Chart(
            label,
            "The scale is compressed at the high end." if feature.roots else "",
            f"The spread of {label} in each segment. Medians: {'; '.join(medians)}.",
            partial(profile.draw_distribution, shown=shown, feature=feature),
            _rows_canvas(shown, bottom=22),
        )


def map_charts(shown: ReportView) -> Iterator[Chart]:
    features = maps.map_features(shown)
    alt = f"A map of {shown.run.noun}s as points, coloured by segment"
    if features:
        names = " against ".join(shown.run.phrases.heading(f.column) for f in reversed(features))
        gaps = any(shown.run.members.values[feature.column].has_nulls() for feature in features)
        capped = any(feature.high is not None for feature in features)
        yield Chart(
            names,
            "In your own units."
            + (" High values are compressed." if any(f.roots for f in features) else "")
            + (" The most extreme values are drawn at the edge." if capped else "")
            + (" A missing value is drawn at the median." if gaps else "")
            + (" Height means nothing: it only spreads the points." if len(features) == 1 else ""),
            f"{alt}: {names}.",
            partial(maps.draw_map, shown=shown),
            _MAP,
        )
    if maps.needs_projection(shown):
        yield Chart(
            "All features at once",
            "Projected onto the two directions in which the data spreads most (principal "
            "components). Segments that overlap here may be apart in other directions.",
            f"{alt}, projected onto two principal components.",
            partial(maps.draw_projection, shown=shown),
            Canvas(height=250, left=44, top=22),
        )


def choice_charts(shown: ReportView, diagnostics: Diagnostics) -> Iterator[Chart]:
    """Across the numbers of segments that k-means tried."""
    candidates = diagnostics.candidates
    chosen = shown.run.model.fitted_k if shown.run.model.method == "kmeans" else None
    if len(candidates) < 2:
        return
    yield Chart(
        "The elbow",
        "Inertia is the spread left inside segments. Past a sharp bend, more segments add little.",
        "Inertia by k. " + "; ".join(f"{c.k}: {number(c.inertia)}" for c in candidates),
        partial(choice.draw_elbow, candidates=candidates, chosen=chosen, elbow=diagnostics.elbow),
        Canvas(),
    )
    yield Chart(
        "Silhouette by k",
        "How well members fit their own segment and not the next: 1 is perfect, 0 is a toss-up.",
        "Silhouette by k. " + "; ".join(f"{c.k}: {score(c.silhouette)}" for c in candidates),
        partial(choice.draw_silhouette_by_k, candidates=candidates, chosen=chosen),
        Canvas(),
    )
    steps = shown.run.fit_charts.splits
    if len(steps) > 1:
        yield Chart(
            "How segments split",
            "Bands that stay whole as k grows are firm groups. Each has the colour of the "
            "segment that holds most of it.",
            f"How rows regroup as k grows from {steps[0].k} to {steps[-1].k}.",
            partial(flows.draw_splits, shown=shown, splits=steps),
            Canvas(left=10, right=10, top=0),
        )


def method_charts(shown: ReportView) -> Iterator[Chart]:
    saved = shown.run.fit_charts
    if saved.tree:
        yield Chart(
            "The dendrogram",
            "Groups merge from the bottom up. A long stem across the cut is a distinct segment.",
            f"A dendrogram, cut into {shown.run.model.fitted_k} segments.",
            partial(tree.draw_run_dendrogram, run=shown.run, tree=saved.tree),
            Canvas(),
        )
    if saved.curve:
        yield Chart(
            "The k-distance curve",
            "Rows under the line are in dense places. A good radius (eps) lies at the bend.",
            f"The sorted k-distances, with the radius at {saved.curve.eps:.3g}.",
            partial(choice.draw_k_distances, curve=saved.curve),
            Canvas(),
        )


def silhouette_charts(shown: ReportView) -> Iterator[Chart]:
    if len(shown.filled) > 1:
        shaped = isinstance(shown.run.model.assigner, PointAssigner)
        caveat = " This score favours round groups, and marks down other shapes." if shaped else ""
        means = (
            f"{s.name}: {score(shown.run.mean_silhouettes[i])}" for i, s in shown.filled.items()
        )
        yield Chart(
            "Silhouette of each segment",
            "Members from the best fit down, with the mean at the right. Those below 0 lie nearer "
            f"to another segment.{caveat}",
            f"Mean silhouettes. {'; '.join(means)}.",
            partial(choice.draw_segment_silhouettes, shown=shown),
            _rows_canvas(shown, bottom=42),
        )


def migration_charts(shown: ReportView) -> Iterator[Chart]:
    if movers := shown.run.movers:
        yield Chart(
            "From the saved run to now",
            "Each band is as wide as the number who took that path.",
            f"Migration between segments. {movers.sentence}",
            partial(flows.draw_migration, shown=shown, movers=movers),
            Canvas(
                height=100 + 36 * (len(shown.segments) + 1), left=16, right=24, bottom=26, top=0
            ),
        )
