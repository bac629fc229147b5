"""How the value of each kind of option is read from text or a keyword, and checked."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from covey.errors import OptionError
from covey.mentions import mention

_LARGEST_K = 200
DECIMAL_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}
_PAIR = re.compile(r"(.+?)=\s*(\w+)\s*(?:,|$)")  # The part before the sign may hold commas

# Takes an option's name and the value as given, and returns the checked value.
Parser = Callable[[str, Any], Any]


def as_text(name: str, value: Any) -> str:
    return str(value)


def as_given(name: str, value: Any) -> Any:
    return value


def yes_or_no(name: str, value: Any) -> bool:
    return bool(value)


def one_of(*choices: str) -> Parser:
    def parse(name: str, value: Any) -> str:
        if value not in choices:
            raise OptionError(
                f"There is no {mention(name)} {value!r}. Choose from {', '.join(choices)}."
            )
        return value

    return parse


def whole_number(least: int, most: float = math.inf) -> Parser:
    def parse(name: str, value: Any) -> int:
        if isinstance(value, str) and re.fullmatch(r"\s*-?\d{1,18}\s*", value):
            value = int(value)
        whole = isinstance(value, Integral) and not isinstance(value, bool)
        if not (whole and least <= value <= most):
            span = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
            raise OptionError(f"{mention(name)} must be a whole number {span}; got {value!r}.")
        return int(value)

    return parse


def distance(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        if 0 < float(value) < math.inf:
            return float(value)
    raise OptionError(f"{mention(name)} is a distance, so it must be above 0; got {value!r}.")


def _fraction(value: Any) -> float:
    """Return 0.1 for `10%` and for `0.1`. NaN for what is no number."""
    text = str(value).strip()
    with suppress(ValueError, ArithmeticError):
        return float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    return math.nan


def share(name: str, value: Any) -> float:
    if 0 < _fraction(value) < 1:
        return _fraction(value)
    raise OptionError(
        f"{mention(name)} is a share between 0 and 100%, such as 10% or 0.1; got {value!r}."
    )


def share_or_count(name: str, value: Any) -> float:
    size = _fraction(value)
    if 0 < size < 1:
        return size
    if size >= 2 and size.is_integer() and "%" not in str(value):
        return int(size)
    raise OptionError(
        f"{mention(name)} is a share under 100%, such as 10% or 0.1, or a count of 2 or more, such "
        f"as 500; got {value!r}."
    )


def k_range(name: str, value: Any) -> tuple[int, int]:
    ends = value
    if isinstance(value, str) and (found := re.fullmatch(r"\s*(\d+)\s*[-–,:]\s*(\d+)\s*", value)):
        ends = int(found[1]), int(found[2])
    elif isinstance(value, range) and value.step == 1:
        ends = value.start, value.stop - 1
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        example = mention(**{name: (2, 10)})
        raise OptionError(f"{mention(name)} needs its two ends, as in {example}; got {value!r}.")
    low = whole_number(2, _LARGEST_K)(name, ends[0])
    return low, whole_number(low, _LARGEST_K)(name, ends[1])


def column_list(name: str, value: Any) -> tuple[str, ...]:
    columns = value.split(",") if isinstance(value, str) else value
    columns = columns if isinstance(columns, Iterable) else [columns]
    return tuple(filter(None, (str(column).strip() for column in columns)))


def several(name: str, value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def as_texts(name: str, value: Any) -> tuple[str, ...]:
    return tuple(map(str, several(name, value)))


def join_sources(name: str, value: Any) -> tuple[Any, ...]:
    sources = several(name, value)
    if any(isinstance(each, str) and "://" in each for each in sources):
        raise OptionError(f"{mention(name)} takes a file, or the name of a sheet or table: no URL.")
    return sources


def calendar_day(name: str, value: Any) -> dt.date:
    try:
        day = dt.datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        day = dt.date.min
    if day.year < 1000:
        raise OptionError(f"{mention(name)} is a date such as 2024-12-31, not {value!r}.")
    return day


def run_folder(name: str, value: Any) -> Path:
    """Return the path of a saved run."""
    if not isinstance(value, str | PathLike):
        raise OptionError(
            f"`{name}` is a run's folder, as result.save() returns it; got {type(value).__name__}."
        )
    return Path(value)


def encoding(name: str, value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, ValueError):
        raise OptionError(
            f"{mention(name)} {value!r} is not a text encoding. Try utf-8, cp1252 or utf-16."
        ) from None
    return value


def date_pattern(name: str, value: Any) -> str:
    codes = re.findall("%.", str(value))
    if len(set(codes)) < len(codes) or not {"%Y", "%y"} & set(codes):
        raise OptionError(
            f"{mention(name)} {value!r} is not a date pattern. Write it with %d, %m and %Y, "
            "once each: %d/%m/%Y is day first and %m/%d/%Y is month first."
        )
    return value


def decimal_mark(name: str, value: Any) -> str:
    if str(value) not in DECIMAL_MARKS:
        raise OptionError(f"{mention(name)} is 'point' or 'comma', not {value!r}.")
    return value


def meaning_pairs(example: str, meanings: tuple[str, ...]) -> Parser:
    def parse(name: str, value: Any) -> str:
        # A list is a repeated flag.
        text = ",".join(value) if isinstance(value, list | tuple) else str(value)
        found = split_pairs(text)
        if _PAIR.sub("", text).strip() or not found or not set(found.values()) <= set(meanings):
            raise OptionError(
                f"{mention(name)} takes pairs such as {example}, not {text!r}. "
                f"After the sign comes one of {', '.join(meanings)}."
            )
        return text

    return parse


def date_pairs(name: str, value: Any) -> str:
    pairs = split_pairs(meaning_pairs("1900-01-01=missing", ("missing", "real"))(name, value))
    return ",".join(f"{calendar_day(name, day)}={meaning}" for day, meaning in pairs.items())


def split_pairs(text: str | None) -> dict[str, str]:
    """Return the pairs of an option such as `status_means`, in small letters."""
    return {key.strip(): meaning for key, meaning in _PAIR.findall((text or "").lower())}
