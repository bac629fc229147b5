"""What the verdict may rest on: the user's own numbers, and none of Covey's work."""

from dataclasses import dataclass

from covey.arrays import Floats


@dataclass(frozen=True)
class Evidence:
    """The numeric columns, tamed and scaled like the prepared matrix but never capped.

    Indicator columns are left out, so there may be no column. An imputed value is NaN.
    """

    values: Floats  # (rows, numeric columns)
