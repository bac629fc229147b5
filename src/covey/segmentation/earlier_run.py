"""Reads back what a saved run wrote. The model holds no ids, so they come from assignments.csv."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec
import polars as pl

from covey.decisions import Decision
from covey.errors import CoveyError
from covey.features.matrix import ANSWERS, feature_values
from covey.features.preparation import Preparation
from covey.segmentation.assignments import returned_names
from covey.segmentation.dataset import Dataset
from covey.segmentation.model import Model, load_model, model_path, without_people
from covey.segmentation.stages import are_stages
from covey.tables import open_table
from covey.tables.cells import FORMULA_START
from covey.tables.forks import check_polars_runs
from covey.tables.names import find_name, listed
from covey.transactions.identities import as_spelled_in

if TYPE_CHECKING:
    from covey.segmentation.result import Segmentation

_GUARD = f"^'({FORMULA_START})"  # The apostrophe that is written before such text


class _Heading(msgspec.Struct):
    """The little that every later run needs of summary.json."""

    as_of: date | None = None
    holdout: dict[str, Any] | None = None


@dataclass(frozen=True)
class EarlierRun:
    """An earlier run. Its files are read on first use, and any but the model may be missing."""

    source: "Path | Segmentation"  # Its folder or its model, or a result that is still in memory
    model: Model
    written: pl.DataFrame | None = None  # assignments.csv cell for cell, where an edit has read it

    @classmethod
    def open(cls, source: "Path | Segmentation") -> Self:
        """Return the run. Raises if a saved one has no sound model."""
        check_polars_runs()
        if isinstance(source, Path):
            return cls(source, without_people(load_model(source)))
        return cls(source, source.model)

    @property
    def decisions(self) -> list[Decision]:
        if not self.model.hidden_columns:
            return []
        choice = f"Hid the values of {listed(self.model.hidden_columns)}"
        return [Decision(choice, "they name people, so a refit also leaves them out")]

    def file(self, name: str) -> Path:
        """Return the path of one of a saved run's files."""
        assert isinstance(self.source, Path)
        return model_path(self.source).with_name(name)

    @cached_property
    def rows(self) -> pl.DataFrame | None:
        """The assignments, with any id first and as text."""
        if not isinstance(self.source, Path):
            return self.source.assignments
        source = self.file("assignments.csv") if self.written is None else self.written
        try:
            with open_table(source) as table:
                frame = table.collect()
                if frame.columns[0] != "segment":
                    frame = frame.with_columns(table.text(table.columns[0]))
        except CoveyError:
            return None
        if "segment" not in frame.columns[:2] or frame["segment"].dtype != pl.Int64:
            return None
        return unguarded(frame)

    @property
    def ids(self) -> pl.Series | None:
        has_ids = self.rows is not None and self.rows.columns[0] != "segment"
        return self.rows.to_series(0) if self.rows is not None and has_ids else None

    def ids_as_in(self, data: Dataset) -> pl.Series | None:
        """Return the ids, each spelled as it is in later data. None if either side has none."""
        later = data.ids()
        if self.ids is None or later is None:
            return None
        match_ids = data.customers.roles.options.match_ids if data.customers else None
        return as_spelled_in(self.ids, later, match_ids)

    def features(self, preparation: Preparation) -> pl.DataFrame | None:
        """Return the features that each row had, or None if some are not in the file."""
        rows, names = self.rows, preparation.columns
        if rows is None:
            return None
        spellings = zip(names, returned_names(names, holdout=self.has_holdout), strict=True)
        try:
            columns = [rows[find_name(own, rows.columns)].alias(name) for name, own in spellings]
            values = feature_values(pl.DataFrame(columns), preparation)
        except CoveyError:
            return None
        staged = self.model.log and "stage" in values
        return None if staged and not are_stages(values["stage"]) else values

    @property
    def as_of(self) -> date | None:
        """The day of the run. After `assign` it is later than its model's."""
        return self._heading.as_of

    @property
    def first_unseen_day(self) -> date | None:
        """The as-of date, or the day after it where the run counted that day's orders."""
        if self.as_of is None or self.rows is None or "recency" not in self.rows.columns:
            return None
        counted = (self.rows["recency"].cast(pl.Float64, strict=False) == 0).any()
        return self.as_of + timedelta(1) if counted else self.as_of

    @property
    def has_holdout(self) -> bool:
        return self._heading.holdout is not None

    @property
    def held_out(self) -> pl.Series | None:
        """For each row, whether it was held out. None if the file does not say."""
        if not self.has_holdout or self.rows is None or "holdout" not in self.rows.columns:
            return None
        answers = self.rows["holdout"].cast(pl.String).str.to_lowercase().replace(ANSWERS)
        return answers == "1" if answers.is_in(["0", "1"]).fill_null(False).all() else None

    @cached_property
    def _heading(self) -> _Heading:
        if not isinstance(self.source, Path):
            return _Heading(self.source.as_of, {} if self.source.holdout_share else None)
        try:
            return msgspec.json.decode(self.file("summary.json").read_bytes(), type=_Heading)
        except (OSError, msgspec.DecodeError):
            return _Heading()


def unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of one of a run's files, with their text as it was before it was written."""
    frame = frame.with_columns(pl.col(pl.String).str.replace(_GUARD, "$1"))
    names = pl.Series(frame.columns).str.replace(_GUARD, "$1")
    return frame.rename(dict(zip(frame.columns, names, strict=True)))
