"""From a source to a `Dataset`. This is the one place that decides between log and table."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError, OptionError
from covey.features import headers
from covey.features.breakdowns import Breakdown, column_breakdowns
from covey.features.roles import Role, choose_columns, with_columns_spelled
from covey.mentions import mention
from covey.options import Options, names_in
from covey.progress import announce
from covey.segmentation.compatibility import check_columns, check_log
from covey.segmentation.dataset import Dataset
from covey.segmentation.earlier_run import EarlierRun
from covey.segmentation.fitting.min_size import with_min_size
from covey.segmentation.log_columns import (
    chosen_columns,
    customer_frame,
    describe_sample,
    log_breakdowns,
    log_features,
)
from covey.segmentation.model import LogReading, Model
from covey.segmentation.policies import CUSTOMERS, STAGED_CUSTOMERS, by_taste, table_policy
from covey.segmentation.stages import StageRule, TierAssigner, find_stage_rule
from covey.segmentation.tastes import Mix
from covey.tables import Source, Table, open_table
from covey.tables.names import find_name, match_name
from covey.transactions import Customers, LogRoles, find_roles, measure_customers, with_saved_roles
from covey.transactions.breakdowns import lines_to_describe, typed, typed_attributes
from covey.transactions.measures import MEASURES, RFM
from covey.transactions.saved_rules import saved_rules

_SHOWN = (*RFM, "stage", "first_order", "last_order", "average_order", "purchase_days")


def load(source: Source, options: Options, earlier: EarlierRun | None, asked: Options) -> Dataset:
    """Return the rows to fit. `options` are those `asked`, with any that `earlier` hands down."""
    previous = earlier.model if earlier else None
    with open_table(source, options, previous.reading_options if previous else None) as table:
        if previous:
            check_columns(previous, table.columns, asked)
        if roles := _log_roles(table, options):
            if earlier is None:
                return _sized(_customers(table, roles, options, None), options)
            options = _with_saved_ignore(options, earlier.model, table)
            data = _customers(table, roles, options, earlier.first_unseen_day)
            return _sized(_with_first_orders(data, earlier), options)
        options = with_columns_spelled(options, table.columns)
        table.collect()
        announce("Preparing the columns")
        if previous:
            options = _with_saved_id(options, previous, table)
        features, id_column, decisions = choose_columns(table, options)
        numbers = [role.column for role in features if role.is_measured]
        return _sized(_rows(table, features, numbers, id_column, options, decisions), options)


def _sized(data: Dataset, options: Options) -> Dataset:
    return replace(data, policy=with_min_size(data.policy, options, data.frame.height))


def load_for_model(source: Source, run: EarlierRun, asked: Options) -> Dataset:
    """Return new rows, read and measured as the model's own were."""
    model = run.model
    with open_table(source, asked, model.reading_options) as table:
        check_columns(model, table.columns, asked)
        options = with_columns_spelled(replace(asked, kind=model.kind), table.columns)
        if model.log:
            return _with_first_orders(_customers_for_model(table, run, model.log, options), run)
        _log_roles(table, options)  # Refuses the options that only a log takes
        table.collect()
        numbers = model.preparation.measured
        table.check_numbers(find_name(name, table.columns) for name in numbers)
        options, decisions = _with_saved_id(options, model, table), []
        if model.id_column and not options.id:
            reason = f"there is no column {model.id_column!r} to know the rows by"
            decisions.append(Decision("Did not look for movers", reason, mention("id")))
        options = options.with_defaults({"literal": model.options.literal})
        return _rows(table, (), numbers, options.id, options, decisions)


def _log_roles(table: Table, options: Options) -> LogRoles | None:
    """Return the roles of a log's columns, or None for a table."""
    roles = None
    if options.kind != "table":
        roles = find_roles(table, options, required=options.kind == "transactions")
    if roles is None and (for_logs := options.given([*names_in("Logs", "Forecast"), "mix"])):
        raise OptionError(
            f"Only a transaction log takes {mention(*sorted(for_logs))}, and this is read as a "
            "table with one row for each thing. Leave that out, or segment it with "
            f"{mention(kind='transactions')}."
        )
    if roles is not None and options.id:
        raise OptionError(
            f"Only a table takes {mention('id')}, and this is read as a transaction log. "
            f"Name its customers with {mention('customer')}, or segment its rows with "
            f"{mention(kind='table')}."
        )
    return roles


