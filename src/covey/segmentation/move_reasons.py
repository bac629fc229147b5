"""Whether a change of segment is a move up or down, and what caused it.

Among segments drawn by stage, a move goes the way of the customer's own stage (active, new,
slipping, lapsed) or, where that did not cause it, of their value. Nobody moves up without an order.

Segments on chosen measures rank by the sum of their standardised measures, in which recency counts
against them and tenure not at all. A move goes the way of the two segments' ranks, provided that
one of the customer's own changes went that way, and is its reason. A table's segments have no rank.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints
from covey.clustering.assigners import NOISE, group_means
from covey.features.matrix import as_text, floats, prepare
from covey.features.preparation import Preparation
from covey.segmentation.model import Model
from covey.segmentation.phrases import Phrases
from covey.segmentation.stages import TierAssigner, stage_codes
from covey.segmentation.tastes import TasteAssigner
from covey.transactions import MEASURES
from covey.wording import in_currency

# More of any other measure is better. An attribute is neither better nor worse.
_WORTH = dict.fromkeys(MEASURES, 1) | {
    "recency": -1,
    "tenure": 0,
    "discount_share": 0,
    "return_share": -1,
}
_REDRAWN = "the segments changed"


@dataclass(frozen=True)
class Snapshot:
    """The rows of one run."""

    model: Model
    segments: Ints  # Each row's segment number
    values: pl.DataFrame  # The features of the later model
    last_orders: pl.Series | None
    usual_waits: pl.Series | None = None

    def take(self, rows: pl.Series) -> "Snapshot":
        last_orders, waits = (
            None if column is None else column[rows]
            for column in (self.last_orders, self.usual_waits)
        )
        segments = self.segments[rows.to_numpy()]
        return Snapshot(self.model, segments, self.values[rows], last_orders, waits)


def explain_moves(
    then: Snapshot, now: Snapshot, pairs: pl.DataFrame, phrases: Phrases, refitted: bool
) -> pl.DataFrame:
    """Return the `direction` and the cause of each move, from the row `old` to the row `new`.

    A cause is up to two figures, `was` and `now`, and the words around them: see `reason`.
    """
    old, new = then.take(pairs["old"]), now.take(pairs["new"])
    if isinstance(now.model.assigner, TierAssigner):
        causes, ways, explained = _by_stage_or_value(old, new, now.model.assigner, phrases)
    elif isinstance(now.model.assigner, TasteAssigner):  # Tastes have no rank.
        ways, explained = np.zeros(len(pairs)), np.ones(len(pairs), dtype=bool)
        cause = _cause(pl.lit(f"what they buy changed ({now.model.assigner.column})"))
        causes = pl.select(pl.repeat(cause, len(pairs))).to_series()
    else:
        preparation = now.model.preparation
        centres = _centres(then, preparation) | _centres(now, preparation)
        between = _look_up(centres, new.segments) - _look_up(centres, old.segments)
        causes, ways, explained = _by_feature(old, new, between, phrases)
    direction = pl.Series((ways * explained).astype(int)).replace_strict(
        {1: "up", -1: "down"}, default=None
    )
    if refitted:
        redrawn = _cause(pl.lit(_REDRAWN))
        causes = pl.select(pl.when(pl.Series(explained)).then(causes).otherwise(redrawn))[:, 0]
    return causes.struct.unnest().with_columns(direction=direction.cast(pl.String))


def reason() -> pl.Expr:
    """Return the expression that puts a cause into words."""
    was, now = _shown(pl.col("was")), _shown(pl.col("now"))
    return pl.concat_str("opening", was + pl.col("between"), now, "closing", ignore_nulls=True)


def _shown(value: pl.Expr) -> pl.Expr:
    rounded = pl.when(value.abs() >= 10).then(value.round(2)).otherwise(value.round_sig_figs(3))
    return rounded.cast(pl.String).str.strip_suffix(".0")


def _cause(
    opening: pl.Expr,
    was: pl.Series | None = None,
    now: pl.Series | None = None,
    closing: str = "",
    between: str = "",
) -> pl.Expr:
    before, after = (pl.lit(figure).cast(pl.Float64) for figure in (was, now))
    return pl.struct(
        opening=opening, was=before, between=pl.lit(between), now=after, closing=pl.lit(closing)
    )


def _change(phrases: Phrases, old: pl.Series, new: pl.Series) -> pl.Expr:
    """Return the cause that one feature changed. Only known numbers are kept as figures."""
    opening = pl.lit(f"{phrases.label(old.name)} went from ")
    texts = [_shown(pl.lit(s)) if s.dtype.is_float() else pl.lit(as_text(s)) for s in (old, new)]
    in_words = _cause(
        opening + texts[0].fill_null("missing") + " to " + texts[1].fill_null("missing")
    )
    if not old.dtype.is_numeric():
        return in_words
    known = old.is_not_null() & new.is_not_null()
    sign = in_currency("", phrases.currency) if phrases.unit(old.name) == "money" else ""
    in_figures = _cause(opening + sign, old, new, between=f" to {sign}")
    return pl.when(known).then(in_figures).otherwise(in_words)


def _look_up(by_number: dict[int, Floats], segments: Ints) -> Floats:
    numbers = sorted(by_number)
    return np.array([by_number[number] for number in numbers])[np.searchsorted(numbers, segments)]


def _by_stage_or_value(
    old: Snapshot, new: Snapshot, assigner: TierAssigner, phrases: Phrases
) -> tuple[pl.Series, Floats, np.ndarray]:
    """Return each move's cause, its way, and whether the customer caused it, and no new border."""
    value, recency = assigner.column, new.values["recency"]
    step = np.sign(stage_codes(old.values["stage"]) - stage_codes(new.values["stage"]))
    by_stage = assigner.stage_groups(old.values) != assigner.stage_groups(new.values)
    ordered = recency < old.values["recency"]
    if old.last_orders is not None and new.last_orders is not None:
        ordered = new.last_orders > old.last_orders
    ways = np.where(by_stage, step, np.sign(floats(new.values[value]) - floats(old.values[value])))
    ways[by_stage & (step > 0) & ~ordered.to_numpy()] = 0
    numbers = np.array([saved.segment for saved in new.model.segments])
    has_same_border = numbers[new.model.positions(old.values)] == old.segments

    stages = [pl.lit(side.values["stage"].cast(pl.String)) for side in (old, new)]
    went, bought = "went from " + stages[0] + " to " + stages[1], pl.lit(ordered)
    fell_silent = pl.lit(pl.Series(step < 0)) & (stages[1] != "new")
    usually = " days, against a usual wait of "
    cause = (
        pl.when(pl.Series(~by_stage))
        .then(_change(phrases, old.values[value], new.values[value]))
        .when(fell_silent)
        .then(_cause(went + ": no order for ", recency, new.usual_waits, between=usually))
        .when(bought & (recency == 1))
        .then(_cause(went + ": bought again 1 day ago"))
        .when(bought)
        .then(_cause(went + ": bought again ", now=recency, closing=" days ago"))
        .otherwise(_cause(went + ": no new order, but not overdue after ", None, recency, " days"))
    )
    return pl.select(cause).to_series(), ways, by_stage | has_same_border


