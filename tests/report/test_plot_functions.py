import io

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import linkage

import covey
from covey.errors import OptionError
from covey.report.palette import segment_colour


def drawn(name, *source):
    ax = Figure().add_subplot()
    assert getattr(covey.plot, name)(*source, ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_the_elbow_shows_each_candidates_inertia(customers, blobs):
    points = drawn("elbow", customers).lines[0].get_xydata().tolist()
    assert points == [[c["k"], c["inertia"]] for c in customers.summary["candidates"]]
    choice = covey.choose_k(blobs("xy").to_numpy())
    for name, column in (("elbow", "inertia"), ("silhouette", "silhouette")):
        assert list(drawn(name, choice).lines[0].get_ydata()) == choice.table[column].to_list()


def test_two_features_are_mapped_in_the_users_units(blobs):
    table = blobs(["age", "income"]) * 100
    ax = drawn("clusters", covey.segment(table, k=3))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("age", "income")
    points = np.concatenate([points.get_offsets() for points in ax.collections])
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(table.to_numpy(), axis=0))


def test_more_features_are_projected_and_it_says_so(blobs, customers):
    assert "Projected" in drawn("clusters", covey.segment(blobs("xyz"), k=3)).get_title("left")
    assert drawn("clusters", customers).get_ylabel() == "Recent spend"  # Tiers need no projection.


@pytest.mark.parametrize("name", ["clusters", "silhouette"])
def test_a_segment_keeps_its_colour(customers, name):
    colours = {to_hex(part.get_facecolor()[0]) for part in drawn(name, customers).collections}
    assert colours == {segment_colour(s["colour"]) for s in customers.summary["segments"]}


def test_the_profile_shows_each_segments_means(customers):
    recency = [float(text) for text in texts(drawn("profile", customers))[:-4:4]]
    means = [s["numbers"]["recency"]["mean"] for s in customers.summary["segments"]]
    assert recency == pytest.approx(means, rel=0.01)


def test_the_migration_names_the_segments_and_the_newcomers(next_month):
    labels = texts(drawn("migration", next_month))
    assert "Joined the data" in labels
    assert f"0 · {next_month.summary['segments'][0]['name']}" in labels
    assert "0" in labels


def test_a_dendrogram_of_many_identical_rows_is_drawn(blobs):
    rows = np.vstack([np.zeros((1500, 2)), blobs("xy").to_numpy()])
    result = covey.segment(rows, k=3, method="hierarchical", linkage="single")
    assert len(drawn("dendrogram", result).collections[0].get_segments()) == 118


@pytest.mark.parametrize("name", ["clusters", "profile", "silhouette"])
def test_dollar_signs_are_not_maths(awkward, name):
    assert drawn(name, awkward[1]).has_data()


@pytest.mark.parametrize("name", ["dendrogram", "migration"])
def test_a_chart_without_its_data_says_how_to_get_it(customers, name):
    with pytest.raises(OptionError, match=r"hierarchical|assign"):
        drawn(name, customers)


@pytest.mark.parametrize("headers", ["x", "xy", "wxyz"])
def test_an_estimators_clusters_are_drawn_from_its_rows(blobs, headers):
    table = blobs(headers)
    model = covey.KMeans(3).fit(table)
    for labels in (model, model.labels_.tolist(), covey.choose_k(table.to_numpy())):
        ax = drawn("clusters", table, labels)
        assert [len(layer.get_offsets()) for layer in ax.collections] == [80] * 3
    assert ax.get_xlabel() == "x" or "Projected" in ax.get_title("left")


def test_the_silhouettes_of_labels_leave_noise_out(blobs):
    X, labels = blobs("xy").to_numpy(), np.array([0, 5, -1] * 80)
    fit = covey.silhouette_samples(X[labels >= 0], labels[labels >= 0])
    means = [f"{fit[start::2].mean():.2f}" for start in (0, 1)]
    assert texts(drawn("silhouette", X, labels)) == ["Cluster 0", means[0], "Cluster 5", means[1]]


def test_a_dendrogram_is_drawn_from_an_estimator_or_a_matrix(blobs):
    X = blobs("xy").to_numpy()
    matrix = linkage(X, "ward")
    for source in (matrix, covey.AgglomerativeClustering(3).fit(X)):
        ax = drawn("dendrogram", source)
        assert ax.collections[0].get_segments()[-1][-1, 1] == pytest.approx(matrix[-1, 2])
    assert matrix[-3, 2] < ax.lines[0].get_ydata()[0] < matrix[-2, 2]


@pytest.mark.parametrize("name", covey.plot.__all__)
@pytest.mark.parametrize("source", ["run", None, np.ones((9, 4)), covey.KMeans(2)])
def test_what_a_chart_cannot_draw_gets_a_message(name, source):
    with pytest.raises(OptionError, match=r"Give it|needs"):
        drawn(name, source)
