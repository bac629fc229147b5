"""What each segment buys most of: a plain description, whether or not it differs from the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from covey.arrays import Ints
from covey.features.breakdowns import Breakdown
from covey.segmentation.traits import LeadingLevels, in_words, leading_levels
from covey.tables.vocabulary import says


@dataclass(frozen=True)
class Purchases:
    column: str
    shares: dict[str, float]  # Of the segment's spend, or purchases, on its leading levels
    sentence: str


def find_purchases(
    breakdowns: Sequence[Breakdown], positions: Ints, k: int
) -> list[Purchases | None]:
    """Return what each of `k` segments buys, or None where the log or too few buyers tell."""
    goods = list(filter(_names_goods, breakdowns))
    if not goods:
        return [None] * k
    broadest = min(goods, key=lambda each: (_is_coded(each), each.width, each.column))
    return [_purchases(broadest, own) for own in leading_levels(broadest, positions, k)]


def _names_goods(breakdown: Breakdown) -> bool:
    of_lines = breakdown.kind in ("spend", "purchases") and breakdown.width > 1
    return of_lines and says(breakdown.column, "labels.goods")


def _is_coded(breakdown: Breakdown) -> bool:
    assert breakdown.levels is not None
    return bool(in_words(breakdown.levels).mean() < 0.5)


def _purchases(breakdown: Breakdown, leading: LeadingLevels) -> Purchases | None:
    if not leading.shares:
        return None
    verb = "spend most on" if breakdown.kind == "spend" else "most often buy"
    who = "Leaving aside what only a few buy, they" if leading.skips_some else "They"
    return Purchases(breakdown.column, leading.shares, f"{who} {verb} {leading.text}.")
