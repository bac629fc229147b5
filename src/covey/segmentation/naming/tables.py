"""Names a table's segments after the few features that set each apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from covey.decisions import Decision
from covey.features.preparation import LEVEL_WEIGHT
from covey.features.privacy import FEWEST_MEMBERS
from covey.mentions import mention
from covey.segmentation.naming.distinct import Captions, namesakes, numbered
from covey.segmentation.phrases import Phrases
from covey.segmentation.profiles import LevelShare, Members, NumberProfile, Profile
from covey.wording import figure_among, joined, percent

LONGEST_NAME = 45
_NOTABLE = 0.7  # Standard deviations between the means of a segment and of all other rows
_SLIGHT = 0.3  # The same, for a segment that has nothing notable, or a namesake
_LEADING = 0.6  # The share that a level needs before a segment is called after it
_LEAD = 0.15  # And how far that must be above its share of the other rows
_TRACE = 0.02  # Of the overall mean. A segment with less is said to have none.
_TRIED = 4  # A name passes over a mark that is too long, but goes no further down than this.
_DECIDES = 0.85  # One column's share of all that lies between the segments


@dataclass(frozen=True)
class _Mark:
    """One way in which a segment differs from the other rows."""

    column: str
    strength: float  # In standard deviations, or as near as a share comes to that
    word: str  # For the name
    clause: str = ""  # For the description


@dataclass(frozen=True)
class _Namesakes:
    """Segments that so far have the same name."""

    profiles: Sequence[Profile]
    marks: Sequence[Sequence[_Mark]]
    said: set[str]  # The columns in that name

    def widest(self, phrases: Phrases) -> tuple[int | None, float]:
        """Return the number that best keeps them all apart, and the least gap in it."""
        gaps = {
            j: np.diff(np.sort([profile.numbers[j].contrast for profile in self.profiles])).min()
            for j, feature in enumerate(phrases.preparation.numbers)
            if not feature.flag
        }
        best = max((j for j in gaps if gaps[j] > 0), key=gaps.__getitem__, default=None)
        return best, 0.0 if best is None else float(gaps[best])


def name_table_segments(members: Members, titles: Sequence[str | None] = ()) -> Captions:
    """Return a name and a description for each segment. A name starts with its title, if any."""
    overall, profiles, phrases = members.overall, members.profiles, Phrases(members.preparation)
    marks = [_ranked(_marks(profile, overall, phrases), phrases) for profile in profiles]
    named = [
        [_Mark("", np.inf, title)] if title else _leading(own)
        for own, title in zip(marks, titles or [None] * members.k, strict=True)
    ]
    for contrasts in (_own_marks, _degrees, _figures, _figures):
        for positions in namesakes(list(map(_name, named))):
            alike = _Namesakes(
                [profiles[p] for p in positions],
                [marks[p] for p in positions],
                {mark.column for mark in named[positions[0]]},
            )
            for position, contrast in zip(
                positions, contrasts(alike, overall, phrases), strict=False
            ):
                named[position] = _with_contrast(named[position], contrast)
    names = numbered(list(map(_name, named)))
    if len(profiles) == 1 and profiles[0].size == overall.size:
        names = ["All rows"]
    descriptions = list(map(_description, profiles, named, marks))
    return Captions(names, descriptions, [None] * members.k, _deciding_column(members))


def _name(marks: Sequence[_Mark]) -> str:
    name = ", ".join(mark.word for mark in marks) or "close to average"
    name = name if len(name) <= LONGEST_NAME else name[: LONGEST_NAME - 1].rstrip() + "…"
    return name[0].upper() + name[1:]


def _fits(marks: Sequence[_Mark]) -> bool:
    return len(", ".join(mark.word for mark in marks)) <= LONGEST_NAME


def _ranked(marks: Iterator[_Mark], phrases: Phrases) -> list[_Mark]:
    """Return the marks, the strongest first, without those that repeat another."""
    ranked: list[_Mark] = []
    for mark in sorted(marks, key=lambda mark: -round(mark.strength, 9)):
        if not any(_repeats(mark, other, phrases) for other in ranked[: 2 * _TRIED]):
            ranked.append(mark)
    return ranked


def _repeats(mark: _Mark, other: _Mark, phrases: Phrases) -> bool:
    """Of two columns that say the same thing, the marks are about equally strong."""
    copies = all(phrases.preparation.by_column[each.column].has_copies for each in (mark, other))
    return mark.word == other.word or (copies and mark.strength > 0.7 * other.strength)


def _leading(marks: Sequence[_Mark]) -> list[_Mark]:
    """Return the strongest mark, and the next that is worth saying and has room."""
    second = (
        mark
        for mark in marks[1:_TRIED]
        if mark.strength >= min(_NOTABLE, marks[0].strength) / 2 and _fits([marks[0], mark])
    )
    return [*marks[:1], *list(second)[:1]]


def _with_contrast(marks: list[_Mark], contrast: _Mark | None) -> list[_Mark]:
    """Return the marks with the contrast, for which the weakest make room."""
    if contrast is None:
        return marks
    columns = [mark.column for mark in marks]
    if contrast.column in columns:
        marks = [contrast if mark.column == contrast.column else mark for mark in marks]
    else:
        marks = [*marks, contrast]
    while not _fits(marks) and len(marks) > 1:
        marks.remove(next(mark for mark in reversed(marks) if mark is not contrast))
    return marks


def _own_marks(alike: _Namesakes, overall: Profile, phrases: Phrases) -> list[_Mark | None]:
    """Return for each a mark that the others lack, unless one number tells them apart better."""
    words = [mark.word for own in alike.marks for mark in own]
    unique = [
        [mark for mark in own if words.count(mark.word) == 1 and mark.column not in alike.said]
        for own in alike.marks
    ]
    strongest = max((own[0].strength for own in unique if own), default=0.0)
    if strongest < min(_NOTABLE, alike.widest(phrases)[1]):
        return []
    return [own[0] if own else None for own in unique]


def _degrees(alike: _Namesakes, overall: Profile, phrases: Phrases) -> list[_Mark | None]:
    """Return for a pair "lower" and "higher", or "very" for one if the name has that number."""
    j = alike.widest(phrases)[0]
    if j is None or len(alike.profiles) > 2:
        return []
    first, second = (profile.numbers[j] for profile in alike.profiles)
    contrasts: list[_Mark | None] = []
    for own, other in ((first, second), (second, first)):
        side = 1 if own.contrast > other.contrast else -1
        is_further = side * own.contrast > abs(other.contrast) and abs(own.contrast) >= _NOTABLE
        word = phrases.graded(own.column, side * (3 if own.column in alike.said else 1))
        mark = _Mark(own.column, 0.0, word, _number_clause(own, overall.numbers[j], phrases))
        contrasts.append(mark if is_further or own.column not in alike.said else None)
    return contrasts


def _figures(alike: _Namesakes, overall: Profile, phrases: Phrases) -> list[_Mark | None]:
    """Return each one's median of the number that keeps them apart."""
    j = alike.widest(phrases)[0]
    if j is None:
        return []
    everyone = overall.numbers[j]

    def figure(own: NumberProfile) -> _Mark:
        word = phrases.near(own.column, own.median, everyone.spread)
        return _Mark(own.column, 0.0, word, _number_clause(own, everyone, phrases))

    return [figure(p.numbers[j]) if p.size >= FEWEST_MEMBERS else None for p in alike.profiles]


