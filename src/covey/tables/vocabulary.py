"""The reader of `vocabulary.toml`, which holds what people call their columns and statuses."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from covey.tables.names import name_key, name_words

CURRENCY_CODES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|KWD|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|"
    "TWD|UAH|USD|VND|ZAR"
)
_UNIT = f"{CURRENCY_CODES.lower()}|euros?|dollars?|cents?|pence|yen|円|utc|gmt"


@cache
def section(name: str) -> Any:
    """Return one section of the vocabulary, as it is written."""
    return _file()[name]


@cache
def expanded(written: str) -> str:
    """Return an entry of the vocabulary as a regular expression."""
    alternatives = "|".join(written.strip().splitlines())
    return "(?:" + re.sub(r"<(\w+)(?:\+(\w+))?>", _reference, alternatives) + ")"


def says(text: str, entry: str) -> bool:
    """Return whether an entry, such as "table.comment", is found among the words of a text."""
    name, key = entry.split(".")
    return _compiled(section(name)[key]).search(_spoken(text)) is not None


def spells(text: str, pattern: str) -> bool:
    """Return whether the words of a text, with single spaces between them, match a pattern."""
    return _compiled(pattern).fullmatch(_spoken(text)) is not None


def called(headers: Iterable[str], pattern: str) -> list[str]:
    """Return the headers that match a pattern whole, with or without their unit."""
    return list(_matching(tuple(headers), pattern))


def phrases(written: str) -> list[str]:
    """Return all that an entry matches, if it has only words, choices and optional parts."""
    entry = "|".join(written.strip().splitlines())
    pending, found = {f"({entry})"}, set()
    while pending:
        text = pending.pop()
        part = re.search(r"\(([^()]*)\)(\?)?", text) or re.search(r"(.)(\?)", text)
        if part is None:
            found.add(text)
            continue
        choices = [*part[1].split("|"), *([""] if part[2] else [])]
        pending |= {text[: part.start()] + choice + text[part.end() :] for choice in choices}
    return sorted(found)


def base_key(header: str) -> str:
    """Return a name without its unit or remark: 'Amount (EUR)' and 'amount_eur' give 'amount'."""
    key = name_key(re.sub(r"(?<=.)[(\[（].*[)\]）]", "", header))
    return re.sub(f"(?<=....)(?:in)?(?:{_UNIT})$", "", key)


@lru_cache(maxsize=4096)
def _matching(headers: tuple[str, ...], pattern: str) -> tuple[str, ...]:
    # Polars compiles patterns of this size many times faster than `re` does.
    found = _keys(headers).str.contains(f"^{expanded(pattern)}$").to_list()
    return tuple(name for at, name in enumerate(headers) if found[2 * at] or found[2 * at + 1])


@lru_cache(maxsize=256)
def _keys(headers: tuple[str, ...]) -> pl.Series:
    keys = [key for name in headers for key in (name_key(name), base_key(name))]
    return pl.Series(keys, dtype=pl.String)


@lru_cache(maxsize=4096)
def _spoken(text: str) -> str:
    return " ".join(name_words(text))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(expanded(pattern))


@cache
def _file() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def _reference(found: re.Match[str]) -> str:
    words = section("words")
    first = expanded(words[found[1]])
    if not found[2]:
        return first
    second, of = expanded(words[found[2]]), expanded(words["of"])
    return f"(?:{first}{of}?{second}|{second}{of}?{first})"
