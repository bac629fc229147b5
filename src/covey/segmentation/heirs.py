"""Numbers for new segments. After --like, each inherits from the earlier one that it matches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints, count_pairs
from covey.decisions import Decision
from covey.errors import OptionError
from covey.features.preparation import Preparation
from covey.segmentation.measuring import READING
from covey.segmentation.members import Members
from covey.segmentation.model import Model, SavedSegment
from covey.segmentation.naming.distinct import numbered
from covey.segmentation.options import Options
from covey.segmentation.placement import Portrait
from covey.segmentation.reuse import apply_model, saved_roles
from covey.tables.names import listed, match_name
from covey.wording import counted

_MATCH = 0.25  # The Jaccard overlap from which two segments are the same one
_SHAPE = {"method", "linkage", "eps", "min_samples"}
_COUNT = {"k", "k_range"}


@dataclass(frozen=True)
class Lineage:
    order: Ints  # The groups, by rising number
    forebears: Sequence[SavedSegment | None]  # In that order
    earlier: Sequence[SavedSegment] = ()
    decisions: tuple[Decision, ...] = ()

    def segments(self, portrait: Portrait, stability: Floats) -> tuple[SavedSegment, ...]:
        """A retired number or colour is not used again, so that it keeps its meaning."""
        numbers = count(max((old.segment + 1 for old in self.earlier), default=0))
        colours = count(max((old.colour + 1 for old in self.earlier), default=0))
        taken = [old.name for old in self.forebears if old]
        pairs = list(zip(self.forebears, portrait.captions, strict=True))
        names = iter(numbered([caption.name for old, caption in pairs if not old], taken))
        segments = []
        for i, (old, caption) in enumerate(pairs):
            steady = None if np.isnan(stability[i]) else float(stability[i])
            identity = (
                (old.segment, old.name, old.colour, old.action)
                if old
                else (next(numbers), next(names), next(colours), caption.action)
            )
            segments.append(SavedSegment(*identity, portrait.profiles[i].share, steady))
        return tuple(segments)


def first_lineage(members: Members, *, by_spend: bool) -> Lineage:
    """Groups arrive by falling size, which a table keeps."""
    order = members.by_falling_spend() if by_spend else np.arange(members.k)
    return Lineage(order, [None] * members.k)


def trace_lineage(earlier: Model, frame: pl.DataFrame, members: Members, own: Lineage) -> Lineage:
    """Pairs the groups with the segments that the earlier model gives to the same rows."""
    # After inflation, say, the earlier segments are found again only on the new scale.
    readings = (earlier, _rescaled(earlier, members.preparation))
    matchings = (_matching(apply_model(model, frame), members) for model in readings)
    pairs = max(matchings, key=lambda matching: sum(matching.values()))
    heirs = {new: earlier.segments[old] for old, new in pairs}
    order = [*heirs, *(group for group in own.order if group not in heirs)]
    choice = f"Kept the numbers, names and colours of {counted(len(heirs), 'segment')}"
    reason = "each holds much the same rows as one of the earlier run"
    if retired := [old.name for old in earlier.segments if old not in heirs.values()]:
        reason += f"; none matches {listed(retired)}"
    forebears = [heirs.get(group) for group in order]
    return Lineage(
        np.array(order), forebears, earlier.segments, (Decision(choice, reason, "--like"),)
    )


def _rescaled(earlier: Model, preparation: Preparation) -> Model:
    refitted = {(f.column, f.roots): f for f in preparation.numbers}
    numbers = (refitted.get((f.column, f.roots), f) for f in earlier.preparation.numbers)
    return replace(earlier, preparation=Preparation((*numbers, *earlier.preparation.categories)))


def _matching(before: Members, after: Members) -> dict[tuple[int, int], float]:
    """The best one-to-one pairs of old and new positions, each with its overlap."""
    from scipy.optimize import linear_sum_assignment

    shape = (before.k + 1, after.k + 1)
    shared = count_pairs(before.positions + 1, after.positions + 1, shape)[1:, 1:]
    overlap = shared / np.maximum(before.sizes[:, None] + after.sizes - shared, 1)
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {pair: overlap[pair] for pair in pairs if overlap[pair] >= _MATCH}


def inherited_options(earlier: Model, asked: Options) -> Options:
    """The earlier run's options, wherever the new ones are silent on the matter."""
    if asked.kind not in (None, earlier.kind):
        raise OptionError(
            f"--like names a run on {earlier.kind}, so --kind cannot be {asked.kind}."
        )
    defaults: dict[str, Any] = asdict(earlier.settings) | {"kind": earlier.kind}
    if earlier.verdict.kind != "natural" and earlier.method == "kmeans":
        # The number of slices of a continuum is a habit worth keeping, and not a finding.
        defaults |= {"k": len(earlier.segments)}
    dropped = set(READING)
    if asked.only(_SHAPE).get("method", defaults["method"]) != defaults["method"]:
        dropped |= _SHAPE
    if asked.only(_COUNT) or asked.given.get("method") == "dbscan":
        dropped |= _COUNT
    if not earlier.log:
        left_out = [*asked.columns.held_out()]
        kept = (name for name in earlier.preparation.columns if not match_name(name, left_out))
        defaults["columns"] = tuple(kept)
    defaults |= saved_roles(earlier, asked)
    return asked.over({name: value for name, value in defaults.items() if name not in dropped})