def _description(profile: Profile, named: Sequence[_Mark], marks: Sequence[_Mark]) -> str:
    """Return the figures behind the name, and those of one or two more marks."""
    if not profile.size:
        return "No row falls in this segment."
    shown = [mark for mark in named if mark.clause]
    for mark in marks:
        room = len(shown) < (3 if mark.strength >= _NOTABLE else 2)
        if room and all(mark.column != other.column for other in shown):
            shown.append(mark)
    if not shown:
        return "Close to the overall figures on every feature."
    text = joined(mark.clause for mark in shown)
    return f"{text[0].upper()}{text[1:]}."


def _marks(profile: Profile, overall: Profile, phrases: Phrases) -> Iterator[_Mark]:
    """Against the other rows, since a large segment is always close to the overall figure."""
    others = 1 - profile.share
    if not 0 < others < 1:
        return
    # Only in a list of ticks can more than one level lead.
    levels = [(each.column, level) for each in profile.categories for level in each.levels]
    numbers = zip(profile.numbers, overall.numbers, phrases.preparation.numbers, strict=True)
    for own, everyone, feature in numbers:
        strength = abs(own.contrast) / others
        if own.known <= 0.5:  # A name must be true of most members.
            continue
        if feature.is_yes_or_no:
            levels.append((own.column, LevelShare("1", own.mean, everyone.mean)))
            levels.append((own.column, LevelShare("0", 1 - own.mean, 1 - everyone.mean)))
        elif strength < _NOTABLE and (spread := _spread_mark(own, everyone, phrases)):
            yield spread
        elif strength >= _SLIGHT:
            yield from _number_mark(own, everyone, strength, phrases)
    for column, level in levels:
        if level.share >= _LEADING and level.share - level.overall >= _LEAD * others:
            spread = (level.overall * (1 - level.overall)) ** 0.5
            shares = f"{percent(level.share)} ({percent(level.overall)} overall)"
            answer = phrases.answer(column, level.level)
            yield _Mark(
                column,
                (level.share - level.overall) / others / spread,
                phrases.level(column, level.level),
                f"{shares} have “{answer}” under {phrases.plain_label(column)}",
            )


