"""The width of this processor's vector registers."""

import os

from llvmlite import binding
from numba.core import config


def _register_bits() -> int:
    # LLVM splits or widens vectors to suit the processor, so any width runs anywhere.
    if chosen := os.environ.get("COVEY_LANE_BITS"):
        if chosen not in ("128", "256", "512"):
            raise ValueError(f"COVEY_LANE_BITS is {chosen!r}; use 128, 256 or 512.")
        return int(chosen)
    features = binding.get_host_cpu_features() if config.ENABLE_AVX else {}
    return 512 if features.get("avx512f") else 256 if features.get("avx") else 128


BITS = _register_bits()
LANES32 = BITS // 32
LANES64 = BITS // 64
