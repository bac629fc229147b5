"""The report's tables, as plain cells."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from covey.features.matrix import ANSWERS
from covey.report.palette import shade
from covey.report.text import number, score, share, stability
from covey.report.view import ReportView
from covey.segmentation.backtest import Backtest, GroupingScore
from covey.segmentation.comparison import Comparison
from covey.segmentation.fitting.fit import Diagnostics
from covey.segmentation.profiles import Profile
from covey.segmentation.result import Segment
from covey.segmentation.stage_history import StageHistory
from covey.segmentation.stages import STAGES
from covey.transactions import Reconciliation
from covey.wording import long_date, money

# What fits a few screens. summary.json has the rest.
_LEVELS_WITH_ROOM = 4
_MOST_NUMBERS = 18
_MOST_CATEGORIES = 12
_MOST_ROWS = 30
_NUMBER = re.compile(r"\W{0,2}([A-Z]{3} )?\d[\d,.e+-]{0,20}%?")


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    fill: str | None = None

    @property
    def is_number(self) -> bool:
        """Whether the text is a figure, which must stay on one line."""
        return bool(_NUMBER.fullmatch(self.text))


@dataclass(frozen=True)
class Row:
    """Headed by a segment, or else by a label."""

    cells: Sequence[Cell]
    segment: Segment | None = None
    label: str = ""
    marked: bool = False


@dataclass(frozen=True)
class Grid:
    corner: str
    columns: Sequence[str]
    rows: Sequence[Row]
    widest: int = 4  # Columns that fit a phone. A wider table is set as several.

    def parts(self) -> Iterator[slice]:
        """Runs of columns, of about equal length, that each fit the page."""
        count = len(self.columns)
        for part in np.array_split(np.arange(count), -(-count // self.widest)):
            yield slice(part[0], part[-1] + 1)


Reading = Callable[[Profile], Cell]


def profile_grid(shown: ReportView) -> Grid:
    """Each segment against all rows, on the features that differ most."""
    run = shown.run
    columns = [*_number_columns(shown), *_level_columns(shown)]
    rows = [Row([read(s.profile) for _, read in columns], s) for s in shown.filled.values()]
    overall = [read(run.overall) for _, read in columns]
    rows.append(Row(overall, label=f"All {run.noun}s", marked=True))
    return Grid("Segment", [label for label, _ in columns], rows)


def _number_columns(shown: ReportView) -> Iterator[tuple[str, Reading]]:
    features = shown.run.model.preparation.numbers
    ranked = np.argsort(-shown.run.separation, kind="stable")[:_MOST_NUMBERS].tolist()
    # A profile that is set as several tables opens with the columns that differ most.
    for index in ranked if len(ranked) > Grid.widest else sorted(ranked):

        def read(profile: Profile, index: int = index) -> Cell:
            feature = features[index]
            own, overall = profile.numbers[index], shown.run.overall.numbers[index]
            median = "" if feature.flag else f"median {shown.written(own.median, feature)}"
            # The contrast is of prepared values, and must not belie the printed means.
            agrees = own.contrast * (own.mean - overall.mean) > 0
            # Many days since the last order are bad, and must not look like high spend.
            sign = -1 if shown.run.period and own.column == "recency" else 1
            fill = shade(sign * own.contrast * agrees)
            return Cell(shown.written(own.mean, feature), median, fill)

        yield shown.run.phrases.heading(features[index].column), read


def _level_columns(shown: ReportView) -> Iterator[tuple[str, Reading]]:
    """For each category the level that differs most, and more levels while there is room."""
    if shown.run.is_tiered:  # Its one category is the stage.
        return
    ranked = []
    for index, category in enumerate(shown.run.overall.categories):
        gaps = dict.fromkeys((level.level for level in category.levels), 0.0)
        for segment in shown.filled.values():
            for level in segment.profile.categories[index].levels:
                gaps[level.level] += segment.profile.share * (level.share - level.overall) ** 2
        levels = sorted(gaps, key=lambda level: -round(gaps[level], 12))
        if len(levels) == 2:  # One of two tells the other, and a yes is easier to read than a no.
            levels = [max(levels, key=lambda level: ANSWERS.get(level.lower(), level) == "1")]
        ranked += [(place, -gaps[level], index, level) for place, level in enumerate(levels)]
    room = min(max(len(shown.run.overall.categories), _LEVELS_WITH_ROOM), _MOST_CATEGORIES)
    for *_, index, name in sorted(sorted(ranked)[:room], key=lambda entry: entry[2]):

        def read(profile: Profile, index: int = index, name: str = name) -> Cell:
            own = next(level for level in profile.categories[index].levels if level.level == name)
            spread = max((own.overall * (1 - own.overall)) ** 0.5, 1e-9)
            return Cell(share(own.share), fill=shade((own.share - own.overall) / spread))

        yield f"{shown.run.overall.categories[index].column}: {name}", read


def spread_grid(shown: ReportView, segment: Segment) -> Grid:
    """One segment's numbers in full."""
    rows = []
    for feature in shown.features(10):
        own, overall = (shown.figures(p, feature) for p in (segment.profile, shown.run.overall))
        pairs = (own.mean, overall.mean), (own.median, overall.median), (own.spread, overall.spread)
        cells = [
            Cell(shown.written(value, feature), f"all: {shown.written(whole, feature)}")
            for value, whole in pairs
        ]
        rows.append(Row(cells, label=shown.run.phrases.heading(feature.column)))
    return Grid("Feature", ["Mean", "Median", "Standard deviation"], rows)


