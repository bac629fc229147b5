"""The columns that say whether a row is a sale, a cancellation or a refund."""

from dataclasses import replace

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError
from covey.features.logs import vocabulary as words
from covey.features.logs.candidates import Candidates
from covey.features.logs.options import LogOptions, LogRoles
from covey.features.logs.vocabulary import Status
from covey.tables import name_key
from covey.tables.cells import is_missing

_NO = {"0", "0.0", "false", "f", "no", "n", "nein", "non"}
_DEBIT, _CREDIT = {"debit", "dr", "d"}, {"credit", "cr", "c"}


def with_statuses(roles: LogRoles, columns: Candidates, options: LogOptions) -> LogRoles:
    if options.status is None:
        _check_no_ledger_sides(columns, roles, options)
        names = [columns.take("status", name, "a status") for name in _find(columns)]
    else:
        given = [options.status] if isinstance(options.status, str) else options.status
        names = [name for each in given if (name := columns.named("status", each))]
    roles = replace(roles, status=tuple(names))
    spend = roles.amount or roles.quantity or roles.price
    if not names or spend is None or roles.refund or (columns.numbers(spend) < 0).any():
        return roles
    if any(read_statuses(columns.sample[name], [Status.REFUNDED]).any() for name in names):
        choice = "Counted orders marked as refunded with no spend"
        columns.decisions.append(Decision(choice, "no column gives the sum paid back", "--refund"))
    return replace(roles, refunded_is_zero=True)


def read_statuses(column: pl.Series, wanted: list[Status]) -> pl.Series:
    """For each row, whether this column gives it one of the wanted statuses."""
    text = column.cast(pl.String)
    levels = [level for level in text.unique().drop_nulls() if not is_missing(level.strip())]
    chosen = [level for level in levels if _meaning(column.name, level) in wanted]
    return text.is_in(chosen).fill_null(False)


def _meaning(column: str, level: str) -> Status:
    if words.is_called(column, f"{words.CANCELLED_FLAG}|cancell?edat"):
        return Status.SOLD if level.strip().lower() in _NO else Status.CANCELLED
    return (
        Status.REFUND
        if name_key(level) in ("credit", "cr") and _is_type(column)
        else words.status_of(level)
    )


def _is_type(column: str) -> bool:
    return not words.is_called(column, words.STATUS)


def _find(columns: Candidates) -> list[str]:
    def borne_out(name: str) -> bool:
        levels = columns.levels(name)
        pays_by = words.is_called(name, "payment.*") and "credit" in map(name_key, levels)
        return len(levels) < 30 and any(map(words.reads_as_status, levels)) and not pays_by

    sure = columns.called(f"{words.STATUS}|{words.CANCELLED_FLAG}")
    # Elsewhere than in Shopify's export, this may be the day that a subscription ended.
    dated = columns.called("cancell?edat") if columns.called("financialstatus") else []
    likely = [name for name in columns.called(words.PERHAPS_STATUS) if borne_out(name)]
    return list(dict.fromkeys([*sure, *likely, *dated]))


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
