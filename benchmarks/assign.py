"""Labels and segment means for a million new rows, under a saved model."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import covey
from benchmarks.harness import Row, in_turns

ROWS, FITTED_ROWS, SEGMENTS = 1_000_000, 5_000, 5


def rows() -> Iterator[Row]:
    for numbers, categories in ((3, 0), (10, 0), (6, 2)):
        yield _compare(numbers, categories)


def _frame(numbers: int, categories: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = rng.normal(0, 4, (SEGMENTS, numbers))[rng.integers(0, SEGMENTS, ROWS)]
    frame = pd.DataFrame(values + rng.normal(size=values.shape)).add_prefix("measure_")
    levels = np.array(["north", "south", "east", "west", "abroad"])
    return frame.assign(**{f"place_{j}": rng.choice(levels, ROWS) for j in range(categories)})


def _compare(numbers: int, categories: int) -> Row:
    frame = _frame(numbers, categories)
    measures, places = list(frame.columns[:numbers]), list(frame.columns[numbers:])
    steps = make_column_transformer((StandardScaler(), measures), (OneHotEncoder(), places))
    pipeline = make_pipeline(steps if places else StandardScaler(), KMeans(SEGMENTS, n_init=10))
    pipeline.fit(frame.head(FITTED_ROWS))

    def by_peer() -> np.ndarray:
        labels = pipeline.predict(frame)
        frame.groupby(labels)[measures].mean()
        return labels

    with TemporaryDirectory() as folder:
        run = covey.segment(frame.head(FITTED_ROWS), SEGMENTS, "kmeans").save(Path(folder) / "run")

        def by_covey() -> np.ndarray:
            result = covey.assign(run, frame)
            assert result.means.height == SEGMENTS
            return result.labels

        ours, theirs = in_turns(by_covey, by_peer)
    kinds = f"{numbers} numbers" + f" and {categories} categories" * bool(categories)
    return Row(
        f"assign: labels and means of {ROWS:,} rows, {kinds}",
        ours.seconds,
        "scikit-learn pipeline and pandas",
        theirs.seconds,
        target=2,
        quality=f"ARI {adjusted_rand_score(ours.result, theirs.result):.3f} between the two",
        kind=f"`assign`, {ROWS:,} rows",
    )
