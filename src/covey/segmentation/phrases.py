"""Features in words: a table's under their own headers, a log's in days, orders and money."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from covey.features.matrix import ANSWERS
from covey.features.preparation import CategoryFeature, NumberFeature, Preparation
from covey.tables.names import name_words
from covey.tables.vocabulary import expanded, says, section
from covey.transactions.measures import Measure
from covey.wording import counted, figure, figure_among, in_currency, printable, shortened

_LONGEST_LABEL = 36
_LONGEST_STATEMENT = 28
_MOST_WORDS = 3  # A longer header is a sentence, and is quoted.


@dataclass(frozen=True)
class Phrases:
    preparation: Preparation
    measures: Mapping[str, Measure] = field(default_factory=dict)  # Those of a log, by name
    currency: str | None = None

    def label(self, column: str) -> str:
        """Return what a sentence calls a feature's values."""
        measure = self.measures.get(column)
        return measure.label if measure else self.preparation.label(column)

    def heading(self, column: str) -> str:
        """Return what a chart or a table calls them, with the currency where it is known."""
        measure = self.measures.get(column)
        if measure is None:
            return self.label(column)
        code = f" ({self.currency})" if self.currency and measure.unit == "money" else ""
        return measure.label.capitalize() + code

    def unit(self, column: str) -> str | None:
        """Return a measure's unit, or None for any other feature."""
        return self.measures[column].unit if column in self.measures else None

    def exact(self, column: str, value: float) -> str:
        """Return a value with all its digits, in the currency if it is money."""
        return in_currency(_exact(value), self.currency if self.unit(column) == "money" else None)

    def plain_label(self, column: str) -> str:
        """The same for a card: a header such as `NumWebPurchases` is spelled out in words."""
        if " " in column and self.label(column) == column:
            return f"“{column}”" if len(column.split()) > _MOST_WORDS else column
        return self._spelled(column, column)

    def short_label(self, column: str) -> str:
        """The same for a name: plain words, without units, abbreviations or shouting."""
        text = re.sub(r"\s*\([^(]*\)$", "", column)
        text = re.sub(r"^.*\[(.+)\]$", r"\1", text)  # A grid's question, then its item
        spelled = _without("table.unit", self._spelled(column, text))
        return _cut(spelled or column, _LONGEST_LABEL)

    def _spelled(self, column: str, text: str) -> str:
        if " " not in text:
            text = re.sub(r"(?<=\w[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text)
        words = _uncapitalised(text.strip(" ?:") or column).split()
        spelled = " ".join(section("abbreviations").get(word, word) for word in words) or column
        if self.label(column) == column:
            return re.sub(r"^number (?!of )", "number of ", spelled)
        return "days since " + _without("labels.date", spelled)

    def is_scale(self, column: str) -> bool:
        return bool(self._answers(column))

    def _answers(self, column: str) -> Mapping[str, float]:
        feature = self.preparation.by_column.get(column)
        if isinstance(feature, NumberFeature) and feature.is_scale:
            return feature.answers or {}
        return {}

    def value(self, column: str, number: float, spread: float) -> str:
        """Return a figure, or on a scale the answer that it stands for."""
        answer = self._answer_at(column, number)
        return self._quoted(column, number) if answer else figure_among(number, spread)

    def _answer_at(self, column: str, number: float | None) -> str | None:
        answers = self._answers(column)
        own = (text for text in answers if answers[text] == number)
        return next((text for text in own if not re.fullmatch(r"[-+]?\d+", text)), None)

    def answer(self, column: str, level: str) -> str:
        """Return a level as the user knows it. A tick box has no word of its own."""
        feature = self.preparation.by_column[column]
        is_box = isinstance(feature, NumberFeature) and feature.otherwise is not None
        return {"1": "ticked", "0": "blank"}[level] if is_box else short(level)

    def _wording(self, column: str) -> tuple[str, str]:
        """Return the entry of the vocabulary's [wording] for a feature, and its subject."""
        label = self.short_label(column)
        if any(says(text, "answers.agreement") for text in self._answers(column)):
            return "agreement", _cut(label, _LONGEST_STATEMENT)
        for name, pattern in section("quantities").items():
            if found := re.fullmatch(expanded(pattern), label.lower()):
                subject = next((part for part in found.groups() if part), label)
                return name, _cut(subject, _LONGEST_STATEMENT) if name == "statement" else subject
        return "amount", label

    def graded(self, column: str, step: int) -> str:
        """Return "very low income" for a step of -3, "mid income" for 0, and so on up to 3."""
        name, subject = self._wording(column)
        words = re.split(r"[|\n]", section("wording")[name].strip())
        return words[step + 3].replace("{}", subject)

    def none(self, column: str) -> str:
        """Return the words for a feature that is 0 throughout a segment."""
        name, subject = self._wording(column)
        return f"no {subject}" if name in ("amount", "count") else self.graded(column, -2)

    def near(self, column: str, number: float, spread: float) -> str:
        label = _cut(self.short_label(column), _LONGEST_STATEMENT)
        return f"{label} near {self.value(column, number, spread)}"

    def level(self, column: str, level: str) -> str:
        """Return "married", "no loan", "two year contract" or "region 3"."""
        label, text = self.short_label(column), short(_uncapitalised(level))
        senses = {each: ANSWERS.get(each.lower(), each) for each in self.levels(column) or "01"}
        if set(senses.values()) <= {"0", "1"} or says(text, "labels.bare_answer"):
            return _yes_or_no(label, senses[level] == "1")
        if len(level) <= 2 or not re.search(r"[^\W\d]{2}", level):
            return f"{_without('labels.code', label)} {short(level)}"
        subject = _without("labels.kind", label)
        plain = says(column, "table.plain_levels") or says(text, "labels.denial")
        feature = self.preparation.by_column[column]
        is_list = isinstance(feature, CategoryFeature) and feature.separator
        # "Email" is an answer by itself, and "email how do you contact us" is no English.
        is_answer = is_list or column.endswith("?") or len(label.split()) > _MOST_WORDS
        if plain or is_answer or set(name_words(subject)) & set(name_words(level)):
            return short(level) if says(column, "table.proper_levels") else text
        return f"{text} {subject}"

    def levels(self, column: str) -> list[str]:
        """A category's levels. A number has none."""
        feature = self.preparation.by_column[column]
        return list(map(str, feature.levels)) if isinstance(feature, CategoryFeature) else []

    def range(self, column: str, least: float | None, most: float | None) -> str:
        if self.unit(column) == "days":
            return _days_ago(self.label(column).removeprefix("days since "), least, most)
        if self.unit(column) == "orders":
            only_one = most == 1
            return "only one order" if only_one else f"{_span(least, most)} orders"
        flags = [f.column for f in self.preparation.numbers if f.is_yes_or_no]
        if column in flags and (least == 1 or most == 0):
            return f"{self.label(column)} is {int(least == 1)}"
        return f"{self.label(column)} {_span(least, most, partial(self._quoted, column))}"

    def _quoted(self, column: str, number: float | None) -> str:
        answer = self._answer_at(column, number)
        return f"“{short(answer)}”" if answer else _exact(number)


def _without(entry: str, text: str) -> str:
    """Return the text less what an entry of the vocabulary matches."""
    name, key = entry.split(".")
    return re.sub(expanded(section(name)[key]), "", text)


def _cut(text: str, width: int) -> str:
    """Return printable text of at most `width` characters, cut between words where it can be."""
    text = " ".join(printable(text).split())
    return text if len(text) <= width else text[:width].rsplit(" ", 1)[0][: width - 1] + "…"


def _uncapitalised(text: str) -> str:
    """Return the words in lower case, but for short ones in capitals, such as `DSL`."""
    words = text.replace("_", " ").split()
    shouted = text.isupper() and len(text) > 4
    return " ".join(word.lower() if shouted or word[1:].islower() else word for word in words)


def _yes_or_no(label: str, yes: bool) -> str:
    bare = _without("labels.flag", label)
    if says(label, "labels.state") or says(bare, "table.adjective"):
        return bare if yes else f"not {bare}"
    return f"with {bare}" if yes else f"no {bare}"


def _exact(value: float | None) -> str:
    return f"{value:,.15g}"


def _span(
    least: float | None, most: float | None, say: Callable[[float | None], str] = _exact
) -> str:
    if least is None:
        return f"at most {say(most)}"
    if most is None:
        return f"at least {say(least)}"
    return f"exactly {say(most)}" if least == most else f"{say(least)} to {say(most)}"


def _days_ago(event: str, least: float | None, most: float | None) -> str:
    if least is None and most is not None:
        return f"{event} within {counted(most, 'day')}"
    return f"{event} {_span(least, most)} days ago"


def short(text: str) -> str:
    """Return the user's text, cut to a length that suits a segment's name."""
    return shortened(" ".join(text.split()), _LONGEST_LABEL)


def duration(days: float) -> str:
    if days < 21:
        return counted(round(days), "day")
    return counted(round(days / 7), "week") if days < 70 else counted(round(days / 30.4), "month")


def about(value: float) -> str:
    """Two significant digits."""
    return figure(float(f"{value:.2g}"))
