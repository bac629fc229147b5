"""The segments against a grouping or an outcome that the user already knows."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints, count_pairs
from covey.errors import ColumnError
from covey.features.matrix import ANSWERS, as_text, floats
from covey.features.privacy import FEWEST_MEMBERS, is_personal, shared_value
from covey.mentions import mention
from covey.segmentation.profiles import Members, present
from covey.tables.vocabulary import says
from covey.validation.agreement import adjusted_rand_index
from covey.wording import figure_among, fine_percent, shortened

_MOST_GROUPS = 30  # A wider cross-table cannot be read.


@dataclass(frozen=True)
class Comparison:
    """The segments against a column that was held out. Each tuple is by segment, in order.

    A segment with under `FEWEST_MEMBERS` known values has no rate or median.
    """

    column: str
    ari: float
    # The commonest first, with rare ones and any past 30 pooled in the last. A number with more
    # values than that is cut into as many bands as there are segments.
    groups: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]  # A column for each group
    level: str | None  # Of two groups, the yes, or else the rarer
    rates: tuple[float | None, ...] | None  # The share in `level`
    medians: tuple[float | None, ...] | None  # Of any other number
    figures: tuple[str, ...]  # The rate, the median or the commonest group, in words


def compare(members: Members, known: pl.Series) -> Comparison:
    """Return the agreement and the cross-table, without noise and rows that have no known group."""
    is_known = as_text(known).is_not_null().to_numpy()
    if not is_known.any():
        raise ColumnError(
            f"{mention('compare')} names {known.name!r}, which is empty. Name another column."
        )
    kept = is_known & (members.positions >= 0)
    positions, values = members.positions[kept], known.filter(kept)
    is_number = known.dtype.is_numeric() and not is_personal(known)
    if is_number and values.n_unique() > _MOST_GROUPS:
        groups, codes = _bands(floats(values), max(members.k, 2))
    else:
        groups, codes = _groups(values)
    counts = count_pairs(positions, np.minimum(codes, len(groups) - 1), (members.k, len(groups)))
    sizes = counts.sum(axis=1)
    shares = counts / np.maximum(sizes, 1)[:, None]
    level = rates = medians = None
    if values.n_unique() == len(groups) == 2:
        at = int(ANSWERS.get(groups[0].lower(), groups[0]) != "1")
        level, rates = groups[at], _shareable(shares[:, at], sizes)
        figures = [f"{fine_percent(share)} are {shortened(level, 30)}" for share in shares[:, at]]
    elif is_number and len(values):
        numbers = floats(known)
        medians = _shareable(members.medians(numbers), sizes)
        spread = float(np.nanstd(numbers))
        figures = [f"median {figure_among(each or 0, spread)}" for each in medians]
    else:
        figures = [_commonest(own, groups) for own in shares]
    return Comparison(
        column=known.name,
        ari=adjusted_rand_index(positions, codes) if len(codes) else 0.0,
        groups=tuple(groups),
        counts=tuple(map(tuple, counts.tolist())),
        level=level,
        rates=rates,
        medians=medians,
        figures=tuple(np.where(sizes >= FEWEST_MEMBERS, figures, "too few to tell").tolist()),
    )


def find_outcome(members: Members, rows: pl.DataFrame) -> Comparison | None:
    """Return the segments against the first yes-or-no column that is named like an outcome."""
    named = (column for column in rows if says(column.name, "labels.outcome"))
    found = (compare(members, c) for c in named if as_text(c).drop_nulls().n_unique() == 2)
    return next((each for each in found if each.rates), None)


def _groups(values: pl.Series) -> tuple[list[str], Ints]:
    """Return the groups that may be shown, and each value's rank among all of them."""
    text = as_text(values).rename("group")
    groups, sizes = text.value_counts().sort("count", "group", descending=[True, False])
    shown = groups.filter(sizes >= FEWEST_MEMBERS).head(_MOST_GROUPS).to_list()
    if is_personal(values):
        shown = [f"Person {place + 1}" for place in range(len(shown))]
    if len(shown) < len(groups):
        shown[_MOST_GROUPS - 1 :] = ["(others)"]
    return shown, text.cast(pl.Enum(groups)).to_physical().to_numpy().astype(np.int64)


def _bands(numbers: Floats, count: int) -> tuple[list[str], Ints]:
    """Return the names of up to `count` bands of about equal size, and each number's band."""
    ordered, count = present(numbers), min(count, _MOST_GROUPS)
    ends = ordered[np.arange(1, count) * len(ordered) // count - 1]
    cuts = sorted({shared_value(ordered, end) for end in ends})
    texts = [figure_among(cut, float(ordered.std())) for cut in cuts]
    between = [f"over {low}, up to {high}" for low, high in pairwise(texts)]
    return [f"up to {texts[0]}", *between, f"over {texts[-1]}"], np.searchsorted(cuts, numbers)


def _shareable(figures: Floats, sizes: Ints) -> tuple[float | None, ...]:
    figures = np.where(sizes >= FEWEST_MEMBERS, figures, np.nan)
    return tuple(None if math.isnan(each) else each for each in figures.tolist())


def _commonest(shares: Floats, groups: list[str]) -> str:
    if not groups:
        return ""
    return f"{fine_percent(shares.max())} are {shortened(groups[shares.argmax()], 30)}"
