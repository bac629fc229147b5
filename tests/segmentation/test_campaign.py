"""The hold-out, the outcomes since a saved run, and the lift."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import covey
from benchmarks.lift import EFFECTS, SHOPS, power, simulate
from covey.errors import OptionError
from covey.transactions import scan
from covey.transactions.synthetic import END, synthetic_log
from tests.examples import said, shoppers

DAY = pl.col("order_date")
LOG = synthetic_log(1500).with_columns(DAY.cast(pl.Date))
LAST_SEEN = END - timedelta(90)
BEFORE = LOG.filter(DAY <= LAST_SEEN)
RELEASED = Path(__file__).with_name("released_run")


@pytest.fixture(scope="module")
def first():
    return covey.segment(BEFORE, holdout="20%", k=3)


@pytest.fixture(scope="module")
def run(first, tmp_path_factory):
    return first.save(tmp_path_factory.mktemp("campaign") / "run", excel=True)


def held(result):
    return set(result.assignments.filter("holdout").to_series(0))


def naive_outcomes(run, log, last_seen):
    later = log.filter(last_seen < DAY).group_by(customer="customer_id")
    later = later.agg(spend=pl.sum("amount"), bought=(pl.col("amount") > 0).any())
    rows = pl.read_csv(run / "assignments.csv").join(later, on="customer", how="left")
    return rows.with_columns(pl.col("spend").fill_null(0), pl.col("bought").fill_null(False))


def check_outcomes(result, rows):
    assert [o["segment"] for o in result.summary["outcome"]] == sorted(set(rows["segment"]))
    for outcome in result.summary["outcome"]:
        own = rows.filter(segment=outcome["segment"])
        assert outcome["repeat_rate"] == pytest.approx(own["bought"].mean())
        assert outcome["spend"] == pytest.approx(own["spend"].mean())


def test_each_segment_holds_out_its_exact_share(first):
    sizes = first.assignments.group_by("segment").agg(pl.len(), pl.sum("holdout"))
    assert all(out == int(0.2 * size + 0.5) for _, size, out in sizes.rows())
    assert "too few to see an ordinary effect" in first.summary["holdout"]["sentence"]


def test_the_draw_follows_the_seed_and_not_the_order_of_rows(first):
    shuffled = BEFORE.sample(fraction=1, shuffle=True, seed=1)
    assert held(covey.segment(shuffled, holdout=0.2, k=3)) == held(first)
    assert held(covey.segment(BEFORE, holdout=0.2, k=3, seed=1)) != held(first)


@pytest.mark.parametrize("dropped", [["truth"], ["truth", "customer_id"]])
def test_a_table_holds_out_the_same_rows_in_any_order(dropped):
    table = shoppers().drop(dropped)
    results = (covey.segment(rows, k=3, holdout=0.1) for rows in (table, table.reverse()))
    forward, backward = (result.assignments["holdout"] for result in results)
    assert forward.sum() == 60
    assert forward.equals(backward.reverse())


def test_those_held_out_are_in_no_list(first, run):
    everyone = set(first.assignments["customer"])
    lists = {
        folder: {c for path in (run / folder).iterdir() for c in pl.read_csv(path)["customer"]}
        for folder in ("segments", "stages")
    }
    sheets = pl.read_excel(run / "segments.xlsx", sheet_name=["Customers", "Held out"])
    assert lists["segments"] == set(sheets["Customers"]["customer"]) == everyone - held(first)
    assert lists["stages"]
    assert not lists["stages"] & held(first)
    assert set(sheets["Held out"]["customer"]) == held(first)


@pytest.mark.parametrize("share", ["10", 0, 1, "100%", "-5%", "a tenth", "nan", True])
def test_a_holdout_that_is_no_share_is_refused(share):
    with pytest.raises(OptionError, match="such as 10%"):
        covey.segment(BEFORE, holdout=share)


def test_the_users_own_holdout_column_is_not_taken_for_ours(tmp_path):
    log = LOG.with_columns(holdout=pl.col("customer_id").str.ends_with("1"))
    plain = covey.segment(log.filter(DAY <= LAST_SEEN), k=3).save(tmp_path / "run")
    later = covey.assign(plain, log, holdout=0.1)
    assert later.summary["outcome"][0]["lift"] is None
    assert {"holdout", "holdout_original"} <= set(later.assignments.columns)


@pytest.mark.parametrize("most_rows", [10**6, 500])
def test_outcomes_count_every_customer_even_where_history_is_sampled(run, most_rows, monkeypatch):
    monkeypatch.setattr(scan, "MOST_ROWS", most_rows)
    result, rows = covey.assign(run, LOG), naive_outcomes(run, LOG, LAST_SEEN)
    check_outcomes(result, rows)
    for outcome in result.summary["outcome"]:
        mailed, out = (rows.filter(segment=outcome["segment"], holdout=h) for h in (False, True))
        assert outcome["lift"] == pytest.approx(mailed["spend"].mean() - out["spend"].mean())
        assert outcome["lift_low"] < outcome["lift"] < outcome["lift_high"]
    assert "no effect is proven" in result.summary["campaign"]["sentence"]


def test_outcomes_follow_a_released_run():
    log = synthetic_log(150, end=END + timedelta(90)).with_columns(DAY.cast(pl.Date))
    check_outcomes(covey.assign(RELEASED, log), naive_outcomes(RELEASED, log, END))


def test_orders_of_the_as_of_day_are_no_outcome_if_the_run_counted_them(tmp_path):
    run = covey.segment(LOG, as_of=LAST_SEEN, k=3).save(tmp_path / "run")
    check_outcomes(covey.segment(LOG, like=run), naive_outcomes(run, LOG, LAST_SEEN))


def test_a_planted_effect_is_found(first, run, tmp_path):
    mailed = first.assignments.filter(~pl.col("holdout")).select(customer_id="customer")
    extra = mailed.with_columns(
        order_id="extra " + pl.col("customer_id"), order_date=END, amount=60
    )
    result = covey.assign(run, pl.concat([LOG, extra], how="diagonal_relaxed"))
    overall = result.summary["campaign"]["overall"]
    assert 0 < overall["lift_low"] < 60 < overall["lift_high"]
    assert "The campaign worked:" in (result.save(tmp_path / "later") / "report.html").read_text()


def test_the_same_log_again_has_no_outcome(run):
    result = covey.assign(run, BEFORE)
    assert result.summary["outcome"] is None
    assert "Measured no outcome" in said(result)


def test_a_holdout_survives_a_spreadsheet_and_its_loss_is_reported(run, tmp_path):
    copy, expected = shutil.copytree(run, tmp_path / "run"), covey.assign(run, LOG).summary
    rows = pl.read_csv(run / "assignments.csv", infer_schema=False)
    saved = rows.with_columns(pl.col("holdout").str.to_uppercase()).reverse()
    saved.write_csv(copy / "assignments.csv", separator=";", include_bom=True)
    assert json.dumps(covey.assign(copy, LOG).summary["outcome"]) == json.dumps(expected["outcome"])
    rows.drop("holdout").write_csv(copy / "assignments.csv")
    assert "Measured no lift" in said(covey.assign(copy, LOG))


@pytest.mark.parametrize("effect", EFFECTS)
@pytest.mark.parametrize("shop", ["very skewed", "few buy"])
def test_the_interval_covers_with_skewed_spend_and_a_small_holdout(shop, effect):
    covered, _ = simulate(SHOPS[shop], EFFECTS[effect], customers=300, campaigns=200)
    assert covered >= 0.93  # 95%, less what chance allows in 200 campaigns


def test_the_lift_that_is_said_to_be_detectable_mostly_is():
    assert 0.7 <= power(SHOPS["skewed"], customers=1000, campaigns=200) <= 0.92
