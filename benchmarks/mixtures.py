"""Data for the engine's benchmarks. The groups overlap, as well-separated blobs are too easy."""

import numpy as np

from covey.arrays import Floats


def overlapping(rows: int, columns: int, groups: int, seed: int = 0) -> Floats:
    """Unit Gaussians whose means lie about 4 from the origin."""
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(groups, columns)) * 4 / columns**0.5
    return means[rng.integers(groups, size=rows)] + rng.normal(size=(rows, columns))


def skewed(rows: int, columns: int, seed: int = 0) -> Floats:
    """One correlated lognormal population, with no groups."""
    rng = np.random.default_rng(seed)
    mixed = rng.normal(size=(rows, columns)) @ rng.normal(size=(columns, columns))
    return np.exp(0.6 * mixed / columns**0.5)


def against(ours: float, theirs: float) -> str:
    """Our inertia relative to the peer's."""
    return f"inertia {ours / theirs - 1:+.4%}".replace("-0.0000%", "+0.0000%")
