"""Who bought: ids as keys, rows that have no id, and ids that are spelled in two ways."""

import polars as pl

from covey.errors import ColumnError
from covey.features.privacy import DIGEST, digest
from covey.mentions import mention
from covey.tables.cells import as_ids, respelled, spelled_integers
from covey.tables.names import quoted
from covey.tables.parts import Block
from covey.tables.vocabulary import expanded, section
from covey.transactions.log_roles import LogRoles, RowRules

PLACEHOLDERS = ("0", "-1")  # What shops' databases write for a guest

_CODE_OR_EMAIL = r"^(?:[#0-9A-Za-z_-]*[1-9][0-9A-Za-z_-]*|[#A-Za-z_-]*0+|[!-~]+@[!-~]+)$"
_CONTACTS = {"contact": pl.String, "customer": pl.String}
_SPELLINGS = pl.Schema(
    {"customer": pl.String, "first": pl.Date, "last": pl.Date, "usual": pl.String}
    | {"sure": pl.Boolean, "joined": pl.Boolean}
)


def customer_keys(column: pl.Series, block: Block) -> pl.Series:
    """Return the ids as integers if that loses nothing (they group twice as fast), or as text."""
    keys = whole_numbers(column)
    if keys is not None:
        return keys
    ids = column if _is_tidy(column) else _tidied(column, block)
    return ids if (numbers := whole_numbers(ids)) is None else numbers


def is_among(keys: pl.Series, ids: tuple[str, ...] | frozenset[str]) -> pl.Series:
    """Return which keys are among the ids, of which a saved model may hold only digests."""
    if any(each.startswith(DIGEST) for each in ids):
        written = keys.unique().drop_nulls().cast(pl.String)
        ids = (*ids, *(each for each in written if digest(each) in ids))
    wanted = pl.Series(list(ids), dtype=pl.String).cast(keys.dtype, strict=False).drop_nulls()
    return keys.is_in(wanted.implode()).fill_null(False)


def written_customers(frame: pl.DataFrame, paid: pl.Series, roles: LogRoles) -> pl.Series:
    """Return each row's customer as the log writes it, which may take a second column."""
    written = frame[roles.customer]
    if roles.first_name:
        name = pl.concat_str(roles.first_name, roles.customer, separator=" ", ignore_nulls=True)
        return frame.select(name.alias(roles.customer)).to_series()
    if roles.recipient:
        paid_in = (paid >= 0).fill_null(True)
        return written.cast(pl.String).zip_with(paid_in, frame[roles.recipient].cast(pl.String))
    return written


def with_fallback(
    keys: pl.Series, frame: pl.DataFrame, roles: LogRoles, rules: RowRules
) -> tuple[pl.Series, pl.DataFrame]:
    """Return the keys with their blanks filled from other columns, and each contact's customer."""
    if not rules.falls_back:
        return keys, pl.DataFrame(schema=_CONTACTS)
    ids = keys.cast(pl.String)
    contacts = [_contacts(frame[name]) for name in roles.fallback]
    pairs = [pl.DataFrame({"contact": each, "customer": ids}).unique() for each in contacts]
    known = [each.replace_strict(rules.aliases, default=None) for each in contacts if rules.aliases]
    filled = pl.select(pl.coalesce(ids, *known, *contacts)).to_series()
    return filled, pl.concat(pairs).drop_nulls("contact")


def _contacts(column: pl.Series) -> pl.Series:
    """Return addresses in small letters, and telephone numbers without their punctuation."""
    distinct = column.unique().drop_nulls()
    ids = _without_nobody(_single_spaced(as_ids(distinct)))
    digits = ids.str.replace_all(r"[ ().'-]", "")
    tidy = digits.zip_with(digits.str.contains(r"^\+?\d+$").fill_null(False), ids)
    tidy = tidy.str.to_lowercase().zip_with(tidy.str.contains("@").fill_null(False), tidy)
    return respelled(column, distinct, tidy).cast(pl.String)


def _tidied(column: pl.Series, block: Block) -> pl.Series:
    distinct = column.unique().drop_nulls()
    ids = as_ids(distinct)
    _check_not_rounded(ids, block, "customer")
    return respelled(column, distinct, _without_nobody(_single_spaced(ids)))


def _single_spaced(ids: pl.Series) -> pl.Series:
    visible = ids.str.replace_all("[\u200b\ufeff]", "").str.normalize("NFC")
    return visible.str.replace_all(r"\s+", " ").str.strip_chars()


def _without_nobody(ids: pl.Series) -> pl.Series:
    plain = ids.str.to_lowercase().str.normalize("NFKD").str.replace_all("[\u0300-\u036f()]", "")
    words = plain.str.normalize("NFC").str.replace_all("[-_]", " ")
    return ids.set(
        words.str.contains(f"^{expanded(section('cells')['nobody'])}$").fill_null(False), None
    )


