"""Commands, terminal tables and progress. No logic of its own."""

import gc
import io
import signal
import sys


def main() -> None:
    """The `covey` command."""
    # Imports make a million objects that all live on, and searching them for garbage is slow.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Tidy up, as for Ctrl-C.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        from covey.cli.commands import app

        app(prog_name="covey")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # Spares the same search at exit.
