"""What a run keeps for next month, and its file, model.json.

The model holds no ids, because it gets passed around. Every later release must open what this
one writes, so a field is never removed or given another meaning.
"""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
import polars as pl
from msgspec import Meta, Struct
from msgspec.structs import replace

from covey.arrays import Ints
from covey.clustering.assigners import NOISE, Assigner, CentreAssigner, ComponentAssigner
from covey.errors import CoveyError, FileError, ModelError
from covey.features.matrix import label_rows, level_digests
from covey.features.preparation import CategoryFeature, Feature, Preparation
from covey.features.privacy import are_digests, is_personal
from covey.options import Options, names_in
from covey.segmentation.stages import STAGES, Stage, StageRule, TierAssigner
from covey.segmentation.tastes import Mix, TasteAssigner
from covey.tables.names import name_words
from covey.transactions import with_saved_roles
from covey.transactions.measures import RFM
from covey.transactions.saved_rules import SavedRules

NEWEST_FORMAT = 2  # A model is saved in the oldest format that can hold it.
MODEL_FILE = "model.json"

_LARGEST_FILE = 256 << 20
_NUMBER_LIST = re.compile(r"\[\n[-+\d.e,\s]+\]")

AnyAssigner = Assigner | TierAssigner | TasteAssigner
Kind = Literal["table", "transactions"]
Count = Annotated[int, Meta(ge=0, lt=2**31 - 1)]
Positive = Annotated[int, Meta(gt=0, lt=2**62)]


class SavedSegment(Struct, frozen=True, kw_only=True):
    segment: Count  # Its number in every output. After a refit the numbers may have gaps.
    name: str
    colour: Count  # An index into the palette
    action: str | None = None
    share: Annotated[float, Meta(ge=0, le=1)]  # Of the rows that the model was fitted on
    stability: float | None = None
    stage: Stage | None = None  # That of most members, where the segments were drawn by stage


class LogReading(Struct, frozen=True):
    """How a log became one row for each customer."""

    roles: dict[str, str | bool | tuple[str, ...]]  # The options that read it
    window: Positive  # The days over which frequency and spend were measured
    as_of: date
    first_date: date  # Of the rows within the window
    last_date: date
    history: int | None = None  # The days up to `last_date` in which 95% of customers first bought
    currency: str | None = None  # Where the log says
    stages: StageRule | None = None  # None in format 1, which knows only those in the window
    rules: SavedRules | None = None  # None in format 1

    @property
    def covered(self) -> int:
        """The days from the first row that was measured to the last."""
        return (self.last_date - self.first_date).days + 1

    @property
    def as_written(self) -> bool:
        """Whether amounts and customers were taken as they are written, as in format 1.

        The model's format cannot tell, because a merge raises it.
        """
        return self.stages is None


class Verdict(Struct, frozen=True):
    """Whether the segments are real."""

    kind: Literal["natural", "constructed", "unstable", "undetermined"]
    sentence: str


class Spread(Struct, frozen=True):
    """How the fitted rows fell along one feature, which later data is held against."""

    column: str
    cuts: tuple[float, ...]  # A number's bins each end at a cut. A category's are its levels.
    shares: tuple[float, ...]  # One for each bin, then one for all above the cuts, or other levels
    far_below: float | None = None  # A number past one of these is flagged as an outlier
    far_above: float | None = None


class Model(Struct, frozen=True, kw_only=True):
    """The segments, and all that is needed to put new rows in them."""

    format: int
    kind: Kind
    method: str
    verdict: Verdict
    segments: Annotated[tuple[SavedSegment, ...], Meta(min_length=1)]  # By rising number
    id_column: str | None = None  # In the source table; None for a log, or a table without ids
    log: LogReading | None = None
    settings: dict[str, Any]  # From `Options.settings`
    preparation: Preparation
    rows: Positive  # How many it was fitted on
    spreads: tuple[Spread, ...]
    assigner: AnyAssigner = msgspec.field(name="rule")
    # After a merge, the position of the segment that each of the assigner's clusters belongs to
    merges: tuple[Count, ...] | None = None

    @property
    def cluster_positions(self) -> tuple[int, ...]:
        """The position of each cluster's segment, merged or not."""
        return self.merges or tuple(range(len(self.segments)))

    @property
    def fitted_k(self) -> int:
        """The `k` that draws these clusters. It counts tastes alone, and comes before any merge."""
        if isinstance(self.assigner, TasteAssigner):
            return self.assigner.tastes
        return len(self.cluster_positions)

    @property
    def names(self) -> dict[int, str]:
        """The name of each segment by its number, and last that of noise."""
        return {saved.segment: saved.name for saved in self.segments} | {NOISE: "Noise"}

    @property
    def options(self) -> Options:
        """The options that the user gave, of those that a model saves."""
        saved = self.settings.keys() & Options().settings().keys()
        return Options(**{name: self.settings[name] for name in saved})

    @property
    def reading_options(self) -> Options:
        """Those options, with the roles of a log's columns."""
        return with_saved_roles(self.options, self.log.roles) if self.log else self.options

    @property
    def hidden_columns(self) -> list[str]:
        """The features whose levels are people, and are known only by their digests."""
        return [f.column for f in self.preparation.categories if are_digests(f.levels)]

    def positions(self, values: pl.DataFrame, mix: Mix | None = None) -> Ints:
        """Return the position of each row's segment, or -1 for noise."""
        return positions_by(self.assigner, values, self.preparation, self.merges, mix)


