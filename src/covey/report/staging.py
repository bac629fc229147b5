"""Writing whole or not at all: build under a hidden name, then rename in one step."""

import ctypes
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from covey.errors import FileError

_MARK = ".covey-partial-"


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turns the system's refusals into a message about `target`."""
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Could not write {target}: {error.strerror or error}. "
            "Choose another place with --out or, if the disk is full, free some space."
        ) from error


@contextmanager
def staging(target: Path, within: Path) -> Iterator[Path]:
    """A hidden folder in `within`, for building `target`. It is gone afterwards, come what may."""
    stage = within / f".{target.name[:40]}{_MARK}{os.getpid()}-{secrets.token_hex(4)}"
    try:
        within.mkdir(parents=True, exist_ok=True)
        _sweep(within)
        stage.mkdir()
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _sweep(folder: Path) -> None:
    """Remove what killed processes left behind."""
    if os.name != "posix":  # Elsewhere, signal 0 is no harmless question.
        return
    for stage in folder.glob(f".*{glob.escape(_MARK)}*-*"):
        with suppress(ValueError, OverflowError, PermissionError):
            try:
                os.kill(int(stage.name.split("-")[-2]), 0)
            except ProcessLookupError:
                shutil.rmtree(stage, ignore_errors=True)


def exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step. False where the system cannot, and then nothing changed."""
    if os.name != "posix":
        return False
    system, one, other = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    swap, current_folder = 2, -100  # RENAME_EXCHANGE (RENAME_SWAP on macOS), AT_FDCWD
    if hasattr(system, "renameat2"):
        return system.renameat2(current_folder, one, current_folder, other, swap) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(one, other, swap) == 0


def flush(path: Path) -> None:
    """Get a file onto the disk, so that a power cut cannot leave it empty in an old one's place."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
