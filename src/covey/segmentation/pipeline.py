"""The whole job, for `segment` and for `assign`."""

from functools import partial
from pathlib import Path

from covey.features.fitting import fit_preparation
from covey.features.matrix import feature_values
from covey.options import Options
from covey.progress import announce
from covey.segmentation.compatibility import inherited_options
from covey.segmentation.earlier_run import EarlierRun
from covey.segmentation.fitting.min_size import fit_large_enough
from covey.segmentation.forecast import check_horizon
from covey.segmentation.loading import load, load_for_model
from covey.segmentation.numbering import number_and_name
from covey.segmentation.profiles import Members
from covey.segmentation.result import Request, Segmentation
from covey.tables import Source


def segment(source: Source, asked: Options) -> Segmentation:
    """Return a `Segmentation` of the rows of a table, or of the customers of a log."""
    earlier = EarlierRun.open(asked.like) if asked.like else None
    previous = earlier.model if earlier else None
    options = inherited_options(previous, asked) if previous else asked
    data = load(source, options, earlier, asked)  # Decides between log and table
    check_horizon(data, asked.horizon)
    preparation, far = fit_preparation(data.frame, data.features, scale=options.scale is not False)
    values = feature_values(data.frame, preparation)
    fit_with = partial(data.policy.fit, values, preparation, far, data.policy)
    fit = fit_large_enough(fit_with, data.policy, values.height, options, asked)
    members = Members(values, preparation, fit.labels, fit.k)
    model, members, diagnostics = number_and_name(fit, members, data, options, previous, asked)
    request = Request("segment", data.paths, asked.given(), asked.like)
    return Segmentation(model, data, members, request, diagnostics, earlier)


def assign(run: Path | Segmentation, source: Source, asked: Options) -> Segmentation:
    """Return a `Segmentation` of new rows, in the segments of an earlier run."""
    folder = run if isinstance(run, Path) else None
    earlier = EarlierRun.open(run)
    model = earlier.model
    data = load_for_model(source, earlier, asked)
    check_horizon(data, asked.horizon)
    announce("Assigning the rows")
    values = feature_values(data.frame, model.preparation)
    positions = model.positions(values, data.mix)
    members = Members(values, model.preparation, positions, len(model.segments))
    request = Request("assign", data.paths, asked.given(), folder)
    return Segmentation(model, data, members, request, earlier=earlier)