def _with_saved_id(options: Options, model: Model, table: Table) -> Options:
    saved = model.id_column and match_name(model.id_column, table.columns)
    return options.with_defaults({"id": saved})


def _with_saved_ignore(options: Options, model: Model, table: Table) -> Options:
    saved = (match_name(name, table.columns) for name in model.options.ignore)
    return options.with_defaults({"ignore": [name for name in saved if name]})


def _rows(
    table: Table,
    features: Sequence[Role],
    numbers: Sequence[str],
    id_column: str | None,
    options: Options,
    decisions: Sequence[Decision],
) -> Dataset:
    """Return a table's rows. `numbers` are its measured features, which may be a customer's."""
    frame = table.collect()
    policy, spend = table_policy(numbers, id_column)
    return Dataset(
        policy=policy,
        spend_column=spend and find_name(spend, table.columns),
        spend_is_literal=bool(spend and match_name(spend, options.literal)),
        frame=frame,
        features=tuple(features),
        ids=partial(_table_ids, table, id_column),
        returned_columns=partial(_table_columns, table, id_column),
        known_groups=frame[options.compare] if options.compare else None,
        breakdowns=partial(_table_breakdowns, frame, id_column),
        decisions=(*table.decisions, *decisions),
        paths=table.paths,
        id_column=id_column,
    )


def _table_breakdowns(
    frame: pl.DataFrame, id_column: str | None, features: Sequence[str]
) -> list[Breakdown]:
    used = frame[[find_name(name, frame.columns) for name in features]]
    left_out = (column for column in frame if column.name not in (id_column, *used.columns))
    return list(column_breakdowns(left_out, used))


def _table_ids(table: Table, id_column: str | None) -> pl.Series | None:
    return table.text(id_column) if id_column else None


def _table_columns(table: Table, id_column: str | None) -> list[pl.Series]:
    """Return every column but the id, typed wherever that loses nothing of what was written."""

    def returned(typed: pl.Series, written: pl.Series) -> pl.Series:
        if typed.dtype.is_numeric() and headers.names_identifier(typed.name):
            return table.text(typed.name)
        timed = typed.dtype == pl.Date and written.cast(pl.String).str.contains(":").any()
        # 'NA' or '-' among words counts as missing, but is still the user's own text.
        worded = typed.dtype == written.dtype == pl.String
        if worded and typed.null_count() > written.null_count():
            return typed.fill_null(written.str.strip_chars().replace("", None))
        return written if timed or written.dtype.is_decimal() else typed

    written = table.written()
    return [returned(c, written[c.name]) for c in table.collect() if c.name != id_column]


def _customers(
    table: Table, roles: LogRoles, options: Options, since: date | None, model: Model | None = None
) -> Dataset:
    """Return a log's customers, to be fitted or else to be put in the segments of `model`."""
    options = replace(
        with_columns_spelled(replace(options, columns=()), table.columns),
        columns=options.columns,
        mix=options.mix and table.find(options.mix, "mix"),
    )
    _check_roles_not_ignored(roles, options)
    history = model is None or bool(model.log and model.log.stages)
    customers = measure_customers(
        table, roles, options, attributes=True, lines=True, history=history, since=since
    )
    attributes = customers.attributes.drop(set(options.ignore) - {options.compare}, strict=False)
    if options.compare and not match_name(options.compare, attributes.columns):
        raise ColumnError(
            f"{mention('compare')} needs one value for each customer, but {options.compare!r} is "
            "no such column. Name one that stays the same through a customer's rows."
        )
    typed_columns = typed_attributes(attributes, table)
    chosen = model.preparation.columns if model else chosen_columns(options.columns, typed_columns)
    frame = customer_frame(customers, typed_columns, chosen)
    stages = _stage_rule(customers, model)
    frame = stages.with_stages(frame) if stages else frame
    staged = not (options.columns or options.mix) and options.method in ("auto", "kmeans")
    if model:
        staged = isinstance(model.assigner, TierAssigner)
    frame = _in_cents(frame, exact=() if staged else chosen)
    features = () if model else log_features(frame, chosen, staged)
    used = chosen if model else [role.column for role in features]
    shown = dict.fromkeys([*_SHOWN, *(name for name in used if name in MEASURES)])
    mix, policy = None, STAGED_CUSTOMERS if staged else CUSTOMERS
    if options.mix:
        mix = Mix.of(customers, options.mix, customers.first_date, customers.last_date)
        policy = by_taste(mix)
    lines = lines_to_describe(customers, table, options.mix)
    notes = [*([stages.decision] if stages else []), *describe_sample(customers)]
    return Dataset(
        policy=policy,
        frame=frame,
        features=features,
        shown_measures=tuple(name for name in shown if name in frame),
        ids=partial(customers.measures.get_column, "customer"),
        returned_columns=attributes.get_columns,
        known_groups=typed(attributes[options.compare], table) if options.compare else None,
        breakdowns=partial(log_breakdowns, customers, typed_columns, lines),
        decisions=(*table.decisions, *customers.decisions, *notes),
        paths=table.paths,
        customers=customers,
        mix=mix,
        log=_reading(table, customers, roles, stages),
    )


