"""Renames and merges, from a run's folder alone."""

import json
import shutil
import sqlite3
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.errors import FileError, OptionError
from covey.export.sql import segment_query
from covey.segmentation.model import load_model
from covey.segmentation.reliability import explain_k
from covey.transactions.synthetic import END, synthetic_log
from tests.examples import kept, shoppers

LOG, NEXT_LOG = synthetic_log(800), synthetic_log(800, end=END + timedelta(60))
RELEASED = Path(__file__).with_name("released_run")


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def text(path):
    return pl.read_csv(path, infer_schema=False)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture(scope="module")
def first():
    return covey.segment(LOG, k=6, holdout=0.1, title="Spring")


@pytest.fixture(scope="module")
def run(first, tmp_path_factory):
    return first.save(tmp_path_factory.mktemp("editing") / "run")


@pytest.fixture(scope="module")
def merged(run):
    """Two tiers of active customers made one, and the slipping joined with the lapsed."""
    edited = covey.edit(run, merge=[(0, 1), (4, 5)], rename={5: "Quiet"})
    return edited.save(run.with_name("merged"))


def after_merge(labels):
    return np.array([0, 0, 2, 3, 4, 4])[labels]


def test_a_rename_changes_the_name_and_nothing_else(first, run, tmp_path):
    before, old = files(run), first.summary["segments"][2]["name"]
    edited = covey.edit(run, rename={2: "Regulars"}).save(tmp_path / "edited")
    assert files(run) == before
    for name in ("assignments.csv", "model.json"):
        assert (edited / name).read_text() == (run / name).read_text().replace(old, "Regulars")
    ours, theirs = summary(edited), summary(run)
    theirs["segments"][2]["name"] = "Regulars"
    assert ours.pop("decisions")[:-1] == theirs.pop("decisions")
    assert ours == theirs
    (listed,) = run.glob("segments/2-*")
    assert text(edited / "segments/2-regulars.csv")["customer"].equals(text(listed)["customer"])


def test_a_merge_adds_its_parts_up_and_keeps_the_evidence(run, merged):
    ours, theirs = summary(merged), summary(run)
    assert [s["segment"] for s in ours["segments"]] == [0, 2, 3, 4]
    quiet, parts = ours["segments"][-1], theirs["segments"][4:]
    assert [part["stage"] for part in parts] == ["slipping", "lapsed"]
    assert (quiet["name"], quiet["stage"]) == (
        "Quiet",
        max(parts, key=lambda s: s["size"])["stage"],
    )
    for key in ("size", "revenue", "expected_spend"):
        assert quiet[key] == pytest.approx(sum(part[key] for part in parts))
    assert quiet["rule"]["text"] == "slipping; or lapsed"
    assert (
        ours["segments"][0]["rule"]["text"]
        == theirs["segments"][1]["rule"]["text"].split(" and")[0]
    )
    for key in (
        "backtest",
        "evidence",
        "candidates",
        "reconciliation",
        "forecast",
        "stage_history",
    ):
        assert theirs[key]
        assert ours[key] == theirs[key]
    assert (merged / "stages/slipping.csv").exists()


def test_the_same_people_stay_held_out(run, merged):
    rows = pl.read_csv(merged / "assignments.csv")
    assert rows["holdout"].equals(pl.read_csv(run / "assignments.csv")["holdout"])
    listed = {c for path in merged.glob("segments/*") for c in text(path)["customer"]}
    assert listed == set(rows.filter(holdout=False)["customer"])
    assert [o["segment"] for o in covey.assign(merged, NEXT_LOG).summary["outcome"]] == [0, 2, 3, 4]


def test_assign_like_and_sql_follow_a_merge(first, run, merged):
    later = covey.assign(merged, NEXT_LOG)
    assert np.array_equal(later.labels, after_merge(covey.assign(run, NEXT_LOG).labels))
    refitted = covey.segment(LOG, like=merged)
    assert np.array_equal(refitted.labels, after_merge(first.labels))
    assert "Quiet" in refitted.profile["name"]
    assert covey.segment(LOG, like=merged, k=6).k == 6
    customers = covey.customers(NEXT_LOG).drop("first_order", "last_order")
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE c ({', '.join(customers.columns)})")
    database.executemany(
        f"INSERT INTO c VALUES ({', '.join('?' * customers.width)})", customers.rows()
    )
    found = database.execute(segment_query(load_model(merged), "c")).fetchall()
    database.close()
    assert [row[-1] for row in found] == later.labels.tolist()