def _centres(rows: Snapshot, preparation: Preparation) -> dict[int, Floats]:
    """Return the mean prepared row of each segment that has members."""
    numbers, labels = np.unique(rows.segments, return_inverse=True)
    means = group_means(prepare(rows.values, preparation), labels)
    return dict(zip(numbers.tolist(), means, strict=True))


def _by_feature(
    old: Snapshot, new: Snapshot, between: Floats, phrases: Phrases
) -> tuple[pl.Series, Floats, np.ndarray]:
    """Return each move's cause, its way, and whether the cause goes that way.

    The cause is the feature that did most to carry the row along `between`, the line from its old
    segment's centre to its new one's.
    """
    preparation = new.model.preparation
    steps = prepare(new.values, preparation) - prepare(old.values, preparation)
    noise = (old.segments == NOISE) | (new.segments == NOISE)  # It has no centre, and no rank.
    between = np.where(noise[:, None], steps, between)
    starts = np.cumsum([0, *(feature.width for feature in preparation.features[:-1])])
    carried = np.add.reduceat(steps * between, starts, axis=1)
    lengths = np.add.reduceat(steps**2, starts, axis=1)
    ways, fitting = np.zeros(len(steps)), carried > 0
    if new.model.log:  # Each measure is one coordinate.
        worth = np.array([_WORTH.get(name, 0) for name in preparation.columns])
        ways = np.sign(between[:, starts] @ worth) * ~noise
        fitting &= np.sign(steps[:, starts] * worth) == ways[:, None]
    chosen = np.select(
        [fitting.any(axis=1), (carried > 0).any(axis=1), lengths.any(axis=1)],
        [(carried * fitting).argmax(axis=1), carried.argmax(axis=1), lengths.argmax(axis=1)],
        default=-1,
    )
    changes = [
        pl.when(pl.Series(chosen == j)).then(_change(phrases, old.values[name], new.values[name]))
        for j, name in enumerate(preparation.columns)
    ]
    unchanged = _cause(pl.lit(f"its values are the same, but {_REDRAWN}"))
    return pl.select(pl.coalesce(*changes, unchanged)).to_series(), ways, fitting.sum(axis=1) > 0
