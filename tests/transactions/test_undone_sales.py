"""What only hints that a total is wrong raises a question, with the likeliest answer first."""

import pytest
from log_data import DAYS, HEADER, answers, log, total

from covey.errors import QuestionError


def marked(header, usual, odd):
    return log(f"{HEADER},{header}", f"10,{usual}", f"10,{odd}")


@pytest.mark.parametrize(
    ("header", "usual", "odd", "likeliest"),
    [
        ("Is Credit Note", "0", "1", 200),
        ("payment_failed", "false", "true", 300),
        ("Waived", "N", "Y", 300),
        ("Gift Type", "Cash", "Pledge", 300),
        ("Makulerad", "Nej", "Ja", 300),
        ("Stornováno", "Ne", "Ano", 300),
        ("Fecha de anulación", "", "03/02/2024", 300),
        ("Anulowano", "", "03.02.2024", 300),
        ("returned_at", "", "2024-02-03 10:00", 300),
        ("Cancellation reason", "", "Changed mind", 300),
        ("Fatura Türü", "Satış Faturası", "Satış İade Faturası", 200),
        ("Признак расчета", "Приход", "Возврат прихода", 200),
        ("Bilag", "Salg", "Salgskreditnota", 200),
        ("Line Type", "Product", "Discount", 200),
        ("Soll/Haben-Kennzeichen", "S", "H", 300),
        ("Kz", "S", "H", 300),
        ("Side", "Dr", "Cr", 300),
        ("Status", "complete", "closed", 300),
        ("status", "confirmed", "charged_back", 300),
    ],
)
def test_hints_of_undoing_are_asked_about(save, header, usual, odd, likeliest):
    totals = answers(save(*marked(header, usual, odd)))
    assert totals[0] == likeliest
    assert 400 in totals


@pytest.mark.parametrize(
    ("header", "usual", "odd"),
    [
        ("Product", "Single", "Return to Oz"),
        ("Class", "Day pass", "Return ticket"),
        ("Paid with", "Invoice", "Credit card"),
        ("Kind of buyer", "First time", "Returning customer"),
        ("Refundable", "No", "Yes"),
        ("Free cancellation", "0", "1"),
        ("Tariff", "Flexible", "Non-refundable"),
        ("Discount Applied", "No", "Yes"),
        ("Return date", "2024-12-01", ""),
        ("Status,Return reason", "Paid,", "Paid,None"),
    ],
)
def test_words_that_undo_nothing_raise_no_question(save, header, usual, odd):
    assert total(save(*marked(header, usual, odd))) == 400


def test_a_reason_beside_its_status_raises_no_question(save):
    assert total(save(*marked("Status,Return reason", "Delivered,", "Returned,Too small"))) == 300


def test_reasons_in_free_text_are_one_question(save):
    reasons = [f"Note {chr(97 + at % 26)}{chr(97 + at // 26)}" for at in range(60)] + [""] * 140
    rows = [f"{at},C{at % 7},{DAYS[at]},10,{reason}" for at, reason in enumerate(reasons)]
    assert answers(save(f"{HEADER},Void reason", *rows))[:2] == [1_400, 2_000]


def test_the_rest_leaves_known_statuses_alone(save):
    path = save(*marked("Status", "Blue", "Cancelled"))
    assert total(path, status_means="Status:*=sale") == 300


@pytest.mark.parametrize(("usual", "odd"), [("0", "1"), ("", "2024-02-03")])
def test_a_named_status_that_is_not_understood_is_asked_about(save, usual, odd):
    path = save(*marked("Gjort om", usual, odd))
    with pytest.raises(QuestionError) as caught:
        total(path, status="Gjort om")
    offered = [answer for question in caught.value.questions for answer in question.answers]
    assert 300 in [answer.total for answer in offered]
    assert "2024" not in str(caught.value)


def test_squares_api_is_in_cents(save):
    header = "id,customer_id,created_at,total_money.amount,refunded_money.amount"
    assert total(save(*log(header, "1050,0", "1050,50"))) == 415


@pytest.mark.parametrize(
    ("columns", "code"), [("total.amount,Currency", "USD"), ("amount,currency", "usd")]
)
def test_whole_amounts_from_an_api_may_be_cents(save, columns, code):
    header = f"order_id,customer_id,date,{columns}"
    assert answers(save(*log(header, f"1050,{code}", f"250,{code}"))) == [340, 34_000]
    assert total(save(*log(header, f"1050,{code}", f"250.5,{code}"))) == 34_005


def test_equal_tickets_prove_no_repeated_total(save):
    rows = [
        f"{at // 2},C{at // 2 % 7},{DAYS[at // 2]},{10 + at // 2},{900 + at}" for at in range(20)
    ]
    assert answers(save("Order,Customer,Date,Total Paid,Attendee #", *rows)) == [145, 290]
    assert total(save("Order,Customer,Date,Total Paid,Product", *rows)) == 145


def test_a_coupon_in_money_may_be_a_discount(save):
    header = "order_id,customer_id,date,qty,unit_price,Coupon"
    assert answers(save(*log(header, "1,10,0", "1,10,2.25"))) == [377.5, 400]


@pytest.mark.parametrize(
    ("columns", "cells", "likeliest"),
    [
        ("Fee", "10", 400),
        ("Nights,Price per night", "3,10", 1_200),
        ("Hours,Hourly Rate", "2,10", 800),
        ("Kilos,Precio", "2.5,10", 1_000),
    ],
)
def test_money_with_no_sure_role_is_asked_about(save, columns, cells, likeliest):
    with pytest.raises(QuestionError) as caught:
        total(save(*log(f"order_id,customer_id,date,{columns}", cells, cells)))
    [question] = caught.value.questions
    assert question.answers[0].total == likeliest


@pytest.mark.parametrize("header", ["Pontun,Kaupandi,Dags,Upphaed,Stada", f"{HEADER},Status kaupa"])
def test_kinds_of_row_in_an_unlisted_language_are_asked_about(save, header):
    path = save(*log(header, "10.50,Greitt", "10.50,Ogilt"))
    with pytest.raises(QuestionError, match="'Ogilt' in 'Sta"):
        total(path)
    assert total(path, status_means="Ogilt=cancelled") == 315
