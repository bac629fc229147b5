"""Numbers as people write them: 1.234,50 €, (12.00), 12%, 5-.

Nearly every value shows its own decimal mark. Only the likes of 1,234 and 1.234 need their column.
"""

import math

import polars as pl

from covey.tables.cells import present

CURRENCY_CODES = (
    "AED|ARS|AUD|BDT|BGN|BHD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|"
    "JPY|KES|KRW|KWD|MAD|MXN|MYR|NGN|NOK|NZD|PEN|PHP|PKR|PLN|QAR|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|"
    "TWD|UAH|USD|VND|ZAR"
)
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
OTHER_MARK = {".": ",", ",": "."}


class WrittenNumbers:
    """A column of text, taken apart once for every question about its numbers."""

    def __init__(self, text: pl.Series) -> None:
        self.text = text
        self._distinct = _take_apart(text.drop_nulls().unique(maintain_order=True))

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some value proves."""
        return {
            mark
            for mark, other in OTHER_MARK.items()
            if (self._distinct[mark].is_not_null() & self._distinct[other].is_null()).any()
        }

    @property
    def doubtful(self) -> pl.Series:
        """The values that are a different number under each mark."""
        return self._distinct.filter(pl.col(".") != pl.col(","))["text"]

    @property
    def misfits(self) -> pl.Series:
        """The values that are neither numbers nor missing."""
        unread = pl.col(".").is_null() & pl.col(",").is_null() & pl.col("present")
        return self._distinct.filter(unread)["text"]

    @property
    def units(self) -> list[str]:
        """The currencies or units beside the numbers."""
        return self._distinct["unit"].drop_nulls().unique().sort().to_list()

    def habitual_mark(self) -> str | None:
        """The decimal mark that doubtful values imply by how they are written, if any."""
        doubtful = self.doubtful
        grouping = "." if doubtful.str.contains(r"[0-9]\.[0-9]{3}").all() else ","
        # Whoever writes 850 with no decimals does not pad 1.2 to 1.200.
        bare = self._distinct.filter(pl.col(".") == pl.col(","))["."]
        padded = doubtful.str.contains(r"[.,][0-9]{2}0").any()
        short = (bare != 0).any() and (bare.abs() < 1000).all()
        if (padded and short) or set(self.units) & _WITHOUT_CENTS:
            return OTHER_MARK[grouping]
        return None

    def values(self, mark: str = ".") -> pl.Series:
        """Floats, null where there is no number. `mark` decides only the doubtful values."""
        numbers = self._distinct[mark].fill_null(self._distinct[OTHER_MARK[mark]])
        return self._spread(numbers)

    def row_units(self) -> pl.Series:
        return self._spread(self._distinct["unit"])

    def _spread(self, values: pl.Series) -> pl.Series:
        known = pl.DataFrame({"text": self._distinct["text"], "value": values})
        rows = self.text.to_frame("text").join(known, on="text", how="left", maintain_order="left")
        return rows["value"].alias(self.text.name)


def plain_numbers(column: pl.Series, mark: str | None = ".") -> pl.Series | None:
    """The quick way, for bare digits and at most the decimal `mark`. None if that is not all."""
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
    """Near enough to judge a column by. Whatever is no number is null, and nothing is refused."""
    if (plain := plain_numbers(column)) is not None:
        return plain
    written = WrittenNumbers(column.cast(pl.String))
    return written.values(max(written.marks, default="."))


def uniform_numbers(text: pl.Series, mark: str) -> tuple[pl.Series, str] | None:
    """The quick way, where all are written like the first: $1,234.50. Also gives their unit."""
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
    """Floats with null for NaN and infinity."""
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _take_apart(distinct: pl.Series) -> pl.DataFrame:
    """For each text: its value under each decimal mark, and its unit."""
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