def positions_by(
    assigner: AnyAssigner,
    values: pl.DataFrame,
    preparation: Preparation,
    merges: Sequence[int] | None = None,
    mix: Mix | None = None,
) -> Ints:
    """Return the position of each row's segment, or -1 for noise. Tastes read only the `mix`."""
    if isinstance(assigner, TasteAssigner):
        clusters = assigner.assign(mix) if mix else np.full(values.height, NOISE, np.int32)
    elif isinstance(assigner, TierAssigner):
        clusters = assigner.assign(values)
    else:
        clusters = label_rows(values, preparation, assigner)
    return merge_labels(clusters, merges) if merges else clusters


def merge_labels(labels: Ints, merges: Sequence[int]) -> Ints:
    """Return the labels with each `i` turned into `merges[i]`. Noise stays noise."""
    return np.array([*merges, NOISE], dtype=np.int32)[labels]


def without_people(model: Model) -> Model:
    """Return a model that assigns alike but names nobody. The first release took people as levels.

    Such levels become digests, and a segment that was named after one goes by its number.
    """
    features, words = dict(model.preparation.by_column), set[str]()
    for feature in model.preparation.categories:
        levels = pl.Series(feature.column, feature.levels, strict=False)
        if not are_digests(feature.levels) and is_personal(levels):
            features[feature.column] = replace(feature, levels=tuple(level_digests(levels)))
            words.update(*(name_words(str(level)) for level in levels))
    segments = (
        saved
        if words.isdisjoint(name_words(saved.name))
        else replace(saved, name=f"Segment {saved.segment}")
        for saved in model.segments
    )
    return replace(
        model, preparation=Preparation(tuple(features.values())), segments=tuple(segments)
    )


def dump_model(model: Model) -> str:
    """Return the text of model.json."""
    content = msgspec.to_builtins(model, enc_hook=lambda array: array.tolist())
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    # A line for each row of numbers keeps the names, which people edit, easy to find.
    return _NUMBER_LIST.sub(lambda row: f"[{' '.join(row[0][1:-1].split())}]", text) + "\n"


def model_path(run: str | PathLike[str]) -> Path:
    """Return the path of the model, given a run's folder or the model itself."""
    path = Path(run).expanduser()
    return path / MODEL_FILE if path.is_dir() else path


def load_model(run: str | PathLike[str]) -> Model:
    """Return a run's model. Raises if it is missing, damaged or of a newer format."""
    path = model_path(run)
    content = _read(path)
    try:
        model = msgspec.convert(content, Model, dec_hook=_array)
        model.options.given()  # Checks the settings
        fault = next((claim for holds, claim in _invariants(model) if not holds), None)
    except msgspec.ValidationError as error:
        fault = str(error)
    except CoveyError as error:
        fault = f"a saved option is wrong ({error.message})"
    if fault:
        raise ModelError(f"{path} is damaged: {fault}. Undo the edit, or run covey segment again.")
    return model


def _read(path: Path) -> dict[str, Any]:
    advice = "Give the folder that covey segment wrote."
    try:
        if path.stat().st_size > _LARGEST_FILE:
            raise ModelError(f"{path} is far too large to be a model. {advice}")
        raw = path.read_bytes()
        content = msgspec.json.decode(raw.decode(json.detect_encoding(raw)))
    except OSError as fault:
        raise FileError(f"Cannot read the model {path}: {fault.strerror}. {advice}") from None
    except (UnicodeDecodeError, msgspec.DecodeError, RecursionError) as fault:
        raise ModelError(
            f"{path} is damaged, or is no model: it is not JSON in UTF-8 ({fault}). "
            "Undo any edit, or run covey segment again."
        ) from None
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        raise ModelError(f"{path} is not a Covey model: it has no format number. {advice}")
    if version > NEWEST_FORMAT:
        raise ModelError(
            f"{path} has format {version}, from a newer Covey; this one reads formats up to "
            f"{NEWEST_FORMAT}. Upgrade Covey."
        )
    return content


