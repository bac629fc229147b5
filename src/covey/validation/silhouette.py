"""The silhouette: exact in linear memory, or estimated in linear time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.kmeans.cosine import Metric, unit_length
from covey.clustering.kmeans.dense import frame_of
from covey.kernels.distances import BAND, Piece, sum_distances, tile_points
from covey.kernels.pool import for_each, for_ranges
from covey.kernels.screen import TILE
from covey.kernels.sparse import with_repeats_summed

EXACT_ROWS = 12_000  # Up to here the estimates below are exact
_SAMPLES, _SAMPLE_ROWS, _LEAST_PER_CLUSTER = 8, 3_000, 50
_REFERENCES = 1_000  # Rows of each cluster that `estimate_silhouettes` measures against
_WAVE = 16  # Pieces measured at once; each keeps one float32 per row
_BLOCK_CELLS = 2**20  # Distances that one thread holds at a time, for sparse rows or cosine
_DENSE_CELLS = 2**24  # Up to here, a sparse matrix with one cell in 20 filled is measured dense
_NO_ANGLE = 1e-14  # A mean cosine distance below this is rounding


@dataclass(frozen=True)
class _Grouped:
    """Rows sorted by cluster."""

    X: Floats  # float64, scaled so that float32 can square it
    cuts: Ints  # Cluster `c` is `X[cuts[c]:cuts[c + 1]]`

    @property
    def sizes(self) -> Ints:
        return np.diff(self.cuts)

    def pieces(self) -> list[tuple[int, int, int]]:
        """Return (cluster, start, stop) for runs of rows that fit the processor's cache."""
        step = int(np.clip(2**16 // self.X.shape[1] // TILE * TILE, TILE, 512))
        cuts = self.cuts.tolist()
        return [
            (cluster, start, min(start + step, cuts[cluster + 1]))
            for cluster in range(len(cuts) - 1)
            for start in range(cuts[cluster], cuts[cluster + 1], step)
        ]

    def means(self) -> Floats:
        return np.add.reduceat(self.X, self.cuts[:-1]) / self.sizes[:, None]


def _sort_by_cluster(labels: Ints) -> tuple[Ints, Ints]:
    """Return the order that sorts the rows by cluster, and where each occupied cluster starts."""
    sizes = np.bincount(labels)
    # NumPy sorts 16-bit keys in linear time.
    order = np.argsort(labels.astype(np.uint16) if len(sizes) <= 2**16 else labels, kind="stable")
    return order, np.concatenate([[0], np.cumsum(sizes[sizes > 0])])


def _group(X: Floats, order: Ints, cuts: Ints) -> _Grouped:
    rows = X.take(order, axis=0).astype(np.float64, copy=False)
    rows *= frame_of(np.array([[rows.min()], [rows.max()]]))[1] * 2.0**52
    return _Grouped(rows, cuts)


def _sum_from(rows: Floats, origin: Floats, X: Floats, cuts: Ints) -> tuple[Floats, Floats]:
    """Return the summed distances from each of `rows` to each group of X, and from X to `rows`.

    Float32 keeps its precision because it measures from the mean of the rows' own cluster.
    """
    count, columns = rows.shape
    tiles = tile_points(rows - origin, np.float32)
    present = (np.arange(len(tiles) * TILE) < count).astype(np.float32)
    piece = Piece(tiles, present, origin, np.zeros((BAND, columns), np.float32), present * 0)
    to_group, to_piece = np.zeros((len(cuts) - 1, count)), np.empty(len(X), np.float32)
    sum_distances(piece, X, cuts, to_group, to_piece)
    return to_group, to_piece


def _score(own: Floats, other: Floats) -> Floats:
    """Return the silhouette from mean distances. NaN marks a row alone, which scores 0."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num((other - own) / np.maximum(own, other))


def _exact(grouped: _Grouped) -> Floats:
    """Return each row's silhouette. Each piece is measured against itself and every later row."""
    X, cuts, sizes, means = grouped.X, grouped.cuts, grouped.sizes, grouped.means()
    own, other = np.zeros(len(X)), np.full(len(X), np.inf)
    to_cluster = np.zeros(len(X))  # From each later row to the cluster in hand

    def measure(cluster: int, start: int, stop: int) -> Floats:
        later = np.concatenate([[start], cuts[cluster + 1 :]])
        to_group, to_piece = _sum_from(X[start:stop], means[cluster], X, later)
        own[start:stop] = to_group[0]
        to_others = to_group[1:] / sizes[cluster + 1 :, None]
        ahead[start:stop] = to_others.min(axis=0, initial=np.inf)
        return to_piece

    ahead, behind, pieces = np.empty(len(X)), np.zeros(len(X)), grouped.pieces()
    for first in range(0, len(pieces), _WAVE):
        wave = pieces[first : first + _WAVE]
        sums = for_each(lambda i, wave=wave: measure(*wave[i]), len(wave))  # type: ignore[misc]
        for (cluster, _, stop), to_piece in zip(wave, sums, strict=True):
            end = cuts[cluster + 1]
            behind[stop:end] += to_piece[stop:end]
            to_cluster[end:] += to_piece[end:]
            if stop == end:
                np.minimum(other[end:], to_cluster[end:] / sizes[cluster], out=other[end:])
                to_cluster[end:] = 0
    peers = np.repeat(np.where(sizes > 1, sizes - 1, np.nan), sizes)
    return _score((own + behind) / peers, np.minimum(other, ahead))


def _unsort(values: Floats, order: Ints) -> Floats:
    unsorted = np.empty(len(values))
    unsorted[order] = values
    return unsorted


def _from_sums(sum_from: Callable[[slice], Floats], cuts: Ints, step: int) -> Floats:
    """Return the silhouettes of sorted rows, given their summed distances to each cluster."""
    sizes = np.diff(cuts)
    labels, peers = np.repeat(np.arange(len(sizes)), sizes), np.where(sizes > 1, sizes - 1, np.nan)

    def measure(start: int, stop: int) -> Floats:
        sums, own = sum_from(slice(start, stop)), labels[start:stop]
        within, means = sums[np.arange(len(own)), own] / peers[own], sums / sizes
        means[np.arange(len(own)), own] = np.inf
        return _score(within, means.min(axis=1))

    return np.concatenate(for_ranges(measure, len(labels), step))


def _cosine(X: Any, cuts: Ints) -> Floats:
    """Return the cosine silhouettes of sorted rows, in linear time.

    A unit row's cosine distances to a cluster add up to its size, less the row times its sum.
    """
    from scipy import sparse  # Slow to import

    X, sizes = unit_length(X.astype(np.float64, copy=False)), np.diff(cuts)
    members = sparse.csr_array((np.ones(cuts[-1]), np.arange(cuts[-1]), cuts))
    totals = (members @ X).T
    totals = totals.toarray(order="C") if sparse.issparse(totals) else totals
    labels = np.repeat(np.arange(len(sizes)), sizes)

    def sum_from(rows: slice) -> Floats:
        sums = sizes - X[rows] @ totals
        is_zero = np.ravel((X[rows] != 0).sum(axis=1)) == 0  # At 1 from all rows but itself
        sums[np.arange(len(sums)), labels[rows]] -= is_zero
        return np.where(sums > _NO_ANGLE * sizes, sums, 0)

    return _from_sums(sum_from, cuts, 1 + _BLOCK_CELLS // max(len(sizes), 256))


def _sparse(X: Any, cuts: Ints) -> Floats:
    """Return the Euclidean silhouettes of sorted sparse rows, from their products."""
    X = with_repeats_summed(X).astype(np.float64)
    norms, transposed = np.ravel(X.multiply(X).sum(axis=1)), X.T.tocsr()

    def sum_from(rows: slice) -> Floats:
        squares = (X[rows] @ transposed).toarray()
        squares *= -2
        squares += norms
        squares += norms[rows, None]
        np.fill_diagonal(squares[:, rows], 0)
        distances = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return np.add.reduceat(distances, cuts[:-1], axis=1)

    return _from_sums(sum_from, cuts, 1 + _BLOCK_CELLS // X.shape[0])


def _of_rows(X: Any, order: Ints, cuts: Ints, metric: Metric) -> Floats:
    """Return the silhouettes among the rows `order`, which are sorted by cluster."""
    if metric == "cosine":
        return _cosine(X[order], cuts)
    if isinstance(X, np.ndarray):
        return _exact(_group(X, order, cuts))
    cells = len(order) * X.shape[1]
    if cells <= _DENSE_CELLS and X.nnz * 20 >= X.shape[0] * X.shape[1]:
        return _exact(_group(X[order].toarray(), np.arange(len(order)), cuts))
    return _sparse(X[order], cuts)


def silhouettes(X: Any, labels: Ints, metric: Metric = "euclidean") -> Floats:
    """Return the silhouette of each row of an array or CSR matrix, within 1e-6.

    Labels are 0 or more; one cluster alone scores 0.
    """
    order, cuts = _sort_by_cluster(labels)
    return _unsort(_of_rows(X, order, cuts, metric), order)


def _draw(cuts: Ints, counts: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return `counts[c]` positions in each cluster, and where each cluster starts among them."""
    drawn = [
        start + rng.choice(size, count, replace=False)
        for start, size, count in zip(cuts, np.diff(cuts), counts, strict=False)
    ]
    return np.concatenate(drawn), np.concatenate([[0], np.cumsum(counts)])


def estimate_silhouettes(X: Floats, labels: Ints, seed: int = 0) -> Floats:
    """Return each row's silhouette against a sample of each cluster, typically within 0.01."""
    if len(X) <= EXACT_ROWS:
        return silhouettes(X, labels)
    order, cuts = _sort_by_cluster(labels)
    grouped = _group(X, order, cuts)
    counts = np.minimum(grouped.sizes, _REFERENCES)
    drawn, starts = _draw(cuts, counts, np.random.default_rng(seed))
    references, means, pieces = grouped.X[drawn], grouped.means(), grouped.pieces()
    # A row's distance to itself counts as often as chance has it, so a mean falls short by this.
    shortfall = np.where(grouped.sizes > 1, 1 - 1 / grouped.sizes, np.nan)

    def measure(cluster: int, start: int, stop: int) -> Floats:
        sums, _ = _sum_from(grouped.X[start:stop], means[cluster], references, starts)
        distances = sums / counts[:, None]
        own = distances[cluster] / shortfall[cluster]
        distances[cluster] = np.inf
        return _score(own, distances.min(axis=0))

    return _unsort(np.concatenate(for_each(lambda i: measure(*pieces[i]), len(pieces))), order)


def estimate_score(
    X: Any, labels: Ints, seed: int = 0, metric: Metric = "euclidean"
) -> tuple[float, float]:
    """Return the mean silhouette and its standard error, from samples of every cluster."""
    count = len(labels)
    if count <= EXACT_ROWS or metric == "cosine":
        return float(silhouettes(X, labels, metric).mean()), 0.0
    order, cuts = _sort_by_cluster(labels)
    sizes = np.diff(cuts)
    counts = np.minimum(sizes, np.maximum(_LEAST_PER_CLUSTER, sizes * _SAMPLE_ROWS // count))
    weights = np.repeat(sizes / counts / count, counts)

    def score_sample(number: int) -> float:
        drawn, starts = _draw(cuts, counts, np.random.default_rng([seed, number]))
        return float((_of_rows(X, order[drawn], starts, metric) * weights).sum())

    scores = np.array(for_each(score_sample, _SAMPLES))
    return float(scores.mean()), float(scores.std(ddof=1) / np.sqrt(_SAMPLES))
