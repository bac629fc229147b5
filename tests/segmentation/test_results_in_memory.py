"""A result serves as its folder does, and labels the caller's own frame."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import covey
from covey.errors import ColumnError
from covey.transactions.synthetic import END, synthetic_log
from tests.examples import shoppers


def test_assign_takes_a_result_as_it_takes_its_folder(customers, next_month, tmp_path):
    later = covey.assign(customers, synthetic_log(1500, end=END + timedelta(31)))
    assert_frame_equal(later.assignments, next_month.assignments)
    assert_frame_equal(later.movers, next_month.movers)
    assert later.summary["outcome"] == next_month.summary["outcome"]
    assert "covey assign RUN FILE" in (later.save(tmp_path / "run") / "report.html").read_text()


@pytest.fixture(scope="module")
def numbered(log):
    """A log whose ids are text with leading zeros, and its segments."""
    log = log.with_columns(pl.col("customer_id").rank("dense").cast(pl.String).str.zfill(6))
    return log, covey.segment(log, k=4)


@pytest.mark.parametrize("kind", [str, float, "Int64", "category"])
def test_a_pandas_frame_keeps_its_rows_and_index(numbered, kind):
    log, result = numbered
    frame = log.to_pandas().sample(500, random_state=0).set_index("region", append=True)
    frame.iloc[0, frame.columns.get_loc("customer_id")] = None
    expected = frame["customer_id"].map(dict(result.assignments["customer", "segment"].rows()))
    ids = frame["customer_id"]
    frame["customer_id"] = (ids if kind in (str, "category") else ids.astype(float)).astype(kind)
    labelled = result.label(frame)
    pd.testing.assert_frame_equal(labelled.iloc[:, :-2], frame)
    pd.testing.assert_series_equal(labelled["segment"], expected.astype("Int64"), check_names=False)
    assert labelled["segment_name"].isna().tolist() == expected.isna().tolist()


def test_ids_may_be_an_index_or_have_another_name(numbered):
    _, result = numbered
    ids = result.assignments["customer"].cast(int)
    by_index = pd.DataFrame(index=pd.Index(ids.to_list(), name="customer")).assign(age=1)
    assert result.label(by_index)["segment"].tolist() == result.labels.tolist()
    renamed = pl.DataFrame({"who": ids, "segment": "mine"})
    labelled = result.label(renamed, on="who")
    assert labelled.columns == ["who", "segment_original", "segment", "segment_name"]
    assert labelled["segment_name"].to_list() == result.assignments["name"].to_list()
    assert result.label(renamed.to_arrow(), on="who").equals(labelled)
    assert result.label(renamed.lazy(), on="who").collect().equals(labelled)
    with pytest.raises(ColumnError, match="no column 'customer_id' for `on`"):
        result.label(renamed)
    with pytest.raises(ColumnError, match="No value of 'segment' is an id"):
        result.label(renamed, on="segment")


@pytest.mark.parametrize("dropped", [[], ["customer_id"]])
def test_a_table_is_labelled_in_any_order_with_or_without_ids(dropped):
    table, order = shoppers().drop(dropped), np.random.default_rng(0).permutation(600)
    result = covey.segment(table, k=3)
    assert result.label(table)["segment"].to_list() == result.labels.tolist()
    assert result.label(table[order])["segment"].to_list() == result.labels[order].tolist()
