"""The verdict in plain words: are the segments apart in the data, and are they repeatable?"""

import numpy as np

from covey.arrays import Floats, Ints
from covey.evaluation.findings import STABLE, Verdict
from covey.evaluation.partition import Task
from covey.evaluation.stability import REFITS

ENOUGH_ROWS = 50  # With fewer, the lack of a valley proves nothing.


def judge(task: Task, labels: Ints, stability: Floats) -> Verdict:
    """Weigh the segments of a task's rows against its natural groups and the refits."""
    k, natural, structure = len(stability), task.natural_k, task.structure
    stable = bool(stability.min() >= STABLE)
    whole = bool(structure and natural and k > 1 and structure.keeps_whole(labels))
    evidence = (_valleys(task, labels, whole), _repeatability(stability))
    if whole and (stable or k == natural):
        sentence = f"The {k} segments are natural groups: the data thins out between them."
        return Verdict("natural", sentence, evidence)
    if len(task.X) < ENOUGH_ROWS:
        sentence = (
            f"With {len(task.X)} rows, there are too few to tell whether the groups are real."
        )
        return Verdict("undetermined", sentence, evidence)
    if not stable:
        sentence = f"Another sample would give other groups, so do not rely on {_these(k)}."
        return Verdict("unstable", sentence, evidence)
    return Verdict("constructed", _constructed(k, natural), evidence)


def _these(k: int) -> str:
    return "this one segment" if k == 1 else f"these {k} segments"


def _constructed(k: int, natural: int | None) -> str:
    if k == 1:
        found = f"{natural} natural groups" if natural else "no natural groups"
        return f"The data has {found}, and this run makes a single segment of it."
    if natural:
        return (
            f"The {k} segments are repeatable slices, but their borders are not those of the "
            f"data's {natural} natural groups."
        )
    return f"The data has no natural groups: the {k} segments are repeatable slices of a continuum."


def _valleys(task: Task, labels: Ints, whole: bool) -> str:
    structure, natural = task.structure, task.natural_k
    if structure is None:
        return "There are too few measured values to look for valleys; categories do not count."
    rows = f"{len(structure.rows):,} rows"
    rows = rows if len(structure.rows) == len(task.X) else f"a sample of {rows}"
    if natural is None:
        return f"Among {rows}, no valley in density is deeper than chance would make it."
    found = f"Among {rows}, valleys in density that are too deep for chance part {natural} groups"
    if whole:
        return f"{found}, and every border between segments follows one."
    if structure.keeps_apart(labels):
        return f"{found}; the segments keep them apart, and slice them further."
    return f"{found}, which the segments do not follow.{_advice(task)}"


def _advice(task: Task) -> str:
    options = task.options
    if options.customers:
        return ""
    if options.k_range and not options.k_range[0] <= (task.natural_k or 0) <= options.k_range[1]:
        return " Widen --k-range to get them."
    return " Leave --k and --method to Covey to get them."


def _repeatability(stability: Floats) -> str:
    shaky = np.count_nonzero(stability < STABLE)
    count = f"{shaky} of {len(stability)} fell short of" if shaky else "all reached"
    return (
        f"Over {REFITS} refits on resampled rows, the least stable segment kept an overlap of "
        f"{np.floor(100 * stability.min()) / 100:.2f}; {count} the {STABLE} that counts as stable."
    )
