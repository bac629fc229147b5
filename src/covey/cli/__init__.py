"""Commands, terminal tables and progress. No logic of its own."""

import gc
import io
import sys

from covey.cli.interrupts import stopping_quietly


def main() -> None:
    """The `covey` command."""
    # Imports make many objects that all live on, and searching them for garbage is slow.
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with stopping_quietly():
            from covey.cli.commands import app

            app(prog_name="covey")
    finally:
        gc.freeze()  # Spares the same search at exit.
