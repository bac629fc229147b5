"""Ctrl-C unwinds the stack, so that temporary files go, and then ends the process quietly."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_INTERRUPTED = 130
_RETRY_SECONDS = 0.02


@contextmanager
def stopping_quietly() -> Iterator[None]:
    asked = threading.Event()

    def interrupt(*_: object) -> None:
        asked.set()
        raise KeyboardInterrupt

    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, interrupt)
    sys.unraisablehook = _retry_interrupt
    try:
        yield
    except BaseException:
        # A library in the middle of its import turns an interrupt into an error of its own.
        if asked.is_set():
            # Python notes an interrupt that passed through exec(), and would end by the signal
            # instead of this status. The next exec() clears that note.
            exec("")
            sys.exit(_INTERRUPTED)
        raise


def _retry_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finaliser or a callback. Compiling has many."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(_RETRY_SECONDS, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)
