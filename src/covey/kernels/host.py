"""What this processor's vector registers can do."""

import os

from llvmlite import binding
from numba.core import config

_FEATURES = binding.get_host_cpu_features() if config.ENABLE_AVX else {}

# By register width: the feature, and the instruction, that multiplies and adds pairs of int16.
_PAIR_PRODUCTS = {
    128: ("sse2", "llvm.x86.sse2.pmadd.wd"),
    256: ("avx2", "llvm.x86.avx2.pmadd.wd"),
    512: ("avx512bw", "llvm.x86.avx512.pmaddw.d.512"),
}


def _register_bits() -> int:
    # LLVM splits or widens vectors to suit the processor, so any width runs anywhere.
    if chosen := os.environ.get("COVEY_LANE_BITS"):
        if chosen not in ("128", "256", "512"):
            raise ValueError(f"COVEY_LANE_BITS is {chosen!r}; use 128, 256 or 512.")
        return int(chosen)
    return 512 if _FEATURES.get("avx512f") else 256 if _FEATURES.get("avx") else 128


def _pair_product(bits: int) -> str:
    feature, instruction = _PAIR_PRODUCTS[bits]
    return instruction if _FEATURES.get(feature) and not config.CPU_NAME else ""


BITS = _register_bits()
LANES32 = BITS // 32
LANES64 = BITS // 64
PAIR_PRODUCT = _pair_product(BITS)  # Empty where the processor has none