def _in_cents(frame: pl.DataFrame, exact: Sequence[str]) -> pl.DataFrame:
    """Return the frame with its derived sums to two decimals, unless all of them are small."""
    rounded = {
        "average_order": pl.col("average_order").round(2),
        # Rounded up, it could pass the border of a tier, which SQL tests on all its digits.
        "recent_spend": ((pl.col("recent_spend") * 100).round(6).floor() / 100).round(2),
    }
    names = (name for name in rounded if name in frame and name not in exact)
    return frame.with_columns(rounded[name] for name in names if (frame[name] >= 100).any())


def _stage_rule(customers: Customers, model: Model | None) -> StageRule | None:
    if model and model.log:
        return model.log.stages and model.log.stages.for_season(customers.measures)
    assert customers.history
    return find_stage_rule(customers.measures, customers.history.days)


def _check_roles_not_ignored(roles: LogRoles, options: Options) -> None:
    for role, column in roles.saved().items():
        if column in options.ignore:
            raise OptionError(
                f"{mention('ignore')} names {column!r}, which is read as the log's {role}. "
                f"Name another column with {mention(role)}."
            )


def _reading(
    table: Table, customers: Customers, roles: LogRoles, stages: StageRule | None
) -> LogReading:
    idle = (customers.as_of - customers.last_date).days
    return LogReading(
        roles=roles.saved(),
        window=customers.days,
        as_of=customers.as_of,
        first_date=customers.first_date,
        last_date=customers.last_date,
        history=int(customers.measures["tenure"].quantile(0.95) or 0) - idle + 1,
        currency=customers.currency,
        stages=stages,
        rules=saved_rules(table, customers),
    )


def _customers_for_model(
    table: Table, run: EarlierRun, fitted: LogReading, asked: Options
) -> Dataset:
    model, since = run.model, run.first_unseen_day
    options = with_saved_roles(asked, fitted.roles, as_written=fitted.as_written)
    options = options.with_defaults({"window": fitted.window, "mix": model.options.mix})
    options = _with_saved_ignore(options, model, table)
    roles = _log_roles(table, options)
    assert roles
    data = _customers(table, roles, options, since, model)
    assert data.log
    same_end = data.log.last_date == fitted.last_date
    if same_end and data.log.as_of != fitted.as_of and not asked.as_of:
        # The run was given a later as-of date, and nothing has been bought since.
        data = _customers(table, roles, replace(options, as_of=fitted.as_of), since, model)
    return replace(data, decisions=(*data.decisions, check_log(data, model, asked)))


def _with_first_orders(data: Dataset, run: EarlierRun) -> Dataset:
    """Return the customers, with any first order that the run knows and this export has lost."""
    stages, log, history = data.stages, data.log, data.customers and data.customers.history
    if not (stages and log and history):
        return data
    rows, known, ids = run.rows, run.ids_as_in(data), data.ids()
    if rows is None or known is None or rows.schema.get("first_order") != pl.Date:
        return data
    assert ids is not None
    lost = rows.select("first_order", id=known).filter(pl.col("first_order") < history.start)
    lost = lost.unique("id")
    first = ids.replace_strict(lost["id"], lost["first_order"], default=None, return_dtype=pl.Date)
    long_ago = (pl.col("stage") == "new") & (first < log.as_of - timedelta(stages.new_days))
    frame = data.frame.with_columns(
        first_order=first.fill_null(data.frame["first_order"]),
        stage=pl.when(long_ago).then(pl.lit("active")).otherwise("stage"),
    )
    return replace(data, frame=frame)
