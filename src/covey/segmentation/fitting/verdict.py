"""The verdict in plain words: are the segments apart in the data, and are they repeatable?"""

import numpy as np

from covey.arrays import Floats, Ints
from covey.mentions import mention
from covey.segmentation.fitting.fit import STABLE, FitInput
from covey.segmentation.model import Verdict
from covey.wording import rounded_down

ENOUGH_ROWS = 50  # With fewer, the lack of a valley proves nothing.
_SAMPLE_ROWS = 5_000
_PARTED = 0.9  # The difference between two segments' shares of one answer


def judge(given: FitInput, labels: Ints, stability: Floats) -> tuple[Verdict, list[str]]:
    """Return the verdict on these segments, and the evidence for it in sentences."""
    k, natural, natural_groups = len(stability), given.natural_k, given.natural_groups
    stable = bool(stability.min() >= STABLE)
    whole = bool(natural_groups and natural and k > 1 and natural_groups.keeps_whole(labels))
    evidence = [_valleys(given, labels, whole), _repeatability(stability)]
    if whole and stable:
        sentence = f"The {k} segments are natural groups: few rows lie between them."
        return Verdict("natural", sentence), evidence
    if len(given.X) < ENOUGH_ROWS:
        sentence = (
            f"With {len(given.X)} rows, there are too few to tell whether the groups are real."
        )
        return Verdict("undetermined", sentence), evidence
    if not stable:
        sentence = f"Another sample would give other groups: {_shaky(stability)}."
        return Verdict("unstable", sentence), evidence
    return Verdict("constructed", _constructed(given, labels, k)), evidence


def _shaky(stability: Floats) -> str:
    count, k = np.count_nonzero(stability < STABLE), len(stability)
    if count == k:
        return "no segment is repeatable"
    return f"{count} of the {k} segments {'is' if count == 1 else 'are'} not repeatable"


def _constructed(given: FitInput, labels: Ints, k: int) -> str:
    natural = given.natural_k
    if k == 1:
        found = f"{natural} natural groups" if natural else "no natural groups"
        return f"The data shows {found}, and this run makes a single segment of it."
    if given.natural_groups is None:
        return f"The {k} segments are repeatable, but too few values are measured to show valleys."
    if natural and not given.policy.seeks_natural_groups:
        return f"The {k} segments are repeatable slices of the customers, not natural groups."
    if natural:
        return (
            f"The {k} segments are repeatable slices, but their borders are not those of the "
            f"data's {natural} natural groups."
        )
    if given.policy.seeks_natural_groups and _parted_by_answers(given, labels):
        return (
            f"The {k} segments are repeatable. Categories or yes-no columns part some of them, "
            "and the other columns show no natural groups."
        )
    return f"No natural groups show: the {k} segments are repeatable slices of a continuum."


def _parted_by_answers(given: FitInput, labels: Ints) -> bool:
    """Return whether two segments lie on opposite sides of some two-valued column."""
    rows = given.sample(_SAMPLE_ROWS)
    X, labels = given.X[rows], labels[rows]
    high = X.max(axis=0) == X
    answers = high[:, (high | (X.min(axis=0) == X)).all(axis=0)]
    shares = [answers[labels == segment].mean(axis=0) for segment in np.unique(labels)]
    return bool((np.ptp(shares, axis=0) >= _PARTED).any())


def _valleys(given: FitInput, labels: Ints, whole: bool) -> str:
    natural_groups, natural = given.natural_groups, given.natural_k
    if natural_groups is None:
        return "There are too few measured values to look for valleys; categories do not count."
    rows = f"{len(natural_groups.rows):,} rows"
    rows = rows if len(natural_groups.rows) == len(given.X) else f"a sample of {rows}"
    if natural is None:
        return f"Among {rows}, no valley in density is deeper than chance would make it."
    found = f"Among {rows}, {natural} groups have fewer rows between them than chance allows"
    if whole:
        relation = ". Every border between segments is one of theirs"
    elif natural_groups.keeps_apart(labels):
        relation = ". The segments keep them apart, and slice them further"
    else:
        relation = ". The segments do not follow them"
    return f"{found}{relation}.{_advice(given, natural, whole)}"


def _advice(given: FitInput, natural: int, whole: bool) -> str:
    """Return a sentence on the option that kept the natural groups from being found, if any."""
    options = given.options
    if not given.policy.seeks_natural_groups:
        return ""
    if not given.allows(natural):
        fix = f"leave out {mention('k')}" if options.k else f"widen {mention('k_range')}"
        return f" To get them, {fix}."
    if whole or options.method == "auto":
        return ""
    return f" To get them, leave out {mention('method')}."


def _repeatability(stability: Floats) -> str:
    shaky = np.count_nonzero(stability < STABLE)
    count = f"{shaky} of {len(stability)} fell short of" if shaky else "all reached"
    return (
        "In refits on resampled rows, the least stable segment kept an overlap of "
        f"{rounded_down(stability.min())}; {count} the {STABLE} that counts as stable."
    )
