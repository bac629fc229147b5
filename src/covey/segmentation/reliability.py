"""In plain sentences: how far to trust a run's segments, and why there are this many."""

from typing import TYPE_CHECKING

from covey.mentions import mention
from covey.segmentation.compatibility import REFIT
from covey.segmentation.fitting.fit import chose_k
from covey.wording import counted

if TYPE_CHECKING:
    from covey.segmentation.result import Segmentation


def trust_sentence(run: "Segmentation") -> str:
    """Return how far to trust the segments, and what to do about it."""
    if warning := trust_warning(run):
        return warning
    if run.model.verdict.kind == "natural":
        return (
            "These segments are separate groups in your data, with few members in between, so "
            "you can plan for each as a kind of its own."
        )
    sentence = (
        f"These segments are slices, not natural groups: {run.noun}s just either side of a line "
        "are much alike. Another sample would give much the same lines, so you can plan with them"
    )
    if run.period:
        return f"{sentence}, but refresh the lists often: customers cross them as they buy or stop."
    return f"{sentence}."


def trust_warning(run: "Segmentation") -> str | None:
    """Return a reason not to act on the segments as they are, if there is one."""
    kind = run.model.verdict.kind
    if run.drift and run.drift.refit:
        return (
            f"The {run.noun}s have changed since these segments were drawn, so draw them afresh "
            f"with {REFIT} before you plan on them."
        )
    if kind == "undetermined":
        return (
            f"There are too few {run.noun}s to tell whether these segments would hold, so take "
            "them as a first sketch, and try again with more data."
        )
    if kind == "unstable":
        return (
            f"Another sample of {run.noun}s would give other segments, so take these as a rough "
            "guide, and try fewer segments or other columns before you spend on them."
        )
    if run.backtest and not run.backtest.predicts:
        return (
            "These segments describe the past reliably, but they told little about who bought "
            "next, so try each action on a small group before you spend much on it."
        )
    return None


def explain_k(run: "Segmentation") -> list[str]:
    """Return what decided the number of segments, and where the usual scores point elsewhere."""
    found, k, drawn = run.diagnostics, run.model.fitted_k, len(run.model.cluster_positions)
    if found is None:
        return []
    own = (each for each in found.decisions if each == chose_k(drawn, each.reason))
    sentences = [f"Covey made {counted(drawn, 'segment')}: {each.reason}." for each in own]
    if not sentences and run.model.options.k == k:
        was_asked = "k" in run.request.options
        origin = f"You asked for {k} with {mention('k')}" if was_asked else f"The saved run had {k}"
        sentences.append(f"{origin}.")
    if run.model.merges:
        sentences.append(f"Some of the {drawn} were merged, which leaves {len(run.segments)}.")
    if found.cost:
        sentences.append(found.cost.sentence)
    if len(found.candidates) < 2:
        return sentences
    best = max(found.candidates, key=lambda candidate: candidate.silhouette).k
    others = [f"the elbow points to {found.elbow}"] if found.elbow not in (None, k) else []
    others += [f"the silhouette points to {best}"] if best != k else []
    if run.is_tiered:
        sentences.append(
            "The elbow and the silhouette play no part in the choice here. They measure how tight "
            "groups are, and not whether each needs a programme of its own."
        )
    if others:
        sentences.append(f"In the charts below, {' and '.join(others)}, rather than to {k}.")
    return sentences
