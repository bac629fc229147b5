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


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'' if count == 1 else 's'}"


def joined(parts: Iterable[str]) -> str:
    """`a, b and c`"""
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last
