"""Numbers, counts and lists as people write them in a sentence."""

import math
from collections.abc import Iterable


def figure(value: float) -> str:
    """Whole above 100, otherwise three significant digits: 12,346, 45.7, 0.00123."""
    if math.isnan(value):
        return "unknown"
    if 99.95 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.3g}"


def figure_among(value: float, spread: float) -> str:
    """A figure with the digits that set it apart in a narrow column: 106.74, or the year 2008."""
    if not 0 < spread < abs(value) / 30 or abs(value) >= 1e15:
        return figure(value)
    decimals = max(0, 1 - math.floor(math.log10(spread)))
    return f"{round(value, decimals):{',' if abs(value) >= 1e4 else ''}.15g}"


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share <= 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'' if count == 1 else 's'}"


def joined(parts: Iterable[str]) -> str:
    """`a, b and c`"""
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last
