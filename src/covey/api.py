"""`segment`, `assign`, `edit`, `rfm`, `customers` and `sql`: the jobs, as Python calls them."""

import inspect
import logging
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from datetime import date
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from covey.arrays import Ints
from covey.errors import ModelError, OptionError
from covey.export.summary import means_table, profile_table, summarise
from covey.mentions import mention
from covey.options import DECLARATIONS, GROUPS, Options, names_in
from covey.parsers import run_folder
from covey.segmentation import pipeline
from covey.segmentation.labelling import with_segments
from covey.segmentation.model import load_model
from covey.segmentation.result import Segmentation
from covey.tables import Source
from covey.transactions import Customers, read_customers

Job = TypeVar("Job", bound=Callable[..., Any])
Frame = TypeVar("Frame")
Decided = TypeVar("Decided", Segmentation, Customers)


class Result:
    """Rows in their segments. Labels are ready at once, and the rest is worked out on first use."""

    def __init__(self, segmentation: Segmentation) -> None:
        self.segmentation = segmentation

    @property
    def k(self) -> int:
        """The number of segments."""
        return len(self.segmentation.model.segments)

    @property
    def method(self) -> str:
        """The method that made the segments."""
        return self.segmentation.model.method

    @property
    def verdict(self) -> str:
        """`natural`, `constructed`, `unstable` or `undetermined`."""
        return self.segmentation.model.verdict.kind

    @property
    def labels(self) -> Ints:
        """The segment of each row of `assignments`; -1 is noise."""
        return self.segmentation.labels

    @cached_property
    def means(self) -> pl.DataFrame:
        """Each segment's size and means: the part of `profile` that is quickest to get."""
        return means_table(self.segmentation)

    @property
    def assignments(self) -> pl.DataFrame:
        """One row for each customer of a log, or for each row of a table, in input order."""
        return self.segmentation.assignments

    @cached_property
    def profile(self) -> pl.DataFrame:
        """One row for each segment."""
        return profile_table(self.segmentation)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return summarise(self.segmentation)

    @property
    def movers(self) -> pl.DataFrame | None:
        """Who changed segment since the saved run, if there is one and the rows have ids."""
        movers = self.segmentation.movers
        return movers.table if movers else None

    def label(self, frame: Frame, on: str | None = None) -> Frame:
        """Return a copy of a pandas or Polars frame with `segment` and `segment_name` added.

        Its rows and index stay as they are. Rows are matched by their ids, of whatever type, in the
        column `on` or else the one that was segmented. An id that the result lacks gets nulls.
        """
        return with_segments(self.segmentation, frame, on)

    def save(
        self, folder: str | PathLike[str] | None = None, *, force: bool = False, excel: bool = False
    ) -> Path:
        """Write the run folder and return its path. Only `force` replaces an earlier run."""
        from covey.export.folder import save_run

        return save_run(self.segmentation, folder, force=force, excel=excel)

    def __repr__(self) -> str:
        model, sizes = self.segmentation.model, self.segmentation.members.sizes
        lines = [
            f"{segment.segment:>3}  {segment.name} ({size:,})"
            for segment, size in zip(model.segments, sizes.tolist(), strict=True)
        ]
        return "\n".join([model.verdict.sentence, *lines])

    def _repr_html_(self) -> str:
        from covey.report.page import render_notebook

        return render_notebook(self.segmentation)


def _logged(result: Decided) -> Decided:
    """Return the result, after telling its decisions to the logger "covey"."""
    logger = logging.getLogger("covey")
    if logger.isEnabledFor(logging.INFO):  # Listing them runs the forecast and the back-test.
        for decision in result.decisions:
            logger.info("%s", decision)
    return result


