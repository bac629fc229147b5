"""Keeps every measurement in docs/benchmarks.csv, and sums them up in docs/benchmarks.md."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import polars as pl
from llvmlite import binding

from benchmarks.chart import draw
from benchmarks.harness import Row, duration, times
from covey.kernels.jit import BITS

# Each table's heading, and the modules that measure its cases
SECTIONS = {
    "k-means": ["defaults", "kmeans", "lloyd", "embeddings", "vocabulary", "dask_cluster"],
    "Other methods": ["silhouette", "relatives", "verdict"],
    "Segmentation": ["command", "features", "logs", "scale", "sources", "assign", "prediction"],
}

_PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
_CASES = _PAGE.with_suffix(".csv")
_LIBRARIES = ["numpy", "numba", "polars", "scikit-learn", "faiss-cpu", "pandas", "dask"]
_COLUMNS = pl.Schema(
    {"topic": str, "work": str, "seconds": float, "peer": str, "peer_seconds": float}
    | {"quality": str, "kind": str}
)


def update(topic: str, rows: list[Row], figures: list[tuple[str, str, str]]) -> None:
    """Replace one topic's cases, and write the page and its chart again from all of them."""
    fresh = [
        vars(row) | {name: float(f"{vars(row)[name]:.4g}") for name in ("seconds", "peer_seconds")}
        for row in rows
    ]
    fresh += [{"work": measure, "quality": result} for measure, result, _ in figures]
    others = pl.read_csv(_CASES, schema=_COLUMNS).filter(pl.col("topic") != topic)
    cases = pl.concat([others, pl.DataFrame([{"topic": topic} | each for each in fresh], _COLUMNS)])
    topics = [name for names in SECTIONS.values() for name in names]
    cases = cases.sort(pl.col("topic").cast(pl.Enum(topics)), maintain_order=True)
    cases.write_csv(_CASES)
    _write_page(cases)


def _write_page(cases: pl.DataFrame) -> None:
    def rows_of(topics: list[str]) -> list[Row]:
        timed = cases.filter(pl.col("topic").is_in(topics)).drop_nulls("seconds")
        return [Row(**each) for each in timed.drop("topic").fill_null("").to_dicts()]

    sections = {heading: rows_of(topics) for heading, topics in SECTIONS.items()}
    every = [row for rows in sections.values() for row in rows]
    tables = {
        heading: _table(["Work", "Peer", "Covey's time", "Ratio", "Answer"], _by_kind(rows))
        for heading, rows in sections.items()
    }
    # A case that has a line to itself is in view already.
    slower = [[row.work, row.peer, times(row.ratio)] for row in every if row.kind and row.ratio < 1]
    tables["The cases within those ranges that Covey loses"] = _table(
        ["Work", "Peer", "Ratio"], slower
    )
    figures = cases.filter(pl.col("seconds").is_null()).select("work", "quality")
    tables["Quality"] = _table(["Measure", "Result"], figures.rows())
    opening = _PAGE.read_text().partition("\n### ")[0]
    body = "".join(f"\n### {heading}\n\n{table}" for heading, table in tables.items())
    _PAGE.write_text(re.sub(r"(?m)^Measured on .*$", _hardware(), opening) + body)
    draw(every, _PAGE.with_suffix(".svg"))


def _by_kind(rows: list[Row]) -> list[list[str]]:
    """Return a line for each kind of work, with the range of its cases."""
    kinds: dict[object, list[Row]] = {}
    for row in rows:
        kinds.setdefault(row.kind or row, []).append(row)
    return [
        [
            f"{cases[0].kind} ({len(cases)})" if cases[0].kind else cases[0].work,
            " or ".join(dict.fromkeys(row.peer for row in cases)),
            _span([row.seconds for row in cases], duration),
            _span([row.ratio for row in cases], times),
            _answer(cases),
        ]
        for cases in kinds.values()
    ]


def _answer(cases: list[Row]) -> str:
    """Return the range of the inertias, or else the answer of the case with the lowest ratio."""
    inertias = [re.match(r"inertia (\S+)%", row.quality) for row in cases]
    if all(inertias):
        shares = [round(float(found[1]), 2) + 0 for found in inertias]
        return "inertia " + _span(shares, "{:+.2f}%".format)
    return min(cases, key=lambda row: row.ratio).quality


def _span(values: list[float], written) -> str:
    return " to ".join(dict.fromkeys([written(min(values)), written(max(values))]))


def _table(headers: list[str], lines: Sequence[Sequence[str]]) -> str:
    rule = "|---" * len(headers) + "|\n"
    head, *rest = (f"| {' | '.join(cells)} |\n" for cells in (headers, *lines))
    return head + rule + "".join(rest)


def _hardware() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return (
        f"Measured on {os.cpu_count()} cores ({binding.get_host_cpu_name()}, {BITS}-bit lanes), "
        f"{platform.system()}, Python {platform.python_version()}, {libraries}."
    )
