"""How every kernel is compiled: on first use, without the GIL, and cached on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import caching

from covey.kernels.host import BITS
from covey.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba watches only a kernel's own file, and so misses an edit to a callee in another.
_SOURCE_STAMP = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would
# otherwise make threads fight over each shared array.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INLINED = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}

# Casts for kernels. An unsigned index spares Numba's check for a negative one, and a cast constant
# keeps Numba from compiling the callee anew for that very value.
index: Any = np.uint64
integer: Any = np.int64
flag: Any = np.bool_


class _KernelCache(caching.FunctionCache):
    """Numba's disk cache, kept apart by lane width and renewed when any kernel changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._use_file_for(())  # Fails now, not in the middle of a fit, if Numba has changed.

    def _use_file_for(self, signature: Any) -> None:
        # With a shared index, two processes that compile at once can mix up their signatures.
        kind = hashlib.sha256(str(signature).encode()).hexdigest()[:16]
        name = f"{self._impl.filename_base}.{BITS}.{kind}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, _SOURCE_STAMP)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The public method first loads Numba's whole compiler, which takes a quarter of a second.
        compiled = None
        self._use_file_for(signature)
        with suppress(OSError):
            compiled = self._load_overload(signature, context)
        if compiled is None:
            announce("Compiling for this processor; later runs skip this.", lasting=True)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._use_file_for(signature)
        with suppress(OSError):  # A full disk costs the cache, not the run.
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It fills the caller's arrays and allocates none."""
    dispatcher = njit(**_OPTIONS)(function)
    # Work uncached if nowhere is writable, or if a later Numba lays its cache out differently.
    with suppress(RuntimeError, AttributeError, TypeError):
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a step that only kernels call. LLVM merges it into each caller."""
    return cast(Function, njit(**INLINED)(function))
