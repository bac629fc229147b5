"""Join rows along sorted edges, as land appears when a flood falls."""

from covey.arrays import Floats, Ints
from covey.kernels.forest import root_of
from covey.kernels.jit import kernel


@kernel
def join_in_order(edges: Ints, totals: Floats, parents: Ints, joins: Ints, sides: Floats) -> int:
    """Kruskal's algorithm. Returns the number of edges that joined two sets.

    `totals` (rows, m) is summed over each set, and `parents` starts as 0, 1, 2... and ends as
    each row's root. For each join, `joins` gets its edge and `sides` (rows, 2, m) the totals of
    the two sets just before it. Unlike in `forest.join`, the edge's second end gives the root.
    """
    count = 0
    for edge in range(len(edges)):
        first, second = root_of(parents, edges[edge, 0]), root_of(parents, edges[edge, 1])
        if first == second:
            continue
        for column in range(totals.shape[1]):
            sides[count, 0, column] = totals[first, column]
            sides[count, 1, column] = totals[second, column]
            totals[second, column] += totals[first, column]
        parents[first] = second
        joins[count] = edge
        count += 1
    for row in range(len(parents)):
        parents[row] = root_of(parents, row)
    return count
