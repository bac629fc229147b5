from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import covey
from covey.transactions.synthetic import END, synthetic_log
from tests.examples import RFM, said

LOG = synthetic_log(2000)
DAY = pl.col("order_date")
CUTOFF = END - timedelta(89)


@pytest.fixture(scope="module")
def result():
    return covey.segment(LOG)


def with_later_spend(earlier):
    later = LOG.filter(CUTOFF <= DAY).group_by(customer="customer_id")
    later = later.agg(spend=pl.sum("amount"), bought=(pl.col("amount") > 0).any())
    both = earlier.assignments.join(later, on="customer", how="left")
    return both.with_columns(pl.col("spend").fill_null(0), pl.col("bought").fill_null(False))


@pytest.mark.parametrize("options", [{}, {"columns": RFM}])
def test_the_back_test_matches_a_run_on_the_earlier_days(options):
    summary = covey.segment(LOG, k=6, **options).summary
    both = with_later_spend(covey.segment(LOG.filter(CUTOFF > DAY), k=6, horizon=90, **options))
    expected = both.group_by("segment").agg(pl.len(), pl.mean("spend")).sort("segment")
    groups = summary["backtest"]["forecasts"][0]["groups"]
    assert np.allclose([(g["size"], g["mean_spend"]) for g in groups], expected.drop("segment"))
    test = summary["forecast"]["test"]
    assert test["predicted"] == pytest.approx(both["expected_spend"].sum(), rel=1e-4)
    assert test["actual"] == pytest.approx(both["spend"].sum())
    assert test["auc"] == pytest.approx(roc_auc_score(both["bought"], both["buy_chance"]), abs=1e-3)


def test_nothing_after_the_cut_off_reaches_a_fit():
    def fitted(log):
        summary = covey.segment(log, k=5).summary
        groups = [f["groups"] for f in summary["backtest"]["forecasts"]]
        sizes = [[(group["name"], group["size"]) for group in each] for each in groups]
        return sizes, summary["forecast"]["test"]["predicted"]

    factor = pl.when(CUTOFF <= DAY).then(7).otherwise(1)
    assert fitted(LOG.with_columns(pl.col("amount") * factor)) == fitted(LOG)


def test_the_baselines_have_the_cards_number_and_sizes_of_groups(result):
    sizes = [
        sorted(group["size"] for group in each["groups"])
        for each in result.summary["backtest"]["forecasts"]
    ]
    assert sizes[0] == sizes[1] == sizes[2]
    assert len(sizes[0]) == result.k


def test_cards_add_up_their_members_forecasts(result):
    totals = result.assignments.group_by("segment").agg(pl.sum("expected_spend")).sort("segment")
    assert np.allclose(result.profile["expected_spend"], totals["expected_spend"])
    at_risk = result.profile.drop_nulls("spend_at_risk")
    assert set(at_risk["stage"]) == {"slipping"}
    assert (at_risk["spend_at_risk"] > at_risk["expected_spend"]).all()


def test_lists_start_with_the_best(result, tmp_path):
    for path in (result.save(tmp_path / "run") / "segments").iterdir():
        assert pl.read_csv(path)["expected_spend"].is_sorted(descending=True)


def test_a_longer_horizon_expects_more_and_a_short_log_takes_a_quarter(result):
    for horizon, compared in ((30, np.less), (700, np.greater)):
        rows = covey.segment(LOG, k=4, horizon=horizon).assignments
        assert compared(rows["expected_spend"].sum(), result.assignments["expected_spend"].sum())
        assert rows["buy_chance"].is_between(0, 1).all()
    short = covey.segment(LOG.filter(END - timedelta(120) < DAY)).summary
    assert short["forecast"]["horizon"] == short["backtest"]["days"] == 30


def test_a_forecast_that_loses_to_a_flat_guess_stays_off_the_cards():
    rng = np.random.default_rng(0)
    days = pl.Series(rng.integers(19_000, 19_700, 4000)).cast(pl.Date)
    log = pl.DataFrame({"customer": rng.integers(800, size=4000), "date": days})
    log = log.with_columns(amount=rng.lognormal(3, 1, 4000).round(2))
    boom = pl.when(pl.col("date") > days.max() - timedelta(90)).then(3).otherwise(1)
    result = covey.segment(log.with_columns(pl.col("amount") * boom))
    assert not result.summary["forecast"]["trusted"]
    assert {segment["expected_spend"] for segment in result.summary["segments"]} == {None}
    assert "Expected to spend" not in result._repr_html_()


def test_a_short_log_has_no_back_test():
    result = covey.segment(LOG.filter(END - timedelta(60) < DAY), k=3)
    assert result.summary["backtest"] is None
    assert "Made no back-test" in said(result)


@pytest.mark.parametrize(
    ("name", "by_segment", "by_forecast", "auc"),
    [("online_retail_full.parquet", 0.5, 0.58, 0.73), ("CDNOW_master.txt", 0.29, 0.28, 0.83)],
)
def test_real_logs_predict_later_spend(data, name, by_segment, by_forecast, auc):
    summary = covey.segment(data / "logs" / name).summary
    test = summary["forecast"]["test"]
    assert summary["backtest"]["days"] == 90
    assert summary["backtest"]["forecasts"][0]["r_squared"] >= by_segment
    assert test["r_squared"] >= by_forecast > test["last_period_r_squared"]
    assert test["auc"] >= auc


def test_a_horizon_longer_than_the_log_is_refused():
    with pytest.raises(covey.CoveyError, match="cannot tell what customers will do in 5,000"):
        covey.segment(synthetic_log(200), horizon=5000)
