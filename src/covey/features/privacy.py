"""What may stand in report.html, summary.json and model.json, which get passed around.

They hold no value of a personal column, and no level or figure of under `FEWEST_MEMBERS` rows.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np
import polars as pl

from covey.arrays import Floats
from covey.features import headers
from covey.features.lexicon import folded_words, is_shaped_like_a_name, mentions_a_name, senses
from covey.tables.names import fold
from covey.tables.vocabulary import says

FEWEST_MEMBERS = 5
DIGEST = "sha256:"

_TRIED = 500  # Distinct values that are looked at
_SOME = 0.25  # Of those, the share that makes a column personal. The rest may be `n/a` or firms.
_MOST = 0.6  # The share needed where a value could also be something else
_KNOWN = 0.4  # The share of many names that the lexicon knows, at the least
_MENTIONED = 0.05  # The share of values with a full name in them. Some goods have one by chance.
_MANY = 30  # More values than this under a header such as `Agent` are people, whatever they are

_EMAIL = re.compile(r"[^\s@]+ ?(@|[(\[]at[)\]]) ?[\w-]+(\.[\w-]+)*\.[^\W\d]{2,}")
_TELEPHONE = re.compile(r"([^\W\d]{1,9}[.:]? ?)?'?[+(]{0,2}\d[\d ()./+‐-–-]{6,}\d( ?\D{1,5}\d+)?")
_RANGE_OR_DATE = re.compile(
    r"\D*(\d[\d ,.]*(00|99) ?[-–] ?\d[\d ,.]*(00|99)|\d{4} ?[-–/] ?(19|20)\d\d|\d+\.\d+"
    r"|(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4})( .*)?|\d{5}-\d{3,4})"
)
_ACCOUNT = re.compile(  # A handle, a profile's link, an IP address, a card or an IBAN
    r"@\w[\w.]+|\w+\\\w[\w.]+|.*\b(linkedin|facebook|instagram|twitter)\.com/\w.*"
    r"|(\d{1,3}\.){3}\d{1,3}|([\da-f]{0,4}:){4,7}[\da-f]{0,4}"
    r"|([\d*x]{4}[ -]?){3}\d{3,4}|[a-z]{2}\d\d( ?[a-z\d]){11,30}",
    re.IGNORECASE,
)
_NUMBERED = re.compile(
    r"\d{1,5}[a-z]?,? [^\W\d_]\D{3,}(,.*)?|[^\W\d_]\D{3,} \d{1,4} ?[a-z]?([,/-].*| \d{4}.*)?"
)
_POSTCODE = re.compile(r",.*\b(\d{4,6}|[a-z]{1,2}\d[a-z\d]? \d[a-z]{2})\b")


def is_contact(column: pl.Series) -> bool:
    """Return whether a column holds people's names, telephone numbers, or addresses of any kind."""
    return _holds_contacts(column.name, _distinct_values(column))


def is_personal(column: pl.Series) -> bool:
    """Return whether a column's values point to people: contacts, logins or account numbers."""
    header, values = column.name, _distinct_values(column)
    return _holds_contacts(header, values) or _holds_accounts(header, values)


def digest(id_: str) -> str:
    """Return a stand-in by which an id is known again, but from which it cannot be read."""
    return DIGEST + hashlib.sha256(id_.encode()).hexdigest()[:20]


def are_digests(levels: Sequence[object]) -> bool:
    """Return whether a model has digests in place of these levels."""
    return len(levels) > 0 and all(str(level).startswith(DIGEST) for level in levels)


def shareable_total(amounts: Floats, decimals: int = 2) -> float | None:
    """Return the sum of some people's amounts, or None if they are so few that it tells on them."""
    return None if 0 < len(amounts) < FEWEST_MEMBERS else round(float(amounts.sum()), decimals)


def shareable_ids(ids: Iterable[str]) -> list[str]:
    """Return the ids, with a digest in place of each that may name a person."""

    def may_be_a_person(id_: str) -> bool:
        return " " in id_ or is_personal(pl.Series("customer", [id_]))

    return [digest(id_) if may_be_a_person(id_) else id_ for id_ in ids]


def common_levels(column: pl.Series) -> pl.Series:
    """Return the values that may be shown, the commonest first. Give one value for each member."""
    counts = column.drop_nulls().rename("level").value_counts()
    counts = counts.filter(pl.col("count") >= FEWEST_MEMBERS)
    if is_personal(column):
        counts = counts.clear()
    return counts.sort("count", "level", descending=[True, False])["level"]


