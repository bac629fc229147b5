"""A saved model as one SELECT."""

import csv
import re
from collections.abc import Sequence
from datetime import date

from msgspec.structs import replace

from covey.arrays import Floats
from covey.clustering.assigners import CentreAssigner, ComponentAssigner
from covey.errors import ModelError, OptionError
from covey.export.sql_arithmetic import SqlArithmetic, minus
from covey.export.sql_orders import OrdersQuery
from covey.export.sql_text import SOURCE, first_true, literal, select, text_literal
from covey.mentions import mention
from covey.segmentation.model import Model
from covey.segmentation.stages import STAGE_MEASURES, TierAssigner, season_sql
from covey.tables.databases import identifier
from covey.tables.names import listed
from covey.transactions import MEASURES

DIALECTS = ("sqlite", "duckdb", "postgres", "bigquery", "snowflake")
_UNTRANSLATED = (None, "sqlite", "duckdb")
# These two refuse a subquery that reads the outer row, but they can drop columns from `*`.
_WAREHOUSES = ("bigquery", "snowflake")
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_LONGEST_SUM = 200  # Databases limit the depth of an expression, and each term adds a level.


def segment_query(model: Model, table: str, dialect: str | None = None) -> str:
    """Return a SELECT of the table's columns plus `segment`. By default for SQLite and DuckDB."""
    dialect = _checked(dialect)
    query = _with_segment(model, f"{_table_name(table)} AS {SOURCE}", dialect)
    return _translated(query, dialect, table)


def orders_query(
    model: Model, orders: str, dialect: str | None = None, as_of: date | None = None
) -> str:
    """Return a query from a table of raw orders to `customer`, `segment` and `segment_name`."""
    dialect, log = _checked(dialect), model.log
    if log is None:
        raise ModelError(
            f"This model was fitted on a table, so it has no {mention('orders')}. "
            f"Give {mention('table')}."
        )
    used = [name for name in model.preparation.columns if name != "stage"]
    if others := [name for name in used if name not in MEASURES]:
        raise ModelError(
            f"SQL cannot work out {listed(others)} from the orders. Use `covey assign`, or load "
            f"the table of `covey customers` and give {mention('table')}."
        )
    measures = dict.fromkeys([*used, *(STAGE_MEASURES if log.stages else ["recency"])])
    steps = dict(OrdersQuery(log, f"{_table_name(orders)} AS {SOURCE}", as_of).steps(measures))
    source, out_of_season = "covey_measures", None
    if log.stages:
        steps["covey_season"] = season_sql("covey_measures")
        source = "(SELECT * FROM covey_measures CROSS JOIN covey_season)"
        out_of_season = f"{SOURCE}.out_of_season"
    steps["covey_segments"] = _with_segment(model, f"{source} AS {SOURCE}", dialect, out_of_season)
    names = [(f"segment = {each.segment}", text_literal(each.name)) for each in model.segments]
    columns = {
        "customer": "spelling",
        "segment": "CASE WHEN fault IS NULL THEN segment END",
        "segment_name": f"COALESCE(fault, {first_true(names)})",
    }
    everyone = (
        "covey_people LEFT JOIN covey_segments ON covey_people.customer = covey_segments.customer"
        "\n  WHERE segment IS NOT NULL OR fault IS NOT NULL"
    )
    # Otherwise a database may copy each step's expressions into the next, many times over.
    hint = "" if dialect in _WAREHOUSES else " MATERIALIZED"
    body = ",\n".join(f"{name} AS{hint} (\n  {step}\n)" for name, step in steps.items())
    return _translated(f"WITH {body}\n{select(columns, everyone)}", dialect, orders)


def _checked(dialect: str | None) -> str | None:
    dialect = dialect and dialect.lower().replace("postgresql", "postgres")
    if dialect is not None and dialect not in DIALECTS:
        raise OptionError(f"There is no dialect {dialect!r}. Use one of: {', '.join(DIALECTS)}.")
    return dialect


def _with_segment(
    model: Model, source: str, dialect: str | None, out_of_season: str | None = None
) -> str:
    """Return a SELECT of the source's columns plus `segment`."""
    if model.options.mix:
        raise ModelError(
            f"SQL cannot express segments by {mention('mix')}, which weigh each customer's spend "
            "on many values. Use `covey assign`, and load its assignments.csv into the database."
        )
    levels = {category.column: category.levels for category in model.preparation.categories}
    maths = SqlArithmetic(model.log is not None, levels, source, dialect in _UNTRANSLATED)
    if isinstance(model.assigner, TierAssigner):
        prepared, costs = _tier_costs(model, model.assigner, maths, out_of_season)
    else:
        expressions = model.preparation.coordinates(maths)
        prepared = {f"covey_x{i}": expression for i, expression in enumerate(expressions)}
        costs = _costs(model, list(prepared))
    numbers = [model.segments[position].segment for position in model.cluster_positions]
    layout = _with_extra_columns if dialect in _WAREHOUSES else _with_subquery
    return layout(source, prepared, costs, numbers)


def _table_name(table: str) -> str:
    """`schema.table`, each part quoted. A part that holds a dot can be given in double quotes."""
    parts = next(csv.reader([table], delimiter=".")) if table.isprintable() else []
    if not parts or not all(parts):
        raise OptionError(f"{table!r} is not a table name. Write NAME or SCHEMA.NAME.")
    return ".".join(map(identifier, parts))


