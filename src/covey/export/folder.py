"""The files of a run."""

import json
from functools import partial
from os import PathLike
from pathlib import Path

import polars as pl

from covey.export.destination import write_folder
from covey.export.spreadsheet import write_csv
from covey.export.summary import summarise
from covey.progress import announce
from covey.segmentation.model import dump_model
from covey.segmentation.result import Segmentation
from covey.segmentation.stages import TierAssigner
from covey.tables import files_among


def save_run(
    run: Segmentation,
    folder: str | PathLike[str] | None = None,
    *,
    force: bool = False,
    excel: bool = False,
) -> Path:
    """Write the run whole or not at all, and return where. With no `folder`, under a fresh name."""
    target = None if folder is None else Path(folder).expanduser()
    inputs = [*run.request.paths, *files_among(run.request.options.get("join", ()))]
    if saved := run.request.run:
        inputs.append(saved / "model.json" if saved.is_dir() else saved)
    return write_folder(target, partial(_write_files, run, excel), inputs, force)


def _write_files(run: Segmentation, excel: bool, folder: Path) -> None:
    from covey.report.page import render_page

    _write_text(folder / "report.html", render_page(run))
    summary = json.dumps(summarise(run), indent=2, ensure_ascii=False, allow_nan=False)
    _write_text(folder / "summary.json", summary + "\n")
    _write_text(folder / "model.json", dump_model(run.model))
    announce("Writing the assignments")
    write_csv(run.assignments, folder / "assignments.csv")
    if run.movers:
        write_csv(run.movers.table, folder / "movers.csv")
    _write_lists(run, folder)
    if excel:
        from covey.export.workbook import write_workbook

        write_workbook(run, folder / "segments.xlsx")


def _write_text(path: Path, text: str) -> None:
    # A file name that is not valid text is the one thing that cannot be encoded.
    path.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def _write_lists(run: Segmentation, folder: Path) -> None:
    """Write a list for each segment, and for each stage that shares one, the best rows first."""
    order = run.mailing_order
    rows = run.assignments[order[~run.held_out[order]]].lazy()
    if "segment_name" not in run.assignments.columns:
        # A mailing tool would take a column called `name` for the person's, and greet them by it.
        rows = rows.rename({"name": "segment_name"})
    if run.forecast and not run.forecast.is_trusted:
        rows = rows.with_columns(buy_chance=None, expected_spend=None)
    names = {s.number: s.list_name for s in run.segments}
    if run.noise:
        names[-1] = "segments/noise"
    lists = {name: pl.col("segment") == number for number, name in names.items()}
    lists |= {f"stages/{stage}": pl.col("stage") == stage for stage in _stages_that_share(run)}
    for place, (name, members) in enumerate(lists.items(), 1):
        announce(f"Writing list {place} of {len(lists)}")
        (folder / name).parent.mkdir(exist_ok=True)
        write_csv(rows.filter(members), folder / f"{name}.csv")


def _stages_that_share(run: Segmentation) -> list[str]:
    """Return the stages that have customers, in segments drawn by stage that they must share."""
    if not isinstance(run.model.assigner, TierAssigner):
        return []
    pairs = run.assignments.select("segment", "stage").unique()
    return sorted(set(pairs.filter(pl.col("segment").is_duplicated())["stage"]))
