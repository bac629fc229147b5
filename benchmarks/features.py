"""Each job and option of the tool, as a function and as a command, on a small and a large log.

No other tool does these, so each stands beside a plain `segment` of the same log.
"""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import covey
from benchmarks.harness import Row, timed
from covey.mentions import flag_with_value
from covey.transactions.synthetic import synthetic_log

_CUSTOMERS = (700, 130_000)
_OPTIONS = [{"holdout": "10%"}, {"mix": "department"}, {"columns": "tenure,average_order"}]


def rows() -> Iterator[Row]:
    for customers in _CUSTOMERS:
        with TemporaryDirectory() as scratch:
            yield from _jobs(Path(scratch), customers)


def _jobs(folder: Path, customers: int) -> Iterator[Row]:
    log, run, out = folder / "orders.csv", folder / "run", folder / "out"
    _log(customers).write_csv(log)
    covey.segment(log).save(run)
    saving = ["--out", out, "--force"]

    def saved(job, *arguments, **options):
        return lambda: job(*arguments, **options).save(out, force=True)

    jobs = {"segment": (saved(covey.segment, log), ["segment", log, *saving])}
    for options in _OPTIONS:
        flag, value = flag_with_value(*next(iter(options.items()))).split()
        command = ["segment", log, flag, value, *saving]
        jobs[f"segment {flag}"] = saved(covey.segment, log, **options), command
    jobs |= {
        "assign": (saved(covey.assign, run, log), ["assign", run, log, *saving]),
        "edit": (saved(covey.edit, run, merge="1,2"), ["edit", run, "--merge", "1,2", *saving]),
        "customers": (partial(covey.customers, log), ["customers", log]),
        "sql": (partial(covey.sql, run, orders="orders"), ["sql", run, "--orders", "orders"]),
    }
    seconds = {
        name: {"function": timed(call).seconds, "command": timed(partial(_run, words)).seconds}
        for name, (call, words) in jobs.items()
    }
    plain = seconds.pop("segment")
    for name, faces in seconds.items():
        for face, own in faces.items():
            work = f"`{name}`, {customers:,} customers, as a {face}"
            yield Row(work, own, "plain `segment`", plain[face], kind=f"`{name}`")


def _log(customers: int) -> pl.DataFrame:
    """A log in which each customer favours one of twelve departments."""
    log, rng = synthetic_log(customers, seed=3), np.random.default_rng(3)
    favourite = log["customer_id"].rank("dense").fill_null(0).to_numpy() % 4
    chosen = np.where(rng.random(log.height) < 0.6, favourite, rng.integers(12, size=log.height))
    return log.with_columns(department=pl.format("Department {}", pl.Series(chosen)))


def _run(words: list[object]) -> None:
    command = [sys.executable, "-m", "covey", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)