def whole_numbers(column: pl.Series) -> pl.Series | None:
    """Return the ids as integers, if those spell them all exactly."""
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return None
    if column.head(1).cast(pl.Int64, strict=False).null_count() > column.head(1).null_count():
        return None
    if column.dtype == pl.String or column.dtype.is_integer():
        numbers = spelled_integers(column)
    else:
        numbers = column.cast(pl.Int64, strict=False)
        numbers = numbers.set((numbers != column).fill_null(False), None)
    return numbers if numbers.null_count() == column.null_count() else None


def _check_not_rounded(ids: pl.Series, block: Block, role: str) -> None:
    rounded = ids.filter(ids.str.contains(r"^\d[.,]\d{1,5}E\+\d\d$"))
    if len(rounded):
        raise ColumnError(
            f"The {role} on {block.locate(ids.name, rounded[0])} is {quoted(rounded[0])}: a "
            f"spreadsheet has rounded the ids, so different {role}s now share one. Use the "
            f"original export, or name another column with {mention(role)}."
        )


def order_keys(column: pl.Series, block: Block, block_number: int) -> pl.Series:
    """Return 64-bit keys that tell one customer's orders apart. Each blank gets its own."""
    keys = whole_numbers(column)
    if keys is None:
        ids = column
        if not _is_tidy(ids):
            ids = as_ids(column)
            _check_not_rounded(ids, block, "order")
        hashes = ids.hash().reinterpret(signed=True)
        keys = ids.cast(pl.Int64, strict=False).fill_null(hashes).set(ids.is_null(), None)
    if keys.has_nulls():
        return keys.fill_null(pl.int_range(len(keys), eager=True) - ((block_number + 1) << 40))
    return keys


def _is_tidy(ids: pl.Series) -> bool:
    """Return whether no id is padded, a word for missing, or a float."""
    if ids.dtype != pl.String:
        return False
    return ids.filter(ids.ne_missing(ids.shift())).str.contains(_CODE_OR_EMAIL).all()


def spellings(entries: pl.DataFrame, match_ids: str | None) -> pl.DataFrame:
    """Return a row for each id that differs from another only in letter case or leading zeros.

    It has the `customer`, the `usual` spelling, the `first` and `last` day, whether the two are
    surely one customer (`sure`), and whether they are `joined`.
    """
    written, ids = pl.col("customer"), entries["customer"]
    if ids.dtype != pl.String:
        return pl.DataFrame(schema=_SPELLINGS)
    key = written.str.to_lowercase().str.replace(r"^0+(\d+)$", "$1")
    shared = ids.unique().to_frame().filter(key.is_duplicated()).to_series()
    if shared.is_empty():
        return pl.DataFrame(schema=_SPELLINGS)
    theirs = entries.filter(written.is_in(shared.implode()))
    days = theirs.group_by(written).agg(first=pl.min("day"), last=pl.max("day"))
    personal = written.str.contains(r"[@ ]|^\p{L}+$")
    numeric = written.str.contains(r"^\d+$")
    # Ids in which small letters and capitals mix at random are codes in which case counts.
    cased = [written.str.to_lowercase(), written.str.to_uppercase(), written.str.to_titlecase()]
    typed = pl.any_horizontal(written == each for each in cased).all().over(key) & ~numeric
    joined = {None: typed | numeric, "loose": pl.lit(True), "exact": pl.lit(False)}[match_ids]
    # Addresses are usually written in small letters, names with capitals, and numbers with zeros.
    usual = pl.when(written.max().str.contains("@")).then(written.max()).otherwise(written.min())
    return days.with_columns(
        usual=usual.over(key), sure=personal | typed, joined=personal | joined
    ).sort("customer")


def as_spelled_in(ids: pl.Series, later: pl.Series, match_ids: str | None) -> pl.Series:
    """Return an earlier export's ids, respelled where a later one has the same customer."""
    lost, found = (
        own.filter(~own.is_in(other.implode())).unique().to_frame("id")
        for own, other in ((ids, later), (later, ids))
    )
    sides = [side.with_columns(customer=_single_spaced(side["id"])) for side in (lost, found)]
    alike = spellings(pl.concat(sides).with_columns(day=None), match_ids).filter("joined")
    usual = pl.col("customer").replace(alike["customer"], alike["usual"])
    old, new = (side.with_columns(usual).unique("customer", keep="none") for side in sides)
    pairs = old.join(new, on="customer")
    return ids.replace(pairs["id"], pairs["id_right"])
