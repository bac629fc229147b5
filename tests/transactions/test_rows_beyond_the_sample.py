"""Roles are judged on the first rows, and must still be right for the whole log."""

import polars as pl
import pytest
from log_data import HEADER, early, figures, overrides

import covey
from covey.errors import ColumnError
from covey.mentions import mention
from covey.tables import delimited, parts


def late_lines(amounts):
    orders = [(900, "C1"), (901, "C2"), (902, "C2")]
    return [
        f"{order},{customer},2024-11-01,{amount + order - 900},S{line}"
        for order, customer in orders
        for line, amount in enumerate(amounts)
    ]


def test_a_total_that_is_first_repeated_far_down_counts_once(save):
    rows = early("{order},C{customer},{day},10,S0")
    path = save("order_id,customer_id,date,total,sku", *rows, *late_lines([50, 50, 50]))
    assert figures(path)["C1"] == (11, 150)
    assert mention(amount_per="line") in overrides(path)
    assert figures(path, amount_per="line")["C1"] == (11, 250)


def test_late_lines_are_added_up_if_they_differ_and_questioned_if_not(save):
    rows = [HEADER + ",sku", *early("{order},C{customer},{day},10,S0")]
    assert figures(save(*rows, *late_lines([50, 20])))["C1"] == (11, 170)
    with pytest.raises(ColumnError, match="amount_per='order'"):
        figures(save(*rows, *late_lines([50, 50])))


def test_lines_that_first_lean_on_the_one_above_far_down(save):
    assert figures(save(HEADER, *early(), "900,C1,2024-11-01,7", "900,,,8"))["C1"] == (11, 115)


def test_guests_who_first_appear_far_down_are_no_customer(save):
    guests = [f"{900 + at},0,2024-11-01,5" for at in range(60)]
    assert "0" not in figures(save(HEADER, *early(), *guests))
    assert figures(save(HEADER, *early(), *guests[:3]))["0"] == (3, 15)


def test_columns_that_come_into_use_far_down(save):
    late = ["900,C1,2024-11-01,7", "901,C1,2024-11-01,8"]
    assert figures(save(HEADER, *early(",C{customer},{day},10"), *late))["C1"] == (12, 115)
    assert figures(save(HEADER, *early("{order},C{customer},{day},"), *late)) == {"C1": (2, 15)}


def test_a_second_currency_far_down_is_not_added(save):
    with pytest.raises(ColumnError, match="several currencies"):
        figures(save(HEADER, *early("{order},C{customer},{day},$10.00"), "900,C1,2024-11-01,€5"))


def test_a_late_refund_is_subtracted_once_and_can_be_overridden(save):
    rows = [HEADER + ",status", *early("{order},C{customer},{day},10,paid")]
    rows += ["900,C1,2024-11-01,40,refunded", "901,C1,2024-11-01,99,cancelled"]
    path = save(*rows)
    assert figures(path)["C1"] == (11, 100)
    assert mention(refund="none") in overrides(path)
    assert figures(path, refund="none")["C1"] == (11, 140)
    assert figures(save(*rows, "900,C1,2024-11-02,-40,refunded"))["C1"] == (11, 100)


def test_a_late_cancellation_in_an_oddly_named_column(tmp_path):
    lines = [f"{i},A{i % 50},2024-01-02,10,Delivered" for i in range(60_000)]
    lines = [HEADER + ",Whereabouts", *lines, "60000,A1,2024-01-03,99,Cancelled"]
    (tmp_path / "log.csv").write_text("\n".join(lines))
    assert covey.rfm(tmp_path / "log.csv")["monetary"].sum() == 600_000


@pytest.mark.parametrize("place", [0, 0.37, 1])
@pytest.mark.parametrize("block_bytes", [10_000, delimited.BLOCK_BYTES])
def test_returns_under_an_odd_name_count_wherever_they_stand(save, monkeypatch, block_bytes, place):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(parts, "_SAMPLE_BYTES", 250_000)
    rows = [f"{at},A{at % 50},2024-01-02,10,Normal" for at in range(40_000)]
    at = int(place * len(rows))
    rows[at:at] = [f"{50_000 + at},A1,2024-01-02,10,Returned" for at in range(250)]
    assert figures(save(HEADER + ",Fate", *rows))["A1"] == (1_050, 8_000)


def test_kept_and_returned_need_no_question(save):
    rows = [*early("{order},C{customer},{day},10,Kept"), "900,C1,2024-11-01,99,Returned"]
    assert covey.rfm(pl.read_csv(save(HEADER + ",Fate", *rows)))["monetary"].sum() == 3_000


def test_a_credit_note_far_below_plain_numbers_is_asked_about(save):
    with pytest.raises(ColumnError, match="the letters 'CN'"):
        figures(save(HEADER, *early(), "CN-1,C1,2024-11-01,99"))


def test_discounts_that_begin_far_down_show_which_column_was_paid(save):
    rows = [*early("{order},C{customer},{day},10,0,10"), *["900,C1,2024-11-01,10,4,6"] * 5]
    assert figures(save(HEADER + ",discount,payable", *rows))["C1"] == (11, 130)


def test_line_breaks_in_cells_hide_no_later_status(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 10_000)
    monkeypatch.setattr(parts, "_SAMPLE_BYTES", 5_000)
    kinds = ["cancelled" if 8_000 < at < 9_000 else "paid" for at in range(20_000)]
    rows = [
        f'{at},C{at % 50},2024-01-{at % 28 + 1:02},10,"{at % 90} High St\nLeeds",{kind}'
        for at, kind in enumerate(kinds)
    ]
    found = figures(save(HEADER + ",address,col7", *rows))
    assert sum(spend for _, spend in found.values()) == 10 * kinds.count("paid")
