"""Rows that are no sale, or less of one, though no column is called a status or a refund."""

import pytest
from log_data import DAYS, HEADER, answers, log, total

import covey

PRICED = "order_id,customer_id,date,qty,unit_price"


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("Attendance", "Attended", "Cancelled"),
        ("Visit", "Completed", "Cancelled by client"),
        ("Verlauf", "Teilgenommen", "Erstattet"),
        ("environment", "production", "sandbox"),
        ("Mode", "live", "test"),
        ("env", "prod", "demo"),
        ("Training Mode", "N", "Y"),
        ("test_mode", "false", "true"),
        ("is_sandbox", "0", "1"),
        ("is_demo", "", "x"),
        ("Test Transaction", "No", "Yes"),
        ("Zahlungsstatus", "bezahlt", "nicht bezahlt"),
        ("Status", "betaald", "niet betaald"),
    ],
)
def test_marked_rows_add_nothing(save, header, usual, odd):
    assert total(save(*log(f"{HEADER},{header}", f"10,{usual}", f"10,{odd}"))) == 300


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("Newsletter", "Subscribed", "Cancelled"),
        ("Fare", "Outbound", "Return"),
        ("Service", "Massage", "Training"),
        ("Product", "Vaccine", "Test"),
        ("Mode", "Credit", "Debit"),
        ("Environment", "Indoor", "Outdoor"),
        ("paid_at", "", ""),
        ("payment_status,paid_at", "paid,2024-03-01", "paid,"),
        ("due_date,paid_at", "2024-04-01,2024-03-01", "2024-04-01,"),
        ("status,paid_at", "shipped,2024-03-01", "shipped,2024-03-02"),
    ],
)
def test_lookalikes_are_sales(save, header, usual, odd):
    assert total(save(*log(f"{HEADER},{header}", f"10,{usual}", f"10,{odd}"))) == 400


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("Training", "N", "Y"),
        ("Order Type", "Regular", "Test"),
        ("Source", "live", "sandbox"),
        ("paid_at", "2024-03-01", ""),
        ("Payment Date", "2024-03-01 10:00", "0000-00-00"),
    ],
)
def test_rows_that_may_be_no_sales_are_asked_about(save, header, usual, odd):
    assert answers(save(*log(f"{HEADER},{header}", f"10,{usual}", f"10,{odd}")))[:2] == [400, 300]


def test_a_blank_date_of_payment_that_a_status_explains_is_not_asked_about(save):
    assert total(save(*log(f"{HEADER},status,paid_at", "10,done,2024-03-01", "10,void,"))) == 300


@pytest.mark.parametrize("header", ["% Dto.", "Dcto %", "Porc. Dscto.", "Dsct %", "İskonto %"])
def test_an_abbreviated_discount_comes_off(save, header):
    assert total(save(*log(f"{PRICED},{header}", "2,25,0", "2,25,10"))) == 1950


@pytest.mark.parametrize("header", ["Desc. %", "Rem. %", "Sc. %", "Rab. %", "% CK"])
def test_an_abbreviation_with_other_meanings_is_asked_about(save, header):
    assert answers(save(*log(f"{PRICED},{header}", "2,25,0", "2,25,10"))) == [1950, 2000]


def test_what_only_looks_like_an_abbreviation_is_no_discount(save):
    assert total(save(*log(f"{PRICED},Desc.,Shipped to", "2,25,Cup,4", "2,25,Pot,5"))) == 2000


def ledger(usual, odd, odd_cells="10", more=""):
    """Forty documents, of which every fourth is in the odd series."""
    series = [(usual, "10"), (usual, "10"), (usual, "10"), (odd, odd_cells)] * 10
    rows = (
        f"{letters}{100 + at},C{at % 7},{DAYS[at]},{cells}"
        for at, (letters, cells) in enumerate(series)
    )
    return [f"Document No,Customer,Date,Amount{more}", *rows]


@pytest.mark.parametrize(
    ("usual", "odd"), [("INV-", "CN-"), ("", "cm"), ("2024/FA/", "2024/AV/"), ("RE ", "GS ")]
)
def test_positive_credit_notes_are_asked_about(save, usual, odd):
    assert answers(save(*ledger(usual, odd))) == [200, 400]


@pytest.mark.parametrize(
    ("usual", "odd", "amount", "expected"),
    [("INV-", "CN-", "-10", 200), ("", "C", "-10", 200), ("CN-", "US-", "10", 400)],
)
def test_letters_that_change_nothing_are_not_asked_about(save, usual, odd, amount, expected):
    assert total(save(*ledger(usual, odd, amount))) == expected


def test_credit_notes_that_a_type_explains_are_not_asked_about(save):
    header, *rows = ledger("INV-", "CN-", more=",Type")
    rows = [f"{row},{'Credit note' if 'CN' in row else 'Invoice'}" for row in rows]
    assert total(save(header, *rows)) == 200


def test_a_run_keeps_the_answer_about_credit_notes(save, tmp_path):
    path = save(*ledger("INV-", "CN-"))
    run = covey.segment(path, k=2, status_means="Document No:CN=refund").save(tmp_path / "run")
    assert covey.assign(run, path).assignments["monetary"].sum() == 200
    assert covey.assign(run, save(*ledger("", ""))).assignments["monetary"].sum() == 400


@pytest.mark.parametrize(
    ("header", "usual", "odd", "expected"),
    [
        ("qty_returned", "0", "1", 1750),
        ("Return Quantity", "", "-2", 1500),
        ("Cantidad devuelta", "0", "1", 1750),
        ("qty_refunded,discount_pct", "0,0", "1,20", 1700),
        ("qty_returned,refund_amount", "0,0", "1,20", 1800),
        ("qty_returned,status", "0,paid", "0,refunded", 1500),
        ("qty_returned,status", "0,paid", "1,returned", 1750),
    ],
)
def test_returned_items_come_off_at_their_price(save, header, usual, odd, expected):
    assert total(save(*log(f"{PRICED},{header}", f"2,25,{usual}", f"2,25,{odd}"))) == expected


def test_returned_items_that_may_be_hired_or_already_off_are_asked_about(save):
    assert answers(save(*log(f"{PRICED},qty_returned", "2,25,2", "2,25,0"))) == [500, 2000]
    assert answers(save(*log(f"{HEADER},qty,qty_returned", "50,2,0", "50,2,1"))) == [1750, 2000]
