"""The verdict and the choice of k, on data whose truth is known."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine, make_blobs, make_circles, make_moons

import covey
from benchmarks.populations import awkward_shapes, round_groups
from covey.options import Options
from covey.progress import listening
from covey.segmentation.fitting.fit import FitInput, FixedKCost
from covey.segmentation.fitting.methods import by_auto, natural_groups_in
from covey.segmentation.fitting.segments import fit_segments
from covey.segmentation.fitting.verdict import judge
from covey.segmentation.policies import TABLE
from covey.validation.agreement import adjusted_rand_index
from tests.examples import as_customers, stability, unscaled

FIFTEEN = [(2, 10), (2, 6), (11, 11), (6, 9), (6, 4), (1, 2), (5, 10), (4, 9), (10, 12), (7, 5)]
FIFTEEN += [(9, 11), (4, 6), (3, 10), (3, 8), (6, 11)]
BLOBS, BLOB_LABELS = make_blobs(n_samples=300, centers=3, cluster_std=1.0, random_state=42)


def standard(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def test_fifteen_points_follow_the_silhouette_and_are_too_few_to_judge():
    found = unscaled(FIFTEEN)
    assert (found.members.k, found.model.verdict.kind) == (4, "undetermined")


def test_three_blobs_are_natural_and_stable():
    found = unscaled(BLOBS)
    assert (
        found.model.method,
        found.members.k,
        found.diagnostics.elbow,
        found.model.verdict.kind,
    ) == ("kmeans", 3, 3, "natural")
    assert adjusted_rand_index(found.labels, BLOB_LABELS) == 1
    assert stability(found).min() > 0.99
    assert found.silhouettes.mean() == pytest.approx(0.848, abs=1e-3)


def test_wine_keeps_kmeans():
    X, varieties = load_wine(return_X_y=True)
    found = unscaled(standard(X))
    assert (found.model.method, found.members.k) == ("kmeans", 3)
    assert adjusted_rand_index(found.labels, varieties) == pytest.approx(0.897, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("X", "truth"),
    [
        make_moons(300, noise=0.05, random_state=42),
        make_blobs([300, 30], centers=[(0, 0), (6, 0)], cluster_std=[1.5, 0.4], random_state=42),
    ],
    ids=["moons", "unequal pair"],
)
def test_auto_leaves_kmeans_where_it_is_wrong_and_says_why(X, truth, seed):
    found = unscaled(standard(X), seed=seed)
    assert found.model.verdict.kind == "natural"
    assert adjusted_rand_index(found.labels, truth) >= 0.95
    assert any("k-means cuts across" in decision.reason for decision in found.decisions)


@pytest.mark.parametrize("name", ["two rings", "two spirals", "zigzags in noise", "face"])
def test_awkward_shapes_are_found(name):
    X, truth = next((X, truth) for shape, X, truth in awkward_shapes() if shape == name)
    labels = unscaled(standard(X)).labels
    assert adjusted_rand_index(labels[truth >= 0], truth[truth >= 0]) >= 0.95


@pytest.mark.parametrize("name", ["two spirals", "small rings"])
def test_thin_shapes_side_by_side_are_repeatable(name):
    X = next(X for shape, X, _ in awkward_shapes(100) if shape == name)
    assert unscaled(standard(X)).model.verdict.kind == "natural"


def test_crossing_groups_are_natural_and_repeatable():
    X = np.random.default_rng(0).normal(0, [3, 0.3], (600, 2))
    X[300:] = X[300:, ::-1]
    result = covey.segment(X @ [[1, 1], [-1, 1]])
    assert (result.verdict, result.method, result.k) == ("natural", "mixture", 2)


def test_forced_kmeans_on_moons_is_not_called_natural():
    found = unscaled(make_moons(300, noise=0.05, random_state=42)[0], method="kmeans", k=2)
    assert found.model.verdict.kind != "natural"
    assert "do not follow" in found.diagnostics.evidence[0]


def test_customers_always_get_kmeans():
    fit = fit_segments(*as_customers(make_moons(300, noise=0.05, random_state=42)[0]))
    assert fit.method == "kmeans"
    assert 3 <= fit.k <= 7


def test_an_even_cloud_gets_repeatable_slices_and_a_round_one_in_many_columns_none():
    rng = np.random.default_rng(0)
    assert unscaled(rng.uniform(size=(1000, 2))).model.verdict.kind == "constructed"
    assert unscaled(rng.normal(size=(200, 10)), k=4).model.verdict.kind == "unstable"


def test_indicator_columns_are_no_evidence():
    rng = np.random.default_rng(0)
    kinds = rng.choice(list("abc"), 300)
    table = pl.DataFrame({"x": rng.normal(0, 0.05, 300), "kind": kinds})
    for source in (table, table.drop("x")):
        result = covey.segment(source, scale=False)
        assert (result.k, result.verdict) == (3, "constructed")


@pytest.mark.parametrize(("k", "columns", "rows"), [(2, 50, 300), (20, 2, 300), (20, 50, 300)])
def test_round_groups_get_the_right_k(k, columns, rows):
    X, truth = round_groups(np.random.default_rng(0), k, columns, rows)
    found = unscaled(standard(X))
    assert (found.model.method, found.members.k, found.model.verdict.kind) == (
        "kmeans",
        k,
        "natural",
    )
    assert adjusted_rand_index(found.labels, truth) > 0.99


def test_groups_in_two_columns_are_found_among_idle_ones_and_in_new_rows():
    rng = np.random.default_rng(0)
    truth = np.arange(1200) % 6
    X = rng.normal(size=(1200, 20))
    X[:, :2] += 9 * np.column_stack(np.divmod(truth, 3))
    X = standard(X)
    found = unscaled(X[:600])
    assert (found.members.k, found.model.verdict.kind) == (6, "natural")
    assert adjusted_rand_index(found.model.assigner.assign(X[600:]), truth[600:]) > 0.99


def test_a_log_on_a_price_list_tries_few_ks():
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(1500, 2)) + rng.normal(0, 0.02, (1500, 2))
    updates = []
    with listening(updates.append):
        fit = fit_segments(*as_customers(standard(X)))
    assert 3 <= fit.k <= 7
    assert sum(update.text.startswith("Trying") for update in updates) <= 12


def test_a_small_group_survives_the_sampling():
    X = np.random.default_rng(0).normal(size=(60_000, 2))
    X[:330] = X[:330] / 4 + 9
    found = unscaled(X)
    assert np.bincount(found.labels).tolist() == [59_670, 330]
    assert found.model.verdict.kind == "natural"
    assert not found.outliers[:330].any()


def test_a_given_range_is_obeyed_with_a_word_on_widening_it():
    X, _ = round_groups(np.random.default_rng(0), 9, 2, 450)
    found = unscaled(X, k_range=(2, 5))
    assert [candidate.k for candidate in found.diagnostics.candidates] == [2, 3, 4, 5]
    assert "k_range" in " ".join([*found.diagnostics.evidence, *map(str, found.decisions)])
    assert "9 " in found.diagnostics.evidence[0]


def test_the_range_is_capped_on_few_rows():
    found = unscaled(FIFTEEN[:6])
    assert [candidate.k for candidate in found.diagnostics.candidates] == [2, 3, 4, 5]
    assert "only 6 rows" in str(found.diagnostics.decisions[0])


def test_a_fixed_k_is_obeyed_and_costed():
    found = unscaled(BLOBS, k=5)
    cost = found.diagnostics.cost
    assert (found.members.k, cost.preferred_k) == (5, 3)
    assert found.model.verdict.kind != "natural"
    assert cost.silhouettes[0] < cost.silhouettes[1] == pytest.approx(0.848, abs=1e-3)
    assert cost.stabilities[0] == stability(found).min() < cost.stabilities[1]
    assert sum(len(parts) - 1 for parts in cost.splits) == 2
    for parts in cost.splits:
        assert len(set(BLOB_LABELS[np.isin(found.labels, parts)])) == 1
    assert "would have made 3" in cost.sentence
    assert unscaled(BLOBS, k=3).diagnostics.cost is None


def test_too_few_segments_name_the_one_that_joins_groups():
    found = unscaled(BLOBS, k=2)
    assert (found.diagnostics.cost.merged, found.diagnostics.cost.splits) == ((0,), ())


@pytest.mark.parametrize("name", ["online_retail_full.parquet", "CDNOW_master.txt"])
def test_real_customers_get_stable_segments(data, name):
    summary = covey.segment(data / "logs" / name).summary
    assert 3 <= summary["k"] <= 7
    assert min(segment["stability"] for segment in summary["segments"]) >= 0.75
    assert min(segment["size"] for segment in summary["segments"]) >= summary["rows"] / 100


@pytest.mark.parametrize(
    ("centres", "sizes", "seed"),
    [
        (6.37 * np.eye(50)[:7], 43, 0),
        (6.37 * np.eye(50)[:7], 43, 3),
        (6.37 * np.eye(30)[:3], [500, 60, 20], 0),
        (np.array([[0, 0], [5, 0], [10, 0]]), 200, 1),
    ],
    ids=["none invented", "none merged", "unequal sizes", "close together"],
)
def test_idle_columns_do_not_change_the_number_of_groups(centres, sizes, seed):
    rows = np.repeat(centres, sizes, axis=0)
    result = covey.segment(rows + np.random.default_rng(seed).normal(size=rows.shape))
    assert (result.verdict, result.k) == ("natural", len(centres))


def test_a_cost_too_small_to_show_is_not_given_as_a_difference():
    cost = FixedKCost(3, 2, (0.341, 0.344), (0.5, 0.9), splits=((0, 2),), merged=())
    assert cost.sentence == (
        "Covey would have made 2 segments. "
        "With 3, the silhouette is 0.34 either way, and the "
        "lowest stability 0.50 instead of 0.90. With 2, segments 0 and 2 would be one."
    )


def test_yes_no_columns_are_not_called_a_continuum():
    X = np.repeat([[0.0, 1.0], [1.0, 0.0]], 50, axis=0)
    verdict = unscaled(X).model.verdict
    assert verdict.kind == "constructed"
    assert "continuum" not in verdict.sentence


@pytest.mark.parametrize(
    ("rows", "noise", "seed"), [(500, 0.05, 1), (500, 0.05, 3), (800, 0.06, 2)]
)
def test_rings_are_not_cut_into_wedges(rows, noise, seed):
    X, rings = make_circles(rows, noise=noise, factor=0.5, random_state=seed)
    result = covey.segment(X)
    assert (result.verdict, result.k) == ("natural", 2)
    assert adjusted_rand_index(result.labels, rings) > 0.95


def test_two_clouds_that_a_yes_no_column_parts_are_not_called_a_continuum():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(0, 0.1, (400, 2)), np.arange(400) % 2])
    verdict = unscaled(X, k=2).model.verdict
    assert verdict.kind == "constructed"
    assert "yes-no columns part" in verdict.sentence


def test_unstable_segments_are_not_called_natural():
    given = FitInput(BLOBS, Options(), TABLE, natural_groups_in(BLOBS, TABLE, Options()), 2)
    assert judge(given, BLOB_LABELS, np.array([1, 1, 0.9]))[0].kind == "natural"
    assert judge(given, BLOB_LABELS, np.array([1, 1, 0.24]))[0].kind == "unstable"


def test_auto_keeps_kmeans_where_no_method_can_follow_the_natural_groups():
    moons = standard(make_moons(300, noise=0.05, random_state=42)[0])
    unrelated = np.random.default_rng(0).uniform(size=moons.shape)
    given = FitInput(unrelated, Options(), TABLE, natural_groups_in(moons, TABLE, Options()), 2)
    assert given.natural_k == 2
    assert by_auto(given).method == "kmeans"
