"""Rows as points, coloured by segment, with each segment's centre."""

import numpy as np
from matplotlib.axes import Axes

from covey.arrays import Floats
from covey.clustering.rules import PointRule
from covey.features.preparation import NumberFeature
from covey.report.charts.style import BADGE_SIZE, FONT_SIZE, badge, frame, title, unit_axis
from covey.report.palette import MUTED, NEUTRAL, segment_colour
from covey.report.selection import Selection
from covey.report.text import feature_label, share, shortened

POINTS = 2_000
_LEAST_POINTS = 25  # Of each segment
_POWER_STEPS = 12
_NUDGES = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]


def needs_projection(shown: Selection) -> bool:
    preparation = shown.run.model.preparation
    return bool(preparation.categories) or preparation.width > 2 or not shown.measures(2)


def map_features(shown: Selection) -> list[NumberFeature]:
    """The axes of the map in the user's units. Orders are too coarse to spread customers out."""
    if shown.run.model.kind == "transactions":
        measures = shown.measures(3)
        return measures[::2] if len(measures) == 3 else measures
    return [f for f in shown.measures(2) if not np.isnan(shown.values(f)).all()]


def draw_map(ax: Axes, shown: Selection) -> None:
    """Two features as they are, or one against a random height."""
    features = map_features(shown)
    labels = [feature_label(shown.run.model, feature.column) for feature in features]
    frame(ax, *labels, grid=None)
    columns = []
    for name, feature in zip("xy", features, strict=False):
        # Beyond the caps a few rows would squeeze all others into a corner.
        values = np.nan_to_num(shown.values(feature), nan=feature.fill)
        columns.append(np.clip(values, feature.low, feature.high))
        unit_axis(ax, name, feature, columns[-1])
    if len(features) == 1:
        columns.append(np.random.default_rng(0).random(len(shown.rows)))
        ax.set_yticks([])
    _scatter(ax, shown, np.column_stack(columns))


def draw_projection(ax: Axes, shown: Selection) -> None:
    """The plane on which the prepared rows spread most: their first two principal components."""
    rows = shown.run.prepared[shown.rows].astype(float)
    rows -= rows.mean(axis=0)
    directions = _principal_directions(rows)
    points = rows @ directions
    kept = (points**2).sum() / max((rows**2).sum(), np.finfo(float).tiny)
    frame(ax, *(_meaning(shown, direction) for direction in directions.T), grid=None)
    ax.set(xticks=[], yticks=[])
    note = f"Projected: shows {share(min(round(kept, 9), 1))} of the variation"
    ax.set_title(note, loc="left", y=1, fontsize=FONT_SIZE, color=MUTED)
    if not shown.measures(1):  # With categories alone, rows would hide behind their equals.
        points += np.random.default_rng(0).normal(0, 0.06 * points.std(), points.shape)
    _scatter(ax, shown, points)


def _principal_directions(rows: Floats) -> Floats:
    """Two columns. Subspace iteration, so that the cost is linear in the number of features."""
    width = rows.shape[1]
    basis = np.random.default_rng(0).normal(size=(width, min(width, 8)))
    for _ in range(_POWER_STEPS if width > 8 else 1):
        basis = np.linalg.qr(rows.T @ (rows @ basis)).Q
    reduced = rows @ basis
    leading = basis @ np.linalg.eigh(reduced.T @ reduced).eigenvectors[:, :-3:-1]
    leading = np.pad(leading, [(0, 0), (0, 2 - leading.shape[1])])
    return leading * np.sign(leading[np.abs(leading).argmax(axis=0), [0, 1]])


def _meaning(shown: Selection, direction: Floats) -> str:
    """An axis label: the coordinates that rise most along `direction`."""
    model = shown.run.model
    names = [feature_label(model, feature.column) for feature in model.preparation.numbers]
    names += [f"{f.column}: {level}" for f in model.preparation.categories for level in f.levels]
    leading = [i for i in np.argsort(-direction)[:2] if direction[i] > 0.6 * direction.max()]
    if not leading:
        return ""
    both = ", ".join(names[i] for i in leading)
    return (
        f"Mix led by {both if shortened(both, 27) == both else shortened(names[leading[0]], 27)} →"
    )


def _scatter(ax: Axes, shown: Selection, points: Floats) -> None:
    drawn = min(1.0, POINTS / len(points))
    size, centres = 26 if len(points) < 500 else 10, {}
    for position in sorted(shown.members, key=lambda i: (i >= 0, -len(shown.members[i]))):
        members, segment = points[shown.members[position]], shown.filled.get(position)
        if not len(members):
            continue
        x, y = members[: max(_LEAST_POINTS, round(drawn * len(members)))].T
        colour = segment_colour(segment.colour) if segment else NEUTRAL
        label = title(segment).replace("$", r"\$") if segment else "Noise"
        ax.scatter(x, y, size, color=colour, alpha=0.6, linewidths=0, label=label)
        if segment:
            centres[position] = _centre(shown, position, members)
    for position, point in zip(centres, _set_apart(ax, list(centres.values())), strict=True):
        badge(ax, point, shown.filled[position])


def _set_apart(ax: Axes, centres: list[Floats]) -> list[Floats]:
    """Where a centre's badge would hide an earlier one, it moves just to one side."""
    ax.autoscale_view()
    reach = BADGE_SIZE * ax.figure.dpi / 72
    places: list[Floats] = []
    for centre in centres:
        choices = ax.transData.transform(centre) + reach * np.array(_NUDGES)
        free = (c for c in choices if all(np.hypot(*(c - other)) > 0.7 * reach for other in places))
        places.append(next(free, choices[0]))
    return [ax.transData.inverted().transform(place) for place in places]


def _centre(shown: Selection, position: int, members: Floats) -> Floats:
    """The mean, or the member nearest to it where a segment can be a ring or a crescent."""
    if not isinstance(shown.run.model.rule, PointRule):
        return members.mean(axis=0)
    prepared = shown.run.prepared[shown.rows[shown.members[position]]]
    return members[((prepared - prepared.mean(axis=0)) ** 2).sum(axis=1).argmin()]