def shared_value(ordered: Floats, value: float, side: int = 0) -> float:
    """Return one of the sorted values if enough rows have it, or else its mean with its neighbours.

    These lie around it, or all below it (`side` -1), or all above it (1).
    """
    first = int(np.searchsorted(ordered, value))
    end = int(np.searchsorted(ordered, value, side="right"))
    if end - first >= FEWEST_MEMBERS:
        return float(value)
    starts = {-1: end - FEWEST_MEMBERS, 0: first - FEWEST_MEMBERS // 2, 1: first}
    start = max(min(starts[side], len(ordered) - FEWEST_MEMBERS), 0)
    return float(ordered[start : start + FEWEST_MEMBERS].mean())


def _distinct_values(column: pl.Series) -> list[str]:
    """Return some of the values as text. Of numbers, only those that could be dialled."""
    if column.dtype.is_numeric():
        column = _dialable(column.drop_nulls())
    elif column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return []
    values = column.drop_nulls().unique().cast(pl.String).str.strip_chars().str.head(200)
    values = values.filter(values != "").sort()
    return values.gather_every(len(values) // _TRIED + 1).to_list()


def _dialable(numbers: pl.Series) -> pl.Series:
    """Return the numbers if they are long, whole and alike in length, as no amount or time is."""
    if numbers.is_empty() or not 1e6 <= cast(float, numbers.median()) < 1e15:
        return numbers.clear()
    if not says(numbers.name, "privacy.telephone"):
        low, high = np.quantile(numbers.to_numpy().astype(float), [0.1, 0.9])
        seconds_since_1970 = any(low / unit > 6e8 and high / unit < 2e9 for unit in (1, 1000))
        amounts = low < 2e8 or high > 10 * low or (numbers % 100 == 0).to_numpy().mean() > _SOME
        if seconds_since_1970 or amounts or headers.names_measure(numbers.name):
            return numbers.clear()
    return numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers.clear()


def _share(found: Sequence[object]) -> float:
    return sum(map(bool, found)) / max(len(found), 1)


def _holds_contacts(header: str, values: list[str]) -> bool:
    if not values:
        return False
    if any(_EMAIL.search(value) for value in values if "@" in value or "at" in value):
        return True
    of_goods = says(header, "privacy.goods")
    if _share([_is_address(value) for value in values]) >= (_MOST if of_goods else _SOME):
        return True
    if of_goods:
        return False
    if _are_numbered_streets(values):
        return True
    if _share([mentions_a_name(value) for value in values]) >= _MENTIONED:
        return True
    digits = [sum(map(str.isdigit, value)) for value in values]
    if says(header, "privacy.telephone") and _share([count >= 6 for count in digits]) >= _SOME:
        return True
    if says(header, "privacy.address") and (len(values) > _MANY or _share(digits) >= _SOME):
        return True
    return _share([_is_telephone(value) for value in values]) >= _SOME or _are_names(header, values)


def _holds_accounts(header: str, values: list[str]) -> bool:
    if says(header, "privacy.login") and len(values) > 2 * FEWEST_MEMBERS:
        return True
    if says(header, "privacy.goods"):
        return False
    return _share([_ACCOUNT.fullmatch(value) for value in values]) >= 0.5


def _is_telephone(value: str) -> bool:
    digits = sum(map(str.isdigit, value))
    shaped = _TELEPHONE.fullmatch(value) and not _RANGE_OR_DATE.fullmatch(value)
    return bool(shaped) and 7 <= digits <= 20


def _is_address(value: str) -> bool:
    """A house's number or name with a word for a street, or words that end in a postcode."""
    house, comma, _ = value.partition(",")
    if not re.search(r"\d", value) and not (comma and says(house, "personal_values.house")):
        return False
    text = " ".join(fold(value).split())
    on_a_street = says(re.sub(r"\d(st|rd)\b", "", text), "personal_values.street") and len(text) > 6
    if on_a_street or not _POSTCODE.search(text):
        return on_a_street
    return len(folded_words(text)) > 2 and (
        len(re.findall(r"\d+", text)) > 1 or text.count(",") > 1
    )


def _are_numbered_streets(values: list[str]) -> bool:
    """`Dlouhá 12`, `7 Ashley Mews`: various proper names, each with a number."""
    numbered = [value for value in values if _NUMBERED.fullmatch(value.lower())]
    openings = {tuple(folded_words(value)[:1]) for value in numbered}
    proper = [value for value in numbered if "," in value or not _names_goods(value)]
    is_varied = len(openings) >= max(3, _SOME * len(numbered))
    return is_varied and len(proper) >= _MOST * len(values)


def _names_goods(value: str) -> bool:
    """`Store 12`, `24 months` or `Xperia 5`: ordinary words and brands alone."""
    return all(senses(word) & {"word", "brand"} for word in folded_words(value))


def _are_names(header: str, values: list[str]) -> bool:
    """Return whether more of the values could be names than words, places or brands."""
    read = [senses(value) for value in values]
    counts = Counter(sense for each in read for sense in each)
    names = counts.pop("name", 0)
    if says(header, "privacy.staff"):
        # No list has every name, so under such a header whatever is unknown counts as one.
        unknown = [value for value, each in zip(values, read, strict=True) if not each]
        names += sum(map(is_shaped_like_a_name, unknown))
    if says(header, "privacy.kinds_or_places"):
        names = sum("name" in each and " " in v for v, each in zip(values, read, strict=True))
    elif says(header, "privacy.staff") or says(header, "privacy.people"):
        many = len(values) > _MANY and not any(re.search(r"\d", value) for value in values)
        all_could_be = names == len(values) >= 3
        return many or all_could_be or (names >= _SOME * len(values) and names > counts["word"])
    needed = _MOST if len(values) < FEWEST_MEMBERS else _KNOWN
    return names >= max(2, needed * len(values)) and names > max(counts.values(), default=0)
