"""Numbers as people write them: 1.234,50 €, (12.00), 12%, 5-.

Nearly every value shows its own decimal mark. Only the likes of 1,234 and 1.234 are ambiguous.
`settle_mark` finds a column's mark, and `read_numbers` reads the column with it.
"""

import math
import re
from dataclasses import dataclass

import polars as pl

from covey.errors import Answer, ColumnError, Question, QuestionError
from covey.options import Options
from covey.tables.cells import present
from covey.tables.names import name_key, quoted
from covey.tables.parts import Block, Part
from covey.tables.vocabulary import CURRENCY_CODES

_CURRENCY = rf"(?i:[A-Z]{{0,2}}\p{{Sc}}|{CURRENCY_CODES}|Rp\.?|Rs\.?|kr\.?|zł|Kč|VNĐ|[円元원đ])"
_WITHOUT_CENTS = {
    "₫",
    "Đ",
    "VNĐ",
    "VND",
    "¥",
    "円",
    "JPY",
    "₩",
    "원",
    "KRW",
    "RP",
    "RP.",
    "IDR",
    "CLP",
}
_PARTS = (
    rf"^(?<lead>[-+(▲△]?) ?(?<before>{_CURRENCY})? ?(?<inner>[-(]?) ?"
    r"(?<digits>[0-9](?:[0-9.,' ]*[0-9])?|[.,][0-9]+)(?:[.,]-|\.)?(?<power>[eE][-+]?[0-9]+)?"
    rf"(?<close>\)?) ?(?<after>{_CURRENCY}|%| [\p{{L}}°][\p{{L}}/]{{0,7}}[23]?)? ?(?<trail>[-)]?)$"
)
_SIGN = rf"[$€£¥₹]|{CURRENCY_CODES}"
_AFFIXES = rf"^-?(?<before>(?:(?:{_SIGN}) ?)?)-?[0-9.,]+(?<after>(?:\s?(?:{_SIGN}))?)$"
# Thousands come in threes, or in India in twos before the last three.
_WRITTEN_WITH = {
    ".": r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*(?:,[0-9]{3})+|(?:[' ][0-9]{3})+))"
    r"(?:\.[0-9]*)?$",
    ",": r"^(?:[0-9]*|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,[0-9]+)?$",
}
_IN_DONG_OR_RUPIAH = "(?:vnd|idr|tien|dongia|doanhthu)$|harga|pembayaran"
_ROWS_TRIED = 2_000
OTHER_MARK = {".": ",", ",": "."}


class WrittenNumbers:
    """A column of text, taken apart once for every question about its numbers."""

    def __init__(self, text: pl.Series) -> None:
        self.text = text
        self._distinct = _parse_distinct(text.drop_nulls().unique(maintain_order=True))

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some value proves."""
        return {
            mark
            for mark, other in OTHER_MARK.items()
            if (self._distinct[mark].is_not_null() & self._distinct[other].is_null()).any()
        }

    @property
    def ambiguous(self) -> pl.Series:
        """The values that are a different number under each mark."""
        return self._distinct.filter(pl.col(".") != pl.col(","))["text"]

    @property
    def unreadable(self) -> pl.Series:
        """The values that are neither numbers nor missing."""
        unread = pl.col(".").is_null() & pl.col(",").is_null() & pl.col("present")
        return self._distinct.filter(unread)["text"]

    @property
    def units(self) -> list[str]:
        """The currencies or units beside the numbers."""
        return self._distinct["unit"].drop_nulls().unique().sort().to_list()

    def implied_mark(self) -> str | None:
        """Return the decimal mark that ambiguous values imply by how they are written, if any."""
        ambiguous = self.ambiguous
        grouping = "." if ambiguous.str.contains(r"[0-9]\.[0-9]{3}").all() else ","
        # Whoever writes 850 with no decimals does not pad 1.2 to 1.200.
        bare = self._distinct.filter(pl.col(".") == pl.col(","))["."]
        padded = ambiguous.str.contains(r"[.,][0-9]{2}0").any()
        short = (bare != 0).any() and (bare.abs() < 1000).all()
        if (padded and short) or set(self.units) & _WITHOUT_CENTS:
            return OTHER_MARK[grouping]
        return None

    def values(self, mark: str = ".") -> pl.Series:
        """Return floats, null where there is no number. `mark` decides only ambiguous values."""
        numbers = self._distinct[mark].fill_null(self._distinct[OTHER_MARK[mark]])
        return self._for_each_row(numbers)

    def row_units(self) -> pl.Series:
        return self._for_each_row(self._distinct["unit"])

    def _for_each_row(self, values: pl.Series) -> pl.Series:
        known = pl.DataFrame({"text": self._distinct["text"], "value": values})
        rows = self.text.to_frame("text").join(known, on="text", how="left", maintain_order="left")
        return rows["value"].alias(self.text.name)


@dataclass(frozen=True)
class ParsedNumbers:
    values: pl.Series
    units: pl.Series | None = None  # The currency or unit in each cell, if any has one


def settle_mark(
    part: Part, column: str, options: Options, saved: Options, money: bool = False
) -> str | None:
    """Return the column's decimal mark. None if its first rows have no use for one."""
    if part.sample[column].dtype != pl.String:
        return "."
    if options.decimal_mark:
        return options.decimal_mark
    if len(marks := _first_marks(part.sample[column])) == 1:
        return marks.pop()
    ambiguous = None
    for text in part.scan(column):
        written = WrittenNumbers(text)
        if len(written.marks) == 1:
            return written.marks.pop()
        if written.marks:
            return None
        if ambiguous is None and len(written.ambiguous):
            ambiguous = written
        if ambiguous is None and not saved.decimal_mark:
            return None  # Each later block must then prove its own mark.
    return _mark_from_context(part, ambiguous, saved, money) if ambiguous else None


def read_numbers(column: pl.Series, mark: str | None, origin: Block | Part) -> ParsedNumbers:
    if (plain := plain_numbers(column, mark)) is not None:
        return ParsedNumbers(plain)
    text = column.cast(pl.String)
    if mark and (uniform := uniform_numbers(text, mark)):
        values, unit = uniform
        return ParsedNumbers(values, pl.repeat(unit, len(values), eager=True) if unit else None)
    written = WrittenNumbers(text)
    if len(written.unreadable):
        raise not_a_number(column.name, written.unreadable[0], origin)
    marks = written.marks | ({mark} if mark else set())
    if len(marks) != 1 and len(written.ambiguous):
        raise _ambiguous_number(column.name, written.ambiguous[0], origin, mixed=bool(marks))
    units = written.row_units() if written.units else None
    return ParsedNumbers(written.values(min(marks, default=".")), units)


def not_a_number(column: str, value: str, origin: Block | Part) -> ColumnError:
    return ColumnError(
        f"The column {column!r} holds numbers, but {origin.locate(column, value)} has "
        f"{quoted(value)}. Correct that cell or empty it."
    )


def _first_marks(text: pl.Series) -> set[str]:
    if text.dtype != pl.String:
        return set()
    marked = text.filter(text.str.contains(r"[.,][0-9]")).head(_ROWS_TRIED)
    return WrittenNumbers(marked).marks if len(marked) else set()


def _mark_from_context(part: Part, written: WrittenNumbers, saved: Options, money: bool) -> str:
    """Return the decimal mark of a column in which every marked value is like 1,234 or 1.234."""
    nearby = set().union(*(_first_marks(text.head(_ROWS_TRIED)) for text in part.sample))
    if mark := written.implied_mark() or (nearby.pop() if len(nearby) == 1 else None):
        return mark
    if saved.decimal_mark:
        return saved.decimal_mark
    example = written.ambiguous[0]
    if "." in example and re.search(_IN_DONG_OR_RUPIAH, name_key(written.text.name)):
        return ","
    # Files with semicolons come from both habits. Money seldom has three decimals.
    if part.separator == ";" or (money and part.separator and "." in example):
        raise _ambiguous_number(written.text.name, example, part, mixed=False)
    return "."


def _ambiguous_number(column: str, value: str, origin: Block | Part, mixed: bool) -> ColumnError:
    text = (
        f"In the column {column!r}, {quoted(value)} on {origin.locate(column, value)} could have "
        "three decimals or a thousands separator."
    )
    if mixed:
        return ColumnError(
            f"{text} The column has both decimal points and decimal commas: write it one way."
        )
    answers = tuple(Answer(f"The {mark}", {"decimal": mark}) for mark in ("point", "comma"))
    return QuestionError([Question(f"{text} Which mark is the decimal one?", answers)])


def plain_numbers(column: pl.Series, mark: str | None = ".") -> pl.Series | None:
    """Return floats if the column has only digits and the decimal `mark`, or else None.

    It is quick.
    """
    if column.dtype == pl.Float32:
        column = column.cast(pl.String)  # Its 19.99 would otherwise widen to 19.9899997
    elif column.dtype.is_numeric() or column.dtype == pl.Null:
        return finite(column.cast(pl.Float64))
    text = column.cast(pl.String)
    if mark == ",":
        if text.str.contains(".", literal=True).any():
            return None
        text = text.str.replace(",", ".", literal=True)
    kind = pl.Float64 if mark else pl.Int64
    numbers = text.cast(kind, strict=False)
    if numbers.null_count() > text.null_count():
        failed = text.filter(numbers.is_null()).drop_nulls()
        # A few of the values that failed usually show that the rest need not be tried.
        for tried in (failed.head(20), failed):
            words = present(tried.unique())
            if words.cast(kind, strict=False).count() < words.count():
                return None
        numbers = text.str.strip_chars().cast(kind, strict=False)
    return finite(numbers.cast(pl.Float64))


def rough_numbers(column: pl.Series) -> pl.Series:
    """Return floats that are good enough to judge a column by.

    Other text is null, and raises nothing.
    """
    if (plain := plain_numbers(column)) is not None:
        return plain
    written = WrittenNumbers(column.cast(pl.String))
    return written.values(max(written.marks, default="."))


def uniform_numbers(text: pl.Series, mark: str) -> tuple[pl.Series, str] | None:
    """Return the values and their unit if all are written like the first ($1,234.50), or None."""
    first = text.drop_nulls().head(1).str.extract_groups(_AFFIXES).struct.unnest()
    if first.is_empty() or first["before"][0] is None:
        return None
    before, after = first.row(0)
    grouping, point = (pl.escape_regex(each) for each in (OTHER_MARK[mark], mark))
    digits = f"(?:[0-9]{{1,15}}|[1-9][0-9]{{0,2}}(?:{grouping}[0-9]{{3}}){{1,4}})(?:{point}[0-9]+)?"
    sign = pl.escape_regex(before)
    if not text.str.contains(f"^(?:-?{sign}|{sign}-){digits}{pl.escape_regex(after)}$").all():
        return None
    bare = text
    for old, new in ((before, ""), (after, ""), (OTHER_MARK[mark], ""), (mark, ".")):
        if old not in ("", new):
            bare = bare.str.replace_all(old, new, literal=True)
    return bare.cast(pl.Float64), (before.strip() or after.strip()).upper()


def is_currency(unit: str) -> bool:
    return pl.Series([unit]).str.contains(f"^{_CURRENCY}$").item()


def finite(numbers: pl.Series) -> pl.Series:
    """Return the floats with null for NaN and infinity."""
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _parse_distinct(distinct: pl.Series) -> pl.DataFrame:
    """Return a row for each text: its value under each decimal mark, and its unit."""
    tidy = (
        present(distinct).str.normalize("NFKC").str.replace_many(["−", "–", "’"], ["-", "-", "'"])
    )
    # Ledgers write a credit as 12.00 CR, and a debit as 12.00 DR.
    signed = tidy.str.replace(r"([.,]\d\d) ?CR$", "${1}-").str.replace(r"([.,]\d\d) ?DR$", "${1}")
    parts = signed.str.extract_groups(_PARTS).struct.unnest()
    unit = pl.coalesce("before", "after").str.strip_chars().str.to_uppercase()
    return parts.select(
        *(_value_with(mark).alias(mark) for mark in OTHER_MARK),
        unit=unit,
        text=distinct,
        present=tidy.is_not_null(),
    )


def _value_with(mark: str) -> pl.Expr:
    digits = pl.col("digits")
    bare = digits.str.replace_many([OTHER_MARK[mark], "'", " ", mark], ["", "", "", "."])
    size = (bare + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
    signs = pl.concat_str("lead", "inner", "close", "trail")
    fits = (
        digits.str.contains(_WRITTEN_WITH[mark])
        & signs.is_in(["", "+", "-", "()", "▲", "△"])
        & size.is_finite()
    )
    return pl.when(fits).then(pl.when(signs.is_in(["", "+"])).then(size).otherwise(-size))
