"""Lanes as wide as a whole leaf of the tree, whatever the processor.

LLVM spreads them over several registers, which unrolls the loop that uses them. Every operation
in `lanes` applies, and a comparison gives one bit for each point of the leaf.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from covey.kernels.lanes import Lanes

LEAF = 64


class WideLanes(Lanes):
    """`LEAF` floats."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.count = LEAF
        self.name = f"WideLanes({dtype})"


@register_model(WideLanes)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: WideLanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LEAF))


@intrinsic
def load_wide(_: Any, array: Any, run: Any) -> Any:
    """Elements `run * LEAF` and onwards of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        runs = builder.bitcast(data, context.get_value_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(runs, [values[1]]), align=1)

    return WideLanes(array.dtype)(array, types.intp), emit


@intrinsic
def splat_wide(_: Any, scalar: Any) -> Any:
    """One float in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, values[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, LEAF)(None))

    return WideLanes(scalar)(scalar), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])
