"""A join gives what the flat log gives: no money multiplied, and no row lost unsaid."""

import pickle
import shlex
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import covey
from covey.cli.commands import app
from covey.errors import ColumnError, FileError, OptionError, QuestionError
from covey.options import Options
from covey.report.page import repeat_command
from covey.tables import open_table
from covey.transactions.synthetic import synthetic_log
from tests.databases import to_sqlite
from tests.examples import kept, said, shoppers

CASE = Path(__file__).parent / "orders_and_lines"


def lines_of(orders):
    """One to three lines for each order, in no order. Their values are not the orders' totals."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(np.repeat(orders["order_id"], rng.integers(1, 4, orders.height)))
    return pl.DataFrame(
        {
            "order_id": ids,
            "product_id": rng.integers(1, 30, len(ids)),
            "quantity": rng.integers(1, 5, len(ids)),
            "unit_price": rng.choice([4.99, 12.5, 30.0], len(ids)),
        }
    )


@pytest.fixture(scope="module")
def orders(log):
    return log.filter(pl.col("amount") > 0).unique("order_id", maintain_order=True)


@pytest.fixture(scope="module")
def lines(orders):
    return lines_of(orders)


@pytest.fixture(scope="module")
def people(orders):
    ids = orders["customer_id"].drop_nulls().unique(maintain_order=True)
    return ids.to_frame("id").with_columns(
        total=1000.5 + pl.int_range(pl.len()),
        status=pl.Series(np.resize(["active", "cancelled"], len(ids))),
        email=pl.format("{}@example.com", "id"),
    )


def write(folder, **frames):
    for name, frame in frames.items():
        frame.write_csv(folder / f"{name}.csv")
    return [folder / f"{name}.csv" for name in frames]


def joined(source, **options):
    with open_table(source, Options(**options)) as table:
        return table.collect(), "\n".join(map(str, table.decisions))


@pytest.mark.parametrize(
    "words",
    [
        "orders.csv --join lines.csv",
        "lines.csv --join orders.csv --on order_id",
        "lines.csv orders.csv",
        ".",
    ],
)
def test_orders_and_their_lines(words, monkeypatch):
    monkeypatch.chdir(CASE)
    done = CliRunner().invoke(app, ["rfm", *shlex.split(words)])
    found = pl.read_csv(done.stdout.encode())
    assert (found.height, found["frequency"].sum()) == (25, 100)
    assert found["monetary"].sum() == pytest.approx(30_690.65)


@pytest.mark.parametrize("name", ["amount", "order_total", "Total"])
@pytest.mark.parametrize("kept_columns", [2, 4])
def test_an_orders_total_counts_once_even_without_lines(orders, lines, name, kept_columns):
    orders = orders.rename({"amount": name})
    some = lines.filter(pl.col("order_id") % 10 > 0)[:, :kept_columns]
    assert_frame_equal(covey.rfm(orders, join=some), covey.rfm(orders))
    assert_frame_equal(covey.rfm(some, join=orders), covey.rfm(orders))


def test_exports_of_lines_that_overlap_do_not_change_the_totals(orders, lines, tmp_path):
    lines = lines.sort("order_id")
    paths = write(tmp_path, orders=orders, early=lines[:9000], late=lines[5000:])
    assert_frame_equal(covey.rfm(paths), covey.rfm(orders))


def test_a_row_of_totals_is_skipped_in_a_joined_table(tmp_path):
    (tmp_path / "a.csv").write_text("id,n\nx1,1\nx2,2\nx3,4\nx4,8\nTotal,15\n")
    more = pl.DataFrame({"id": ["x1", "x2", "x3", "x4"], "m": [5, 6, 7, 9]})
    assert joined(tmp_path / "a.csv", join=more)[0]["n"].to_list() == [1, 2, 4, 8]


def test_a_total_is_shared_by_the_lines_values():
    orders = pl.DataFrame({"order_id": [1, 2], "customer": ["a", "b"], "total": [100, 7]})
    lines = pl.DataFrame({"order_id": [1, 1, 3], "line_total": [60.0, 20.0, 5.0]})
    rows, told = joined(orders, join=lines)
    assert rows.select("order_id", "customer", "total").rows() == [
        (1, "a", 75),
        (1, "a", 25),
        (3, None, None),
        (2, "b", 7),
    ]
    assert told.count("Kept 1 row of") == 2


def test_a_log_of_several_blocks_is_joined_exactly(tmp_path):
    orders = synthetic_log(45_000).filter(pl.col("amount") > 0).unique("order_id")
    first, second = write(tmp_path, orders=orders, lines=lines_of(orders))
    assert_frame_equal(covey.rfm(first, join=second), covey.rfm(orders))
    with open_table(first, Options(join=second)) as table:
        blocks = list(table.parts[0].blocks())
        sent = pickle.loads(pickle.dumps(blocks[-1].portable()))
        assert len(blocks) > 1
        assert_frame_equal(sent.read(table.columns), blocks[-1].read(table.columns))


def test_a_customers_total_and_status_only_describe(orders, people, tmp_path):
    paths = write(tmp_path, orders=orders, customers=people, bare=orders.drop("amount"))
    for source in (paths[:2], paths[1::-1]):
        assert_frame_equal(covey.rfm(source), covey.rfm(orders))
    assert_frame_equal(covey.rfm(paths[1], join=paths[0]), covey.rfm(orders))
    assert_frame_equal(covey.rfm(paths[2], join=paths[1]), covey.rfm(paths[2]))
    assert "email" in covey.segment(paths[0], join=paths[1], k=4).assignments.columns
    with pytest.raises(ColumnError, match="would be counted once for each row"):
        covey.rfm(paths[0], join=paths[1], amount="total")


def test_prices_come_from_the_products_only_where_lines_have_none(orders, lines, tmp_path):
    products = pl.DataFrame({"id": range(1, 30)}).with_columns(
        price=pl.col("id") + 0.5, quantity=99
    )
    bare = orders.drop("amount")
    flat = lines.join(bare, on="order_id")
    write(tmp_path, orders=bare, products=products, lines=lines)
    assert_frame_equal(covey.rfm(tmp_path), covey.rfm(flat))
    write(tmp_path, lines=lines.drop("unit_price"))
    listed = flat.with_columns(unit_price=pl.col("product_id") + 0.5)
    assert_frame_equal(covey.rfm(tmp_path), covey.rfm(listed))


def test_a_key_with_two_rows_is_refused_unless_they_are_copies(orders, people):
    people = people.rename({"id": "customer_id"})
    assert_frame_equal(covey.rfm(orders, join=people.vstack(people[:3])), covey.rfm(orders))
    moved = people[-1:].with_columns(email=pl.lit("new@example.com"))
    with pytest.raises(ColumnError, match=f"several rows for '{moved[0, 0]}'"):
        covey.rfm(orders, join=people.vstack(moved))


def test_an_orders_discount_is_asked_about_and_taken_off_once(orders, lines):
    headers = orders.drop("amount").with_columns(discount=2)
    with pytest.raises(QuestionError, match="What is 'discount'"):
        covey.rfm(headers, join=lines)
    full = covey.rfm(headers, join=lines, discount="none")
    less = covey.rfm(headers, join=lines, discount_as="sum")
    assert (full["monetary"] - less["monetary"]).to_list() == pytest.approx(2 * full["frequency"])


def test_an_unclear_key_is_asked_for(lines):
    things = pl.DataFrame({"id": range(100_000), "colour": "red"})
    with pytest.raises(QuestionError, match=r"(?s)order_id=id.*product_id=id"):
        joined(lines, join=things)
    assert joined(lines, join=things, on="id=product_id")[0]["colour"].null_count() == 0
    with pytest.raises(ColumnError, match="not a column of both"):
        joined(lines, join=things, on="colour")
    with pytest.raises(OptionError, match="nothing is joined"):
        joined(lines, on="id")


def test_codes_are_found_by_their_values_and_matched_however_they_are_stored():
    left = pl.DataFrame({"who": ["A@x.org ", "b@x.org", "c@x.org"], "n": [7.0, 8.0, None]})
    right = pl.DataFrame({"login": ["b@x.org", "a@x.org", "z@x.org"], "m": ["8", "07", "7"]})
    rows, told = joined(left, join=right)
    assert rows["m"].to_list() == ["07", "8", None]
    assert "Kept 1 row" in told
    assert "Did not use 1 row" in told
    assert joined(left, join=right, on="n=m")[0]["login"].to_list() == ["z@x.org", "b@x.org", None]


def test_a_key_of_two_columns():
    left = pl.DataFrame({"shop": [1, 1, 2], "till": [1, 2, 1]})
    right = left.with_columns(size=pl.Series([5, 6, 7])).reverse()
    assert joined(left, join=right, on="shop,till")[0]["size"].to_list() == [5, 6, 7]


def test_keys_that_hardly_match_stop_the_run(orders, lines):
    with pytest.raises(ColumnError, match="No value of order_id"):
        covey.rfm(orders, join=lines.with_columns(pl.col("order_id") + 10**7))
    shifted = pl.col("order_id") + int(0.9 * orders.height)
    with pytest.raises(QuestionError, match="Confirm the key"):
        covey.rfm(orders, join=lines.with_columns(shifted))


def test_two_tables_of_the_same_people_sit_side_by_side(tmp_path):
    table = shoppers()
    paths = write(tmp_path, a=table[:, :2], b=table.drop("age").reverse())
    assert covey.segment(paths, k=3).labels.tolist() == covey.segment(table, k=3).labels.tolist()


def test_logs_with_the_same_roles_are_stacked(orders, tmp_path):
    paths = write(tmp_path, a=orders[:900], b=orders[900:].rename({"region": "note"}))
    assert_frame_equal(covey.rfm(paths), covey.rfm(orders))


@pytest.mark.parametrize("kind", ["sheet", "table"])
def test_a_sheet_or_table_is_joined_again_at_assign(orders, lines, kind, tmp_path):
    tables = {"orders": orders.drop("amount").rename({"order_id": "id"}), "items": lines}
    path = tmp_path / "shop"
    if kind == "table":
        to_sqlite(path, **tables)
    else:
        with xlsxwriter.Workbook(path) as book:
            for name, frame in tables.items():
                frame.write_excel(book, name)
    result = covey.segment(path, join="items", k=4, **{kind: "orders"})
    spent = (lines["quantity"] * lines["unit_price"]).sum()
    assert 0.9 * spent < result.assignments["monetary"].sum() <= spent + 0.01
    again = covey.assign(kept(result, tmp_path / "run"), path)
    assert again.labels.tolist() == result.labels.tolist()
    with pytest.raises(FileError, match=f"no file or {kind} 'itmes'"):
        covey.rfm(path, join="itmes", **{kind: "orders"})


def test_assign_asks_for_a_joined_file_that_it_needs(orders, lines, people, tmp_path):
    bare, items, whole = write(tmp_path, bare=orders.drop("amount"), lines=lines, whole=orders)
    run = kept(covey.segment(bare, join=items, k=4), tmp_path / "a")
    with pytest.raises(ColumnError, match=r"'lines.csv'.*`join`"):
        covey.assign(run, bare)
    result = covey.segment(whole, join=[items, people.rename({"id": "customer_id"})], k=4)
    assert "Did not join lines.csv" in said(covey.assign(kept(result, tmp_path / "b"), whole))
    assert repeat_command(result.segmentation.request).endswith(f"--join {items} --join FILE")


def test_a_total_under_an_odd_name_still_counts_once_at_assign(orders, lines, tmp_path):
    orders = orders.rename({"amount": "xq"})
    result = covey.segment(orders, join=lines, amount="xq", k=4)
    again = covey.assign(kept(result, tmp_path / "run"), orders, join=lines)
    assert again.assignments["monetary"].sum() == pytest.approx(
        covey.rfm(orders, amount="xq")["monetary"].sum()
    )


def test_no_output_replaces_a_joined_file(orders, tmp_path):
    earlier = covey.rfm(orders)
    first, second = write(tmp_path, orders=orders, rfm=earlier)
    words = ["rfm", str(first), "--join", str(second), "--out", str(second), "--force"]
    assert CliRunner().invoke(app, words).exit_code == 2


@pytest.fixture(scope="module")
def numbered_shop():
    """Tables that all call their key `id` and count it from 1, so that any two keys match."""
    rng = np.random.default_rng(0)
    days = pl.Series(rng.integers(19_000, 19_300, 200)).cast(pl.Date)
    ids = np.arange(1, 201)
    return {
        "sales": pl.DataFrame({"id": ids, "user_id": rng.integers(1, 31, 200), "date": days}),
        "products": pl.DataFrame({"id": ids[:30], "price": ids[:30] + 0.5}),
        "accounts": pl.DataFrame({"id": ids[:30], "plan": "free"}),
        "items": pl.DataFrame({"id": ids, "order_id": ids[::-1], "product_id": ids % 30 + 1}),
    }


@pytest.mark.parametrize("names", [*permutations(["products", "accounts", "items"])], ids="-".join)
def test_tables_may_be_named_in_any_order(numbered_shop, names, tmp_path):
    paths = dict(zip(numbered_shop, write(tmp_path, **numbered_shop), strict=True))
    others = [paths[name] for name in names]
    rows, _ = joined(paths["sales"], join=others, on=["user_id=accounts.id", "id=order_id"])
    assert (rows["price"] == rows["product_id"] + 0.5).all()
    assert (rows["product_id"] == (201 - rows["id"]) % 30 + 1).all()
    with pytest.raises(ColumnError, match=r"several tables.*user_id=accounts\.id"):
        joined(paths["sales"], join=others, on="user_id=id")


def test_the_answer_about_one_key_is_not_taken_for_another(numbered_shop):
    sales, products, accounts, items = numbered_shop.values()
    options = {"join": [products, accounts, items]}
    for wanted in ("product_id", "user_id"):
        with pytest.raises(QuestionError) as asked:
            joined(sales, **options)
        [question] = asked.value.questions
        options |= next(a.options for a in question.answers if wanted in a.options["on"][-1])
    rows, _ = joined(sales, **options)
    assert (rows["price"] == rows["product_id"] + 0.5).all()


def test_the_table_with_repeated_keys_is_the_one_blamed(orders, lines, tmp_path):
    payments = pl.DataFrame({"order_id": orders["order_id"][[0, 0, 1]], "card": ["a", "b", "a"]})
    first, *others = write(tmp_path, orders=orders, lines=lines, payments=payments)
    with pytest.raises(ColumnError, match=r"payments\.csv has several rows"):
        covey.rfm(first, join=others)
