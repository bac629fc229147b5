"""Scales, tick boxes, codes, earlier labels and copies, in a fit, under `assign` and in SQL."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.features.fitting import fit_preparation
from covey.features.roles import find_role
from tests.examples import ari, kept, said, shoppers
from tests.export.test_sql_query import assert_same_segments, on_duckdb, on_sqlite

CASES = Path(__file__).with_name("cases")
AGREEMENT = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def reading(values, header="answer"):
    return find_role(pl.Series(header, values * 10)).reading


@pytest.mark.parametrize(
    "steps",
    [
        AGREEMENT,
        ["Very dissatisfied", "Somewhat dissatisfied", "Somewhat satisfied", "Very satisfied"],
        ["never", "RARELY", "Sometimes", "Often", "Always"],
        ["Low", "Medium", "High", "Very_High"],
        ["Stimme überhaupt nicht zu", "Teils/teils", "Stimme voll zu"],
        ["1 - Poor", "2 - Fair", "3 - Good", "4 - Excellent"],
        ["Not at all (1)", "2", "3", "Very much (4)"],
        ["Under 18", "18-24", "25-34", "35+"],
        ["Less than $40K", "$40K - $60K", "$60K - $120K", "$120K +"],
        ["0", "1", "2", "3+"],
    ],
)
def test_a_scale_is_numbered_in_its_order(steps):
    answers = reading([*reversed(steps), "Don't know"]).answers
    assert np.diff([answers[step] for step in steps]).tolist() == [1] * (len(steps) - 1)
    assert "Don't know" not in answers


@pytest.mark.parametrize(
    "levels",
    [["1. Single", "2. Married", "3. Widowed"], ["A1", "B2", "C3"], ["Low", "High", "Fibre"]],
)
def test_other_levels_have_no_order(levels):
    assert reading(levels) is None


@pytest.mark.parametrize(
    ("header", "values", "codes"),
    [
        ("income", [20, 35, 50, 80, -999], (-999,)),
        ("days_since_call", [3, 40, 90, 200, -1], (-1,)),
        ("pdays", [0, 3, 6, 21, 999], (999,)),
        ("rating", [1, 2, 3, 4, 5, 99], (99,)),
        ("temperature", [-8.5, -1.0, 3.0, 12.0, 20.0, -9999.0], (-9999,)),
        ("balance", [-300, -1, 0, 50, 999, 4000], ()),
        ("mood", [-1, 0, 1], ()),
        ("price", [5, 10, 15, 20, 99], ()),
        ("age", [18, 40, 65, 80, 99], ()),
    ],
)
def test_codes_for_missing_values(header, values, codes):
    found = reading(values, header)
    assert (found.missing if found else ()) == codes


def test_the_rows_with_a_missing_code_are_flagged_and_come_back_as_they_were():
    rows = covey.segment(CASES / "missing_code_999.csv", k=3).assignments
    assert rows.filter("imputed")["income_k"].to_list() == [-999] * 16


def test_codes_are_no_quantities():
    preparation = covey.segment(CASES / "code_suffix_cd.csv", k=3).segmentation.model.preparation
    assert preparation.columns == ["age", "gender_cd"]
    assert preparation.categories[0].column == "gender_cd"


def test_a_rating_with_labelled_ends_is_a_number():
    path = CASES / "rating_labelled_ends.csv"
    names = covey.segment(path).profile["name"]
    assert {name.split(",")[0] for name in names} == {"High rating", "Low rating"}
    result = covey.segment(path, k=2)
    assert sorted(result.profile["name"]) == ["High rating", "Low rating"]
    assert "'Rating' decides the split nearly alone" in said(result)


def test_words_give_the_segments_of_their_codes():
    words = pl.read_csv(CASES / "survey_words.csv")
    codes = words.select(pl.all().replace_strict(AGREEMENT, [1, 2, 3, 4, 5]))
    assert np.array_equal(covey.segment(words).labels, covey.segment(codes).labels)


def test_an_earlier_label_is_a_feature_only_on_request():
    path = CASES / "earlier_cluster_column.csv"
    assert covey.segment(path, k=3).summary["features"] == ["Recency", "Frequency", "Monetary"]
    assert "Cluster" in covey.segment(path, k=3, columns="Recency,Cluster").summary["features"]


def test_coveys_own_list_gives_the_same_segments_again():
    frame = shoppers().drop("truth")
    frame[3, "age"] = None
    first = covey.segment(frame, k=4)
    again = covey.segment(first.assignments, k=4)
    assert again.summary["features"] == first.summary["features"]
    assert np.array_equal(again.labels, first.labels)


def test_columns_that_say_the_same_count_once(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(500, 3)), schema=["age", "income", "height"])
    frame = frame.with_columns(town=rng.choice(["Hull", "Bath", "York"], 500))
    copied = frame.with_columns(
        born=2024 - pl.col("age"),
        cents=100 * pl.col("income"),
        town_cd=pl.col("town").rank("dense"),
    )
    result = covey.segment(copied, k=4)
    assert ari(result.labels, covey.segment(frame, k=4).labels) == 1
    assert np.array_equal(
        covey.assign(kept(result, tmp_path / "run"), copied).labels, result.labels
    )


BOXES = np.array(["Email", "Live chat", "Chat", "Café, in person"])


@pytest.fixture(scope="module")
def survey():
    rng, rows = np.random.default_rng(0), 400
    internet = rng.choice(["DSL", "Fibre", "No"], rows)
    return pl.DataFrame(
        {
            "I compare prices": rng.choice([*AGREEMENT[1:], "AGREE ", "Don't know", ""], rows),
            "Service": rng.choice(["1 - Poor", "2", "3", "4", "5 - Excellent"], rows),
            "Channels: Café": rng.choice(["Café", None], rows).tolist(),
            "Newsletter": rng.choice(["x", None], rows).tolist(),
            "days_since_call": np.where(rng.random(rows) < 0.3, -1, rng.integers(0, 90, rows)),
            "internet": internet,
            "backup": np.where(internet == "No", "No internet", rng.choice(["Yes", "No"], rows)),
            "Contact by": [
                rng.choice(["; ", ";"]).join(BOXES[rng.random(4) < 0.4]) for _ in range(rows)
            ],
        }
    )


def test_a_list_of_ticks_gives_the_segments_of_a_column_for_each_box(survey):
    listed = covey.segment(survey.select("Contact by"), k=4)
    ticks = survey["Contact by"].str.replace_all("; ", ";").str.split(";")
    boxes = pl.DataFrame({box: ticks.list.contains(box).cast(pl.Int64) for box in BOXES})
    members = listed.segmentation.members
    levels = members.preparation.categories[0].levels
    assert sorted(levels) == sorted(BOXES)
    assert np.array_equal(members.prepared, boxes.select(levels).to_numpy())
    shares = {level.level: level.share for level in members.overall.categories[0].levels}
    assert shares == pytest.approx(boxes.mean().row(0, named=True))
    assert not listed.assignments["imputed"].any()
    assert not any("contact by" in name.lower() for name in listed.profile["name"])


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["Tea", "Tea, Milk", "Milk", "Tea, Milk, Juice"], ","),
        (["Tea|Milk", "Milk|Tea", "Juice"], "|"),
        (["Austin, TX", "Dallas, TX", "Reno, NV", "Salem, OR"], None),
        (["Yes, often", "Yes, rarely", "No"], None),
        (["Ann Smith; John Miller", "John Miller", "Mary Jones; Ann Smith"], None),
    ],
)
def test_only_boxes_that_combine_freely_are_a_list_of_ticks(cells, separator):
    assert find_role(pl.Series("q1", cells * 20)).separator == separator


def test_a_literal_column_has_no_codes(tmp_path):
    frame = shoppers().with_columns(
        altitude=pl.when(pl.int_range(pl.len()) < 30).then(-999).otherwise(pl.col("age"))
    )
    assert covey.segment(frame, k=3).assignments["imputed"].sum() == 30
    result = covey.segment(frame, k=3, literal="Altitude")
    again = covey.segment(frame, like=kept(result, tmp_path / "run"))
    for run in (result, again):
        assert run.segmentation.members.values["altitude"].min() == -999


def test_a_blank_tick_box_is_a_no(survey):
    result = covey.segment(survey.select("Newsletter", "Channels: Café"), k=4)
    assert not result.assignments["imputed"].any()
    assert any("no newsletter" in name.lower() for name in result.profile["name"])


@pytest.mark.parametrize("database", [on_sqlite, on_duckdb])
def test_sql_and_assign_read_the_columns_alike(survey, database, tmp_path):
    result = covey.segment(survey, k=5)
    assert result.summary["features"] == survey.columns
    assert_same_segments(result, survey, database)
    later = survey.with_columns(pl.col("I compare prices").replace("Disagree", "Strongly disagree"))
    assigned = covey.assign(kept(result, tmp_path / "run"), later)
    assert assigned.segmentation.members.values["I compare prices"].min() == 0
    assert_same_segments(assigned, later, database)
    assert json.loads((tmp_path / "run" / "model.json").read_text(encoding="utf-8"))["format"] == 2


def test_a_plain_table_keeps_format_1():
    frame = shoppers().with_columns(born=2024 - pl.col("age"))
    assert covey.segment(frame, k=3).segmentation.model.format == 1


def test_the_indicators_of_a_long_table_are_bounded():
    rng = np.random.default_rng(0)
    levels = pl.Series([f"v{i}" for i in range(60)])
    frame = pl.DataFrame({f"q{i}": levels[rng.geometric(0.1, 100_000) % 60] for i in range(8)})
    preparation, _ = fit_preparation(frame, list(map(find_role, frame)))
    assert 80 < preparation.width <= 100