def test_an_edit_can_be_edited(first, merged):
    again = covey.edit(merged, merge=[2, 0])
    assert np.array_equal(again.labels, np.array([0, 0, 0, 3, 4, 4])[first.labels])
    assert np.array_equal(covey.assign(again, LOG).labels, again.labels)
    assert again.profile["rule"][0] == "active"


@pytest.mark.parametrize("method", ["kmeans", "density", "mixture", "dbscan", "hierarchical"])
def test_every_method_can_be_merged(method, tmp_path):
    table = shoppers(200).drop("truth", "region", "customer_id")
    first = covey.segment(table, method=method)
    run = kept(first, tmp_path / "run")
    (run / "summary.json").write_text(json.dumps(first.summary))
    edited = covey.edit(run, merge="0,2")
    expected = np.where(first.labels == 2, 0, first.labels)
    assert np.array_equal(edited.labels, expected)
    assert edited.segmentation.model.format == 2
    assert np.array_equal(covey.assign(kept(edited, tmp_path / "edited"), table).labels, expected)


@pytest.mark.parametrize("method", ["kmeans", "dbscan", "hierarchical"])
def test_an_edited_report_has_every_chart(method, tmp_path):
    first = covey.segment(shoppers(200).select("age", "income"), method=method)
    run = first.save(tmp_path / "run")
    edited = covey.edit(run, merge="0,2").save(tmp_path / "edited")
    before, after = ((folder / "report.html").read_text() for folder in (run, edited))
    assert after.count("<svg") == before.count("<svg")
    assert any(summary(edited)["fit_charts"].values())


def test_the_users_columns_come_back_byte_for_byte(awkward, tmp_path):
    cells = {
        "zeros": ["007", "1.50", "NA"],
        "name": ["", ' a,\n"b" ', None],
        "far": [1e-7, -float("inf"), 1e22],
        "at": ["2024-01-02 10:00", "2024-01-03 00:00", None],
        "quoted": ["'-5", "-5", "true"],
    }
    table = awkward[0].with_columns(pl.Series(name, values * 80) for name, values in cells.items())
    run = covey.segment(table, k=3, id="id", ignore=list(cells), compare="kind").save(
        tmp_path / "a"
    )
    edited = covey.edit(run, merge=[(0, 1)], rename="0=<b>=x").save(tmp_path / "b", excel=True)
    ours = ["segment", "name", "fit", "borderline"]
    assert (
        text(edited / "assignments.csv").drop(ours).equals(text(run / "assignments.csv").drop(ours))
    )
    assert len(summary(edited)["compare"]["counts"]) == 2
    assert "<b>=x" not in (edited / "report.html").read_text()


def test_an_edit_of_an_assigned_run_keeps_its_date_outcome_and_movers(run, tmp_path):
    later = covey.assign(run, NEXT_LOG).save(tmp_path / "later")
    edited = covey.edit(later, merge=[(4, 5)]).save(tmp_path / "edited")
    ours, theirs = summary(edited), summary(later)
    for key in ("as_of", "period", "outcome", "campaign", "stages"):
        assert ours[key] == theirs[key]
    was, now = (pl.read_csv(folder / "movers.csv") for folder in (later, edited))
    within = was.filter(pl.col("before") >= 4, pl.col("after") >= 4).height
    assert (
        within == was.height - now.height == ours["movers"]["stayed"] - theirs["movers"]["stayed"]
    )
    assert within > 0
    assert sum(move["rows"] for move in ours["movers"]["moves"]) == ours["movers"]["moved"]


