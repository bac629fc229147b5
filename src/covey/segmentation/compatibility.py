"""What new data takes over from a saved model, and whether it can be measured in the same way."""

from collections.abc import Sequence

from covey.decisions import Decision
from covey.errors import ColumnError, ModelError, OptionError
from covey.features.roles import held_out_columns
from covey.mentions import either, mention
from covey.options import NONE, Options, names_in
from covey.segmentation.dataset import Dataset
from covey.segmentation.model import LogReading, Model
from covey.segmentation.stages import TierAssigner
from covey.segmentation.tastes import TasteAssigner
from covey.tables.names import listed, match_name
from covey.transactions import COLUMN_ROLES, MEASURES, with_saved_roles
from covey.wording import counted

REFIT = either("covey segment --like", "covey.segment(like=...)")

# Orders and spend grow with the days measured. These are shares of the model's days.
_SHORTEST = 0.7  # Below this, a steady customer seems to have cut back by a third.
_AS_LONG = 0.95  # Exports of the same period differ by this much, with holidays and short months.
_THINNEST = 0.4  # The same for the customers' history, which varies more: a shop's growth moves it.
_METHOD_OPTIONS = ("method", "linkage", "eps", "min_samples")
_COUNT_OPTIONS = ("k", "k_range")


def inherited_options(previous: Model, asked: Options) -> Options:
    """Return the options `asked`, with the previous run's wherever they are silent."""
    if asked.kind not in (None, previous.kind):
        raise OptionError(
            f"{mention('like')} names a run on {previous.kind}, so {mention('kind')} cannot be "
            f"{asked.kind}."
        )
    defaults = previous.options.given() | {"kind": previous.kind}
    if previous.verdict.kind != "natural" and previous.method == "kmeans":
        # The number of slices of a continuum is a habit worth keeping, and not a finding.
        defaults["k"] = previous.fitted_k
    dropped = names_in("Files")  # The reader falls back on these only where it has to.
    dropped.append("ignore")  # It holds only for the columns that the new data has.
    if asked.method not in ("auto", previous.options.method):
        dropped += _METHOD_OPTIONS
    if asked.given(_COUNT_OPTIONS) or asked.method == "dbscan":
        dropped += _COUNT_OPTIONS
    if previous.log:
        asked = with_saved_roles(asked, previous.log.roles, as_written=previous.log.as_written)
        if asked.columns or asked.method not in ("auto", "kmeans"):
            dropped.append("mix")
        if isinstance(previous.assigner, TasteAssigner):
            defaults["k"] = previous.fitted_k
        elif asked.mix:
            dropped += [*_METHOD_OPTIONS, *_COUNT_OPTIONS]
        elif not isinstance(previous.assigner, TierAssigner):
            defaults["columns"] = previous.preparation.columns
    else:
        left_out = [*held_out_columns(asked), *previous.hidden_columns]
        columns = previous.preparation.columns
        defaults["columns"] = [name for name in columns if not match_name(name, left_out)]
    return asked.with_defaults({name: defaults[name] for name in defaults if name not in dropped})


def check_columns(model: Model, columns: Sequence[str], asked: Options) -> None:
    """Raise if a column that the model reads is missing, naming the model as the cause."""
    present = listed(columns, most=30)
    if model.options.join and not asked.join:
        present += f". It was joined to {listed(model.options.join)}, which {mention('join')} does"
    if model.log is None:
        needed = [] if asked.columns else model.preparation.columns
        missing = [name for name in needed if match_name(name, [*columns, *asked.ignore]) is None]
        if missing:
            noun = "column" if len(missing) == 1 else "columns"
            raise ColumnError(
                f"The model needs the {noun} {listed(missing)}, but the data has only {present}. "
                "Add what is missing, or rename its header."
            )
        return
    saved = with_saved_roles(asked, model.log.roles).given(COLUMN_ROLES)
    for role, name in saved.items():
        if role not in asked.given() and name != NONE and match_name(name, columns) is None:
            raise ColumnError(
                f"The model was fitted on a log with the {role} in the column {name!r}, but the "
                f"data has only {present}. Add it, or name its successor with {mention(role)}."
            )


def check_has_spend(model: Model, data: Dataset) -> None:
    """Raise if the model reads a measure or an attribute that the log cannot give."""
    absent = [
        name for name in model.preparation.columns if not match_name(name, data.frame.columns)
    ]
    if not (model.log and absent):
        return
    if absent[0] not in MEASURES:
        raise ColumnError(
            f"The model needs {absent[0]!r}, with one value for each customer, but this log has no "
            "such column. Add it, or rename its header."
        )
    what, option = ("discounts", "discount") if data.spend is not None else ("spend", "amount")
    raise ColumnError(
        f"The model needs {what}, but this log has none. Name it with {mention(option)}."
    )


def check_log(data: Dataset, model: Model, asked: Options) -> Decision:
    """Return a note on the log's length. Raises if the model cannot be applied to it."""
    assert data.log and model.log
    _check_currency(data.log, model.log)
    if asked.window is None:
        _check_length(data.log, model.log)
    check_has_spend(model, data)
    return _length_note(data.log, model.log)


def _check_currency(new: LogReading, fitted: LogReading) -> None:
    if new.currency and fitted.currency and new.currency != fitted.currency:
        raise ModelError(
            f"This log is in {new.currency}, but the model measures spend in {fitted.currency}. "
            f"Name a column in {fitted.currency} with {mention('amount')}, or fit a model on this "
            f"log with {REFIT}. If the two are the same money, correct `currency` in model.json."
        )


def _check_length(new: LogReading, fitted: LogReading) -> None:
    """Orders and spend grow with the days measured, so a short log makes everyone look poor."""
    if new.covered < _SHORTEST * fitted.covered:
        days, how = new.covered, "covers"
    elif new.history and new.history < _THINNEST * (fitted.history or 0):
        days, how = new.history, "covers, but for a few older orders,"
    else:
        return
    idle = (new.as_of - new.last_date).days - 1
    fix = f"Add the earlier days, or fit a model with {mention(window=days)}."
    if days + idle >= _SHORTEST * fitted.covered:
        earlier = mention("as_of")
        fix = f"It ends on {new.last_date}: give the later files too, or an earlier {earlier}."
    raise ModelError(
        f"This log is too short: it {how} {counted(days, 'day')}, and the model measures orders "
        f"and spend over a window of {counted(fitted.covered, 'day')}, so good customers would "
        f"seem to have lapsed. {fix}"
    )


def _length_note(new: LogReading, fitted: LogReading) -> Decision:
    days, window = counted(new.covered, "day"), counted(fitted.covered, "day")
    if _AS_LONG <= new.covered / fitted.covered <= 1 / _AS_LONG:
        choice = f"Counted orders and spend over the last {days}"
        reason = f"the saved run counted {window}, and like must be compared with like"
        return Decision(choice, reason, mention("window"), routine=True)
    length, effect = ("shorter", "lower") if new.covered < fitted.covered else ("longer", "higher")
    choice = f"Measured over {days}, {length} than the model's {window}"
    reason = f"orders and spend come out {effect} than it expects"
    return Decision(choice, reason, mention("window"))
