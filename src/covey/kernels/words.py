"""Lane operations on the 32-bit words that the screen multiplies.

A word is one float32, or two int16 columns side by side. The second form does twice the work
per instruction, and these operations let one kernel source serve both.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from covey.kernels.host import LANES32, PAIR_PRODUCT
from covey.kernels.lanes import Lanes

_FLOATS = Lanes(types.float32)


def _call(builder: Any, name: str, returns: Any, values: list[Any]) -> Any:
    signature = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _vector(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total` plus the dot product of each pair of words."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        so_far, *factors = values
        if total == _FLOATS:
            return _call(builder, f"llvm.fmuladd.v{LANES32}f32", so_far.type, [*factors, so_far])
        halves = [builder.bitcast(x, ir.VectorType(ir.IntType(16), 2 * LANES32)) for x in factors]
        return builder.add(so_far, _call(builder, PAIR_PRODUCT, so_far.type, halves))

    return total(total, total, total), emit


@intrinsic
def as_floats(_: Any, total: Any) -> Any:
    """A sum of products as float32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        floats = context.get_value_type(_FLOATS)
        return values[0] if total == _FLOATS else builder.sitofp(values[0], floats)

    return _FLOATS(total), emit


@intrinsic
def gather(_: Any, source: Any, rows: Any, first: Any, column: Any, origin: Any, scale: Any) -> Any:
    """One column of the rows `rows[first:]` as words. Floats are centred and scaled on the way."""
    packed = source.dtype == types.int32

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        table = context.make_array(source)(context, builder, values[0])
        numbers = builder.gep(
            context.make_array(rows)(context, builder, values[1]).data, [values[2]]
        )
        width, top = builder.extract_value(table.shape, 1), builder.gep(table.data, [values[3]])
        picked = [builder.load(builder.gep(numbers, [width.type(i)])) for i in range(LANES32)]
        cells = [builder.load(builder.gep(top, [builder.mul(row, width)])) for row in picked]
        if packed:
            return _vector(builder, cells)
        centre, factor = (_vector(builder, [value] * LANES32) for value in values[4:])
        centred = builder.fsub(builder.fpext(_vector(builder, cells), centre.type), centre)
        return builder.fptrunc(builder.fmul(centred, factor), context.get_value_type(_FLOATS))

    words = Lanes(types.int32) if packed else _FLOATS
    return words(source, rows, types.intp, types.intp, types.float64, types.float64), emit
