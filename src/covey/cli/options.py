"""The options that commands hand on to the library, each declared once."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])

_OUTPUT = "Output"


def _flag(name: str, text: str) -> Any:
    """An output option that takes no value."""
    return typer.Option(name, metavar="", help=text, rich_help_panel=_OUTPUT)


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE",
        help="CSV, Parquet or Excel files, a folder or a glob; - reads standard input.",
        show_default=False,
    ),
]
Run = Annotated[
    Path, typer.Argument(metavar="RUN", help="The folder of an earlier run.", show_default=False)
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out",
        metavar="RUN",
        help="The folder to write. Default: a fresh name.",
        rich_help_panel=_OUTPUT,
    ),
]
Force = Annotated[bool, _flag("--force", "Replace what Covey wrote there.")]
Excel = Annotated[bool, _flag("--excel", "Also write a workbook.")]
Json = Annotated[bool, _flag("--json", "Print the summary alone, as JSON.")]

# keyword: (type, what stands for the value, help). The library checks the values.
_PANELS: dict[str, dict[str, tuple[type, str, str]]] = {
    "Segments": {
        "k": (int, "N", "How many segments. Default: chosen from the data."),
        "k_range": (str, "2-10", "The numbers of segments to try."),
        "method": (
            str,
            "NAME",
            "auto (default), kmeans, density, mixture, dbscan or hierarchical.",
        ),
        "linkage": (str, "NAME", "For hierarchical: ward, single, complete or average."),
        "eps": (float, "R", "For dbscan: the radius, in prepared units."),
        "min_samples": (int, "N", "For dbscan: the rows within that radius that make a core."),
        "like": (Path, "RUN", "Keep an earlier run's numbers, names and colours."),
        "seed": (int, "N", "The random seed. The default is fixed."),
    },
    "Features": {
        "kind": (str, "KIND", "table or transactions. Default: found from the columns."),
        "columns": (str, "A,B", "Use only these columns."),
        "ignore": (str, "A,B", "Do not use these columns."),
        "no_scale": (bool, "", "Do not standardise the columns."),
    },
    "Rows": {
        "id": (str, "COL", "The column that identifies a table's rows."),
        "compare": (str, "COL", "Hold a known grouping out, and compare the segments with it."),
    },
    "Logs": {
        "customer": (str, "COL", "Who bought."),
        "date": (str, "COL", "When."),
        "order": (str, "COL", "The order or invoice number."),
        "amount": (str, "COL", "The value of the row."),
        "quantity": (str, "COL", "With --price, in place of --amount."),
        "price": (str, "COL", "The price of one unit."),
        "status": (str, "COL", "Marks cancelled, void and failed rows."),
        "status_means": (str, "A=B,C=D", "What statuses mean: sale, cancelled, refund, refunded."),
        "refund": (str, "COL", "Refunded amounts, to subtract."),
        "currency": (str, "CODE", "Keep only the rows in this currency."),
        "amount_per": (str, "line|order", "What the amount on each row is the value of."),
        "negate": (bool, "", "Purchases are written as negative amounts."),
        "as_of": (str, "DATE", "Measure as of this day. Default: the day after the log ends."),
        "window": (int, "DAYS", "Count only this many days before it."),
        "scheduler": (str, "ADDRESS", "Measure on a Dask cluster; 'local' starts one."),
    },
    "Files": {
        "encoding": (str, "NAME", "The text encoding, such as cp1252."),
        "sheet": (str, "NAME", "The sheet of a workbook."),
        "decimal": (str, "point|comma", "The decimal mark."),
        "date_format": (str, "PATTERN", "How dates are written, such as %d/%m/%Y."),
    },
}


def with_options(*panels: str) -> Callable[[Command], Command]:
    """Let a command's `**options` take the options of these help panels."""

    def extend(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        shared = [_parameter(panel, name) for panel in panels for name in _PANELS[panel]]
        command.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return command

    return extend


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {key: value for key, value in options.items() if value is not None}


def _parameter(panel: str, name: str) -> inspect.Parameter:
    kind, metavar, text = _PANELS[panel][name]
    spelled = "--" + name.replace("_", "-")
    option = typer.Option(spelled, metavar=metavar, help=text, rich_help_panel=panel)
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
