"""Lanes as wide as a whole leaf of the tree, whatever the processor.

LLVM spreads them over several registers, which unrolls the loop that uses them. Every operation
in `lanes` applies, and a comparison gives one bit for each point of the leaf.
"""

from typing import Any

from numba import types
from numba.extending import intrinsic

from covey.kernels.lanes import Lanes, splat_into

LEAF = 64


@intrinsic
def load_wide(_: Any, array: Any, run: Any) -> Any:
    """Elements `run * LEAF` and onwards of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        runs = builder.bitcast(data, context.get_value_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(runs, [values[1]]), align=1)

    return Lanes(array.dtype, LEAF)(array, types.intp), emit


@intrinsic
def splat_wide(_: Any, scalar: Any) -> Any:
    """One float in every lane."""
    return splat_into(Lanes(scalar, LEAF))


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])
