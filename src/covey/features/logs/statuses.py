"""The columns that say whether a row is a sale, a cancellation or a refund."""

import re
from dataclasses import replace
from enum import IntEnum

import polars as pl

from covey.errors import ColumnError
from covey.features.logs import vocabulary as words
from covey.features.logs.candidates import NO, Candidates
from covey.features.logs.options import LogOptions, LogRoles
from covey.tables import name_key, name_words
from covey.tables.cells import present


class Status(IntEnum):
    SOLD = 0
    REFUNDED = 1  # The row records a sale, all of which was later paid back
    REFUND = 2  # The row records money going back
    NO_SALE = 3  # A view or a click in a log of events, or a quote in a ledger
    CANCELLED = 4


_STATUS_WORDS = {
    Status.CANCELLED: (
        r"\b(?:cancell?ed|cancel|void(?:ed)?|fail(?:ed|ure)?|declined|denied|rejected|storniert|storno"
        r"|abgebrochen|fehlgeschlagen|annulee?|echouee?|echec|cancelad[oa]|anulad[oa]|fallid[oa]"
        r"|rechazad[oa]|recusad[oa]|falhou|annullat[oa]|fallito|geannuleerd|mislukt|anulowane|iptal"
        r"|huy|that bai|отменен)\b|キャンセル|取消|取り消し|失敗|失败|취소|^cancellation$"
    ),
    Status.REFUND: (
        r"^(?:(?:partial |sales )?(?:refund|return)|cr|credit(?: note| memo)?|chargeback"
        r"|gutschrift|retoure|(?:ruck)?erstattung|avoir|remboursement|devolucion|devolucao"
        r"|reembolso|estorno|返品|返金)$"
    ),
    Status.REFUNDED: r"^(?:wc |fully )?(?:refunded|(?:ruck)?erstattet|remboursee?|reembolsad[oa])$",
    Status.NO_SALE: (
        r"^(?:(?:(?:page|product) )?(?:view|click)|(?:add to |remove from )?cart"
        r"|estimate|quote|quotation)$"
    ),
}
_FLAGS = {
    f"{words.CANCELLED_FLAG}|cancell?edat": Status.CANCELLED,
    words.REFUND_FLAG: Status.REFUND,
    words.REFUNDED_FLAG: Status.REFUNDED,
}
_NOT_YET = r"\b(?:not|non|no|nicht|partial(?:ly)?|request(?:ed)?)\b"
_SOLD = (
    r"complete|paid|succe|deliver|shipped|\bsale|purchase|invoice|charge|pagad|entregad|pago|livre"
)
_MOST_LEVELS = 30
_DEBIT, _CREDIT = {"debit", "dr", "d"}, {"credit", "cr", "c"}


def with_statuses(roles: LogRoles, columns: Candidates, options: LogOptions) -> LogRoles:
    if options.status is None:
        _check_no_ledger_sides(columns, roles, options)
        names = [columns.take("status", name, "a status") for name in _find(columns)]
    else:
        given = [options.status] if isinstance(options.status, str) else options.status
        names = [name for each in given if (name := columns.named("status", each))]
    invoiced = any(_is_invoiced(columns, name) for name in names)
    spend = roles.amount or roles.quantity or roles.price
    # Where refunds have a column or rows of their own, the status only repeats them.
    only_marked = bool(names and spend) and not roles.refund and options.refund is None
    if spend and only_marked:
        only_marked = not (columns.numbers(spend) * (-1 if roles.negate else 1) < 0).any()
    return replace(roles, status=tuple(names), invoiced=invoiced, refunded_is_zero=only_marked)


def row_statuses(frame: pl.DataFrame, roles: LogRoles) -> pl.Series:
    """Each row's gravest status."""
    told = {name: _read(frame[name], roles.invoiced) for name in roles.status}
    return pl.DataFrame(told).max_horizontal() if told else _all_sold(frame.height)


def _all_sold(rows: int) -> pl.Series:
    return pl.repeat(Status.SOLD.value, rows, dtype=pl.UInt8, eager=True)


def _read(column: pl.Series, invoiced: bool) -> pl.Series:
    text = column.cast(pl.String)
    levels = present(written := text.unique().drop_nulls()).fill_null("")
    if flags := [status for name, status in _FLAGS.items() if words.is_called(column.name, name)]:
        meanings = [Status.SOLD if level.lower() in ("", *NO) else flags[0] for level in levels]
    else:
        meanings = [_meaning(level, invoiced) for level in levels]
    if not any(meanings):
        return _all_sold(len(text))
    return text.replace_strict(written, list(map(int, meanings)), default=0, return_dtype=pl.UInt8)


def _meaning(level: str, invoiced: bool = False) -> Status:
    spoken = " ".join(name_words(level))
    if invoiced and spoken == "payment":
        return Status.NO_SALE
    for status, pattern in _STATUS_WORDS.items():
        if re.search(pattern, spoken):
            negated = status is Status.CANCELLED and re.search(_NOT_YET, spoken)
            return Status.SOLD if negated else status
    return Status.SOLD


def _reads_as_status(level: str) -> bool:
    if name_key(level) in _CREDIT:  # As likely a kind of card
        return False
    return _meaning(level) is not Status.SOLD or bool(re.search(_SOLD, level.lower()))


def _find(columns: Candidates) -> list[str]:
    def borne_out(name: str) -> bool:
        levels = columns.levels(name)
        return len(levels) < _MOST_LEVELS and any(map(_reads_as_status, levels))

    sure = columns.called(words.STATUS) + list(filter(columns.is_flag, columns.called(*_FLAGS)))
    # Elsewhere than in Shopify's export, this may be the day that a subscription ended.
    dated = columns.called("cancell?edat") if columns.called("financialstatus") else []
    likely = [name for name in columns.called(words.PERHAPS_STATUS) if borne_out(name)]
    found = list(dict.fromkeys([*sure, *likely, *dated]))
    if found:
        return found
    return [name for name in columns.not_called(words.NOT_THE_SALE) if _has_outcomes(columns, name)]


def _has_outcomes(columns: Candidates, name: str) -> bool:
    """Whatever its name, a column of words such as 'Delivered' and 'Cancelled' is a status."""
    cells = columns.sample[name]
    if cells.dtype != pl.String or cells.head(1_000).n_unique() > _MOST_LEVELS:
        return False
    levels = columns.levels(name)
    sold = any(re.search(_SOLD, level.lower()) for level in levels)
    # Its first cancellation may lie beyond the sample.
    telling = Status.CANCELLED in map(_meaning, levels) or all(map(_reads_as_status, levels))
    return sold and telling and len(levels) < _MOST_LEVELS


def _is_invoiced(columns: Candidates, name: str) -> bool:
    """In a ledger most payments settle an invoice. At a till, a payment is the sale."""
    kinds = columns.ids(name).str.to_lowercase()
    return 2 * (kinds == "invoice").sum() > (kinds == "payment").sum()


def _check_no_ledger_sides(columns: Candidates, roles: LogRoles, options: LogOptions) -> None:
    if roles.amount is None or options.amount is not None:
        return
    for name in columns.called("(?:transaction|txn|entry)?type|drcr|crdr|debitcredit|creditdebit"):
        sides = {name_key(level) for level in columns.levels(name)}
        signed = (columns.numbers(roles.amount) < 0).any()
        if sides & _DEBIT and sides & _CREDIT and sides <= _DEBIT | _CREDIT and not signed:
            raise ColumnError(
                f"{name!r} marks each row as a debit or a credit. To subtract the credits, add "
                f'--status "{name}". To count both as spending, add --status none.'
            )
