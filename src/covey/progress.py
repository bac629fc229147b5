"""Lets any layer say what it is doing, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Update:
    """The work in hand. A lasting update is a note that stays on the screen."""

    text: str
    lasting: bool = False


_listener: ContextVar[Callable[[Update], None] | None] = ContextVar("listener", default=None)


def announce(text: str, *, lasting: bool = False) -> None:
    """Tell the listener, if there is one, what is happening now."""
    if listener := _listener.get():
        listener(Update(text, lasting))


@contextmanager
def listening(listener: Callable[[Update], None]) -> Iterator[None]:
    """Send this context's updates to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