def _number_clause(own: NumberProfile, overall: NumberProfile, phrases: Phrases) -> str:
    """The median, unless a heap of equal values, such as zeros, makes it the overall one."""
    label = phrases.plain_label(own.column)
    if phrases.is_scale(own.column):
        label = f"answer to “{label.strip('“”')}”"
    if own.median == overall.median:
        shown = partial(figure_among, spread=overall.spread)
        return f"mean {label} is {shown(own.mean)} ({shown(overall.mean)} overall)"
    here, everywhere = (phrases.value(own.column, p.median, overall.spread) for p in (own, overall))
    return f"median {label} is {here} ({everywhere} overall)"


def _number_mark(
    own: NumberProfile, overall: NumberProfile, strength: float, phrases: Phrases
) -> Iterator[_Mark]:
    """High or low must hold for the typical member, and not only for the mean."""
    # A heap is low if the other values are above it.
    side = own.median - overall.median or overall.median - overall.mean
    if side * own.contrast <= 0:
        return
    is_none = own.upper_quartile == 0 <= own.mean <= _TRACE * overall.mean
    is_just_one = (own.median, own.upper_quartile, overall.median) == (1, 1, 0)  # Not "many"
    if is_none and not phrases.is_scale(own.column):
        word = phrases.none(own.column)
    else:
        degree = 2 if strength >= _NOTABLE and not is_just_one else 1
        word = phrases.graded(own.column, int(np.sign(side)) * degree)
    yield _Mark(own.column, strength, word, _number_clause(own, overall, phrases))


def _spread_mark(own: NumberProfile, overall: NumberProfile, phrases: Phrases) -> _Mark | None:
    """A core and the ring around it have the same middle. This ranks below any notable mark."""
    width, usual = (p.upper_quartile - p.lower_quartile for p in (own, overall))
    ends = (
        phrases.value(own.column, q, overall.spread)
        for q in (own.lower_quartile, own.upper_quartile)
    )
    clause = (
        f"the middle half have {phrases.plain_label(own.column)} {' to '.join(dict.fromkeys(ends))}"
    )
    if not overall.lower_quartile < own.median < overall.upper_quartile:
        return None
    if width < usual / 2:
        return _Mark(
            own.column, _NOTABLE * (1 - width / usual), phrases.graded(own.column, 0), clause
        )
    if width > 1.5 * usual:
        word = f"varied {phrases.short_label(own.column)}"
        return _Mark(own.column, _NOTABLE * (1 - usual / width), word, clause)
    return None


def _deciding_column(members: Members) -> list[Decision]:
    """Return a decision if the segments differ in little but one column of several."""
    preparation = members.preparation
    between = dict.fromkeys(preparation.columns, 0.0)
    for profile in members.profiles:
        numbers = zip(profile.numbers, members.overall.numbers, preparation.numbers, strict=True)
        for own, everyone, feature in numbers:
            gap = own.contrast if not feature.flag else (own.mean - everyone.mean) / feature.scale
            between[own.column] += profile.share * float(np.nan_to_num(gap)) ** 2
        for category in profile.categories:
            gaps = [LEVEL_WEIGHT * (level.share - level.overall) for level in category.levels]
            between[category.column] += profile.share * sum(gap**2 for gap in gaps)
    column = max(between, key=between.__getitem__)
    if len(between) < 2 or not between[column] > _DECIDES * sum(between.values()):
        return []
    share = percent(between[column] / sum(between.values()))
    reason = f"it accounts for {share} of the difference between the segments"
    return [Decision(f"{column!r} decides the split nearly alone", reason, mention("ignore"))]