def test_a_run_of_the_first_release_can_be_edited(tmp_path):
    edited = covey.edit(RELEASED, merge=[(1, 2)], rename={0: "Best"}).save(tmp_path / "edited")
    assert summary(edited)["backtest"] == summary(RELEASED)["backtest"]
    rows = pl.read_csv(edited / "assignments.csv")
    assert rows.columns == text(RELEASED / "assignments.csv").columns
    assert covey.assign(edited, synthetic_log(150)).assignments["name"].equals(rows["name"])


def test_the_original_cannot_be_replaced(run):
    before = files(run)
    with pytest.raises(FileError, match="is an input"):
        covey.edit(run, rename={0: "Best"}).save(run, force=True)
    assert files(run) == before


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({}, "nothing to edit"),
        ({"merge": "1"}, "two or more"),
        ({"merge": "1,1"}, "two or more"),
        ({"merge": "1,x"}, "two or more"),
        ({"merge": [(1, 9)]}, "no segment 9. It has 0, 1"),
        ({"rename": "Best"}, "a number and a name"),
        ({"rename": {0: " "}}, "a number and a name"),
        ({"rename": {0: "Same", 1: "same"}}, "both segment 0 and segment 1"),
        ({"rename": {0: "A", 1: "B"}, "merge": "0,1"}, "two names"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(run, edits, message):
    with pytest.raises(OptionError, match=message):
        covey.edit(run, **edits)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("summary.json", lambda content: content[:100]),
        ("assignments.csv", lambda content: b"\n".join(content.splitlines()[:50])),
        ("assignments.csv", lambda content: content.replace(b",", b";")),
        ("assignments.csv", lambda content: b""),
        ("assignments.csv", lambda content: content.replace(b",lapsed,", b",LAPSED,", 1)),
        ("assignments.csv", lambda content: content.replace(b"first_order", b"First", 1)),
    ],
)
def test_a_changed_folder_is_refused(run, tmp_path, name, change):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / name).write_bytes(change((copy / name).read_bytes()))
    with pytest.raises(FileError, match=name):
        covey.edit(copy, rename={0: "Best"})


def test_a_merged_run_of_the_first_release_still_reads_amounts_as_written():
    log = synthetic_log(150).with_columns(discount=pl.lit(0.5), currency=pl.lit("EUR"))
    edited = covey.edit(RELEASED, merge=[(1, 2)])
    ours, theirs = covey.assign(edited, log), covey.assign(RELEASED, log)
    assert ours.segmentation.data.log.roles == theirs.segmentation.data.log.roles
    assert ours.assignments["monetary"].equals(theirs.assignments["monetary"])


def test_a_run_with_no_forecast_keeps_its_horizon(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "summary.json").write_text(
        json.dumps(summary(run) | {"forecast": None, "backtest": None})
    )
    assert covey.edit(copy, rename={0: "Best"}).summary["horizon"] == 90
    older = covey.edit(RELEASED, rename={0: "Best"}).save(tmp_path / "older")
    assert "hid the last 90 days" in (older / "report.html").read_text()


def test_a_table_of_customers_keeps_its_revenue(tmp_path):
    table = shoppers(200).select("customer_id", recency="age", total_spend="income")
    first = covey.segment(table, k=3)
    run = kept(first, tmp_path / "run")
    (run / "summary.json").write_text(json.dumps(first.summary))
    edited = covey.edit(run, rename={0: "Best"})
    assert edited.segmentation.noun == "customer"
    for key in ("revenue", "description"):
        assert edited.profile[key].equals(first.profile[key])


def test_a_refit_like_a_merged_run_is_judged_as_merged(first, merged):
    refitted = covey.segment(LOG, like=merged)
    fit = pl.read_csv(merged / "assignments.csv")["fit"]
    assert np.allclose(refitted.assignments["fit"], fit, atol=1e-3)
    ours, apart = (
        [group.size for group in result.segmentation.backtest.forecasts[0].groups]
        for result in (refitted, first)
    )
    # At the cut-off there were two tiers of active customers, and two of the slipping.
    assert sorted(ours) == sorted([*apart[:3], sum(apart[3:])])
    assert explain_k(refitted.segmentation)[:2] == [
        "The saved run had 6.",
        "Some of the 6 were merged, which leaves 4.",
    ]
