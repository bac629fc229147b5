"""Compiled kernels on disk, one file for each kernel, signature and processor.

Numba's own cache trusts its files, so a damaged one crashes every later run. It also misses an
edit to a callee in another file, and cannot read a folder that it cannot write, as in an image.
"""

import hashlib
import logging
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, config, serialize
from numba.misc.appdirs import user_cache_dir

from covey.progress import announce

_KERNELS = Path(__file__).parent
_STAMP = hashlib.sha256(
    f"{numba.__version__} {llvmlite.__version__}".encode()
    + b"".join(path.read_bytes() for path in sorted(_KERNELS.glob("*.py")))
).digest()

# What a later Numba raises if the private parts that are used here have changed
_NUMBA_CHANGED = (AttributeError, TypeError)

loaded: set[str] = set()  # The kernels that this process found in the cache
saved: set[str] = set()  # Those that it put there
faults: set[str] = set()  # Why this process could not save a kernel


class KernelCache(caching.NullCache):
    """What a Numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any], lane_bits: int) -> None:
        self._module, self._name = function.__module__.rpartition(".")[2], function.__name__
        self._lane_bits = lane_bits

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the compiled kernel, or None if no folder has a sound and current copy."""
        for folder in _folders():
            with suppress(OSError, *_NUMBA_CHANGED):
                stored = (folder / self._file_name(signature, context.codegen())).read_bytes()
                digest, content = stored[: len(_STAMP)], stored[len(_STAMP) :]
                if digest == _digest(content):
                    stored_signature, parts = pickle.loads(content)
                    if stored_signature == signature:
                        loaded.add(self._name)
                        return compiler.CompileResult._rebuild(context, *parts)
        announce("Compiling for this processor; later runs skip this.", lasting=True)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Write to the first folder that takes the file. A failure costs the cache, not the run."""
        try:
            if compiled.library.has_dynamic_globals:  # It holds addresses in this process.
                return
            name = self._file_name(signature, compiled.codegen)
            content = serialize.dumps((signature, compiled._reduce()))
        except _NUMBA_CHANGED:
            _warn_once(f"this release does not know the compiler of Numba {numba.__version__}")
            return
        for folder in _folders():
            with suppress(OSError):
                _write_whole(folder / name, _digest(content) + content)
                saved.add(self._name)
                return
        _warn_once(
            f"it cannot write to {' or '.join(map(str, _folders()))}. "
            "Set NUMBA_CACHE_DIR to a folder that is writable and has room"
        )

    def _file_name(self, signature: Any, codegen: Any) -> str:
        kind = _short_hash((signature, codegen.magic_tuple(), self._lane_bits))
        return f"{self._module}.{self._name}.{sys.implementation.cache_tag}.{kind}.kernel"


def filled_folders() -> list[Path]:
    """Return the folders that hold compiled kernels."""
    return [folder for folder in _folders() if any(folder.glob("*.kernel"))]


def _folders() -> list[Path]:
    """Return the folders that may hold compiled kernels, in the order in which they are tried."""
    own = f"covey-{_short_hash(_KERNELS)}"  # Two installations must not renew each other's files.
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, own)]
    return [_KERNELS / "__pycache__", Path(user_cache_dir("numba", appauthor=False), own)]


def _digest(content: bytes) -> bytes:
    """Return a digest that changes with any bit of the content, the kernels or the compiler."""
    return hashlib.sha256(_STAMP + content).digest()


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _write_whole(path: Path, content: bytes) -> None:
    """Write the file in one step, because other processes may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _warn_once(cause: str) -> None:
    if not faults:
        logging.getLogger("covey").warning(
            "Covey cannot keep its compiled code, so every process compiles again: %s.", cause
        )
    faults.add(cause)
