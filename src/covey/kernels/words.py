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
from covey.kernels.lanes import Lanes, call_llvm

_FLOATS = Lanes(types.float32)
_WIDE = ir.IntType(64)


def _vector(builder: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(scalars[0].type, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


def _load_lanes(context: Any, builder: Any, array: Any, address: Any) -> Any:
    vector = ir.VectorType(context.get_value_type(array.dtype), LANES32)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def _centre(builder: Any, cells: Any, origin: Any, scale: Any) -> Any:
    centred = builder.fsub(builder.fpext(cells, origin.type), origin)
    scaled = builder.fmul(centred, _vector(builder, [scale] * LANES32))
    return builder.fptrunc(scaled, ir.VectorType(ir.FloatType(), LANES32))


@intrinsic
def add_product(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total` plus the dot product of each pair of words."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        so_far, *factors = values
        if total == _FLOATS:
            return call_llvm(
                builder, f"llvm.fmuladd.v{LANES32}f32", so_far.type, [*factors, so_far]
            )
        halves = [builder.bitcast(x, ir.VectorType(ir.IntType(16), 2 * LANES32)) for x in factors]
        return builder.add(so_far, call_llvm(builder, PAIR_PRODUCT, so_far.type, halves))

    return total(total, total, total), emit


@intrinsic
def as_floats(_: Any, total: Any) -> Any:
    """A sum of products as float32."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        floats = context.get_value_type(_FLOATS)
        return values[0] if total == _FLOATS else builder.sitofp(values[0], floats)

    return _FLOATS(total), emit


@intrinsic
def as_integers(_: Any, floats: Any) -> Any:
    """Whole float32 numbers as int32."""
    integers = Lanes(types.int32)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.fptosi(values[0], context.get_value_type(integers))

    return integers(floats), emit


def _row_addresses(
    context: Any, builder: Any, kinds: Any, values: Any, column: Any = None
) -> list[Any]:
    """For the arguments `(table, rows, first)`, where each lane's row starts, or has `column`."""
    table, rows = (context.make_array(kinds[i])(context, builder, values[i]) for i in range(2))
    numbers = builder.gep(rows.data, [values[2]])
    picked = [builder.load(builder.gep(numbers, [_WIDE(lane)])) for lane in range(LANES32)]
    width = builder.extract_value(table.shape, 1) if kinds[0].ndim == 2 else _WIDE(1)
    top = table.data if column is None else builder.gep(table.data, [column])
    return [builder.gep(top, [builder.mul(builder.zext(row, _WIDE), width)]) for row in picked]


@intrinsic
def pick(_: Any, table: Any, rows: Any, first: Any) -> Any:
    """`table[rows[first:]]` as words; float64 is rounded to float32."""
    words = Lanes(types.int32) if table.dtype == types.int32 else _FLOATS

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _row_addresses(context, builder, signature.args, values)
        cells = _vector(builder, [builder.load(address) for address in addresses])
        return builder.fptrunc(cells, context.get_value_type(words))

    return words(table, rows, types.intp), emit


@intrinsic
def scatter(_: Any, table: Any, rows: Any, first: Any, words: Any) -> Any:
    """`table[rows[first:]] = words`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        for lane, address in enumerate(_row_addresses(context, builder, signature.args, values)):
            builder.store(builder.extract_element(values[3], _WIDE(lane)), address)

    return types.none(table, rows, types.intp, words), emit


@intrinsic
def centred_column(
    _: Any, X: Any, rows: Any, first: Any, column: Any, origin: Any, scale: Any
) -> Any:
    """`(X[rows[first:], column] - origin) * scale`, computed in float64, as float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _row_addresses(context, builder, signature.args, values, values[3])
        cells = _vector(builder, [builder.load(address) for address in addresses])
        return _centre(builder, cells, _vector(builder, [values[4]] * LANES32), values[5])

    return _FLOATS(X, rows, types.intp, types.intp, types.float64, types.float64), emit


def _transpose(builder: Any, square: list[Any]) -> list[Any]:
    """Swap ever larger blocks across the diagonal."""
    size = 1
    while size < LANES32:
        swapped = []
        for row in range(LANES32):
            order = [
                (lane & ~size | row & size) + (LANES32 if lane & size else 0)
                for lane in range(LANES32)
            ]
            mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES32), order)
            swapped.append(builder.shuffle_vector(square[row & ~size], square[row | size], mask))
        square, size = swapped, 2 * size
    return square


@intrinsic
def packed_columns(_: Any, packed: Any, rows: Any, first: Any, column: Any) -> Any:
    """A register for each of the LANES32 columns of `packed[rows[first:]]` from `column` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _row_addresses(context, builder, signature.args, values, values[3])
        square = [_load_lanes(context, builder, packed, at) for at in addresses]
        return context.make_tuple(builder, signature.return_type, _transpose(builder, square))

    return types.UniTuple(Lanes(packed.dtype), LANES32)(packed, rows, types.intp, types.intp), emit


@intrinsic
def centred_columns(
    _: Any, X: Any, rows: Any, first: Any, column: Any, origin: Any, scale: Any
) -> Any:
    """`centred_column` for LANES32 columns from `column` on. `origin` is the whole array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.gep(
            context.make_array(origin)(context, builder, values[4]).data, [values[3]]
        )
        centre = _load_lanes(context, builder, origin, start)
        square = [
            _centre(builder, _load_lanes(context, builder, X, at), centre, values[5])
            for at in _row_addresses(context, builder, signature.args, values, values[3])
        ]
        return context.make_tuple(builder, signature.return_type, _transpose(builder, square))

    arguments = X, rows, types.intp, types.intp, origin, types.float64
    return types.UniTuple(_FLOATS, LANES32)(*arguments), emit


@intrinsic
def prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Ask for the cache line at a byte of the array. Any address is safe."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [values[1]])
        read_data_into_every_cache = [ir.IntType(32)(choice) for choice in (0, 3, 1)]
        call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), [address, *read_data_into_every_cache]
        )

    return types.none(array, types.intp), emit
