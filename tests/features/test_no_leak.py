"""What must stay out of report.html, summary.json and model.json. All people here are made up."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.errors import ColumnError, ModelError
from covey.features.matrix import prepare
from covey.features.privacy import common_levels, is_contact, is_personal
from tests.examples import SHOP, kept, orders, said, shoppers

CASES = Path(__file__).with_name("cases")


def shared_text(result, folder):
    run = result.save(folder)
    files = ("report.html", "summary.json", "model.json")
    return "".join((run / name).read_text(encoding="utf-8") for name in files)


def column(values, header="field"):
    return pl.Series(header, (values.split("|") if isinstance(values, str) else values) * 5)


@pytest.mark.parametrize(
    "values",
    [
        "Carla Diaz|Mona Xu|Olga Young",
        "DIAZ, CARLA|XU, MONA|YOUNG, OLGA",
        "Jürgen Müller|Sabine Köhler|Uwe Schäfer",
        "Nguyễn Văn An|Trần Thị Bình|Lê Minh Châu",
        "Иван Петров|Ольга Смирнова|Анна Волкова",
        "王伟|李秀英|张敏",
        "佐藤 太郎|鈴木花子|高橋一郎",
        "김민준|이서연|박지호",
        "web|store|Referred by Farah Haddad",
        "Google|Facebook|Friend|Instagram|John Smith",
        "Priya|Ahmed|Giulia|Stephen",
        "Smith|Brown|Baker|Miller|Jones",
        "Jackson|Wilson|Taylor|Anderson",
        "J. Smith|M. Brown|K. White",
        "Иванов И.И.|Петрова А.С.|Орлова Е.В.",
        "Rose Cottage, Mill Lane|The Old Rectory, Church Road|Oak Barn, Farm Lane",
        "Tom|Bill|Sue|Mark",
        "Nguyễn|Trần|Lê|Phạm",
        "欧阳娜娜|司马光|诸葛亮",
        "長谷川誠|佐々木希|五十嵐健太",
        "ヤマダ タロウ|スズキ ハナコ|サトウ ケン",
        "Dlouhá 12, Praha|Kossuth 4, Pécs|Rynek 7, Kraków",
        "Storgata 3|Vodičkova 18|Damrak 70",
        "Rose Cottage, Little Snoring, NR21 0AA|The Old Rectory, Bray, SL6 2AB",
        "none|a@example.com|unknown",
        "+14155550100|+14155550101",
        "(415) 555-0100|415-555-0101 x12|n/a",
        "06 39 98 12 34|06 39 98 56 78",
        [4155550100 + 7 * i for i in range(20)],
        "12 High Street|7 Mill Lane",
        "Hauptstraße 5|Lindenweg 12a",
        "4 rue des Lilas|Calle Mayor 9",
        "東京都港区芝公園4丁目2-8|大阪市北区梅田3-1-1",
    ],
)
def test_contacts_are_known_by_their_values(values):
    assert is_contact(column(values))
    assert is_personal(column(values))


@pytest.mark.parametrize("values", ["cdiaz|jtanaka|mgupta", "@a_1|@b_2", "192.0.2.1|192.0.2.7"])
def test_logins_are_personal(values):
    assert is_personal(column(values))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("Sales rep", "Zwirblat|Oquendale|Xhelvaj"),
        ("Account manager", "Cook|Fox|Lamb"),
        ("Handled by", "zq41|kvw7|pxt9"),
        ("Region", "Carla Diaz|Mona Xu|Olga Young"),
    ],
)
def test_a_header_adds_evidence_but_hides_no_full_name(header, values):
    assert is_personal(column(values, header))


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("field", "Charlotte|Austin|Virginia|Florence|Sydney|San Diego"),
        ("field", "北京|上海|广州|江苏省"),
        ("field", "Gold|Silver|Rose|Amber|Brown"),
        ("field", "Long|Short"),
        ("field", "King|Queen|Twin"),
        ("field", "Young|Senior"),
        ("field", "April|May|June"),
        ("field", "Nike|Adidas|Puma|Hugo Boss"),
        ("Brand", "Calvin Klein|Ralph Lauren|Hugo Boss"),
        ("field", "10000-19999|20000-29999"),
        ("field", "2023-2024|2024-2025"),
        ("field", "12 months contract|24 months contract"),
        ("field", "1st class|3rd class"),
        ("field", "Ford|Toyota|Honda|Suzuki|Mazda"),
        ("field", "Thời trang|Điện tử|Gia dụng|Mỹ phẩm"),
        ("field", "Store 12|Zone 3|Area 7|Floor 2"),
        ("field", "iPhone 15|Pixel 8|Xperia 5"),
        ("island", "Biscoe|Dream|Torgersen"),
        ("Manager", "Yes|No"),
        ("Sales rep", "Internal|External|None"),
        ("Customer", "New|Returning"),
        ("Phone", "Yes|No"),
        ("Phone", "iPhone 15|Pixel 8|Galaxy S24"),
        ("field", [1_700_000_000 + 86_401 * i for i in range(20)]),
        ("field", [350_000_000 + 1_000 * i for i in range(20)]),
    ],
)
def test_products_brands_places_and_quantities_are_not_personal(header, values):
    assert not is_personal(column(values, header))


def test_only_common_and_impersonal_levels_may_be_shown():
    assert common_levels(pl.Series(["UK"] * 6 + ["Peru"] * 5 + ["Fiji"] * 4)).to_list() == [
        "UK",
        "Peru",
    ]
    assert common_levels(column("a@example.com|b@example.com")).is_empty()


@pytest.mark.parametrize("name", ["people.csv", "people_bill_to.csv", "people_login.csv"])
def test_no_person_rare_level_or_real_row_is_shared(name, tmp_path):
    frame = pl.read_csv(CASES / name, schema_overrides={"phone": pl.String})
    result = covey.segment(CASES / name, k=3)
    text = shared_text(result, tmp_path / "run")
    for own in frame.select(pl.col(pl.String)):
        for value, rows in own.value_counts().rows():
            usable = own.name in ("city", "condition") and rows >= 5
            assert (value in text) == usable, value
    for segment in result.summary["segments"]:
        assert all(frame.filter(**member).is_empty() for member in segment["typical"])


def test_a_personal_column_is_refused_as_a_feature_and_masked_as_a_comparison():
    with pytest.raises(ColumnError, match="cannot be a feature"):
        covey.segment(CASES / "people_login.csv", columns=["Login", "cost"])
    result = covey.segment(CASES / "people_login.csv", k=3, compare="Login")
    assert result.summary["compare"]["groups"][0] == "Person 1"
    assert "@" not in json.dumps(result.summary)


def test_rare_groups_of_a_comparison_are_pooled():
    frame = shoppers()
    frame[0, "truth"] = "one of a kind"
    groups = covey.segment(frame, k=3, compare="truth").summary["compare"]["groups"]
    assert groups == ["a", "b", "c", "(others)"]


def test_a_model_holds_no_value_of_one_row(tmp_path):
    spend = np.random.default_rng(0).lognormal(5, 1.5, 301).round(4)
    frame = pl.DataFrame({"spend": spend, "level": np.r_[np.log(spend[1:]), 900.5].round(6)})
    model = (kept(covey.segment(frame, k=3), tmp_path / "run") / "model.json").read_text()
    stored = []
    json.loads(model, parse_float=lambda text: stored.append(float(text)))
    assert not np.isin(frame.to_numpy(), stored).any()


@pytest.mark.parametrize("method", ["kmeans", "hierarchical", "mixture"])
def test_a_segment_of_one_row_does_not_give_it_away(method, tmp_path):
    frame = pl.DataFrame({"pay": np.r_[10:16, 50:55, 98.765], "age": [30] * 6 + [70] * 5 + [49]})
    result = covey.segment(frame, k=3, method=method)
    assert [segment["size"] for segment in result.summary["segments"]] == [6, 5, 1]
    text = shared_text(result, tmp_path / "run")
    assert "98.765" not in text
    assert ">98.8<" not in text
    members = result.segmentation.members
    rule = json.loads((tmp_path / "run" / "model.json").read_text())["rule"]
    stored = np.array(rule.get("centres") or rule.get("means") or rule["points"])
    row = prepare(members.values, members.preparation)[-1]
    assert not np.isclose(stored, row, atol=1e-3).all(axis=1).any()
    assert np.array_equal(covey.assign(tmp_path / "run", frame).labels, result.labels)


def test_assign_names_only_common_unseen_levels_and_no_lone_row(tmp_path):
    frame = shoppers().drop("truth")
    run = kept(covey.segment(frame, k=3), tmp_path / "run")
    later = frame.with_columns(region=pl.Series(["Rockall"] + ["East"] * 599))
    assert "East" in said(covey.assign(run, later))
    assert "Rockall" not in said(covey.assign(run, later))
    assert str(frame["income"][0]) not in shared_text(covey.assign(run, later[0]), tmp_path / "one")


def test_the_money_of_a_few_customers_is_left_out(tmp_path):
    run = covey.segment(orders(*SHOP), columns="monetary", k=2)
    result = covey.assign(run, orders(*SHOP[1:4], ("whale", 2, 9, 10, 0, 77_777)))
    whales = result.summary["segments"][0]
    assert whales["size"] == 2
    assert (whales["revenue"], whales["revenue_share"], whales["expected_spend"]) == (None,) * 3
    spent = result.assignments.filter(segment=0)["monetary"].sum()
    assert f"{spent:,.0f}" not in shared_text(result, tmp_path / "run")


def test_people_in_a_model_of_the_first_release_reach_no_new_run(tmp_path):
    reps = {"a": "Carla Diaz", "b": "Mona Xu", "c": "Olga Young"}
    frame = shoppers().drop("region").rename({"truth": "desk"})
    coded = frame.with_columns(pl.col("desk") + "_code")
    first = covey.segment(coded, k=3)
    run = first.save(tmp_path / "run")
    for file in (run / "model.json", run / "assignments.csv"):
        text = file.read_text().replace(first.summary["segments"][0]["name"], "With carla diaz")
        for code, name in reps.items():
            text = text.replace(f"{code}_code", name)
        file.write_text(text)
    named = frame.with_columns(pl.col("desk").replace(reps).str.to_uppercase())
    assigned = covey.assign(run, named)
    later = {"assign": assigned, "like": covey.segment(named, like=run)}
    for job, result in later.items():
        assert "diaz" not in shared_text(result, tmp_path / job).lower()
    again = covey.assign(tmp_path / "assign", named)
    assert np.allclose(again.assignments["fit"], first.assignments["fit"], atol=1e-3)
    assert "Hid the values of 'desk'" in said(assigned)
    assert "Carla Diaz" in covey.sql(run, table="people").title()
    with pytest.raises(ModelError, match="first fitted in"):
        covey.sql(tmp_path / "assign", table="people")
