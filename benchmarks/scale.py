"""Time and peak memory from file to report, as the log grows a hundredfold."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row
from benchmarks.logs import COVEY, POLARS, ROWS_PER_CUSTOMER, Usage, agreement, run, write_log

SIZES = (1_000_000, 10_000_000, 100_000_000)
PEER = "Polars, told the format, RFM only"
_ESTIMATES: list[tuple[str, str, str]] = []


def rows(sizes: Iterable[int] = SIZES) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        log, ours, theirs, out = (Path(folder, name) for name in ("log", "a.csv", "b.csv", "run"))
        write_log(log, 100_000)
        run(*COVEY, "segment", log, "--out", out)  # Compiles the kernels
        for size in sizes:
            shutil.rmtree(out)
            write_log(log, size)
            bare = run(sys.executable, "-c", POLARS, log, theirs)
            rfm = run(*COVEY, "rfm", log, "--out", ours, "--force")
            whole = run(*COVEY, "segment", log, "--out", out)
            shape = f"{size:,} rows, {size // ROWS_PER_CUSTOMER:,} customers"
            same = f"{_peaks(rfm, bare)}; {agreement(ours, theirs)}"
            yield Row(f"`covey rfm`, {shape}", rfm.seconds, PEER, bare.seconds, 1 / 2.5, same)
            yield Row(
                f"File to report, {shape}",
                whole.seconds,
                PEER,
                bare.seconds,
                None,
                _peaks(whole, bare),
            )
        _ESTIMATES.append(_estimate(size, rfm))


def _peaks(ours: Usage, theirs: Usage) -> str:
    return f"peak memory {ours.peak_bytes / 1e9:.2f} GB against {theirs.peak_bytes / 1e9:.2f} GB"


def _estimate(size: int, rfm: Usage) -> tuple[str, str, str]:
    factor = 1_000_000_000 / size
    measure = (
        f"Estimate, not measured: `covey rfm` on a billion rows, as {factor:g} times the run above"
    )
    return measure, f"{rfm.seconds * factor:.0f} s, {rfm.peak_bytes * factor / 1e9:.0f} GB", ""


def quality() -> Iterator[tuple[str, str, str]]:
    """Scaled up from what `rows` measured."""
    return iter(_ESTIMATES)
