import json

import numpy as np
import polars as pl
import pytest

import covey
from covey.features.breakdowns import by_level, of_sums
from covey.segmentation.traits import find_traits

ROWS = 1200


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    rich = np.arange(ROWS) < 400
    income = rng.normal(np.where(rich, 90, 30), 4)
    state = np.where(rng.random(ROWS) < 0.5 * rich, "Alpha", rng.choice(list("BCDEF"), ROWS))
    return pl.DataFrame(
        {
            "income": income,
            "income in cents": income * 100,
            "response": (rng.random(ROWS) < np.where(rich, 0.3, 0.05)).astype(int),
            "state": state,
            "region": np.where(np.isin(state, ["Alpha", "B"]), "West", "East"),
            "age": rng.normal(np.where(rich, 50, 40), 8),
            "noise": rng.choice(["p", "q", "r"], ROWS),
            "Account Manager": np.where(rich, "carla@example.com", "dev@example.com"),
        }
    )


def segmented(people, **options):
    return covey.segment(people, k=2, method="kmeans", columns=["income"], **options)


def test_left_out_columns_describe_a_segment_once_each(people):
    result = segmented(people)
    traits = {trait["column"]: trait for trait in result.summary["segments"][1]["traits"]}
    assert traits.keys() == {"response", "state", "age"}
    rich, rest = people.head(400), people.tail(-400)
    assert traits["state"]["level"] == "Alpha"
    assert traits["state"]["value"] == pytest.approx((rich["state"] == "Alpha").mean())
    for name in ("response", "age"):
        found = [traits[name][key] for key in ("level", "value", "rest", "overall")]
        assert found == pytest.approx([None, *(each[name].mean() for each in (rich, rest, people))])
    assert "@" not in json.dumps(result.summary)
    assert "What sets them apart" in result._repr_html_()


def test_a_comparison_gives_the_rate_of_a_yes(people):
    found = segmented(people, compare="response").summary["compare"]
    rates = [people.tail(-400)["response"].mean(), people.head(400)["response"].mean()]
    assert (found["level"], found["rates"]) == ("1", pytest.approx(rates))
    assert found["figures"][1] == f"{rates[1]:.0%} are 1"


def test_a_comparison_gives_the_medians_of_a_number_and_cuts_it_into_bands(people):
    found = segmented(people, compare="age").summary["compare"]
    medians = [people.tail(-400)["age"].median(), people.head(400)["age"].median()]
    assert found["medians"] == pytest.approx(medians)
    assert np.sum(found["counts"], axis=0) == pytest.approx([600, 600], abs=3)
    assert found["ari"] > 0.1


def shuffled_breakdowns(rng, spend, buyers):
    for levels in (2, 12, 3000):
        chances = 1 / np.arange(1, levels + 1)
        level = rng.choice(levels, len(spend), p=chances / chances.sum())
        cells = pl.DataFrame({"row": buyers, "level": level, "part": spend})
        yield by_level(cells, f"of {levels}", "spend", 600)
    skewed = rng.lognormal(0, 2, len(spend))
    yield of_sums("number", "mean", np.bincount(buyers, skewed), np.bincount(buyers) * 1.0)


def test_shuffled_columns_seldom_show_a_trait_even_where_spend_is_skewed():
    rng = np.random.default_rng(0)
    buyers = np.repeat(np.arange(600), 1 + rng.lognormal(0.5, 1.3, 600).astype(int))
    spend = rng.lognormal(3, 1.8, len(buyers))
    ranks = np.bincount(buyers, spend).argsort().argsort()
    tiers = np.searchsorted([250, 450, 550, 590], ranks, side="right")
    runs = [find_traits(list(shuffled_breakdowns(rng, spend, buyers)), tiers, 5) for _ in range(60)]
    assert sum(map(any, runs)) <= 3


def test_a_modest_liking_is_usually_found_where_spend_is_skewed():
    rng, found = np.random.default_rng(0), 0
    buyers = np.repeat(np.arange(600), 1 + rng.lognormal(1, 1.3, 600).astype(int))
    spend, segments = rng.lognormal(3, 1.5, len(buyers)), np.arange(600) % 4
    for _ in range(40):
        likes = rng.random(len(buyers)) < np.where(segments[buyers] == 0, 0.42, 0.3)
        cells = pl.DataFrame(
            {"row": buyers, "level": np.where(likes, "tech", "tea"), "part": spend}
        )
        found += bool(find_traits([by_level(cells, "goods", "spend", 600)], segments, 4)[0])
    assert found >= 28


@pytest.mark.parametrize(("share", "is_trait"), [(0.52, False), (0.6, True)])
def test_a_sure_difference_must_also_be_large_enough(share, is_trait):
    positions = np.arange(200_000) % 2
    yes = np.random.default_rng(0).random(len(positions)) < np.where(positions, share, 0.5)
    breakdown = of_sums("yes", "proportion", yes * 1.0, np.ones(len(yes)))
    assert bool(find_traits([breakdown], positions, 2)[1]) == is_trait


def test_one_big_spender_makes_no_trait():
    rows = np.arange(400)
    cells = pl.DataFrame(
        {
            "row": rows,
            "level": np.where(rows % 40 == 0, "yachts", "tea"),
            "part": np.where(rows == 0, 1e6, 10.0),
        }
    )
    assert not any(find_traits([by_level(cells, "goods", "spend", 400)], rows // 100, 4))
