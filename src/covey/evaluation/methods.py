"""Segments by the methods other than k-means, and the choice between k-means and density."""

from dataclasses import replace
from functools import partial

import numpy as np

from covey.arrays import Floats, Ints
from covey.clustering.condense import condense
from covey.clustering.density import Graph, cleanest_groups, find_peaks
from covey.clustering.mixture import fit_mixture
from covey.decisions import Decision
from covey.errors import OptionError
from covey.evaluation.evidence import Evidence
from covey.evaluation.partition import Partition, Task, made
from covey.evaluation.slices import by_kmeans
from covey.evaluation.stability import bootstrap_stability
from covey.evaluation.structure import FEWEST_ROWS, Structure, find_structure
from covey.progress import announce

_MIXTURE_ROWS = 20_000
_MIXTURE_DRAWS = 2_000


def by_auto(task: Task) -> Partition:
    """k-means, unless the data has natural groups that it cannot draw."""
    slices, structure, natural = by_kmeans(task), task.structure, task.natural_k
    if task.options.customers or not (structure and natural and task.options.allows(natural)):
        return slices
    if slices.labels.max() + 1 == natural and structure.keeps_whole(slices.labels):
        return slices
    reason = f"the data has {natural} natural groups, and k-means cuts across them"
    switch = Decision("Followed the valleys in density instead of k-means", reason, "--method")
    peaks = _extend(task, structure, structure.labels)
    return replace(peaks, decisions=(switch,), sweep=slices.sweep)


def by_density(task: Task) -> Partition:
    """The peaks of density among all features, categories included."""
    options = task.options
    structure = find_structure(Evidence(task.X), options)
    if structure is None:
        raise OptionError(
            f"--method density needs {FEWEST_ROWS} different rows or more. Use --method kmeans."
        )
    low, high = (options.k, options.k) if options.k else options.k_range or (1, structure.count)
    k = min(max(structure.count, low), high)
    if k == structure.count:
        reason = f"that is how many peaks of density stand {'apart' if k > 1 else 'out'}"
        decisions = () if options.k else (Decision(made(k), reason, "--k"),)
        return replace(_extend(task, structure, structure.labels), decisions=decisions)
    labels = cleanest_groups(structure.graph, find_peaks(structure.graph, structure.smallest), k)
    if labels.max() + 1 < k:
        raise OptionError(
            f"The data's density has too few peaks for {k} segments. Ask for {labels.max() + 1} "
            "at most, or use --method kmeans."
        )
    return _extend(task, structure, labels)


def _extend(task: Task, structure: Structure, groups: Ints) -> Partition:
    """Carry the groups of the sampled rows over to all rows."""
    seed, points = task.options.seed, structure.graph.points
    rule = condense(task.X[structure.rows], groups, seed)

    def refit(drawn: Floats, _times: Floats, _seed: int) -> Ints:
        # Copies of a row would make a peak of their own, so each drawn row counts once.
        graph = Graph.of(drawn)
        return cleanest_groups(graph, find_peaks(graph, structure.smallest // 2), groups.max() + 1)

    labels = rule.assign(task.X)
    sampled = labels[structure.rows]
    stability = partial(bootstrap_stability, points, sampled, refit, len(points), seed)
    return Partition("density", rule, labels, stability)


def by_mixture(task: Task) -> Partition:
    """Gaussians of any size and slant."""
    seed, (k, decisions) = task.options.seed, _components(task)
    announce("Fitting Gaussians")
    rule = fit_mixture(task.X[task.sample(_MIXTURE_ROWS)], k, seed).rule
    used, labels = np.unique(rule.assign(task.X), return_inverse=True)
    if len(used) < k:
        decisions = [Decision(made(len(used)), "the other Gaussians won no row", "--k")]

    def refit(drawn: Floats, times: Floats, seed: int) -> Ints:
        repeated = drawn.repeat(times.astype(int), axis=0)
        return fit_mixture(repeated, min(k, len(drawn)), seed, starts=1).rule.assign(drawn)

    draws = max(_MIXTURE_DRAWS, 50 * k)
    stability = partial(bootstrap_stability, task.X, labels, refit, draws, seed)
    return Partition("mixture", rule.renumbered(used), labels, stability, decisions)


def _components(task: Task) -> tuple[int, list[Decision]]:
    if settled := task.settled_k():
        return settled
    ks, decisions = task.ks()
    X = task.X[task.sample(2 * _MIXTURE_DRAWS)]
    k = min(ks, key=lambda k: fit_mixture(X, k, task.options.seed, starts=1).bic)
    reason = f"that has the lowest BIC of any number from {ks[0]} to {ks[-1]}"
    return k, [*decisions, Decision(made(k), reason, "--k")]
