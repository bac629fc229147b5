"""The commands. Each imports what it needs when it runs, so that `--help` loads nothing heavy."""

from pathlib import Path
from typing import Annotated, Any

import typer

from covey.cli.options import Excel, Files, Force, Json, Out, Run, given, with_options

app = typer.Typer(
    help="Turn a table or an order log into named segments, with a report and a model to reuse.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"covey {version('covey')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", metavar="", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    customers: Annotated[int, typer.Option(metavar="N", min=10, help="How many.")] = 50_000,
    save_log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the synthetic log, as CSV.")
    ] = None,
    out: Out = None,
    force: Force = False,
    excel: Excel = False,
    json: Json = False,
) -> None:
    """Segment a synthetic shop's 50,000 customers, to see what Covey does."""
    from covey.cli import jobs

    jobs.deliver(lambda: jobs.demo(customers, save_log), out, force, excel, json)


@app.command()
@with_options("Segments", "Features", "Rows", "Logs", "Files")
def segment(
    files: Files,
    out: Out = None,
    force: Force = False,
    excel: Excel = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Find the segments in a table or an order log."""
    from covey.cli import jobs

    jobs.deliver(lambda: jobs.segment(files, given(options)), out, force, excel, json)


@app.command()
@with_options("Rows", "Logs", "Files")
def assign(
    run: Run,
    files: Files,
    out: Out = None,
    force: Force = False,
    excel: Excel = False,
    json: Json = False,
    **options: Any,
) -> None:
    """Put new data into an earlier run's segments, and see who moved."""
    from covey.cli import jobs

    jobs.deliver(lambda: jobs.assign(run, files, given(options)), out, force, excel, json)


@app.command()
@with_options("Logs", "Files")
def rfm(
    files: Files,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .csv or .parquet file to write.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", metavar="", help="Replace an earlier RFM table.")
    ] = False,
    **options: Any,
) -> None:
    """Print each customer's recency, frequency and monetary value, as CSV."""
    from covey.cli import jobs

    jobs.rfm(files, given(options), out, force)


@app.command()
def sql(
    run: Run,
    table: Annotated[str, typer.Option(metavar="NAME", help="The table, or SCHEMA.TABLE.")],
    dialect: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="postgres, bigquery or snowflake. Default: SQLite and DuckDB."
        ),
    ] = None,
) -> None:
    """Print one SELECT that adds `segment` to a table's columns."""
    from covey.cli import jobs

    jobs.sql(run, table, dialect)
