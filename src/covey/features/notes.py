"""What a preparation does to the user's values, as decisions."""

import numpy as np
import polars as pl

from covey.decisions import Decision
from covey.features.matrix import floats
from covey.features.preparation import CategoryFeature, NumberFeature, Preparation
from covey.features.privacy import FEWEST_MEMBERS, common_levels
from covey.mentions import mention
from covey.options import Options
from covey.tables.names import listed
from covey.wording import counted, figure, joined, percent


def preparation_notes(
    values: pl.DataFrame, preparation: Preparation, options: Options
) -> list[Decision]:
    """Return a decision for each thing that a newly fitted preparation does to the values."""
    scale = options.scale is not False
    return [
        *(note for feature in preparation.numbers for note in _reading_notes(feature)),
        *(_ticks_note(feature) for feature in preparation.categories if feature.separator),
        *gap_notes(values, preparation, saved=False),
        *_encoding_notes(preparation),
        *(_scaling_notes(preparation) if scale else _unscaled_notes(values, preparation)),
    ]


def _reading_notes(feature: NumberFeature) -> list[Decision]:
    name, ignore = repr(feature.column), mention("ignore")
    if feature.rolling:
        choice = f"Counted {name} in days before its latest date, {feature.before}"
        return [Decision(choice, "the date of a last order gives the recency", ignore)]
    if feature.before:
        choice = f"Counted {name} in days before {feature.before}"
        return [Decision(choice, "it holds dates", mention("columns"))]
    if feature.otherwise is not None:
        return [Decision(f"Read {name} as a tick box", "a mark is yes, and a blank is no", ignore)]
    if feature.answers:
        reason = "its answers have an order, and are numbered along it"
        return [Decision(f"Read {name} as a scale", reason, ignore)]
    if feature.missing:
        codes = joined(f"{code:.0f}" for code in feature.missing)
        reason = "no other value is like that, so it is a code and not a measurement"
        return [Decision(f"Counted {codes} in {name} as missing", reason, mention("literal"))]
    return []


def _ticks_note(feature: CategoryFeature) -> Decision:
    choice = f"Read {feature.column!r} as {feature.width} tick boxes"
    return Decision(choice, f"its cells list them with {feature.separator!r}", mention("ignore"))


def _scaling_notes(preparation: Preparation) -> list[Decision]:
    numbers = preparation.numbers
    steps = [
        (
            [f.column for f in numbers if f.roots],
            "Took roots of {} and capped the top 0.5%",
            "a few very large values would otherwise decide the segments",
        ),
        (
            [f.column for f in numbers if not f.roots and (f.low, f.high) != (None, None)],
            "Capped the far values of {}",
            "they would squeeze all other rows together",
        ),
        (
            [f.column for f in numbers if not f.flag],
            "Standardised {}",
            "no column should count for more because of its units",
        ),
    ]
    copies = [f.column for f in preparation.features if f.has_copies]
    steps.append((copies, "Gave less weight to {}", "what several columns say counts once"))
    unscaled = mention(scale=False)
    return [
        Decision(what.format(listed(on)), why, unscaled, routine=True)
        for on, what, why in steps
        if on
    ]


def _unscaled_notes(values: pl.DataFrame, preparation: Preparation) -> list[Decision]:
    """Says which column decides the clusters when each keeps its units."""
    variances = {f.column: float(np.nanvar(floats(values[f.column]))) for f in preparation.numbers}
    if not sum(variances.values()):
        return []
    widest = max(variances, key=variances.__getitem__)
    share = variances[widest] / sum(variances.values())
    effect = "decides the clusters nearly alone" if share > 0.8 else "counts for most"
    reason = f"{widest!r} has {percent(share)} of the numbers' variance, so it {effect}"
    undo = f"leave out {mention(scale=False)}"
    return [Decision("Left every column in its own units", reason, undo)]


def _encoding_notes(preparation: Preparation) -> list[Decision]:
    names = [f.column for f in preparation.categories]
    names += [f.column for f in preparation.numbers if f.flag]
    reason = "two rows that differ in one are as far apart as by one standard deviation in a number"
    choice = f"Used {listed(names)} as {'categories' if len(names) > 1 else 'a category'}"
    return [Decision(choice, reason, mention("ignore"), routine=True)] if names else []


def gap_notes(values: pl.DataFrame, preparation: Preparation, *, saved: bool) -> list[Decision]:
    """Missing values, and levels that have no indicator."""
    notes = []
    for number in preparation.numbers:
        if missing := values[number.column].null_count():
            choice = f"Filled {counted(missing, 'missing value')} of {number.column!r}"
            reason = f"its median, {figure(number.fill)}, stands in, and each row is flagged"
            notes.append(Decision(choice, reason, mention("ignore")))
    for category in preparation.categories:
        if category.separator:  # A blank means no tick, and an answer under "Other" sets no box.
            continue
        column = values[category.column]
        if missing := column.null_count():
            choice = f"Kept {counted(missing, 'row')} with no {column.name!r}"
            notes.append(Decision(choice, "their other columns place them, and each is flagged"))
        others = column.filter(column.to_physical() >= category.width).cast(pl.String)
        if len(others):
            notes.append(_other_levels(others, saved))
    return notes


def _other_levels(others: pl.Series, saved: bool) -> Decision:
    rows, levels = counted(len(others), "row"), others.unique().sort()
    named = common_levels(others).head(5)
    shown = listed(named) + (", among others," if len(levels) > len(named) else "")
    if named.is_empty():
        shown = counted(len(levels), "value")
    if saved:
        reason = f"{shown} had no place in the model, so their other columns place them"
        return Decision(f"Kept {rows} with an unseen category in {others.name!r}", reason)
    choice = f"Pooled {counted(len(levels), 'rare level')} of {others.name!r}, in {rows}"
    reason = f"only the commonest levels, of {FEWEST_MEMBERS} rows or more, get an indicator"
    return Decision(choice, reason, mention("ignore"))
