"""How every kernel is compiled: for this processor, on first use, and cached on disk."""

import gc
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import binding
from numba import njit
from numba.core import codegen, compiler, config

from covey.kernels.cache import KernelCache

# The processor's vector registers -----------------------------------------------------------------


def _usable_features() -> dict[str, bool]:
    """Return the features to rely on. LLVM aborts at an instruction that was switched off."""
    host = binding.get_host_cpu_features()
    if config.CPU_FEATURES is None:
        return host if config.ENABLE_AVX else {}
    for asked in config.CPU_FEATURES.split(","):
        if host.get(asked.removeprefix("+")) is False:
            raise ValueError(f"NUMBA_CPU_FEATURES has {asked}, which this processor lacks.")
    return {}


_FEATURES = _usable_features()

# By register width: the feature, and the instruction, that multiplies and adds pairs of int16.
_PAIR_PRODUCTS = {
    128: ("sse2", "llvm.x86.sse2.pmadd.wd"),
    256: ("avx2", "llvm.x86.avx2.pmadd.wd"),
    512: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
}
# The same for a 12-bit estimate of 1 / sqrt. Wider registers have no need of it.
_INVERSE_ROOTS = {
    128: ("sse", "llvm.x86.sse.rsqrt.ps"),
    256: ("avx", "llvm.x86.avx.rsqrt.ps.256"),
}


def _register_bits() -> int:
    # LLVM splits or widens vectors to suit the processor, so any width runs anywhere.
    chosen = os.environ.get("COVEY_LANE_BITS")
    if chosen:
        if chosen not in ("128", "256", "512"):
            raise ValueError(f"COVEY_LANE_BITS is {chosen!r}; use 128, 256 or 512.")
        return int(chosen)
    return 512 if _FEATURES.get("avx512f") else 256 if _FEATURES.get("avx") else 128


def _instruction(choices: dict[int, tuple[str, str]]) -> str:
    feature, instruction = choices.get(BITS, ("", ""))
    return instruction if _FEATURES.get(feature) and not config.CPU_NAME else ""


BITS = _register_bits()
LANES32 = BITS // 32
LANES64 = BITS // 64
PAIR_PRODUCT = _instruction(_PAIR_PRODUCTS)  # Empty where the processor has none
INVERSE_ROOT = _instruction(_INVERSE_ROOTS)


# Compiling and caching ----------------------------------------------------------------------------


Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts, whose atomic updates would
# otherwise make threads fight over each shared array.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _InlinedLibrary(codegen.JITCodeLibrary):
    """The code of a step that only kernels call, which is optimised and assembled only in them.

    Numba would do both for each step, and again for each step that contains it.
    """

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()  # What callers link to
        for module, linkage in [
            (self._shared_module, "linkonce_odr"),
            (self._final_module, "available_externally"),  # LLVM emits no code for these.
        ]:
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = linkage


class _InlinedCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        self.state.library = _InlinedLibrary(self.state.targetctx.codegen(), "inlined")
        return super().define_pipelines()


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        """Compile with the garbage collector paused, which would add a third to the time."""
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.enable()


INLINED = {
    **_OPTIONS,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": _InlinedCompiler,
}

# Casts for kernels. An unsigned index spares Numba's check for a negative one, and a cast constant
# keeps Numba from compiling the callee anew for that very value.
index: Any = np.uint64
integer: Any = np.int64
flag: Any = np.bool_


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It fills the caller's arrays and allocates none."""
    dispatcher = njit(**_OPTIONS, pipeline_class=_KernelCompiler)(function)
    dispatcher._cache = KernelCache(function, BITS)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Compile a step that only kernels call. LLVM merges it into each caller."""
    return cast(Function, njit(**INLINED)(function))
