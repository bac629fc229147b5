"""`python -m benchmarks [TOPIC...]` measures, prints, and rewrites those topics in the docs."""

import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from llvmlite import binding

from benchmarks import page
from benchmarks.harness import measure

TOPICS = [topic for topics in page.SECTIONS.values() for topic in topics]


def _choose_blas_kernel() -> None:
    """Name the best OpenBLAS kernel. The copy inside faiss does not know new processors."""
    features = binding.get_host_cpu_features()
    if features.get("avx2"):
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if features.get("avx512bw") else "Haswell"


def main(topics: list[str]) -> None:
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"Unknown topics {sorted(unknown)}; choose from {TOPICS}.")
    _choose_blas_kernel()
    for topic in topics or TOPICS:
        print(f"\n{topic}: work | Covey | peer | its time | ratio | target | answer")
        # A process each, so that one peer's threads and memory cannot slow the next topic.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows, figures = process.submit(measure, topic).result()
        page.update(topic, rows, figures)


if __name__ == "__main__":
    main(sys.argv[1:])
