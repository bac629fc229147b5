"""`python -m benchmarks.calibrate_verdict [DRAWS]` finds the verdict's constants.

The score of each bar in `validation/valleys.py` is at least the lowest that parts few enough draws
from single populations. One in five pairs of bell curves that are just apart exceeds `MINGLED`. The
tests and the other benchmarks use none of these generators, so they check the result on other data.
"""

import sys
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from covey.clustering.density import Graph
from covey.validation.evidence import draw_sample
from covey.validation.natural_groups import (
    MINGLED,
    compact_proposals,
    density_groups,
    merge_on_lines,
)
from covey.validation.valleys import ON_GRAPH, ON_LINE

# Each bar, its share of false alarms, and the populations that do not count. Either has a chance
# to err inside every true group. A line leaves a sharply bent band, whatever the score.
BARS = {"ON_GRAPH": (ON_GRAPH, 0.002, []), "ON_LINE": (ON_LINE, 0.003, ["band"])}
SCORES = np.arange(10, 32) / 10
ROWS, COLUMNS = (60, 150, 300, 600, 1_000, 3_000), (2, 2, 3, 5, 12)
JUST_APART = 4  # Standard deviations between two centres: each bell's bulk ends at the border.


def _factors(rng, rows, columns):
    """Standard normal columns with random correlations."""
    mixed = rng.normal(size=(rows, columns + 2)) @ rng.normal(size=(columns + 2, columns))
    return mixed / mixed.std(axis=0)


def _ball(rng, rows, columns):
    directions = rng.normal(size=(rows, columns))
    radii = rng.random((rows, 1)) ** (1 / columns)
    return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def _band(rng, rows, columns):
    """One bent band of even density."""
    angles = rng.uniform(0, rng.uniform(2, 6), rows)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    return arc + rng.uniform(0.02, 0.3) * _ball(rng, rows, 2)


def _tariff(rng, rows, columns):
    """Each column takes the nearest value on a list of its own."""
    lists = np.sort(rng.normal(size=(columns, rng.integers(5, 60))), axis=1)
    pairs = zip(lists, _factors(rng, rows, columns).T, strict=True)
    return np.exp([steps[abs(steps - x[:, None]).argmin(axis=1)] / 2 for steps, x in pairs]).T


def _rates(rng, rows, columns):
    """Counts for each of a few months, beside one amount."""
    months = rng.integers(1, 7, (rows, 1))
    rates = rng.poisson(months * rng.uniform(0.3, 2, columns - 1)) / months
    return np.column_stack([rates, rng.gamma(3, size=rows)])


POPULATIONS = {
    "ball": _ball,
    "simplex": lambda rng, n, d: rng.dirichlet(np.ones(d + 1), n)[:, :d],
    "bell": _factors,
    "flat top": lambda rng, n, d: rng.beta(1.2, 1.2, (n, d)),
    "gamma": lambda rng, n, d: rng.gamma(rng.uniform(0.7, 4, d), size=(n, d)),
    "Laplace": lambda rng, n, d: rng.laplace(size=(n, d)),
    "mixed scales": lambda rng, n, d: _factors(rng, n, d) * rng.lognormal(0, 0.8, (n, 1)),
    "band": _band,
    "overdispersed": lambda rng, n, d: rng.poisson(np.exp(1 + _factors(rng, n, d))),
    "censored": lambda rng, n, d: np.clip(_factors(rng, n, d), -0.5, 1.5),
    "tariff": _tariff,
    "rates": _rates,
}


def _highest_passed(group, bar):
    """The highest score at which `group(bar)` still finds several groups, or 0."""
    highest = 0.0
    for score in SCORES:
        if not group(replace(bar, score=score)).max():
            break
        highest = score
    return highest


def _false_alarms(X, seed):
    """The highest scores at which the graph, and the lines, part this one population."""
    _, points = draw_sample((X - X.mean(axis=0)) / X.std(axis=0), len(X), seed)
    graph, smallest = Graph.of(points), max(len(points) // 200, 8)
    shapes = density_groups(graph, smallest)
    on_lines = [
        _highest_passed(lambda bar, c=cells: merge_on_lines(graph, c, smallest, bar), ON_LINE)
        for cells in compact_proposals(points, shapes, smallest, seed, None)
    ]
    on_graph = _highest_passed(lambda bar: density_groups(graph, smallest, bar=bar), ON_GRAPH)
    return on_graph, max(on_lines)


def _mingling(rng, rows, columns):
    """The mingling of the two sides of a pair of bell curves."""
    points = rng.normal(size=(rows, columns))
    points[:, 0] += JUST_APART * (np.arange(rows) % 2 - 0.5)
    return Graph.of(points).mingling((points[:, 0] > 0).astype(np.intp))


def main(draws=1_200):
    rng = np.random.default_rng(0)
    names = np.array(list(islice(cycle(POPULATIONS), draws)))
    drawn = (POPULATIONS[name](rng, rng.choice(ROWS), rng.choice(COLUMNS)) for name in names)
    passed = np.array([_false_alarms(X, seed) for seed, X in enumerate(drawn)])
    for (title, (bar, allowed, left_out)), highest in zip(BARS.items(), passed.T, strict=True):
        counted = highest[~np.isin(names, left_out)]
        rates = {float(score): float(np.mean(counted >= score)) for score in SCORES}
        lowest = next((score for score, rate in rates.items() if rate <= allowed), None)
        print(f"{title}: score={lowest}; the code has {bar.score}")
        print("  false alarms:", ", ".join(f"{rate:.2%} at {at}" for at, rate in rates.items()))
        print("  parted by the code's bar:", ", ".join(names[highest >= bar.score]) or "none")
    rng = np.random.default_rng(0)
    shares = [_mingling(rng, rng.choice(ROWS), rng.choice(COLUMNS)) for _ in range(draws)]
    print(f"MINGLED: {np.quantile(shares, 0.8):.2f}; the code has {MINGLED}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
