"""Lets kernels take blocks of rows among themselves.

Each call from Python holds the GIL for a moment, so one call per block would keep many threads
waiting. This way each thread makes about one call per pass.
"""

from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from covey.arrays import Ints
from covey.kernels.jit import inline


class Blocks(NamedTuple):
    taken: Ints  # (1,) int64, shared by all threads; starts at zero
    size: int
    rows: int
    quota: int  # The most that one call may take, so that Ctrl-C is heard


@intrinsic
def _fetch_and_increment(_: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counter), emit


@inline
def claim(blocks: Blocks) -> tuple[int, int, int]:
    """The next block's number, start and stop. It holds no rows once all are taken."""
    block = _fetch_and_increment(blocks.taken)
    return block, block * blocks.size, min((block + 1) * blocks.size, blocks.rows)
