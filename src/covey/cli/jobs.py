"""What each command does: call the library, show progress, and hand over the result."""

import io
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import covey
from covey.cli.console import note, reporting_faults, showing_progress
from covey.decisions import Decision
from covey.errors import FileError
from covey.progress import announce
from covey.report.destination import check_file, check_folder, write_file

if TYPE_CHECKING:
    import polars as pl

    from covey.segmentation.result import Segmentation

Options = dict[str, Any]


def deliver(
    work: "Callable[[], Segmentation]", out: Path | None, force: bool, excel: bool, json: bool
) -> None:
    """Do the work, save the run, and print it."""
    with reporting_faults(), showing_progress():
        if out:
            check_folder(out, force=force)
        run = work()
        from covey.cli.results import print_run
        from covey.report.folder import save_run

        folder = save_run(run, out, force=force, excel=excel)
    note(run.decisions)
    if json:
        note([f"Saved the run in {folder}"])
        _print_utf8((folder / "summary.json").read_text(encoding="utf-8"))
    else:
        print_run(run, folder)


def segment(files: list[str], options: Options) -> "Segmentation":
    return covey.segment(_source(files), **options).segmentation


def assign(run: Path, files: list[str], options: Options) -> "Segmentation":
    return covey.assign(run, _source(files), **options).segmentation


def demo(customers: int, keep: Path | None, force: bool) -> "Segmentation":
    """Segment a synthetic log, by way of a CSV file, as any export would be."""
    from covey.cli.synthetic import synthetic_log
    from covey.segmentation.result import Request

    if keep:
        check_file(keep, [], force=force)
    made_up = Decision(f"Made up a log of {customers:,} customers", "this is synthetic demo data")
    announce("Making a synthetic log")
    with TemporaryDirectory(prefix="covey-demo-") as scratch:
        log = keep or Path(scratch, "orders.csv")
        write_file(log, synthetic_log(customers).write_csv)
        run = segment([str(log)], {})
    request = Request("demo", (keep,) if keep else (), {"customers": customers})
    return replace(run, request=request, decisions=(made_up, *run.decisions))


def rfm(files: list[str], options: Options, out: Path | None, force: bool) -> None:
    from covey.segmentation.measuring import measure_log
    from covey.tables.files import find_paths

    with reporting_faults(), showing_progress():
        if out and out.suffix.lower() in (".xlsx", ".xls", ".gz", ".zip", ".json"):
            raise FileError(f"covey rfm does not write {out.suffix} files. Use .csv or .parquet.")
        if out:
            check_file(out, find_paths(files), force=force or _is_rfm_table(out))
        customers = measure_log(_source(files), options)
        if out:
            announce(f"Writing {out}")
            write_file(out, partial(_write_table, customers.rfm))
    note(customers.decisions)
    if not out:
        with reporting_faults():
            _print_csv(customers.rfm)


def _write_table(rows: "pl.DataFrame", path: Path) -> None:
    from covey.report.spreadsheet import write_csv

    if path.suffix.lower() == ".parquet":
        packed = io.BytesIO()  # Polars would report a full disk as a fault in the data.
        rows.write_parquet(packed)
        path.write_bytes(packed.getbuffer())
    else:
        write_csv(rows, path)


def _is_rfm_table(path: Path) -> bool:
    """Whether an earlier `covey rfm` wrote this CSV file, which the next one may then renew."""
    if not (os.access(path, os.R_OK) and path.is_file()):
        return False
    with path.open("rb") as file:
        return file.readline(99) == b"customer,recency,frequency,monetary\n"


def sql(run: Path, table: str, dialect: str | None) -> None:
    from covey.report.sql import segment_query
    from covey.segmentation.storage import load_model

    with reporting_faults():
        _print_utf8(segment_query(load_model(run), table, dialect) + "\n")


def _source(files: list[str]) -> str | list[str]:
    return files[0] if len(files) == 1 else files


def _print_csv(rows: "pl.DataFrame") -> None:
    from covey.report.spreadsheet import write_csv

    try:
        write_csv(rows, sys.stdout.buffer)
    except OSError as error:  # From Polars, with no error number
        if "Broken pipe" not in str(error):  # That is only `head` having seen enough.
            raise FileError(f"Could not write to standard output: {error}. Use --out.") from error


def _print_utf8(text: str) -> None:
    """For output that a program will read, and that must not depend on the locale."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
