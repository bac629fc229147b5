"""What a short text could be: a person's name, ordinary words, a place or a brand."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

from covey.tables.names import name_words
from covey.tables.vocabulary import says

Sense = Literal["name", "word", "place", "brand"]
LEXICON_FILE = Path(__file__).with_name("lexicon.txt")

_LONGEST_NAME = 6  # Words
_SHORTEST_STEM = 4  # Letters of the name in a login. Shorter ones turn up in any word.
_INITIAL = re.compile(r"\b[A-Z]\.")
_UNSPACED = re.compile("[一-鿿々ぁ-ヿ가-힣]{2,8}")  # Chinese, Japanese and Korean


def folded_words(text: str) -> list[str]:
    """Return the runs of letters, in lower case and without accents."""
    return re.findall(r"[^\W\d_]+", " ".join(name_words(text)))


def senses(text: str) -> set[Sense]:
    """Return all that the text could be. `Rose` is a name and a word, and `Xyzzy` is nothing."""
    words = folded_words(text)
    whole = "".join(words)
    found: dict[Sense, bool] = {
        "name": is_shaped_like_a_name(text) and (_is_name(words) or _is_login(text, whole)),
        "word": all(word in _entries("word") for word in words) and not _INITIAL.search(text),
        "place": whole in _entries("place") or says(text, "personal_values.region"),
        "brand": whole in _entries("brand"),
    }
    return {sense for sense, holds in found.items() if holds}


def is_shaped_like_a_name(text: str) -> bool:
    """Return whether a text is a few words, but no code (`B2B`) and no phrase (`Home decor`)."""
    is_code = re.search(r"\d\D| \d|^[A-Z\d]{1,3}$", text)
    is_phrase = text[:1].isupper() and text.rpartition(" ")[2].islower()
    return not (is_code or is_phrase) and 0 < len(folded_words(text)) <= _LONGEST_NAME


def mentions_a_name(text: str) -> bool:
    """`Referred by Carla Diaz`: two names in a row that are no words, brands or places.

    One of them may be a word too, if both have capitals and it is the second: `John Smith`.
    """
    names, places, words = _entries("name"), _entries("place"), _entries("word")
    capitalised = {word for each in text.split() if each.istitle() for word in folded_words(each)}
    return any(
        names.issuperset(pair)
        and pair[0] not in words
        and (pair[1] not in words or (capitalised.issuperset(pair) and pair[0] not in places))
        and _entries("brand").isdisjoint(pair)
        and not (places.issuperset(pair) or "".join(pair) in places)
        for pair in pairwise(folded_words(text))
    )


def _is_name(words: list[str]) -> bool:
    """At least half of the words are known as names, and none is a mere word."""
    if says(" ".join(words), "personal_values.title"):
        return True
    long = [word for word in words if not _is_initial_or_particle(word)] or words
    others = [word for word in long if not _is_name_word(word)]
    return 2 * len(others) <= len(long) and _entries("word").isdisjoint(others)


def _is_initial_or_particle(word: str) -> bool:
    """`J`, `И` or `de`. In scripts that have no capitals, one sign can be a name."""
    return word.islower() and len(word) <= (2 if word.isascii() else 1)


def _is_name_word(word: str) -> bool:
    if word in _entries("name") or says(word, "personal_values.surname"):
        return True
    if not _UNSPACED.fullmatch(word):
        return False
    # Such a name runs on from its surname. Many words start with a rare surname of one sign.
    names = _entries("name")
    if word[:2] in names or word[:3] in names or {word[0], word[1:]} <= names:
        return True
    return says(word, "personal_values.short_surname_first")


def _is_login(text: str, letters: str) -> bool:
    """`cdiaz`, `carlad92` or `carladiaz`: a name with an initial, or two names as one word."""
    if text.istitle() or " " in text or letters in _entries("word"):
        return False
    names = _entries("name")
    halves = [(letters[:cut], letters[cut:]) for cut in range(1, len(letters))]
    return any(
        len(stem) >= _SHORTEST_STEM
        and stem in names
        and (len(rest) == 1 or (len(rest) > 2 and rest in names))
        for pair in halves
        for stem, rest in (pair, pair[::-1])
    )


@cache
def _entries(sense: Sense) -> frozenset[str]:
    section = LEXICON_FILE.read_text(encoding="utf-8").partition(f"[{sense}]")[2]
    return frozenset(section.partition("[")[0].split())
