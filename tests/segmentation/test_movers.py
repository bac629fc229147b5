"""A move is up or down, and its reason points the same way."""

import re
import shutil
from datetime import timedelta

import polars as pl
import pytest

import covey
from covey.segmentation.stages import STAGES
from covey.transactions.synthetic import END, synthetic_log
from tests.examples import RFM, kept, said, shoppers

EARLIER = END - timedelta(120)
LOG = synthetic_log(1200)


def moved(result):
    return result.movers.drop_nulls(["before", "after"])


def change(reason):
    label, old, new = re.fullmatch(r"(.*) went from (\S+) to (\S+)", reason).groups()
    return label, float(new) - float(old)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return covey.segment(LOG, as_of=EARLIER).save(tmp_path_factory.mktemp("movers") / "run")


@pytest.fixture(scope="module")
def later(run):
    return covey.assign(run, LOG)


def test_a_staged_move_is_a_change_of_stage_or_of_value_in_its_own_direction(later):
    rows = moved(later).drop_nulls("direction")
    rows = rows.select("before", "after", "direction", "reason").rows()
    assert {direction for _, _, direction, _ in rows} == {"up", "down"}
    for before, after, direction, reason in rows:
        rose = direction == "up"
        assert rose == (after < before)
        if stages := re.match(r"went from (\w+) to (\w+): ", reason):
            assert rose == (STAGES.index(stages[2]) < STAGES.index(stages[1]))
            assert rose == ("bought again" in reason)
        else:
            label, step = change(reason)
            assert (label, step > 0) == ("recent spend", rose)


def test_a_move_on_chosen_measures_has_a_reason_that_points_its_way(tmp_path):
    run = kept(covey.segment(LOG, as_of=EARLIER, columns=RFM), tmp_path / "run")
    movers = moved(covey.assign(run, LOG))
    assert movers["direction"].null_count() < 0.05 * movers.height
    for direction, reason in movers.drop_nulls("direction").select("direction", "reason").rows():
        label, step = change(reason)
        better = step < 0 if label == "days since last order" else step > 0
        assert better == (direction == "up")


def test_a_tables_reason_is_what_carried_the_row_and_not_what_changed_most(tmp_path):
    table = shoppers().drop("truth", "region")
    table[0, "age"], table[0, "income"] = 40.0, 30_000.0
    first = covey.segment(table, k=3)
    table[0, "age"], table[0, "income"] = 62.0, -50_000.0
    (mover,) = covey.assign(kept(first, tmp_path / "run"), table).movers.to_dicts()
    assert (mover["after"], mover["direction"]) == (2, None)
    assert mover["reason"] == "age went from 40 to 62"


def test_movers_have_names_value_and_the_users_columns(later):
    assert later.movers.columns == [
        *("customer", "before", "after", "reason"),
        *("before_name", "after_name", "direction", "monetary", "region"),
    ]
    now = later.assignments.select("customer", "name", "monetary", "region")
    listed = later.movers.select(
        "customer", name="after_name", monetary="monetary", region="region"
    )
    assert listed.equals(listed.select("customer").join(now, "customer", maintain_order="left"))


def test_the_from_to_table_adds_up_to_the_movers_file(later):
    summary = later.summary["movers"]
    assert (summary["since"], summary["until"]) == (str(EARLIER), str(END + timedelta(1)))
    assert summary["moved"] == moved(later).height
    assert summary["up"] == moved(later).filter(direction="up").height
    for move in summary["moves"]:
        rows = moved(later).filter(before=move["before"], after=move["after"])
        rows = rows.filter(pl.col("direction").eq_missing(move["direction"]))
        assert move["rows"] == rows.height
        assert move["revenue"] == (
            pytest.approx(rows["monetary"].sum()) if rows.height >= 5 else None
        )
        assert move["reason"] or move["rows"] < 15


def test_the_earlier_date_is_the_runs_own_and_not_its_models(run, tmp_path):
    between = EARLIER + timedelta(60)
    second = covey.assign(run, LOG, as_of=between).save(tmp_path / "second")
    assert covey.assign(second, LOG).summary["movers"]["since"] == str(between)


def test_stages_that_were_renamed_by_hand_give_no_movers(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    rows = (copy / "assignments.csv").read_text()
    (copy / "assignments.csv").write_text(rows.replace(",lapsed,", ",lost,"))
    assert "Did not look for movers" in said(covey.assign(copy, LOG))


def test_after_a_refit_no_reason_points_the_wrong_way(run):
    movers = moved(covey.segment(LOG, as_of=EARLIER, like=run, k=4))
    assert set(movers["reason"]) == {"the segments changed"}
    assert movers["direction"].null_count() == movers.height


def test_a_refund_of_an_order_that_left_the_window_leaves_spend_at_zero(tmp_path):
    log = LOG.select("customer_id", pl.col("order_date").cast(pl.Date), "amount")
    days = [END - timedelta(300), END - timedelta(20)]
    own = pl.DataFrame({"customer_id": "top", "order_date": days, "amount": [9000.0, -9000.0]})
    log = pl.concat([log, own])
    run = kept(covey.segment(log, as_of=EARLIER, window=200), tmp_path / "run")
    top = covey.assign(run, log).assignments.filter(customer="top")
    assert top["monetary"].item() == 0


def test_a_new_customer_who_only_grew_older_has_not_moved_up(run):
    result = covey.assign(run, LOG, as_of=EARLIER + timedelta(30))
    aged = moved(result).filter(pl.col("reason").str.contains("new to active: no new order"))
    assert aged.height == aged["direction"].null_count() > 0


def test_the_best_customers_who_moved_down_lead(later):
    lost = moved(later).filter(before=0, direction="down").height
    assert any(f"{lost} moved down" in finding for finding in later.summary["findings"])
    down = later.movers.filter(direction="down")
    assert later.movers.head(down.height).equals(down)
    assert down["monetary"].is_sorted(descending=True)


def test_a_merge_across_stages_leaves_each_move_its_direction(run, later, tmp_path):
    last = later.k - 1
    edited = covey.edit(run, merge=[(0, last)]).save(tmp_path / "edited")
    movers = moved(covey.assign(edited, LOG))
    both = movers.join(later.movers, on="customer")
    assert both.height == movers.height
    assert both["direction"].equals(both["direction_right"])


@pytest.mark.parametrize(
    ("then", "now"),
    [
        (pl.first().str.zfill(8), pl.first()),
        ("Shop  " + pl.first(), "SHOP " + pl.first()),
    ],
)
def test_a_customer_is_known_again_under_another_spelling(then, now, tmp_path):
    log = LOG.select(pl.col("customer_id").rank("dense").cast(pl.String), "order_date", "amount")
    before, after = (log.with_columns(customer_id=ids) for ids in (then, now))
    run = covey.segment(before, as_of=EARLIER, holdout="20%")
    same, respelled = (covey.assign(run, each).summary for each in (before, after))
    assert respelled["movers"]["flows"] == same["movers"]["flows"]
    assert respelled["campaign"]["overall"]["lift"] == pytest.approx(
        same["campaign"]["overall"]["lift"]
    )
