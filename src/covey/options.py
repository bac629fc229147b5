"""Every option of the tool, declared once and checked once.

The command's flags, the Python keywords with their help, and a model's saved settings all come
from the fields of `Options`. It loads nothing heavy, so that `covey --help` is quick.
"""

import datetime as dt
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, Self

from covey import parsers
from covey.errors import OptionError
from covey.mentions import mention

NONE = "none"  # In place of a column: the log has no such thing
METHODS = ("auto", "kmeans", "density", "mixture", "dbscan", "hierarchical")
STATUS_MEANINGS = ("sale", "cancelled", "refund", "refunded")

# The groups of options that each job takes.
GROUPS = {
    "segment": ("Segments", "Features", "Rows", "Forecast", "Report", "Logs", "Files"),
    "assign": ("Rows", "Forecast", "Report", "Logs", "Files"),
    "rfm": ("Logs", "Files"),
    "customers": ("Logs", "Files"),
}

_LONGEST_WINDOW = 36_500
_METHOD_OF = {"linkage": "hierarchical", "eps": "dbscan", "min_samples": "dbscan"}
_OTHER_NAMES = {"n_clusters": "k", "random_state": "seed", "features": "columns"}
_FOR_SAVING = ("out", "output", "folder", "force", "excel")


@dataclass(frozen=True)
class Declaration:
    """What the command, `help()` and the model file need to know about one option."""

    group: str  # Its panel in the command's help
    metavar: str  # What stands for its value there; empty for a switch
    help: str
    parse: parsers.Parser
    saved: bool  # Kept in a model's `settings`, for later runs to start from


