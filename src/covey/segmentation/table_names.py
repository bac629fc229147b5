"""Names a table's segments after the few features that set each apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from covey.features.wording import figure, joined, percent
from covey.segmentation.distinct import Caption, namesakes, told_apart
from covey.segmentation.findings import CategoryProfile, NumberProfile, Profile
from covey.segmentation.phrases import Phrases, shortened

_NOTABLE = 0.45  # Standard deviations from the overall mean
_LEADING = 0.6  # The share that a level needs before a segment is called after it
_SHORT = 48  # Characters
_ANSWERS = {"yes": "with", "y": "with", "true": "with", "1": "with"}
_ANSWERS |= {"no": "no", "n": "no", "false": "no", "0": "no"}


@dataclass(frozen=True)
class _Trait:
    strength: float  # In standard deviations, or as near as a share comes to that
    word: str  # For the name
    clause: str  # For the description


def name_table_segments(
    overall: Profile, profiles: Sequence[Profile], phrases: Phrases
) -> list[Caption]:
    traits = [
        sorted(_traits(profile, overall, phrases), key=lambda trait: -trait.strength)
        for profile in profiles
    ]
    names = [_name(own, 2) for own in traits]
    names = [n if len(n) <= _SHORT else _name(t, 1) for n, t in zip(names, traits, strict=True)]
    for count in (2, 3):
        for position in (p for positions in namesakes(names) for p in positions):
            names[position] = _name(traits[position], count)
    if len(profiles) == 1 and profiles[0].size == overall.size:
        names = ["All rows"]

    def remark(profile: Profile, j: int) -> str:
        number = profile.numbers[j]
        return f"{phrases.short_label(number.column)} near {figure(number.median)}"

    names = told_apart(names, profiles, remark)
    return list(map(Caption, names, map(_description, profiles, traits)))


def _name(traits: list[_Trait], count: int) -> str:
    name = ", ".join(trait.word for trait in traits[:count]) or "near average"
    return name[0].upper() + name[1:]


def _description(profile: Profile, traits: list[_Trait]) -> str:
    if not profile.size:
        return "No row falls in this segment."
    if not traits:
        return "Close to the overall figures on every feature."
    return f"Set apart by {joined(trait.clause for trait in traits[:3])}."


def _traits(profile: Profile, overall: Profile, phrases: Phrases) -> Iterator[_Trait]:
    numbers = zip(profile.numbers, overall.numbers, phrases.preparation.numbers, strict=True)
    for own, everyone, feature in numbers:
        if feature.flag and (feature.centre, feature.scale) == (0, 1) and everyone.mean <= 1:
            yield from _level_trait(own.column, "1", own.mean, everyone.mean, phrases)
            yield from _level_trait(own.column, "0", 1 - own.mean, 1 - everyone.mean, phrases)
        else:
            yield from _number_trait(own, everyone, phrases)
    for category in profile.categories:
        yield from _category_trait(category, phrases)


def _number_trait(own: NumberProfile, overall: NumberProfile, phrases: Phrases) -> Iterator[_Trait]:
    """High or low must hold for the typical member, and not only for the mean."""
    label = phrases.short_label(own.column)
    full, usual = phrases.label(own.column), figure(overall.median)
    clause = f"a median {full} of {figure(own.median)} ({usual} overall)"
    if own.contrast >= _NOTABLE and own.median > overall.median:
        yield _Trait(own.contrast, f"high {label}", clause)
    elif own.contrast <= -_NOTABLE and own.median < overall.median:
        yield _Trait(-own.contrast, f"low {label}", clause)
    elif abs(own.contrast) < _NOTABLE:
        yield from _spread_trait(own, overall, label, full)


def _spread_trait(
    own: NumberProfile, overall: NumberProfile, label: str, full: str
) -> Iterator[_Trait]:
    """A core and the ring around it have the same middle. This ranks below any other trait."""
    width, usual = (p.upper_quartile - p.lower_quartile for p in (own, overall))
    middle = f"{figure(own.lower_quartile)} to {figure(own.upper_quartile)}"
    clause = f"half of its {full} values lying from {middle}"
    central = overall.lower_quartile < own.median < overall.upper_quartile
    if central and width < usual / 2:
        yield _Trait(_NOTABLE * (1 - width / usual), f"mid {label}", clause)
    elif central and width > 1.5 * usual:
        yield _Trait(_NOTABLE * (1 - usual / width), f"varied {label}", clause)


def _category_trait(category: CategoryProfile, phrases: Phrases) -> Iterator[_Trait]:
    top = category.levels[0]
    return _level_trait(category.column, top.level, top.share, top.overall, phrases)


def _level_trait(
    column: str, level: str, share: float, overall: float, phrases: Phrases
) -> Iterator[_Trait]:
    if not (share >= _LEADING and share - overall >= 0.2):
        return
    label = phrases.short_label(column)
    if answer := _ANSWERS.get(level.lower()) if _is_question(column, phrases) else None:
        word = f"{answer} {label}"
    else:
        word = f"{label} {shortened(level)}"
    clause = f"{column} being {level} for {percent(share)} ({percent(overall)} overall)"
    yield _Trait((share - overall) / (overall * (1 - overall)) ** 0.5, word, clause)


def _is_question(column: str, phrases: Phrases) -> bool:
    """Whether yes and no are all that the column holds. A flag has no levels, and is one."""
    categories = phrases.preparation.categories
    levels = next((f.levels for f in categories if f.column == column), ())
    return all(str(level).lower() in _ANSWERS for level in levels)