def _tier_costs(
    model: Model, assigner: TierAssigner, maths: SqlArithmetic, out_of_season: str | None
) -> tuple[dict[str, str], list[str]]:
    """Return the stage and the value, and a cost for each segment that is 0 only for its own."""
    assert model.log and model.log.stages
    stage = model.log.stages.sql(maths.number)
    if out_of_season:
        quiet, usual = (
            replace(model.log.stages, out_of_season=flag).sql(maths.number)
            for flag in (True, False)
        )
        stage = first_true([(out_of_season, quiet)], usual)
    prepared = {"covey_stage": stage, "covey_value": maths.number(assigner.column)}
    costs = []
    for position, tier in enumerate(assigner.tiers):
        least, below = assigner.bounds(position)
        tests = [f"covey_stage IN ({', '.join(map(repr, tier.stages))})"]
        tests += [f"covey_value >= {literal(least)}"] if least is not None else []
        tests += [f"covey_value < {literal(below)}"] if below is not None else []
        costs.append(f"CASE WHEN {' AND '.join(tests)} THEN 0 ELSE 1 END")
    return prepared, costs


def _costs(model: Model, names: Sequence[str]) -> list[str]:
    """For each segment, an expression that is lowest for the segment that a row belongs to."""
    assigner = model.assigner
    if isinstance(assigner, CentreAssigner):
        return [_sum_of_squares(_offsets(names, centre)) for centre in assigner.centres]
    if isinstance(assigner, ComponentAssigner):
        return [
            minus(_sum_of_squares(_whitened(_offsets(names, mean), whitener)), 2 * offset)
            for mean, whitener, offset in zip(
                assigner.means, assigner.whiteners, assigner.offsets, strict=True
            )
        ]
    raise ModelError(
        f"SQL cannot express the method {model.method!r}, which looks up the nearest of many "
        f"stored points. Use `covey assign`, or segment again with {mention(method='kmeans')} "
        "or mixture."
    )


def _offsets(names: Sequence[str], centre: Floats) -> list[str]:
    return [minus(name, value) for name, value in zip(names, centre, strict=True)]


def _whitened(offsets: Sequence[str], whitener: Floats) -> list[str]:
    return [
        _sum([f"({x}) * {literal(w)}" for x, w in zip(offsets, weights, strict=True) if w])
        for weights in whitener.T
        if weights.any()
    ]


def _sum_of_squares(terms: Sequence[str]) -> str:
    return _sum([f"POWER({term}, 2)" for term in terms])


def _sum(terms: Sequence[str]) -> str:
    runs = [" + ".join(terms[i : i + _LONGEST_SUM]) for i in range(0, len(terms), _LONGEST_SUM)]
    return runs[0] if len(runs) == 1 else " + ".join(f"({run})" for run in runs)


def _columns(expressions: dict[str, str]) -> str:
    return ",\n".join(f"      {expression} AS {name}" for name, expression in expressions.items())


def _with_subquery(
    source: str, prepared: dict[str, str], costs: list[str], numbers: list[int]
) -> str:
    """Return the query, given each cluster's cost and the number of its segment."""
    choices = " UNION ALL ".join(
        f"SELECT {cluster} AS covey_cluster, {number} AS segment"
        for cluster, number in enumerate(numbers)
    )
    branches = "\n".join(f"    WHEN {cluster} THEN {cost}" for cluster, cost in enumerate(costs))
    return f"""SELECT {SOURCE}.*, (
  SELECT choices.segment
  FROM (
    SELECT
{_columns(prepared)}
  ) AS prepared
  CROSS JOIN ({choices}) AS choices
  ORDER BY CASE choices.covey_cluster
{branches}
  END, choices.covey_cluster
  LIMIT 1
) AS segment
FROM {source}"""


def _with_extra_columns(
    source: str, prepared: dict[str, str], costs: list[str], numbers: list[int]
) -> str:
    scored = {f"covey_cost{cluster}": cost for cluster, cost in enumerate(costs)}
    branches = " ".join(f"WHEN {name} THEN {n}" for name, n in zip(scored, numbers, strict=True))
    return (
        f"SELECT * EXCLUDE ({', '.join([*prepared, *scored])}), "
        f"CASE LEAST({', '.join(scored)}) {branches} END AS segment "
        f"FROM (SELECT *, {_columns(scored)} "
        f"FROM (SELECT *, {_columns(prepared)} FROM {source}) AS prepared) AS scored"
    )


def _translated(query: str, dialect: str | None, table: str) -> str:
    if dialect in _UNTRANSLATED:
        return query
    try:
        import sqlglot
    except ImportError:
        raise OptionError(
            f"The {dialect} dialect needs SQLGlot. Install it with: pip install 'covey[sql]'"
        ) from None
    tree = sqlglot.parse_one(query)
    if dialect == "snowflake":
        # It stores a plain name in capitals, unless that was quoted, as the user may have done.
        for name in tree.find_all(sqlglot.exp.Identifier):
            if name.quoted and _PLAIN_NAME.fullmatch(name.name) and f'"{name.name}"' not in table:
                name.set("this", name.name.upper())
    return tree.sql(dialect, pretty=True)