def _array(kind: Any, value: Any) -> np.ndarray:
    """Return nested lists as the array type `kind`. msgspec adds the place to an error."""
    # Not `kind == Floats`: msgspec resolves the alias, which in newer NumPy makes another object.
    holds_floats = np.dtype[np.floating[Any]] in get_args(kind)
    dtype, accepted = (np.float64, "if") if holds_floats else (np.int64, "i")
    try:
        array = np.array(value)
    except (ValueError, OverflowError):
        array = np.array(None)
    if array.dtype.kind not in accepted:
        raise ValueError("Expected numbers, in rows of equal length")
    return array.astype(dtype)


def _invariants(model: Model) -> Iterator[tuple[bool, str]]:
    """Yield what types alone cannot say, as (holds, claim). Each may rely on those before it."""
    numbers = [segment.segment for segment in model.segments]
    names = [segment.name.strip() for segment in model.segments]
    yield numbers == sorted(set(numbers)), "segment numbers should rise"
    yield all(names), "a segment has no name"
    yield len(set(names)) == len(names), "two segments have the same name"
    yield from _preparation_invariants(model)
    yield from _log_invariants(model)
    filled = set(model.cluster_positions) == set(range(len(model.segments)))
    yield filled, "merges should give each segment a cluster, and name no other"
    fits = _assigner_fits(model)
    yield fits, "the rule's arrays do not match the segments and the features"


def _preparation_invariants(model: Model) -> Iterator[tuple[bool, str]]:
    preparation = model.preparation
    columns = preparation.columns
    yield 0 < len(columns) == len(set(columns)), "the features should be distinct columns"
    in_order = [*preparation.numbers, *preparation.categories] == list(preparation.features)
    yield in_order, "numbers should come before categories"
    yield [s.column for s in model.spreads] == columns, "spreads should match the features"
    for feature, spread in zip(preparation.features, model.spreads, strict=True):
        bins = feature.width if isinstance(feature, CategoryFeature) else len(spread.cuts)
        sound = _is_sound(feature) and len(spread.shares) == bins + 1
        yield sound and list(spread.cuts) == sorted(spread.cuts), f"{feature.column!r} is unsound"


def _is_sound(feature: Feature) -> bool:
    if isinstance(feature, CategoryFeature):
        copies = feature.copies or (1,) * feature.width
        counted = len(copies) == feature.width and all(count > 0 for count in copies)
        return counted and 0 < feature.width == len(set(map(str, feature.levels)))
    rooted = feature.roots in (1, 2) and feature.low is not None
    ordered = feature.low is None or feature.high is None or feature.low <= feature.high
    return feature.scale > 0 and feature.copies > 0 and (rooted or feature.roots == 0) and ordered


def _log_invariants(model: Model) -> Iterator[tuple[bool, str]]:
    yield (model.log is None) == (model.kind == "table"), "log should be set for transactions only"
    if model.log:
        yield set(model.log.roles) <= set(names_in("Logs")), "log.roles has an unknown role"
        yield model.log.covered > 0, "the log should span at least a day"
        is_known = model.log.stages is not None or set(model.preparation.columns) <= set(RFM)
        yield is_known, "a feature is no customer's measure"


def _assigner_fits(model: Model) -> bool:
    assigner, k, width = model.assigner, len(model.cluster_positions), model.preparation.width
    if isinstance(assigner, TierAssigner):
        lowest = [stage for tier in assigner.tiers if tier.least is None for stage in tier.stages]
        readable = assigner.column in [f.column for f in model.preparation.numbers]
        staged = model.log is not None and "stage" in model.preparation.columns
        return readable and staged and len(assigner.tiers) == k and sorted(lowest) == sorted(STAGES)
    if isinstance(assigner, TasteAssigner):
        shape = (*assigner.positions.shape, len(assigner.levels))
        places = {*assigner.positions.flat, assigner.undecided} - {NOISE}
        is_read = model.log is not None and bool(model.options.mix)
        return is_read and assigner.scores.shape == shape and places == set(range(k))
    if isinstance(assigner, CentreAssigner):
        return assigner.centres.shape == (k, width)
    if isinstance(assigner, ComponentAssigner):
        shapes = (assigner.means.shape, assigner.whiteners.shape, assigner.offsets.shape)
        return shapes == ((k, width), (k, width, width), (k,))
    labels = assigner.labels
    in_range = bool(((labels >= -1) & (labels < k)).all())
    return labels.ndim == 1 and assigner.points.shape == (len(labels), width) and in_range