def _option(
    group: str,
    metavar: str,
    help: str,
    parse: parsers.Parser = parsers.as_text,
    *,
    default: Any = None,
    saved: bool = False,
) -> Any:
    declaration = Declaration(group, metavar, help, parse, saved)
    return field(default=default, metadata={"declaration": declaration})


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user asked for. A field left at its default leaves the choice to Covey."""

    method: str = _option(
        "Segments",
        "NAME",
        "auto (default), kmeans, density, mixture, dbscan or hierarchical.",
        parsers.one_of(*METHODS),
        default="auto",
        saved=True,
    )
    k: int | None = _option(
        "Segments",
        "N",
        "How many segments. Default: Covey chooses.",
        parsers.whole_number(1),
        saved=True,
    )
    k_range: tuple[int, int] | None = _option(
        "Segments", "2-10", "The fewest and the most segments to try.", parsers.k_range, saved=True
    )
    min_size: float | None = _option(
        "Segments",
        "10%",
        "The smallest segment: a share, such as 10% or 0.1, or a count of rows, such as 500.",
        parsers.share_or_count,
        saved=True,
    )
    linkage: str | None = _option(
        "Segments",
        "NAME",
        "For hierarchical: ward, single, complete or average.",
        parsers.one_of("ward", "single", "complete", "average"),
        saved=True,
    )
    eps: float | None = _option(
        "Segments", "R", "For dbscan: the radius, in prepared units.", parsers.distance, saved=True
    )
    min_samples: int | None = _option(
        "Segments",
        "N",
        "For dbscan: the rows within that radius that make a core.",
        parsers.whole_number(1),
        saved=True,
    )
    like: Path | None = _option(
        "Segments", "RUN", "Keep an earlier run's numbers, names and colours.", parsers.run_folder
    )

    kind: str | None = _option(
        "Features",
        "KIND",
        "table or transactions. Default: found from the columns.",
        parsers.one_of("table", "transactions"),
    )
    columns: tuple[str, ...] = _option(
        "Features",
        "A,B",
        "Use only these columns or, on a log, these measures and attributes.",
        parsers.column_list,
        default=(),
    )
    mix: str | None = _option(
        "Features",
        "COL",
        "Segment a log's customers by how their spend divides over this column's values.",
        saved=True,
    )
    ignore: tuple[str, ...] = _option(
        "Features", "A,B", "Do not use these columns.", parsers.column_list, default=(), saved=True
    )
    literal: tuple[str, ...] = _option(
        "Features",
        "A,B",
        "In these columns of a table every number is a quantity, and none a code such as -999.",
        parsers.column_list,
        default=(),
        saved=True,
    )
    scale: bool | None = _option(
        "Features",
        "",
        "Whether to standardise the columns. Default: yes.",
        parsers.yes_or_no,
        saved=True,
    )
    seed: int | None = _option(
        "Segments",
        "N",
        "The random seed. The default is fixed.",
        parsers.whole_number(0, 2**32 - 1),
        saved=True,
    )

    id: str | None = _option("Rows", "COL", "The column that identifies a table's rows.")
    compare: str | None = _option(
        "Rows", "COL", "Hold a known grouping out, and compare the segments with it."
    )

    holdout: float | None = _option(
        "Rows",
        "10%",
        "Keep this random share of each segment out of the lists, to measure a campaign against.",
        parsers.share,
    )

    horizon: int | None = _option(
        "Forecast",
        "DAYS",
        "The days ahead that a log's forecast covers. Default: 90, or a quarter of a short log.",
        parsers.whole_number(1, _LONGEST_WINDOW),
        saved=True,
    )

    title: str | None = _option("Report", "TEXT", "The heading of the report.", saved=True)

    customer: str | None = _option("Logs", "COL", "The column that says who bought.")
    date: str | None = _option("Logs", "COL", "The column that says when.")
    order: str | None = _option("Logs", "COL", "The order or invoice number.")
    amount: str | None = _option("Logs", "COL", "The value of the row.")
    quantity: str | None = _option("Logs", "COL", "With a price, in place of an amount.")
    price: str | None = _option("Logs", "COL", "The price of one unit.")
    status: str | tuple[str, ...] | None = _option(
        "Logs", "COL", "Marks cancelled, void and failed rows.", parsers.as_given
    )
    status_means: str | None = _option(
        "Logs",
        "A=B,C=D",
        f"What statuses mean, as in SC=refund: {', '.join(STATUS_MEANINGS)}.",
        parsers.meaning_pairs("SC=refund,lost=cancelled", STATUS_MEANINGS),
    )
    refund: str | None = _option("Logs", "COL", "Refunded amounts, to subtract.")
    discount: str | None = _option("Logs", "COL", "Discounts, to subtract.")
    discount_as: str | None = _option(
        "Logs",
        "KIND",
        "What a discount is: share (0.1), percent (10), sum, or unit (a sum off each item).",
        parsers.one_of("share", "percent", "sum", "unit"),
    )
    cents: bool | None = _option(
        "Logs", "", "Amounts are in the currency's smallest unit.", parsers.yes_or_no
    )
    currency: str | None = _option("Logs", "CODE", "Keep only the rows in this currency.")
    amount_per: str | None = _option(
        "Logs",
        "line|order",
        "line or order: what the amount on each row is the value of.",
        parsers.one_of("line", "order"),
    )
    negate: bool | None = _option(
        "Logs", "", "Purchases are written as negative amounts.", parsers.yes_or_no
    )
    opposite: str | None = _option(
        "Logs",
        "refund|skip",
        "What the rows are whose sign is opposite to a purchase's.",
        parsers.one_of("refund", "skip"),
    )
    fallback: tuple[str, ...] = _option(
        "Logs",
        "A,B",
        "Say who bought where the customer is blank.",
        parsers.column_list,
        default=(),
    )
    guest: tuple[str, ...] = _option(
        "Logs", "ID,ID", "Ids that stand for walk-in customers.", parsers.column_list, default=()
    )
    match_ids: str | None = _option(
        "Logs",
        "loose|exact",
        "Whether ids that differ in letter case or leading zeros are one customer.",
        parsers.one_of("loose", "exact"),
    )
    dates_mean: str | None = _option(
        "Logs",
        "A=B,C=D",
        "What odd dates are: missing or real.",
        parsers.date_pairs,
    )
    copies: str | None = _option(
        "Logs",
        "once|keep",
        "What to do with the rows that overlapping exports share.",
        parsers.one_of("once", "keep"),
    )
    as_of: dt.date | None = _option(
        "Logs",
        "DATE",
        "Measure as of this day. Default: the day after the log ends.",
        parsers.calendar_day,
    )
    window: int | None = _option(
        "Logs",
        "DAYS",
        "Count only this many days before the as-of date.",
        parsers.whole_number(1, _LONGEST_WINDOW),
        saved=True,
    )
    scheduler: str | None = _option(
        "Logs", "ADDRESS", "Measure on a Dask cluster; 'local' starts one."
    )

    encoding: str | None = _option(
        "Files", "NAME", "The text encoding, such as cp1252.", parsers.encoding, saved=True
    )
    sheet: str | int | None = _option(
        "Files",
        "NAME",
        "The sheet of a workbook, or its position from 1.",
        parsers.as_given,
        saved=True,
    )
    table: str | None = _option("Files", "NAME", "The table of a database.", saved=True)
    query: str | None = _option("Files", "SQL", "A SELECT to run on a database.", saved=True)
    join: tuple[Any, ...] = _option(
        "Files",
        "SOURCE",
        "Add the columns of a file, or of another sheet or table. Repeat it for several.",
        parsers.join_sources,
        default=(),
        saved=True,
    )
    on: tuple[str, ...] = _option(
        "Files",
        "COL",
        "The key of a join, or A=B if its two names differ. Default: found from the columns.",
        parsers.as_texts,
        default=(),
        saved=True,
    )
    date_format: str | None = _option(
        "Files",
        "PATTERN",
        "How dates are written, such as %d/%m/%Y.",
        parsers.date_pattern,
        saved=True,
    )
    decimal: str | None = _option(
        "Files", "point|comma", "The decimal mark.", parsers.decimal_mark, saved=True
    )

    def __post_init__(self) -> None:
        """Turn each value, which may be the command's text, into its type, and check it."""
        for each in fields(self):
            value = getattr(self, each.name)
            parse = DECLARATIONS[each.name].parse
            checked = each.default if value is None else parse(each.name, value)
            object.__setattr__(self, each.name, checked)
        self._check_conflicts()

    def _check_conflicts(self) -> None:
        for name, method in _METHOD_OF.items():
            if getattr(self, name) is not None and self.method != method:
                raise OptionError(
                    f"{mention(name)} has no effect on {mention(method=self.method)}. "
                    f"Use {mention(method=method)}, or leave {mention(name)} out."
                )
        if self.method == "dbscan" and (self.k or self.k_range):
            raise OptionError(
                f"DBSCAN finds its own number of groups, so it takes neither {mention('k')} nor "
                f"{mention('k_range')}. Steer it with {mention('eps')}, or use another "
                f"{mention('method')}."
            )
        if self.mix and (self.columns or self.method not in ("auto", "kmeans")):
            raise OptionError(
                f"{mention('mix')} segments by one column, with k-means, so it takes neither "
                f"{mention('columns')} nor another {mention('method')}. Leave one of them out."
            )
        if self.table and self.query:
            raise OptionError(f"Give either {mention('table')} or {mention('query')}, not both.")
        if self.amount is not None and (self.quantity is not None or self.price is not None):
            raise OptionError(
                f"Give either {mention('amount')}, or {mention('quantity', 'price')}, but not both."
            )

    @classmethod
    def for_job(cls, job: str, keywords: Mapping[str, Any]) -> Self:
        """Return the options for `covey.<job>(**keywords)`. Raises if it has no such keyword."""
        keywords, known = dict(keywords), names_in(*GROUPS[job])
        if "scale" in known and keywords.pop("no_scale", False):  # The flag's own name
            keywords["scale"] = False
        for name in keywords.keys() - known:
            close = get_close_matches(_OTHER_NAMES.get(name, name), known, n=1, cutoff=0.75)
            hint = f"Did you mean {close[0]!r}?" if close else f"help(covey.{job}) lists them."
            if name in _FOR_SAVING:
                hint = "Files are written by the result's save(folder, force=, excel=)."
            raise OptionError(f"covey.{job} has no option {name!r}. {hint}")
        return cls(**keywords)

    def given(self, among: Collection[str] | None = None) -> dict[str, Any]:
        """Return the options that are not at their defaults, by name."""
        return {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if getattr(self, each.name) != each.default and (among is None or each.name in among)
        }

    def with_defaults(self, defaults: Mapping[str, Any]) -> Self:
        """Return these options, with `defaults` wherever they are silent."""
        return replace(self, **{**defaults, **self.given()})

    def settings(self) -> dict[str, Any]:
        """Return the options that a model saves. None marks what was left to Covey."""
        given = self.given()
        if self.join:  # A model is passed around, so it holds neither a folder nor a frame.
            paths = (each if isinstance(each, str | PathLike) else "a frame" for each in self.join)
            given["join"] = [Path(path).name for path in paths]
        if self.query and is_private_query(self.query):
            del given["query"]
        return {name: given.get(name) for name, each in DECLARATIONS.items() if each.saved}

    @property
    def decimal_mark(self) -> str | None:
        return parsers.DECIMAL_MARKS.get(self.decimal or "")


DECLARATIONS: dict[str, Declaration] = {
    each.name: each.metadata["declaration"] for each in fields(Options)
}


def is_private_query(query: str) -> bool:
    """Return whether a query may hold a password, an e-mail address or a telephone number."""
    return bool(re.search(r"(?i)password|pwd|@|\d(?:[ ()]?\d){6}", query))


def names_in(*groups: str) -> list[str]:
    """Return the names of the options in these groups."""
    return [name for group in groups for name, each in DECLARATIONS.items() if each.group == group]
