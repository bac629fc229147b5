"""Oddities put into clean logs, at any position, give the clean totals or a question about them."""

import datetime as dt
import random

import polars as pl
import pytest

import covey
from covey.errors import QuestionError
from covey.tables import parts
from covey.transactions import scan

ROWS = 400


def clean_log(rng):
    days = sorted(dt.date(2023, 1, 1) + dt.timedelta(rng.randrange(500)) for _ in range(ROWS))
    return [
        {
            "order_id": str(5000 + at),
            "customer_id": f"{rng.randrange(100, 160):05}",
            "order_date": str(day),
            "amount": rng.randrange(500, 20_000) / 100,
        }
        for at, day in enumerate(days)
    ]


def extra_rows(column, usual, odd):
    """Return an oddity that adds rows which are no sales, and marks them in a column."""

    def apply(rows, start, end):
        added = [row | {"order_id": "9" + row["order_id"], column: odd} for row in rows[start:end]]
        rows = [row | {column: usual} for row in rows]
        return rows[:end] + added + rows[end:]

    return apply


def rewritten(usual, odd):
    """Return an oddity that writes the rows of a stretch in another way."""

    def apply(rows, start, end):
        return [row | (odd if start <= at < end else usual)(row) for at, row in enumerate(rows)]

    return apply


def unchanged(row):
    return {}


def priced(share):
    return lambda row: {
        "amount": None,
        "unit_price": row["amount"] / (1 - share),
        "discount": share,
    }


def with_address(row):
    return {"email": f"{row['customer_id']}@example.com"}


def in_two_lines(rows, start, end):
    again = [row | {"item": "lid"} for row in rows[start:end]]
    return [row | {"item": "cup"} for row in rows] + again


# Each oddity, and what a question about it must name.
ODDITIES = {
    "cancelled": (extra_rows("type", "order", "cancelled"), None),
    "unpaid": (extra_rows("status", "completed", "unpaid"), None),
    "drafts": (extra_rows("status", "paid", "draft"), None),
    "tests": (extra_rows("is_test", "0", "1"), None),
    "a paid flag": (extra_rows("paid", "yes", "no"), None),
    "memos": (extra_rows("impact", None, "Memo"), None),
    "codes": (extra_rows("status", "ok", "ZX"), "ZX"),
    "directions": (extra_rows("movement", "debit", "credit"), "movement"),
    "placeholder dates": (
        lambda rows, start, end: rows + [r | {"order_date": "1900-01-01"} for r in rows[start:end]],
        "1900-01-01",
    ),
    "discounts": (rewritten(priced(0), priced(0.2)), None),
    "lost zeros": (
        rewritten(unchanged, lambda row: {"customer_id": row["customer_id"].lstrip("0")}),
        "customer_id",
    ),
    "letter case": (
        rewritten(
            lambda row: {"customer_id": "AB" + row["customer_id"]},
            lambda row: {"customer_id": "ab" + row["customer_id"]},
        ),
        None,
    ),
    "odd spaces": (
        rewritten(
            lambda row: {"customer_id": "Firm " + row["customer_id"]},
            lambda row: {"customer_id": "Firm\u00a0 " + row["customer_id"]},
        ),
        None,
    ),
    "missing ids": (
        rewritten(with_address, lambda row: with_address(row) | {"customer_id": None}),
        None,
    ),
    "a mistyped year": (
        lambda rows, start, end: [
            *rows[:end],
            rows[start] | {"order_date": "2032-05-01"},
            *rows[end:],
        ],
        "2032-05-01",
    ),
    "a pasted export": (lambda rows, start, end: rows[:end] + rows[start:], "order_id"),
    "a repeated total": (in_two_lines, "amount"),
}


def outcome(rows, path):
    """Return the log's customers, orders and spend, or the text of its questions."""
    frame = pl.DataFrame(rows, infer_schema_length=None)
    frame.select(column for column in frame if column.count()).write_csv(path)
    try:
        rfm = covey.rfm(path)
    except QuestionError as error:
        return " ".join(question.text for question in error.questions)
    return rfm.height, rfm["frequency"].sum(), round(rfm["monetary"].sum(), 2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ODDITIES)
def test_an_oddity_at_any_position(tmp_path, monkeypatch, name, seed):
    monkeypatch.setattr(parts, "_SAMPLE_BYTES", 1_500)
    monkeypatch.setattr(scan.ThreadExecutor, "block_bytes", 6_000)
    rng, (oddity, cause) = random.Random(f"{name} {seed}"), ODDITIES[name]
    rows, start = clean_log(rng), rng.randrange(ROWS - 60)
    spend = round(sum(row["amount"] for row in rows), 2)
    clean = len({row["customer_id"] for row in rows}), ROWS, spend
    odd = oddity(rows, start, start + rng.randrange(10, 60))
    found = outcome(odd, tmp_path / "log.csv")
    assert found == clean or (cause and isinstance(found, str) and cause in found)
    rng.shuffle(odd)
    assert outcome(odd, tmp_path / "log.csv") == found
