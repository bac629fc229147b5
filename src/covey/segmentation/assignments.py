"""The table of assignments: the id, the segment, the user's columns, fit and flags."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from covey.arrays import Floats
from covey.features.roles import OUR_MARKS
from covey.segmentation.forecast import forecast_columns

if TYPE_CHECKING:
    from covey.segmentation.result import Segmentation

_OURS = ("segment", "name", *OUR_MARKS)


def returned_names(names: Sequence[str], *, holdout: bool) -> list[str]:
    """Return the user's column names as assignments.csv has them."""
    return apart_from(names, (*_OURS, "holdout") if holdout else _OURS)


def apart_from(names: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Return the user's column names. One that Covey also uses, or a repeat, gets `_original`."""
    taken, returned = {*ours}, []
    for name in names:
        own = name
        while name in taken or (name != own and name in names):
            name += "_original"
        taken.add(name)
        returned.append(name)
    return returned


def fit_columns(silhouettes: Floats) -> list[pl.Series]:
    """Return the columns `fit` and `borderline`."""
    fit = pl.Series("fit", silhouettes.round(4) + 0.0, nan_to_null=True)
    return [fit, pl.Series("borderline", silhouettes < 0)]


def assignment_table(result: "Segmentation") -> pl.DataFrame:
    """Return the rows of assignments.csv."""
    ids, fit = result.data.ids(), result.fits
    leading = [] if ids is None else [ids]
    measures = result.data.frame.select(result.data.shown_measures).get_columns()
    if result.usual_waits is not None:
        measures += [result.usual_waits, *forecast_columns(result.forecast, len(fit))]
    theirs = [*leading, *measures, *result.data.returned_columns()]
    headers = returned_names([c.name for c in theirs], holdout=result.holdout_share is not None)
    theirs = list(map(pl.Series.alias, theirs, headers))
    names = pl.Series("name", list(result.model.names.values()))
    segment = [pl.Series("segment", result.labels, pl.Int64), names[result.members.positions]]
    marks = [*fit_columns(fit), pl.Series("outlier", result.outliers)]
    if result.data.policy.may_be_missing:
        imputed = pl.any_horizontal(pl.all().is_null())
        marks.append(result.members.values.select(imputed=imputed).to_series())
    if result.holdout_share:
        marks.append(pl.Series("holdout", result.held_out))
    return pl.DataFrame([*theirs[: len(leading)], *segment, *theirs[len(leading) :], *marks])