def _with_options(job: Job) -> Job:
    """Return `job` with each of its options in its signature, and explained in its help."""
    signature, names = inspect.signature(job), names_in(*GROUPS[job.__name__])
    declared = {each.name: each for each in fields(Options)}
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=declared[name].default,
            annotation=declared[name].type,
        )
        for name in names
        if name not in signature.parameters
    ]
    job.__signature__ = signature.replace(parameters=own + keywords)  # type: ignore[attr-defined]
    lines = [inspect.getdoc(job) or ""]
    for group in GROUPS[job.__name__]:
        lines += ["", group, "-" * len(group)]
        for name in names_in(group):
            lines += [name, textwrap.indent(textwrap.fill(DECLARATIONS[name].help), "    ")]
    job.__doc__ = "\n".join(lines)
    return job


@_with_options
def segment(source: Source, k: int | None = None, method: str = "auto", **options: Any) -> Result:
    """Return the segments of a table or a transaction log.

    `source` is a path, several paths, a folder or glob, a frame, an array or a list of rows.
    The `Result` has `assignments`, `profile` and `summary`. Nothing is written until its `save()`
    writes the report, the lists and the model.
    """
    asked = Options.for_job("segment", {"k": k, "method": method, **options})
    return Result(_logged(pipeline.segment(source, asked)))


@_with_options
def assign(run: Result | str | PathLike[str], source: Source, **options: Any) -> Result:
    """Return new rows in the segments of an earlier run.

    `run` is a result or its folder, and `source` is anything that `segment` takes.
    """
    earlier = run.segmentation if isinstance(run, Result) else run_folder("run", run).absolute()
    return Result(_logged(pipeline.assign(earlier, source, Options.for_job("assign", options))))


def edit(
    run: str | PathLike[str],
    *,
    rename: Mapping[int, str] | Sequence[str] | str | None = None,
    merge: Sequence[Sequence[int] | int | str] | str | None = None,
) -> Result:
    """Return a saved run with segments renamed or merged. The run's own folder is not changed.

    `rename` gives new names by segment number: `{0: "Best customers"}`. `merge` gives the groups of
    numbers that each become one segment, under the lowest of them: `[(1, 2)]`.
    """
    from covey.segmentation import editing

    return Result(editing.edit(run_folder("run", run).absolute(), rename, merge))


@_with_options
def rfm(source: Source, **options: Any) -> pl.DataFrame:
    """Return a log's customers, with the columns `customer`, `recency`, `frequency`, `monetary`.

    `source` is anything that `segment` takes.
    """
    return _logged(read_customers(source, Options.for_job("rfm", options))).rfm


@_with_options
def customers(source: Source, **options: Any) -> pl.DataFrame:
    """Return everyone who ever bought in a log, with every measure and their attributes.

    `source` is anything that `segment` takes.
    """
    asked = Options.for_job("customers", options)
    return _logged(read_customers(source, asked, history=True)).table


def sql(
    run: Result | str | PathLike[str],
    table: str | None = None,
    orders: str | None = None,
    dialect: str | None = None,
    *,
    as_of: date | str | None = None,
) -> str:
    """Return a query that puts rows in the segments of a result, or of a saved run.

    With `table`, it returns that table's columns plus `segment`. With `orders`, a table of raw
    orders, it returns `customer`, `segment` and `segment_name`, as of the day after the last order
    or `as_of`. It runs on SQLite and DuckDB, or on the `dialect` postgres, bigquery or snowflake.
    """
    from covey.export.sql import orders_query, segment_query

    model = (
        run.segmentation.model if isinstance(run, Result) else load_model(run_folder("run", run))
    )
    if model.hidden_columns:
        raise ModelError(
            f"This model hides the people in {model.hidden_columns[0]!r}, so SQL cannot match "
            "them. Give the run that it was first fitted in, or segment again."
        )
    if orders is not None and table is None:
        day = Options.for_job("assign", {"as_of": as_of}).as_of
        return orders_query(model, orders, dialect, day)
    if table is not None and orders is None and as_of is None:
        return segment_query(model, table, dialect)
    raise OptionError(
        f"Give either {mention('table')}, or {mention('orders')} with any {mention('as_of')}."
    )
