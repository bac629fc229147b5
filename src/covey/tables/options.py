"""What the user may say about a file, and the limits on what is read."""

import re
from dataclasses import dataclass

from covey.errors import OptionError

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 1_000_000
MAX_LINE_BYTES = 16_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000
MAX_UNPACKED_BYTES = 200_000_000_000
# Real exports pack 5 to 50 times. Below the free allowance, any ratio is harmless.
MAX_PACKING_RATIO = 500
FREE_UNPACKED_BYTES = 100_000_000

_MARKS = {"point": ".", ".": ".", "comma": ",", ",": ","}


@dataclass(frozen=True)
class ReadOptions:
    """Each field settles something that is otherwise worked out from the file."""

    encoding: str | None = None
    sheet: str | int | None = None  # A name, or a position counted from 1
    date_format: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.date_format is not None:
            _check_date_format(self.date_format)
        if self.decimal is not None and self.decimal not in _MARKS:
            raise OptionError(f"--decimal is 'point' or 'comma', not {self.decimal!r}.")

    @property
    def decimal_mark(self) -> str | None:
        return _MARKS.get(self.decimal or "")


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise OptionError(
            f"--encoding {encoding!r} is not a text encoding. Try utf-8, cp1252 or utf-16."
        ) from None


def _check_date_format(pattern: str) -> None:
    fields = re.findall("%.", pattern)
    if len(set(fields)) < len(fields) or not {"%Y", "%y"} & set(fields):
        raise OptionError(
            f"--date-format {pattern!r} is not a date pattern. Write it with %d, %m and %Y, "
            "once each: %d/%m/%Y is day first and %m/%d/%Y is month first."
        )
