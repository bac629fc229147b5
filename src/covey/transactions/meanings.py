"""Which columns say whether a row is a sale, and what each of their values means."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from covey.parsers import split_pairs
from covey.tables import Table
from covey.tables.cells import is_missing
from covey.tables.vocabulary import called, expanded, section, spells
from covey.transactions.log_roles import LogRoles, Status, is_named, named_as

MOST_LEVELS = 40  # A column with more values is free text, unless its name says otherwise

STATUSES = {
    "sale": Status.SOLD,
    "nothing": Status.SOLD,
    "refunded": Status.REFUNDED,
    "refund": Status.REFUND,
    "no_sale": Status.NO_SALE,
    "cancelled": Status.CANCELLED,
}
_DATE = r"^\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}|^\w+ \w+,? \d{4}\b"
_LONGEST_CODE = 3
_MOST_KINDS = 5  # Of document or status. Products and places have more
_ROWS_TRIED = 2_000
_USUAL_CODE = 2 / 3  # Among codes for kinds of row, that of a plain sale has at least this share
_COMMONEST = (
    *("paid", "complete", "completed", "shipped", "delivered", "fulfilled", "succeeded", "sale"),
    *("cancelled", "canceled", "void", "voided", "failed", "declined"),
    *("refund", "return", "refunded", "returned", "partially_refunded"),
    *("yes", "no", "true", "false", "1", "0"),
)


@dataclass(frozen=True)
class Level:
    """The rows that have one value in a column."""

    rows: int = 0
    money: float = 0  # Whatever its sign
    negative_rows: int = 0

    def __add__(self, other: "Level") -> "Level":
        return Level(
            self.rows + other.rows,
            self.money + other.money,
            self.negative_rows + other.negative_rows,
        )


Levels = Mapping[str, Level]  # By value. A blank cell is ""


def as_levels(column: pl.Series) -> pl.Series:
    """Return a status column as text. A date of cancellation or payment only says yes."""
    text = column.cast(pl.String).fill_null("")
    is_stamp = is_named(column.name, "stamp")
    if not (is_stamp or is_mark(column.name) or _holds_dates(column)):
        return text
    said = text.str.contains("[1-9]").replace_strict({True: "yes", False: undated(column.name)})
    return said if is_stamp else said.zip_with(text.str.contains(r"\d\d"), text)


def _holds_dates(column: pl.Series) -> bool:
    return column.drop_nulls().head(_ROWS_TRIED).cast(pl.String).str.contains(_DATE).mean() == 1


def is_mark(column: str) -> bool:
    """Return whether a header speaks of undoing a sale, so that a filled cell may mark one."""
    undoes = cell_is(column, "undoing") or cell_is(column, "failing")
    return undoes and not is_named(column, "not_mark")


def cell_is(text: str, entry: str) -> bool:
    """Return whether a text matches an entry of the vocabulary's section for cells."""
    return spells(text, section("cells")[entry])


def suggests_undoing(value: str) -> bool:
    """Return whether a value's words hint that its rows take from the sales."""
    hints = cell_is(value, "undoing") or cell_is(value, "deduction")
    return hints and not cell_is(value, "harmless")


def undated(stamp: str) -> str:
    """Return the level of a row with no date. Only of a payment does that say something."""
    return "no" if is_named(stamp, "paid_stamp") else ""


