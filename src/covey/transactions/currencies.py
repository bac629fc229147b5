"""Different currencies are never added up."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from covey.errors import ColumnError
from covey.mentions import mention
from covey.tables import name_words
from covey.tables.cells import present, respelled
from covey.tables.names import listed
from covey.tables.numbers import ParsedNumbers, is_currency, not_a_number
from covey.tables.parts import Block
from covey.tables.vocabulary import CURRENCY_CODES, called, section, spells
from covey.transactions.log_roles import LogRoles, named_as
from covey.transactions.scoring import Scorer

_CODES = set(CURRENCY_CODES.split("|"))
_SIGNS = {
    **{"$": "USD", "US$": "USD", "€": "EUR", "EURO": "EUR", "£": "GBP", "¥": "JPY", "円": "JPY"},
    **{"₫": "VND", "Đ": "VND", "₹": "INR", "₩": "KRW", "R$": "BRL", "CA$": "CAD", "C$": "CAD"},
    **{"A$": "AUD", "AU$": "AUD", "ZŁ": "PLN", "KČ": "CZK", "RP": "IDR", "RMB": "CNY"},
    **{"EUROS": "EUR", "DOLLARS": "USD", "POUNDS": "GBP"},
}
_KINDS = {"converted", "base", "settlement", "settled", "home", "reporting", "presentment", "local"}
# How many of its smallest units a currency has, where that is not 100 (ISO 4217).
MINOR_UNITS = {
    **dict.fromkeys(["BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "PYG", "RWF", "UGX"], 1),
    **dict.fromkeys(["VND", "VUV", "XAF", "XOF", "XPF"], 1),
    **dict.fromkeys(["BHD", "JOD", "KWD", "OMR", "TND"], 1_000),
}


def minor_units(currency: pl.Series | None) -> pl.Series | int:
    """Return how many of the smallest unit make a whole one, for each row."""
    return 100 if currency is None else currency.replace_strict(MINOR_UNITS, default=100)


def currency_code(written: str) -> str:
    code = written.strip().upper()
    return _SIGNS.get(code, code)


def currency_spellings(code: str) -> list[str]:
    """Return, in capitals, all that `currency_code` reads as this code."""
    return [code, *(sign for sign in _SIGNS if _SIGNS[sign] == code)]


def row_currencies(
    frame: pl.DataFrame, numbers: Mapping[str, ParsedNumbers], roles: LogRoles, block: Block
) -> pl.Series | None:
    """Return each row's currency, from its own column or from the sign beside the amount."""
    spend = roles.spend
    units = numbers[spend].units if spend else None
    if spend and units is not None and units.has_nulls():
        _check_are_currencies(frame[spend], numbers[spend].values, units, block)
    written = frame[roles.currency_column].cast(pl.String) if roles.currency_column else units
    if written is None:
        return None
    distinct = written.unique().drop_nulls()
    codes = pl.Series([cell and currency_code(cell) for cell in present(distinct)], dtype=pl.String)
    if len(codes) == 1 and not written.has_nulls():
        return codes.new_from_index(0, len(written))
    return respelled(written, distinct, codes)


def _check_are_currencies(
    cells: pl.Series, values: pl.Series, units: pl.Series, block: Block
) -> None:
    """Raise if a word among bare amounts is no currency, as in '12 refund' or '1.5 k'."""
    if not (units.is_null() & (values != 0)).any():
        return
    for unit in units.drop_nulls().unique(maintain_order=True):
        if not is_currency(unit) and currency_code(unit) not in _CODES:
            raise not_a_number(cells.name, cells.filter(units == unit)[0], block)


def find_currency_column(scorer: Scorer, spend: str) -> str | None:
    """Return the column that gives the currency of `spend`.

    A converted amount has its own, or none.
    """

    def first_values(name: str) -> list[str]:
        return scorer.table.sample[name].drop_nulls().head(20).cast(pl.String).to_list()

    def holds_codes(name: str) -> bool:
        values = first_values(name)
        return bool(values) and all(currency_code(value) in _CODES for value in values)

    def may_hold_currencies(name: str) -> bool:
        values = [value for value in first_values(name) if currency_code(value) not in _CODES]
        return all(spells(value, section("cells")["currency"]) for value in values)

    named = set(named_as(scorer.free, "currency")) - set(called(scorer.free, ".*rate.*"))
    found = [name for name in scorer.free if name in named and may_hold_currencies(name)]
    found = found or list(filter(holds_codes, scorer.free))
    kind = _KINDS & set(name_words(spend))
    if alike := [name for name in found if kind and kind & set(name_words(name))]:
        return alike[0]
    # 'Amount ($)' may be any shop's habit. It is converted only if an original stands beside it.
    if is_converted(spend) and (kind or _names_code(spend) or _other_amounts(scorer)):
        return None
    return min(
        found, key=lambda name: (bool(_KINDS & set(name_words(name))), len(name)), default=None
    )


def has_small_codes(scorer: Scorer) -> bool:
    """Return whether a column of currencies has its name and its codes in small letters."""
    names = filter(str.islower, named_as(scorer.free, "currency"))
    first = (scorer.ids(name).drop_nulls().head(1) for name in names)
    return any(code.islower() and code.upper() in _CODES for codes in first for code in codes)


def is_converted(name: str) -> bool:
    signed = any(sign in name for sign in "$€£¥")
    return bool(
        _names_code(name) or signed or (_KINDS - {"presentment", "local"}) & set(name_words(name))
    )


def _names_code(name: str) -> bool:
    return any(word.upper() in _CODES for word in name_words(name))


def converted_amounts(scorer: Scorer) -> tuple[str, ...]:
    """Return the columns that may hold the spend in one currency."""
    return tuple(filter(is_converted, _other_amounts(scorer)))


def check_has_currency(found: Collection[str], wanted: str) -> None:
    if found and currency_code(wanted) not in found:
        raise ColumnError(
            f"No row is in {wanted!r}. Give {mention('currency')} one of {listed(sorted(found))}."
        )


def measured_currency(found: Collection[str], roles: LogRoles) -> str | None:
    """Return the currency that was kept, or else the one in the rows or in the amount's name."""
    if roles.options.currency is not None:
        return currency_code(roles.options.currency)
    spend = roles.spend or ""
    named = re.findall(r"(?:US|CA|AU|[RCA])?[$€£¥₫₹₩円]", spend) + name_words(spend)
    codes = {currency_code(each) for each in found or named} & _CODES
    return codes.pop() if len(codes) == 1 else None


def _other_amounts(scorer: Scorer) -> list[str]:
    amounts = scorer.name_points("amount") | scorer.name_points("price")
    return [name for name in amounts if name not in named_as(scorer.free, "currency")]
