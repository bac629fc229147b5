from fractions import Fraction

import numpy as np
import pytest

from benchmarks.populations import SINGLE_POPULATIONS, awkward_shapes
from covey.clustering.density import Graph
from covey.validation.agreement import adjusted_rand_index
from covey.validation.natural_groups import find_natural_groups


def standard(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def natural_count(values):
    return find_natural_groups(values, Fraction(1, 200), seed=0).count


@pytest.mark.parametrize("name", SINGLE_POPULATIONS)
def test_one_population_has_no_natural_groups(name):
    rng = np.random.default_rng(0)
    for size in [(300, 2), (300, 20), (1000, 3)]:
        assert natural_count(standard(SINGLE_POPULATIONS[name](rng, *size))) == 1


def test_many_rooted_counts_of_one_habit_make_no_groups():
    rng = np.random.default_rng(0)
    for _ in range(3):
        assert natural_count(standard(np.sqrt(SINGLE_POPULATIONS["RFM-like"](rng, 1000, 20)))) == 1


def test_spare_columns_copies_and_gaps_in_the_data_make_no_groups():
    rng = np.random.default_rng(0)
    assert natural_count(rng.normal(size=(150, 400))) == 1
    assert natural_count(rng.normal(size=(100, 2)).repeat(20, axis=0)) == 1
    holed = rng.normal(size=(600, 3))
    holed[rng.random(holed.shape) < [0.3, 0.1, 0.9]] = np.nan
    assert natural_count(holed) == 1


def test_a_row_of_groups_survives_standardising():
    X = np.random.default_rng(0).normal(size=(500, 2))
    X[:, 0] += 9 * (np.arange(500) % 10)
    assert natural_count(standard(X)) == 10


@pytest.mark.parametrize("rows", [1000, 4000])
def test_answers_heaped_on_round_numbers_are_no_groups(rows):
    rng = np.random.default_rng(rows)
    ages = rng.normal(45, 12, (rows, 2))
    assert natural_count(np.where(rng.random(ages.shape) < 0.4, ages.round(-1), ages.round())) == 1


def test_groups_in_a_survey_of_five_point_scales_are_found():
    rng = np.random.default_rng(0)
    opinions = 1.2 * np.array([[1, 1, -1, -1] * 2, [1, -1, 1, -1] * 2, [-1, -1, -1, 1] * 2])
    answers = np.round(3 + opinions.repeat(200, axis=0) + rng.normal(0, 0.7, (600, 8))).clip(1, 5)
    assert natural_count(standard(answers)) == 3


@pytest.mark.parametrize("name", ["joined by a line", "sparse against dense", "slanted pair"])
def test_groups_that_touch_are_told_apart(name):
    X, truth = next((X, truth) for shape, X, truth in awkward_shapes() if shape == name)
    found = find_natural_groups(standard(X), Fraction(1, 200), seed=0)
    truth = truth[found.rows]
    assert found.count == 2
    assert adjusted_rand_index(found.labels[truth >= 0], truth[truth >= 0]) > 0.9


def slanted(rng, rows, spreads, turn=0.0):
    rotation = [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    return rng.normal(0, spreads, (rows, 2)) @ rotation


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        (((3, 0.3), 0.5), ((3, 0.3), 2.1), 0),
        (((3, 0.2), 0.0), ((3, 0.2), 0.9), 0),
        ((0.3, 0.0), (3, 0.0), 0),
        ((0.3, 0.0), (2, 0.0), 3),
    ],
    ids=["a cross", "a narrow cross", "sparse around dense", "dense at the edge of sparse"],
)
def test_groups_that_cross_or_nest_are_told_apart(first, second, gap, seed):
    rng = np.random.default_rng(seed)
    X = np.vstack([slanted(rng, 400, *first), slanted(rng, 400, *second) + gap / 2**0.5])
    found = find_natural_groups(standard(X), Fraction(1, 200), seed=0)
    assert found.count == 2
    assert not found.are_halves
    assert adjusted_rand_index(found.labels, found.rows // 400) > 0.7


def test_long_tails_in_unrelated_columns_are_no_cross():
    X = np.random.default_rng(0).standard_t(2, (3000, 2))
    assert natural_count(standard(X)) == 1


def test_paths_to_a_border_are_the_shortest_within_each_group():
    points = np.random.default_rng(0).uniform(size=(200, 2))
    graph, labels = Graph.of(points), (points[:, 0] > 0.5).astype(np.intp)
    across = labels[graph.starts] != labels[graph.ends]
    lengths = np.full((200, 200), np.inf)
    lengths[graph.starts, graph.ends] = graph.lengths
    assert np.array_equal(lengths, lengths.T)
    same = labels[:, None] == labels
    crossing, within = np.where(same, np.inf, lengths), np.where(same, lengths, np.inf)
    expected = (crossing - np.minimum(crossing.min(axis=0), 9) / 2).min(axis=1)
    for _ in range(200):
        expected = np.minimum(expected, (within + expected).min(axis=1))
    assert np.allclose(graph.depths(labels, np.flatnonzero(across)), expected)
