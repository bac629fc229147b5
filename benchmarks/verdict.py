"""The verdict: how often it is right, and what it and each method cost."""

import json
import os
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import polars as pl

import covey
from benchmarks.harness import Row, timed
from benchmarks.populations import SINGLE_POPULATIONS, awkward_shapes, round_groups
from covey.features.fitting import fit_preparation
from covey.features.matrix import measured_columns
from covey.features.roles import Role
from covey.options import Options
from covey.segmentation.fitting.methods import natural_groups_in
from covey.segmentation.policies import TABLE
from covey.validation.agreement import adjusted_rand_index

_SIZES = [*product((300, 1_000), (2, 3, 5, 8)), (300, 20), (5_000, 3)]


def rows() -> Iterator[Row]:
    small, large = _table(20_000), _table(200_000)
    peer = timed(lambda: covey.segment(large, method="kmeans"), repeats=2)
    for method in ("density", "mixture", "dbscan", "hierarchical"):
        tenth, whole = (timed(partial(covey.segment, t, method=method), 1) for t in (small, large))
        work = f"`--method {method}`, 200,000 rows with categories"
        growth = f"{whole.seconds / tenth.seconds:.1f} times the time of 20,000 rows"
        yield Row(work, whole.seconds, "`--method kmeans`", peer.seconds, 1 / 3, growth)
    given = timed(lambda: covey.segment(large, method="dbscan", eps=1.2), 1)
    work = "`--method dbscan --eps 1.2`, the same rows"
    yield Row(work, given.seconds, "`--method kmeans`", peer.seconds, 1 / 3, "no sample")


def _table(count):
    """Six numbers, and categories of 2, 4, 6 and 12 levels."""
    rng = np.random.default_rng(0)
    numbers = SINGLE_POPULATIONS["skewed"](rng, count, 6)
    levels = {f"kind {n}": rng.choice(list("abcdefghijkl"[:n]), count) for n in (2, 4, 6, 12)}
    return pl.DataFrame(numbers, orient="row").hstack(pl.DataFrame(levels))


def quality() -> Iterator[tuple[str, str, str]]:
    """Measure, result and target, with no options given."""
    if folder := os.environ.get("COVEY_DATA"):
        scores = [_score(X, truths) for X, truths in _published_shapes(Path(folder))]
        yield f"Mean ARI, {len(scores)} published sets", f"{np.mean(scores):.2f}", "0.83"
    scores = [_score(X, [truth]) for _, X, truth in awkward_shapes(seed=100)]
    yield f"Mean ARI, {len(scores)} synthetic sets", f"{np.mean(scores):.2f}", "0.80"
    rng = np.random.default_rng(100)
    yield from false_alarms(rng)
    hits = []
    for k, columns, count in product((2, 3, 7, 12, 20), (2, 5, 20, 50), (300, 2_000)):
        result = covey.segment(round_groups(rng, k, columns, count)[0])
        hits.append(result.verdict == "natural" and result.k == k)
    yield "Called natural with the right k, round groups", _share(hits), "90%"


def false_alarms(rng, draws=1_000):
    """How often one population shows natural groups, which a verdict of `natural` needs."""
    alarms = {name: [] for name in SINGLE_POPULATIONS}
    for name in islice(cycle(alarms), draws):
        size = _SIZES[rng.integers(len(_SIZES))]
        frame = pl.DataFrame(SINGLE_POPULATIONS[name](rng, *size) * 1.0, orient="row")
        preparation, far = fit_preparation(frame, [Role(c, "number") for c in frame.columns])
        found = natural_groups_in(measured_columns(frame, preparation)[~far], TABLE, Options())
        alarms[name].append(bool(found and found.count > 1))
    every = np.concatenate(list(alarms.values()))
    yield f"Natural groups in one population, of {len(alarms)} kinds", _share(every), "5% at most"
    worst = max(alarms, key=lambda name: np.mean(alarms[name]))
    yield f"The same for the worst kind: {worst}", _share(alarms[worst]), ""


def _published_shapes(folder):
    for name in json.loads((folder / "expected.json").read_text())["shapes"]:
        labellings = sorted((folder / "shapes").glob(f"{name}.labels*"))
        truths = [np.loadtxt(path, dtype=int) - 1 for path in labellings]
        yield np.loadtxt(folder / "shapes" / f"{name}.data.gz"), truths


def _score(X, truths):
    """The ARI with the closest reference labelling, without that labelling's noise."""
    labels = covey.segment(X).labels
    return max(adjusted_rand_index(labels[truth >= 0], truth[truth >= 0]) for truth in truths)


def _share(flags):
    return f"{sum(flags)} of {len(flags)} ({np.mean(flags):.1%})"
