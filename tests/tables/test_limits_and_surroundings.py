"""Files at the limits, and a machine or process that gets in the way of reading them."""

import datetime as dt
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing, suppress
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import covey
from covey.errors import FileError
from covey.tables import open_table

LIMITS = Path(__file__).with_name("limits")
HEADER = "order_id,customer_id,order_date,amount\n"
ROWS = [f"{at},C{at % 7},2024-01-{at % 28 + 1:02},{at}.50\n" for at in range(400)]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and resource limits")


def output_of(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    threads = {"POLARS_MAX_THREADS": "2", "OMP_NUM_THREADS": "2"}  # Each has its own memory.
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=os.environ | threads
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_under_caps(paths, file_bytes=10**9):
    """Return each file's shape or its refusal, within 1 GB of memory and 20 s of processor time."""
    script = """
        import json, resource, sys
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        from covey import CoveyError
        from covey.tables import frames, open_table, workbooks
        frames._HELD_BYTES = 0  # So that even a few JSON lines wait on disk
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
        for path in sys.argv[2:]:
            try:
                with open_table(path) as table:
                    print(json.dumps(table.collect().shape))
            except CoveyError as error:
                print(json.dumps(str(error)))
        peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
        assert int(peak.split()[1]) < 10**6, peak
    """
    lines = output_of(script, file_bytes, *paths).splitlines()
    return {path.name: json.loads(line) for path, line in zip(paths, lines, strict=True)}


def workbook(path, **sheets):
    """Write the orders on each sheet, and then its other cells. None is a format with no value."""
    with xlsxwriter.Workbook(path) as book:
        for title, cells in sheets.items():
            sheet = book.add_worksheet(title)
            for at, line in enumerate([HEADER, *ROWS]):
                sheet.write_row(at, 0, line.strip().split(","))
            for cell, value in cells.items():
                sheet.write(cell, value, book.add_format({"bold": True}))
    return path


@linux_only
def test_files_at_the_limits_are_read_or_refused_for_their_true_cause(tmp_path):
    made = [
        workbook(tmp_path / "far_format.xlsx", Orders={"XFD1048576": None}),
        workbook(tmp_path / "far_down.xlsx", Orders={"Z1": "note", "A1048576": "end"}),
    ]
    found = read_under_caps([*LIMITS.iterdir(), *made])
    assert "the cell CU1000000" in found["stray_far_cell.xlsx"]
    assert "the cell CW1000000" in found["stray_far_cell_no_dimension.xlsx"]
    assert "the cell A1048576 and across to column Z" in found["far_down.xlsx"]
    assert found["far_format.xlsx"] == [400, 4]
    assert found["spill_error.xlsx"] == [3, 4]
    lines = (LIMITS / "forty_title_lines.csv").read_text().splitlines()
    assert found["forty_title_lines.csv"] == [len(lines) - 41, 4]


def test_a_spill_error_is_a_missing_value(tmp_path):
    (tmp_path / "saved.csv").write_text("name,amount\nAnn,40\nBob,#SPILL!\nCy,30\n")
    for path in (LIMITS / "spill_error.xlsx", tmp_path / "saved.csv"):
        with open_table(path) as table:
            assert table.collect()[:, -1].to_list() == [40, None, 30]


def test_a_stray_cell_on_another_sheet_does_no_harm(tmp_path):
    path = workbook(tmp_path / "two.xlsx", Notes={"XFD1048576": "x"}, Orders={})
    assert covey.rfm(path, sheet="Orders").height == 7


@pytest.mark.parametrize("titles", [10, 40, 50])
@pytest.mark.parametrize("rows", [12, 400])
@pytest.mark.parametrize("separator", [",", ";"])
def test_title_lines_up_to_the_limit_are_skipped(tmp_path, titles, rows, separator):
    text = "".join([HEADER, *ROWS[:rows]]).replace(",", separator)
    (tmp_path / "log.csv").write_text("Report note A\n" * titles + text)
    with open_table(tmp_path / "log.csv") as table:
        assert table.collect().equals(
            pl.read_csv(text.encode(), separator=separator, try_parse_dates=True)
        )


@pytest.mark.parametrize(("titles", "separator"), [(70, ";"), (200, ","), (400, "\t")])
def test_title_lines_past_the_limit_are_named(tmp_path, titles, separator):
    text = "".join([HEADER, *ROWS]).replace(",", separator)
    (tmp_path / "log.csv").write_text("Report note A\n" * titles + text)
    with pytest.raises(FileError, match="more lines above its header than the limit of 50"):
        covey.rfm(tmp_path / "log.csv")


@linux_only
def test_a_full_temporary_folder_is_named(tmp_path):
    text = "".join([HEADER, *ROWS])
    (tmp_path / "log.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "wide.csv").write_text(text, encoding="utf-16")
    pl.read_csv(text.encode()).write_ndjson(tmp_path / "log.jsonl")
    workbook(tmp_path / "log.xlsx", Orders={})
    for name, refusal in read_under_caps(list(tmp_path.iterdir()), file_bytes=2_000).items():
        assert f"The temporary folder cannot hold {name}" in refusal


@pytest.mark.parametrize("new", [[*ROWS, ROWS[0]], [*ROWS[:50], '7,"C'], ROWS[::-1], None])
def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path, new):
    (path := tmp_path / "log.csv").write_text("".join([HEADER, *ROWS]))
    os.utime(path, (0, 0))
    with pytest.raises(FileError, match=r"log\.csv changed while"), open_table(path) as table:
        if new is None:
            path.unlink()
        else:
            path.write_text("".join([HEADER, *new]))
        table.collect()


def test_a_database_may_be_written_to_meanwhile(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
        os.utime(tmp_path / "shop.db", (0, 0))
        with open_table(tmp_path / "shop.db") as table:
            database.executescript("INSERT INTO t VALUES (2)")
            assert table.collect().height == 1


@pytest.mark.parametrize("hours", [(9, 9), (-8, 5.5), (None, -8), (-8, None)])
@pytest.mark.parametrize("form", ["tuples", "dicts", "columns", "pandas"])
def test_zoned_times_keep_their_own_day(hours, form):
    zones = [each and dt.timezone(dt.timedelta(hours=each)) for each in hours]
    times = [dt.datetime(2024, 3, 1, hour, 30, tzinfo=zone) for zone in zones for hour in (0, 23)]
    source = {
        "tuples": [(time, 1) for time in times],
        "dicts": [{"at": time, "n": 1} for time in times],
        "columns": {"at": times},
        "pandas": pd.DataFrame({"at": times}, dtype=object),
    }[form]
    with open_table(source) as table:
        assert table.collect()[:, 0].to_list() == [dt.date(2024, 3, 1)] * 4


@linux_only
@pytest.mark.parametrize(
    ("in_parent", "answers"),
    [
        ("pass", True),
        ("covey.rfm(log)", False),
        ("pl.Series(range(10**5)).shuffle().sort()", False),
    ],
)
def test_a_forked_child_answers_or_says_what_to_do(tmp_path, customers, in_parent, answers):
    (tmp_path / "log.csv").write_text("".join([HEADER, *ROWS]))
    script = f"""
        import multiprocessing, sys
        import covey, polars as pl
        log, run = sys.argv[1:]
        {in_parent}
        def child(job, *arguments):
            try:
                return len(getattr(covey, job)(*arguments))
            except covey.CoveyError as error:
                return str(error)
        jobs = [("rfm", log), ("customers", log), ("segment", log), ("assign", run, log)]
        for job in jobs[: 2 if {answers} else 4]:
            with multiprocessing.get_context("fork").Pool(1) as pool:
                print(pool.apply(child, job))
    """
    lines = output_of(script, tmp_path / "log.csv", customers.save(tmp_path / "run")).splitlines()
    if answers:
        assert lines == ["7", "7"]
    else:
        assert ['get_context("spawn")' in line for line in lines] == [True] * 4


@linux_only
def test_ids_cannot_steer_a_terminal(tmp_path):
    odd = "400,\x1b]0;title\x07\x9b2J,2024-01-05,3\n"
    (tmp_path / "log.csv").write_text("".join([HEADER, *ROWS, odd]))
    command = [sys.executable, "-m", "covey", "rfm", tmp_path / "log.csv"]
    screen, terminal = os.openpty()
    subprocess.run(command, stdout=terminal, stderr=subprocess.DEVNULL, check=True)
    os.close(terminal)
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as stream, suppress(OSError):
        while data := stream.read(4096):
            shown += data
    assert " ]0;title 2J," in shown.decode()
    assert "\x1b]0;title" in subprocess.run(command, capture_output=True, text=True).stdout