def has_series(numbers: pl.Series) -> bool:
    """Return whether document numbers run in a few lettered series, such as INV-1 and CN-2."""
    lettered = numbers.filter(numbers.str.contains(r"\p{L}"))
    tried = lettered.gather_every(len(lettered) // _ROWS_TRIED + 1)
    # More kinds of letters are places, or chance.
    return 0 < tried.str.extract(_series(r"\p{L}[\p{L} ]*")).drop_nulls().n_unique() <= MOST_LEVELS


def credit_series(numbers: pl.Series) -> pl.Series:
    """Return the letters of each document number that may be a credit note's, and "" for others."""
    pattern = _series(expanded(section("cells")["credit_series"]))
    text = numbers.cast(pl.String)
    if not text.str.contains(pattern).any():  # Far quicker than to extract nothing
        return pl.repeat("", len(text), eager=True).alias(text.name)
    return text.str.extract(pattern).str.to_uppercase().fill_null("")


def _series(letters: str) -> str:
    """Return a pattern for the letters before a number's digits, after those of any branch."""
    return rf"(?i)^\P{{L}}*(?:\p{{L}}+[-/_.])?({letters})[^\p{{L}}\d]*\d"


def may_be_status(table: Table, columns: list[str], is_foreign: bool) -> list[str]:
    """Return the columns to tally: those named as statuses, and those whose values may be."""

    def headers(*entries: str) -> set[str]:
        return {name for entry in entries for name in named_as(columns, entry)}

    barred = headers("not_status")
    if headers("says_if_paid"):
        barred |= headers("paid_stamp")
    found = headers("status", "flag", "environment") | (
        headers("perhaps_status", "status_of", "stamp") - barred
    )
    found -= headers("stamp") & headers("not_mark")
    found |= set(filter(is_mark, columns))
    first = table.sample.select(columns).drop(found | barred).head(_ROWS_TRIED)
    texts = [column for column in first if column.dtype in (pl.String, pl.Null)]
    few = [column.name for column in texts if column.drop_nulls().n_unique() <= MOST_LEVELS]
    for column in table.spread(few) if few else ():
        values = column.drop_nulls().unique().cast(pl.String)
        if len(values) > MOST_LEVELS:
            continue
        words = _by_rules(column.name, dict.fromkeys(values, Level(1, 1)), False, [])
        coded = is_named(column.name, "meaningless") and _are_codes(words)
        telling = set(words.values()) - {"nothing", "unknown"} or any(map(suggests_undoing, words))
        if coded or values.is_empty() or telling or (is_foreign and _are_unknown_kinds(words)):
            found.add(column.name)
    return [name for name in columns if name in found]


def is_ledger(roles: LogRoles, columns: Mapping[str, Levels]) -> bool:
    """Return whether the rows are invoices, by the log's headers or by its values."""
    values = (value for levels in columns.values() for value in levels)
    return roles.ledger or any(spells(value, "(sales )?<invoice>") for value in values)


def read_levels(column: str, levels: Levels, roles: LogRoles, ledger: bool) -> dict[str, str]:
    """Return what each value of a column means, or nothing if the column is no status.

    A meaning is a key of `STATUSES`, or else a word for what keeps it open, such as "unknown".
    """
    if column in roles.numbered:
        # Letters that most rows have are those of the sales.
        rows = sum(level.rows for level in levels.values())
        rare = [value for value in levels if value and 2 * levels[value].rows <= rows]
        words = {
            value: "series" for value in rare if levels[value].negative_rows < levels[value].rows
        }
        return words | _given(column, levels, roles.options.status_means)
    export = roles.export
    words = _by_rules(column, levels, ledger, export.statuses if export else [])
    given = _given(column, levels, roles.options.status_means)
    is_told = bool(export) or column in roles.status
    # In a language that Covey cannot read, only its shape gives a status away.
    is_unread = roles.is_foreign or is_named(column, "status_of")
    has_shape = is_unread and _are_unknown_kinds(words) and _has_usual_value(levels)
    is_status = is_told or has_shape or _is_status(column, words, levels)
    hinted = _hinted(column, words, levels, is_status)
    if not (is_status or given or "hinted" in hinted.values()):
        return {}
    if not (is_told or _is_about_sales(column, words)):
        words |= {value: "unclear" for value in words if words[value] == "cancelled"}
    words |= hinted
    if column in roles.status and _says_only_yes_or_no(column, words):
        words = dict.fromkeys(words, "unclear")
    words |= _refunds_against_the_others(words, levels)
    given = _given(column, levels, roles.options.status_means, settled=words)
    words |= _only_sales(words, levels) | given
    words |= _only_sales(words, levels)  # The answers may have left one value.
    sides = [value for value in words if words[value] == "direction"]
    if _signs_tell([levels[value] for value in sides]):
        return words | dict.fromkeys(sides, "sale")
    if column in roles.status:  # Whoever names a column of debits and credits means the debits.
        words |= {value: "refund" for value in sides if spells(value, "credit|cr")}
        words |= {value: "sale" for value in sides if spells(value, "debit|dr")}
    return words


def _only_sales(words: dict[str, str], levels: Levels) -> dict[str, str]:
    """Return as a sale the one unexplained value, if nothing else could be the sales."""
    open_values = [value for value in words if words[value] not in (*STATUSES, "hinted")]
    has_sales = "" in levels or {"sale", "nothing"} & set(words.values())
    return {open_values[0]: "sale"} if len(open_values) == 1 and not has_sales else {}


def _hinted(column: str, words: dict[str, str], levels: Levels, is_status: bool) -> dict[str, str]:
    """Return as "hinted" the values that no rule explains, and whose words or header undo a sale.

    Rows that are all below zero are taken off already.
    """
    unread = [v for v in words if not is_status or words[v] in ("unknown", "nothing")]
    if is_mark(column) and not is_named(column, "flag"):
        marked = _marked(unread, levels)
        found = dict.fromkeys(unread, "nothing") | dict.fromkeys(marked, "hinted")
    elif is_status or (len(levels) <= MOST_LEVELS and not is_named(column, "of_goods")):
        unread = [value for value in unread if not is_status or words[value] == "unknown"]
        found = dict.fromkeys(filter(suggests_undoing, unread), "hinted")
    else:
        return {}
    signed = [value for value in found if levels[value].negative_rows == levels[value].rows]
    return found | dict.fromkeys(signed, "nothing") if len(levels) > 1 else {}


def _marked(values: list[str], levels: Levels) -> list[str]:
    """Return the values that say yes. What most rows have is no mark, unless others say no."""
    filled = [value for value in values if not cell_is(value, "unmarked")]
    rows = sum(level.rows for level in levels.values())
    is_flag = len(filled) < len(values) and all(cell_is(value, "yes_or_no") for value in values)
    return [value for value in filled if is_flag or 2 * levels[value].rows <= rows]


def _says_only_yes_or_no(column: str, words: dict[str, str]) -> bool:
    """Return whether a column holds yes and no, under a name that does not say to what."""
    if is_named(column, "flag") or is_mark(column) or is_named(column, "paid_stamp"):
        return False
    return all(words[value] == "nothing" and cell_is(value, "yes_or_no") for value in words)


def usual_meanings(column: str, status_means: str | None) -> dict[str, Status]:
    """Return what the commonest values mean in a column, and those that the user explained."""
    explained = [key.removeprefix(f"{column.lower()}:") for key in split_pairs(status_means)]
    levels = dict.fromkeys([*_COMMONEST, *explained], Level(1, 1))
    words = {
        value: _by_rules(column, {value: levels[value]}, False, []).get(value) for value in levels
    }
    words |= _given(column, levels, status_means, settled=words)
    return {value: STATUSES[word] for value, word in words.items() if word in STATUSES}


def given_key(column: str, value: str, qualified: bool) -> str:
    """Return what names a value in the option `status_means`."""
    key = f"{column}:{value.strip()}" if qualified else value.strip()
    return unicodedata.normalize("NFC", key)  # As a keyboard writes accents


def _given(
    column: str,
    levels: Levels,
    status_means: str | None,
    settled: Mapping[str, str | None] | None = None,
) -> dict[str, str]:
    """Return the meanings that the user gave. A flag's yes and no must come with its name.

    A star stands for the rest: the values that have no `settled` meaning.
    """
    pairs, given = split_pairs(status_means), {}
    for value in filter(None, levels):
        keys = [given_key(column, value, True)]
        if not is_named(column, "flag"):
            keys.append(given_key(column, value, False))
        if settled is None or settled.get(value, "nothing") not in STATUSES:
            keys.append(given_key(column, "*", True))
        if found := [pairs[key.lower()] for key in keys if key.lower() in pairs]:
            given[value] = found[0]
    return given


def _by_rules(
    column: str, levels: Levels, ledger: bool, own_rules: list[dict[str, Any]]
) -> dict[str, str]:
    rules = [
        rule
        for rule in (*own_rules, *section("statuses"))
        if (ledger or not rule.get("ledger")) and called([column], rule.get("column", ".*"))
    ]

    def fits(rule: dict[str, Any], value: str) -> bool:
        if not spells(value, rule.get("words", ".*")):
            return False
        if "beside" not in rule:
            return True
        company = [levels[v] for v in levels if v != value and spells(v, rule["beside"])]
        least = rule.get("weight", 0) * levels[value].money
        return bool(company) and sum(level.money for level in company) >= least

    return {
        value: next((rule["means"] for rule in rules if fits(rule, value)), "unknown")
        for value in levels
        if not is_missing(value.strip())
    }


def _is_status(column: str, words: dict[str, str], levels: Levels) -> bool:
    """Return whether a column is a status. The less its name says so, the more its values must."""
    if is_named(column, "paid_stamp"):
        return "unclear" in words.values()
    if is_named(column, "status") or is_named(column, "stamp"):
        return True
    if len(levels) > MOST_LEVELS:
        return False
    if is_named(column, "flag") and all(cell_is(value, "yes_or_no") for value in words):
        return True
    meanings = list(words.values())
    against = [each for each in meanings if each not in ("sale", "nothing", "unknown")]
    known = len(meanings) - meanings.count("unknown")
    if is_named(column, "perhaps_status") or is_named(column, "environment"):
        of_sales = "sale" in meanings and 2 * known >= len(meanings)
        return bool(against) or of_sales or (_are_codes(words) and is_named(column, "coded_status"))
    if is_named(column, "meaningless") and _are_codes(words):
        return _has_usual_value(levels)
    if is_named(column, "some_status") and "sale" in meanings:
        return True
    plain = any(cell_is(value, "undone") for value in words)
    return bool(against) and len(levels) > 1 and (plain or 2 * known > len(meanings))


def _is_about_sales(column: str, words: dict[str, str]) -> bool:
    """Return whether what is cancelled in a column is the sale, and not a membership, say."""
    entries = ("status", "perhaps_status", "flag", "stamp", "environment")
    others = set(words.values()) - {"cancelled"}
    if not others or others & {"sale", "refund", "refunded"}:
        return True
    return any(is_named(column, entry) for entry in entries)


def _refunds_against_the_others(words: dict[str, str], levels: Levels) -> dict[str, str]:
    """Return as unclear the positive refunds beside negative ones. They may pay out a credit."""
    refunds = {value: levels[value] for value in words if words[value] == "refund"}
    if not any(level.negative_rows for level in refunds.values()):
        return {}
    return {value: "unclear" for value, level in refunds.items() if not level.negative_rows}


def _has_usual_value(levels: Levels) -> bool:
    rows = [level.rows for level in levels.values()]
    return max(rows) >= _USUAL_CODE * sum(rows)


def _are_unknown_kinds(words: dict[str, str]) -> bool:
    """Return whether a column holds a few words, and no rule knows any of them."""
    are_words = all(words[value] == "unknown" and value[0].isalpha() for value in words)
    return are_words and 1 < len(words) <= _MOST_KINDS


def _are_codes(values: Iterable[str]) -> bool:
    return all(len(value) <= _LONGEST_CODE and value.isupper() for value in values)


def _signs_tell(sides: list[Level]) -> bool:
    """Return whether the amounts' signs already say what a column of directions does."""
    signed = any(side.negative_rows for side in sides)
    return signed and all(side.negative_rows in (0, side.rows) for side in sides)
