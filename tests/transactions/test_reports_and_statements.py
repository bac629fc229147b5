"""Reports in groups or with remarks, and statements that tell of refunds in several ways."""

import pytest
from log_data import HEADER, customers_of, early, figures

from covey.errors import ColumnError, FileError

BY_CUSTOMER = """\
Sales by Customer Detail,,,,,,
All Dates,,,,,,

,Transaction date,Transaction type,Num,Memo/Description,Quantity,Amount
Ann Lee,,,,,,
,01/15/2024,Invoice,1,Plan 1,1,"1,000.00"
,02/15/2024,Credit Memo,2,Plan 1,-1,-200.00
Total for Ann Lee,,,,,0,$800.00
Total Sports,,,,,,
Shop,,,,,,
,01/16/2024,Invoice,3,Plan 2,1,30.00
Total for Shop,,,,,1,$30.00
,01/17/2024,Sales Receipt,4,Plan 1,1,5.00
Total for Total Sports with sub-customers,,,,,2,$35.00
Bo Kim,,,,,,
,03/20/2024,Invoice,5,Plan 2,2,60.00
Total for Bo Kim,,,,,2,$60.00
TOTAL,,,,,4,$895.00
"""


def test_a_heading_names_the_customer_of_the_rows_below_it(save):
    assert figures(save(BY_CUSTOMER)) == {
        "Ann Lee": (1, 800),
        "Bo Kim": (1, 60),
        "Total Sports": (1, 5),
        "Total Sports:Shop": (1, 30),
    }


def test_each_group_ends_at_its_own_total(save):
    assert "Bo Kim" in figures(save(BY_CUSTOMER.replace("Ann Lee", "Lunch with Subway")))
    with pytest.raises(FileError, match=r"'Ann Lee' .* has no row of totals"):
        figures(save(BY_CUSTOMER.replace("Total for Ann Lee,,,,,0,$800.00\n", "")))


def test_neither_other_headings_nor_descriptions_pass_for_customers(save):
    with pytest.raises(ColumnError, match="No column looks like the customer"):
        figures(save(BY_CUSTOMER.replace("by Customer", "by Product")))


def test_a_count_of_records_at_the_end_is_no_row(save):
    header = HEADER + ",item,size,colour,shop"
    rows = early("{order},C{customer},{day},10,Cup,S,Red,North")
    path = save(header, *rows, "", "300,record(s) downloaded,", "Seller ID : cups")
    assert figures(path)["C1"] == (10, 100)


def test_an_overdue_invoice_is_a_sale_and_the_run_says_so(save):
    rows = [*early("{order},C{customer},{day},10,paid"), "900,C1,2024-11-01,7,past_due"]
    customers = customers_of(save("invoice_id,customer_id,date,amount,status", *rows))
    assert customers.rfm["monetary"].sum() == 3_007
    assert any("1 row with 'past_due'" in each.choice for each in customers.decisions)


def test_a_date_of_refund_is_asked_about(save):
    rows = [*early("{order},C{customer},{day},10,"), "900,C1,2024-11-01,70,2024-11-09"]
    path = save(HEADER + ",Refund Date", *rows)
    with pytest.raises(ColumnError, match="Refund Date"):
        figures(path)
    assert figures(path, status_means="Refund Date:yes=refunded")["C1"] == (11, 100)


def test_a_date_of_refund_beside_a_status_that_says_so_is_no_question(save):
    rows = [
        *early("{order},C{customer},{day},10,paid,"),
        "900,C1,2024-11-01,70,refunded,2024-11-09",
    ]
    assert figures(save(HEADER + ",status,refunded_at", *rows))["C1"] == (11, 100)


def test_full_refunds_count_beside_a_column_of_partial_ones(save):
    rows = [*early("{order},C{customer},{day},10,0,0"), "900,C1,2024-11-01,70,1,0"]
    path = save(HEADER + ",Refunded?,Partial Refund ($)", *rows, "901,C1,2024-11-01,9,1,4")
    assert figures(path)["C1"] == (12, 105)


@pytest.mark.parametrize(("header", "spend"), [("주문상태", 100), ("Transaction type", 30)])
def test_a_return_undoes_its_order_as_a_status_and_another_as_a_type(save, header, spend):
    rows = [*early("{order},C{customer},{day},10,완료"), "900,C1,2024-11-01,70,반품"]
    assert figures(save(f"{HEADER},{header}", *rows))["C1"][1] == spend


def test_an_orders_refund_on_its_first_line_covers_the_other_marked_lines(save):
    rows = early("{order},C{customer},{day},10,paid,0")
    rows += ["900,C1,2024-11-01,70,refunded,90", "900,C1,2024-11-01,20,refunded,"]
    assert figures(save(HEADER + ",status,refund", *rows))["C1"] == (11, 100)


@pytest.mark.parametrize(
    ("usual", "other", "cause"),
    [
        ("25/03/2024,10", "03/26/2024,10", "Correct that cell"),
        ('2024-03-25,"1,234.50"', '2024-03-25,"12,50"\n2,C1,2024-03-25,1.234', "write it one way"),
    ],
)
def test_many_small_files_in_two_spellings_are_refused(tmp_path, usual, other, cause):
    for at in range(60):
        (tmp_path / f"{at}.csv").write_text(f"{HEADER}\n{at},C1,{other if at == 30 else usual}\n")
    with pytest.raises(ColumnError, match=cause):
        figures(tmp_path)


def test_one_answer_covers_both_ways_to_write_an_accent(save):
    rows = [*early("{order},C{customer},{day},10,paid"), "900,C1,2024-11-01,70,gel\u00e9"]
    path = save(HEADER + ",status", *rows, "901,C1,2024-11-01,90,gele\u0301")
    assert figures(path, status_means="gel\u00e9=cancelled")["C1"] == (10, 100)


def test_a_second_column_of_discounts_is_never_left_out_silently(save):
    header = "order_id,customer_id,date,unit_price,discount_amount,member_discount"
    rows = ["900,C1,2024-11-01,70,0,7.25"] * 5 + early("{order},C{customer},{day},10,1.25,0")
    with pytest.raises(ColumnError, match="all hold discounts"):
        figures(save(header, *rows))
