"""Put a result's segments back on the caller's own frame."""

from typing import Any

import polars as pl

from covey.errors import ColumnError, OptionError
from covey.mentions import mention
from covey.options import Options
from covey.segmentation import pipeline
from covey.segmentation.assignments import apart_from
from covey.segmentation.result import Segmentation
from covey.tables import open_table
from covey.tables.cells import as_ids
from covey.tables.names import find_name, match_name
from covey.tables.parts import ONE_BLOCK

_ADDED = ("segment", "segment_name")


def with_segments(run: Segmentation, frame: Any, on: str | None) -> Any:
    """Return a copy of a frame with `segment` and `segment_name`. Arrow data returns as Polars."""
    is_pandas = hasattr(frame, "iloc") and frame.ndim == 2
    if isinstance(frame, pl.LazyFrame):
        return with_segments(run, frame.collect(), on).lazy()
    if not is_pandas:
        if hasattr(frame, "dtype") or not hasattr(frame, "__arrow_c_stream__"):
            kinds = "a pandas or Polars frame, or an Arrow table"
            raise OptionError(f"`label` takes {kinds}, not a {type(frame).__name__}.")
        frame = pl.DataFrame(frame)
    numbers = (
        _segments_of(run, frame, on).cast(pl.Int64) if len(frame) else pl.Series([], dtype=pl.Int64)
    )
    names = numbers.replace_strict(run.model.names, return_dtype=pl.String)
    own = list(map(str, frame.columns))
    renamed = zip(own, apart_from(own, _ADDED), strict=True)
    moved = {name: new for name, new in renamed if name in _ADDED}
    if not is_pandas:
        return frame.rename(moved).with_columns(segment=numbers, segment_name=names)
    labelled = frame.rename(columns=moved).assign(
        segment=numbers.to_numpy(), segment_name=names.to_list()
    )
    return labelled.astype({"segment": "Int64"}) if numbers.has_nulls() else labelled


def _segments_of(run: Segmentation, frame: Any, on: str | None) -> pl.Series:
    """Return the segment of each row of the frame, or null where the result has no such id."""
    ids, labels = run.data.ids(), pl.Series(run.labels)
    if ids is None:
        if on:
            raise OptionError(f"This result has no ids to match. Segment with {mention(id=on)}.")
        return _by_values(run, frame)
    with open_table(frame) as table:
        usual = [str(run.data.log.roles["customer"]), ids.name] if run.data.log else [ids.name]
        present = (name for name in usual if match_name(name, table.columns))
        column = find_name(on or next(present, usual[0]), table.columns, "on")
        theirs = as_ids(next(table.parts[0].blocks(ONE_BLOCK)).read([column]).to_series())
    ours = ids.cast(pl.String)
    if ours.equals(theirs):  # Then even ids that repeat or are missing find their own row.
        return labels
    found = _looked_up(theirs, ours, labels)
    if found.has_nulls():
        found = found.fill_null(_looked_up(_loosely(theirs), _loosely(ours), labels))
    if not found.count():
        raise ColumnError(
            f"No value of {column!r} is an id in the result. Name the column of ids with `on`."
        )
    return found


def _looked_up(wanted: pl.Series, ids: pl.Series, labels: pl.Series) -> pl.Series:
    """Return the label of each wanted id. An id that has two different labels has none."""
    pairs = pl.DataFrame({"id": ids, "label": labels}).drop_nulls().unique()
    pairs = pairs.filter(pl.col("id").is_unique())
    return wanted.replace_strict(pairs["id"], pairs["label"], default=None, return_dtype=pl.Int64)


def _loosely(ids: pl.Series) -> pl.Series:
    """Return ids without what a frame's reader may have changed: zeros, case and spacing."""
    text = ids.str.normalize("NFC").str.replace_all(r"\s+", " ").str.to_lowercase()
    return text.str.replace(r"^0+(\d+)$", "$1")


def _by_values(run: Segmentation, frame: Any) -> pl.Series:
    """Return the result's own labels if these are its rows, and else what the model assigns."""
    again = pipeline.assign(run, frame, Options())
    return pl.Series(
        run.labels if again.members.values.equals(run.members.values) else again.labels
    )
