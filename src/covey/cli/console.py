"""Standard error: progress while work runs, notes, and faults."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from covey.errors import CoveyError
from covey.progress import Update, listening
from covey.report.text import printable

_QUIET_SECONDS = 3.0  # In a log file, progress is worth a line no more often than this.


def console(*, stderr: bool = False) -> Console:
    """It reads no markup, because much of what it prints is the user's own text."""
    interactive = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        force_terminal=interactive,
        width=None if interactive else 10_000,
        markup=False,
        emoji=False,
        highlight=False,
    )


def note(lines: Iterable[object]) -> None:
    screen = console(stderr=True)
    for line in lines:
        screen.print(printable(line), style="dim", soft_wrap=True)


@contextmanager
def reporting_faults() -> Iterator[None]:
    """A fault in the user's input is a message and exit status 2."""
    try:
        yield
    except CoveyError as error:
        lines = map(printable, f"Error: {error}".split("\n"))
        console(stderr=True).print("\n".join(lines), style="red", soft_wrap=True)
        raise typer.Exit(2) from None


@contextmanager
def showing_progress() -> Iterator[None]:
    """A spinner on a terminal. Elsewhere, a plain line now and then."""
    screen = console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    spinner = Progress(
        *columns, console=screen, transient=True, refresh_per_second=6, redirect_stdout=False
    )
    task, last_line = spinner.add_task("Starting"), time.monotonic()

    def show(update: Update) -> None:
        nonlocal last_line
        due = not screen.is_terminal and time.monotonic() - last_line > _QUIET_SECONDS
        if update.lasting or due:
            screen.print(printable(update.text), style="dim", soft_wrap=True)
            last_line = time.monotonic()
        if not update.lasting:
            spinner.update(task, description=printable(update.text))

    with listening(show), spinner if screen.is_terminal else nullcontext():
        yield
