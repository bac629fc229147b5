"""Numbers, counts, lists and users' text, as they stand in a sentence."""

import datetime as dt
import math
import re
import unicodedata
from collections.abc import Iterable

from covey.mentions import with_flags

# Control characters would steer a terminal, and direction overrides would reorder our own words.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")
_CURRENCY_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}


def printable(text: object) -> str:
    """Return `text` with options spelled as flags, and spaces for control characters."""
    return _UNPRINTABLE.sub(" ", with_flags(str(text)))


def shortened(text: object, width: int) -> str:
    """Return printable text, no wider than about `width` ordinary letters."""
    text, used = printable(text), 0.0
    for end, character in enumerate(text):
        wide = character in "MWmw@%" or unicodedata.east_asian_width(character) in "WF"
        used += 1.8 if wide else 1.25 if character.isupper() else 1
        if used > width:
            return text[: end - 1].rstrip() + "…"
    return text


def figure(value: float) -> str:
    """Whole above 100, otherwise three significant digits: 12,346, 45.7, 0.00123."""
    if math.isnan(value):
        return "unknown"
    if 99.95 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.3g}"


def figure_among(value: float, spread: float) -> str:
    """A figure with the digits that set it apart in a narrow column: 106.74, or the year 2008."""
    if not abs(value) * 1e-12 < spread < abs(value) / 30 or abs(value) >= 1e15:
        return figure(value)
    decimals = max(0, 1 - math.floor(math.log10(spread)))
    return f"{round(value, decimals):{',' if abs(value) >= 1e4 else ''}.15g}"


def rounded_down(score: float) -> str:
    """Return a score with two decimals. One just short of a mark never seems to reach it."""
    return f"{math.floor(100 * score) / 100:.2f}"


def in_currency(number: str, currency: str | None) -> str:
    """Return a written number as money: £1,200 or CHF 1,200, and bare where none is known."""
    if currency is None:
        return number
    minus = "-" if number.startswith("-") else ""
    return minus + _CURRENCY_SIGNS.get(currency, f"{currency} ") + number.removeprefix("-")


def money(amount: float | None, currency: str | None, *, exact: bool = False) -> str:
    """Return an amount, with its cents if it is `exact` or under 100. A dash if it is unknown."""
    if amount is None or math.isnan(amount):
        return "–"
    if exact:
        return in_currency(f"{amount:z,.2f}", currency)
    has_cents = 0.1 <= abs(amount) < 99.95 and round(amount, 2) % 1 != 0
    return in_currency(f"{amount:.2f}" if has_cents else figure(amount), currency)


def estimate(amount: float, currency: str | None) -> str:
    """Return an amount that is only roughly known, to two digits: about £840,000."""
    return f"about {money(float(f'{amount:.2g}'), currency)}"


def long_date(day: dt.date) -> str:
    return f"{day.day} {day:%B %Y}"


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share <= 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def fine_percent(share: float) -> str:
    """A percentage with a decimal where it is near none or all: 0.4%, 3.2%, 44%, 99.5%."""
    if 0 < share < 0.0005:
        return "under 0.1%"
    if 0.9995 <= share < 1:
        return "over 99.9%"
    return f"{share:z.1%}" if 0 < abs(share) < 0.095 or 0.99 < share < 1 else f"{share:z.0%}"


def counted(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}{'' if count == 1 else 's'}"


def joined(parts: Iterable[str]) -> str:
    """`a, b and c`"""
    *most, last = parts
    return f"{', '.join(most)} and {last}" if most else last