def typical_grid(shown: ReportView, segment: Segment) -> Grid:
    model, rows = shown.run.model, []
    spreads = {own.column: own.spread for own in shown.run.overall.numbers}
    categories = [feature.column for feature in model.preparation.categories[:4]]
    for column in [feature.column for feature in shown.features(6)] + categories:
        values = (one[column] for one in segment.typical)
        spread = spreads.get(column, np.nan)
        cells = [Cell(v if isinstance(v, str) else number(v, spread)) for v in values]
        rows.append(Row(cells, label=shown.run.phrases.heading(column)))
    return Grid("Typical members", list("ABCDEFGHIJ"[: len(segment.typical)]), rows)


def candidate_grid(shown: ReportView, diagnostics: Diagnostics) -> Grid:
    model = shown.run.model
    nearest = sorted(diagnostics.candidates, key=lambda c: abs(c.k - model.fitted_k))[:_MOST_ROWS]
    rows = []
    for c in sorted(nearest, key=lambda c: c.k):
        error = f"± {c.silhouette_error:.3f}" if c.silhouette_error >= 0.0005 else ""
        cells = [
            Cell(number(c.inertia)),
            Cell(score(c.silhouette), error),
            Cell(stability(diagnostics.lowest_stability(c.k))),
        ]
        chosen = c.k == model.fitted_k and model.method == "kmeans"
        rows.append(Row(cells, label=f"k = {c.k}{' (chosen)' if chosen else ''}", marked=chosen))
    return Grid("Segments", ["Inertia", "Silhouette", "Lowest stability"], rows)


def _counts_row(counts: Sequence[int], segment: Segment | None, label: str = "") -> Row:
    total = max(sum(counts), 1)
    cells = [Cell(f"{n:,}" if n else "·", fill=shade(1.5 * n / total)) for n in counts]
    return Row(cells, segment, label)


def comparison_grid(shown: ReportView, comparison: Comparison) -> Grid:
    rows = [_counts_row(comparison.counts[i], segment) for i, segment in shown.filled.items()]
    return Grid("Segment", comparison.groups, rows)


def stage_grid(history: StageHistory) -> Grid:
    rows = [
        Row(
            [Cell(share(month.share(stage)), f"{month.sizes[stage]:,}") for stage in STAGES],
            label=long_date(month.day),
        )
        for month in history.months
    ]
    return Grid("As of", [stage.capitalize() for stage in STAGES], rows)


def forecast_grid(backtest: Backtest, forecast: GroupingScore, shown: ReportView) -> Grid:
    rows = [
        Row(
            [
                Cell(f"{group.size:,}"),
                Cell(share(group.repeat_rate), fill=shade(1.5 * (group.repeat_rate or 0))),
                Cell(shown.run.as_outcome(group.mean_spend)),
                Cell(share(group.spend_share)),
            ],
            label=group.name,
        )
        for group in forecast.groups[:_MOST_ROWS]
    ]
    later = [f"Later {backtest.measure} each", f"Share of later {backtest.measure}"]
    return Grid(forecast.name, ["Customers", "Bought again", *later], rows)


def sales_grid(books: Reconciliation, currency: str | None) -> Grid:
    """From the gross sales of the rows that were used to their revenue."""
    lines = {
        "Gross sales": books.gross_sales,
        "Less discounts": books.discounts,
        "Less refunds": books.refunds,
    }
    rows = [Row([_exact_money(amount, currency)], label=label) for label, amount in lines.items()]
    total = Row([_exact_money(books.used.amount, currency)], label="Revenue", marked=True)
    return Grid("The rows used", ["Amount"], [*rows, total])


def _exact_money(amount: float | None, currency: str | None) -> Cell:
    return Cell(money(amount, currency, exact=True))


def reconciliation_grid(books: Reconciliation, currency: str | None) -> Grid:
    """What was read equals what was used plus what was set aside."""
    has_amount = books.read.amount is not None
    lines = [("Used", books.used), *((f"Set aside: {s.reason}", s) for s in books.set_aside)]
    rows = [
        Row(
            [
                Cell(f"{part.rows:,}"),
                *([_exact_money(part.amount, currency)] if has_amount else []),
            ],
            label=label,
            marked=part is books.read,
        )
        for label, part in (*lines, ("Read in all", books.read))
    ]
    return Grid("The log", ["Rows", "Amount"] if has_amount else ["Rows"], rows)
