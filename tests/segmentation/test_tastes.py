import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import covey
from covey.errors import ColumnError, ModelError, OptionError
from covey.segmentation.reliability import explain_k
from covey.validation.agreement import adjusted_rand_index

REGULARS, TASTES = 600, 3


def planted(products, own=0.75, once=0):
    """Return a log and the tastes. Product `i` is of taste `i % 3`, and a few sell most."""
    rng = np.random.default_rng(0)
    tastes = rng.integers(TASTES, size=REGULARS + once)
    who = np.repeat(np.arange(len(tastes)), [8] * REGULARS + [1] * once)
    rows, chances = len(who), 1 / np.arange(1, products // TASTES + 1)
    taste = np.where(rng.random(rows) < own, tastes[who], rng.integers(TASTES, size=rows))
    product = rng.choice(len(chances), rows, p=chances / chances.sum()) * TASTES + taste
    log = pl.DataFrame(
        {
            "customer_id": who,
            "date": pl.Series(19_000 + rng.integers(500, size=rows)).cast(pl.Int32).cast(pl.Date),
            "product": [f"P{each}" for each in product],
            "amount": rng.lognormal(3, 0.8, rows).round(2),
            "region": np.where(tastes == 0, "North", "South")[who],
        }
    )
    return log, tastes


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    log, _ = planted(9, once=300)
    log = log.with_columns(sku="#" + pl.col("product"))
    result = covey.segment(log, mix="Product", holdout="10%")
    return log, result, result.save(tmp_path_factory.mktemp("tastes") / "run")


@pytest.mark.parametrize("products", [6, 3000])
def test_planted_tastes_are_found_and_named(products):
    log, tastes = planted(products)
    result = covey.segment(log, mix="product")
    assert (result.k, result.verdict) == (TASTES, "constructed")
    assert adjusted_rand_index(result.labels + 1, tastes) >= 0.85
    names = sorted(each.name[:10] for each in result.segmentation.model.segments)
    assert names == ["Favours P0", "Favours P1", "Favours P2"]
    buyers = (
        log.group_by("product").agg(pl.n_unique("customer_id")).filter(pl.col("customer_id") >= 5)
    )
    assert set(result.segmentation.model.assigner.levels) <= set(buyers["product"])


def test_purchases_at_random_are_no_tastes():
    assert covey.segment(planted(6, own=0)[0], k=6, mix="product").verdict == "unstable"


def test_one_purchase_makes_no_devotee(run):
    rows = run[1].assignments
    assert rows["name"].tail(300).unique().to_list() == ["Too early to tell"]
    assert rows["name"].head(REGULARS).str.starts_with("Favours").all()


def test_the_rest_of_a_run_works_by_taste(run):
    log, result, folder = run
    summary = json.loads((folder / "summary.json").read_text())
    first = summary["segments"][0]
    theirs = result.assignments.filter(segment=0)["customer"].cast(pl.Int64).implode()
    own = log.filter(pl.col("customer_id").is_in(theirs))
    favourite = first["favourites"][0]
    share = own.filter(product=favourite["level"])["amount"].sum() / own["amount"].sum()
    assert (first["revenue"], favourite["value"]) == pytest.approx((own["amount"].sum(), share))
    assert [trait["column"] for trait in first["traits"]] == ["region"]
    assert len(summary["backtest"]["forecasts"][0]["groups"]) == TASTES + 1
    assert "What they favour" in (folder / "report.html").read_text(encoding="utf-8")
    with pytest.raises(ModelError, match="SQL cannot express"):
        covey.sql(folder, orders="orders")


def test_a_saved_run_assigns_and_refits_in_any_order_and_case(run):
    log, result, folder = run
    shuffled = log.sample(fraction=1, shuffle=True, seed=0)
    again = covey.assign(folder, shuffled.with_columns(pl.col("product").str.to_lowercase()))
    assert (again.labels == result.labels).all()
    assert (covey.segment(shuffled, like=folder).labels == result.labels).all()
    changed = log.with_columns(
        product=pl.when(customer_id=0).then(pl.lit("New")).otherwise("product")
    )
    assert covey.assign(folder, changed).movers.select("after_name", "reason").rows() == [
        ("Too early to tell", "what they buy changed (product)")
    ]


def test_what_cannot_be_a_mix_is_refused(run):
    log = run[0]
    with pytest.raises(ColumnError, match="is none"):
        covey.segment(log, mix="customer_id")
    with pytest.raises(ColumnError, match="Cannot find 2 tastes"):
        covey.segment(log.with_columns(product=pl.lit("same")), mix="product")
    with pytest.raises(OptionError, match="neither"):
        covey.segment(log, mix="product", columns="recency")
    with pytest.raises(OptionError, match="Only a transaction log"):
        covey.segment(log, mix="product", kind="table")


def test_tastes_need_no_scikit_learn(run, tmp_path):
    run[0].write_csv(tmp_path / "log.csv")
    code = "import covey, sys; covey.segment('log.csv', 3, mix='product').summary; "
    code += "assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_smallest_size_that_no_tastes_can_meet_is_refused():
    log, _ = planted(9, once=300)  # Two tastes have about 400 and 200, beside 300 undecided.
    with pytest.raises(OptionError, match="does not divide so evenly"):
        covey.segment(log, mix="product", min_size=290, k_range=(2, 3))


def test_the_number_of_tastes_is_marked_as_chosen(run):
    _, result, folder = run
    assert result.k == TASTES + 1
    assert f"k = {TASTES} (chosen)" in (folder / "report.html").read_text()
    assert not any("the silhouette points" in each for each in explain_k(result.segmentation))


def test_merged_tastes_keep_their_favourites_and_their_fit(run, tmp_path):
    _, result, folder = run
    parts = result.segmentation.segments[1:3]
    edited = covey.edit(folder, merge=[(1, 2)])
    whole = edited.segmentation.segments[1]
    assert {(each.part, each.level, each.value) for each in whole.favourites} == {
        (part.name, each.level, each.value) for part in parts for each in part.favourites
    }
    assert all(part.favourites[0].level in whole.description for part in parts)
    assert edited.assignments["fit"].equals(result.assignments["fit"])


def test_a_merged_card_claims_nothing_of_purchases_that_were_not_examined(tmp_path):
    log = planted(9)[0].with_columns(region=pl.Series(["North", "South"] * 4 * REGULARS).sort())
    folder = covey.segment(log, mix="product", k=TASTES).save(tmp_path / "run")
    edited = covey.edit(folder, merge=[(0, 1)]).save(tmp_path / "edited")
    cards = (edited / "report.html").read_text().split('<article class="card"')[1:]
    assert ["No clear difference" in card.split("</article>")[0] for card in cards] == [
        False,
        True,
    ]
