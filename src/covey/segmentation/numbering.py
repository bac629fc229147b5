"""Makes a model of a fit: each cluster gets its number, name and colour."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints, count_pairs
from covey.clustering.assigners import renumber
from covey.clustering.condense import blur_small_groups
from covey.clustering.numbering import number_by_size
from covey.decisions import Decision
from covey.features.matrix import feature_values
from covey.features.preparation import Preparation
from covey.features.privacy import FEWEST_MEMBERS
from covey.mentions import mention
from covey.options import Options
from covey.progress import announce
from covey.segmentation.compatibility import check_has_spend
from covey.segmentation.dataset import Dataset
from covey.segmentation.drift import record_spreads
from covey.segmentation.fitting.fit import Diagnostics, Fit
from covey.segmentation.model import Model, SavedSegment, merge_labels, positions_by
from covey.segmentation.naming.distinct import Captions, numbered
from covey.segmentation.profiles import Members
from covey.segmentation.stages import TierAssigner
from covey.segmentation.tastes import TasteAssigner
from covey.tables.names import listed
from covey.wording import counted

_MATCH = 0.25  # The Jaccard overlap from which two segments are the same one


def number_and_name(
    fit: Fit,
    members: Members,
    data: Dataset,
    options: Options,
    previous: Model | None,
    asked: Options,
) -> tuple[Model, Members, Diagnostics]:
    """Return the model, with the members and diagnostics in the order of its segments.

    Clusters that match a segment of `previous` come first, and keep its identity. Those that
    it had merged are merged again, unless a number of segments was `asked` for.
    """
    announce("Naming the segments")
    stability, cost, merges = fit.stability(), fit.diagnostics.cost, None
    silhouettes = fit.diagnostics.silhouettes
    if previous and previous.merges and not (asked.k or asked.k_range):
        merges = _repeated_merges(previous, members, data)
    if merges:
        stability = merged_means(stability, members.sizes, merges)
        cost, silhouettes = None, None  # Both are of the clusters apart.
        members = replace(members, positions=merge_labels(fit.labels, merges), k=max(merges) + 1)
    matches = _match_segments(previous, members, data) if previous else {}
    own_order = data.policy.order(members, _by_falling_size(members))
    order = np.array([*matches, *(cluster for cluster in own_order if cluster not in matches)])
    members = replace(members, positions=renumber(members.positions, order))
    captions = data.policy.captions(members, data)
    assigner = fit.assigner
    if not isinstance(assigner, TierAssigner | TasteAssigner):
        assigner = blur_small_groups(assigner, members.prepared, fit.labels, FEWEST_MEMBERS)
    assert fit.diagnostics.verdict
    model = Model(
        format=2 if data.log or merges else members.preparation.format,
        kind=data.policy.kind,
        method=fit.method,
        verdict=fit.diagnostics.verdict,
        segments=_segments(members, captions, stability[order], [*matches.values()], previous),
        id_column=data.id_column,
        log=data.log,
        settings=options.settings(),
        preparation=members.preparation,
        rows=members.values.height,
        spreads=record_spreads(members.values, members.preparation),
        assigner=assigner if merges else assigner.renumbered(order),
        merges=tuple(renumber(np.array(merges), order).tolist()) if merges else None,
    )
    diagnostics = replace(
        fit.diagnostics,
        cost=cost and cost.renumbered(order),
        silhouettes=silhouettes,
        naming_decisions=(
            *_describe_matches(matches, previous),
            *_describe_merges(merges),
            *captions.decisions,
        ),
    )
    return model, members, diagnostics


def merged_means(figures: Floats, weights: Floats | Ints, merges: Sequence[int]) -> Floats:
    """Return the weighted mean of the figures of the parts that each merged segment has."""
    weights = np.maximum(weights, 1e-12)  # A part may be empty.
    return np.bincount(merges, figures * weights) / np.bincount(merges, weights)


def _by_falling_size(members: Members) -> Ints:
    order = np.empty(members.k + 1, dtype=int)  # Noise lands in the last place.
    order[number_by_size(members.prepared, members.positions)] = members.positions
    return order[:-1]


def _segments(
    members: Members,
    captions: Captions,
    stability: Floats,
    kept: list[SavedSegment],
    previous: Model | None,
) -> tuple[SavedSegment, ...]:
    """Return the `kept` segments, then new ones. A retired number or colour is not used again."""
    earlier = previous.segments if previous else ()
    numbers = count(max((old.segment + 1 for old in earlier), default=0))
    colours = count(max((old.colour + 1 for old in earlier), default=0))
    names = numbered(captions.names[len(kept) :], taken=[old.name for old in kept])
    identities = [(old.segment, old.name, old.colour, old.action) for old in kept]
    identities += zip(numbers, names, colours, captions.actions[len(kept) :], strict=False)
    return tuple(
        SavedSegment(
            segment=number,
            name=name,
            colour=colour,
            action=action,
            stage=captions.stages[i] if captions.stages else None,
            share=members.profiles[i].share,
            stability=None if np.isnan(stability[i]) else float(stability[i]),
        )
        for i, (number, name, colour, action) in enumerate(identities)
    )


def _match_segments(previous: Model, members: Members, data: Dataset) -> dict[int, SavedSegment]:
    """Return, for each cluster that has one, the previous segment that holds much the same rows."""
    pairs = _pairs_with(previous, previous.merges, members, data)
    return {new: previous.segments[old] for new, old in pairs.items()}


def _repeated_merges(previous: Model, members: Members, data: Dataset) -> list[int] | None:
    """Return a group for each cluster, shared by those whose forerunners were merged, if any."""
    pairs, positions = _pairs_with(previous, None, members, data), previous.cluster_positions
    unused = count(len(previous.segments))  # A cluster with no forerunner stays by itself.
    keys = [positions[pairs[new]] if new in pairs else next(unused) for new in range(members.k)]
    if len(set(keys)) == len(keys):
        return None
    return np.unique(keys, return_inverse=True)[1].tolist()


def _pairs_with(
    previous: Model, merges: Sequence[int] | None, members: Members, data: Dataset
) -> dict[int, int]:
    """Return the match of each cluster that has one, among the previous clusters under `merges`."""
    check_has_spend(previous, data)
    values = feature_values(data.frame, previous.preparation)
    # After inflation, say, the previous segments are found again only on the new scale.
    rescaled = _rescaled(previous.preparation, members.preparation)
    labellings = [positions_by(previous.assigner, values, previous.preparation, merges, data.mix)]
    if isinstance(previous.assigner, TierAssigner):
        values = _in_old_units(values, previous.preparation, rescaled)
    labellings.append(positions_by(previous.assigner, values, rescaled, merges, data.mix))
    matchings = (
        _best_pairs(labels, len(previous.cluster_positions), members) for labels in labellings
    )
    pairs = max(matchings, key=lambda overlaps: sum(overlaps.values()))
    return {new: old for old, new in pairs}


def _rescaled(previous: Preparation, new: Preparation) -> Preparation:
    refitted = {(f.column, f.roots): f for f in new.numbers}
    numbers = (refitted.get((f.column, f.roots), f) for f in previous.numbers)
    return Preparation((*numbers, *previous.categories))


def _in_old_units(values: pl.DataFrame, old: Preparation, new: Preparation) -> pl.DataFrame:
    """Return the values, each number scaled so that the top of its range is where it was."""
    pairs = zip(old.numbers, new.numbers, strict=True)
    return values.with_columns(
        pl.col(then.column) * (then.high / now.high)
        for then, now in pairs
        if then.high and now.high
    )


def _best_pairs(before: Ints, k: int, after: Members) -> dict[tuple[int, int], float]:
    """Return the best one-to-one pairs of old and new positions, with their Jaccard overlaps."""
    from scipy.optimize import linear_sum_assignment

    counts = count_pairs(before + 1, after.positions + 1, (k + 1, after.k + 1))  # Noise is first.
    shared = counts[1:, 1:]
    overlap = shared / np.maximum(counts.sum(axis=1)[1:, None] + after.sizes - shared, 1)
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {pair: overlap[pair] for pair in pairs if overlap[pair] >= _MATCH}


def _describe_merges(merges: Sequence[int] | None) -> list[Decision]:
    if not merges:
        return []
    choice = f"Merged {len(merges)} segments into {max(merges) + 1}"
    return [Decision(choice, "the same ones had been merged in the earlier run", mention("k"))]


def _describe_matches(matches: dict[int, SavedSegment], previous: Model | None) -> list[Decision]:
    if previous is None:
        return []
    choice = f"Kept the numbers, names and colours of {counted(len(matches), 'segment')}"
    reason = "each holds much the same rows as one of the earlier run"
    if retired := [old.name for old in previous.segments if old not in matches.values()]:
        reason += f"; none matches {listed(retired)}"
    return [Decision(choice, reason, mention("like"))]
