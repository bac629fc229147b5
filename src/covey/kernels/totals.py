"""A column's totals by label."""

from covey.arrays import Floats, Ints
from covey.kernels.jit import index, kernel


@kernel
def add_by_label(values: Floats, labels: Ints, sums: Floats) -> None:
    """Add each value that is not NaN to `sums[label + 1]`, so that noise comes first."""
    for i in range(len(values)):
        value = values[index(i)]
        if value == value:
            sums[index(labels[index(i)] + 1)] += value
