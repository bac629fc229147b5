"""From the tally of a whole log to the rules for its rows, the decisions and the doubts."""

from covey.transactions.aggregation import MeasuredPartition
from covey.transactions.log_roles import LogRoles, RowRules
from covey.transactions.review import copies, dates, lines, people, sales
from covey.transactions.review.findings import Review
from covey.transactions.tally import Tally

__all__ = ["Review", "review"]

# What a part of the log can show, and so give the first scan a good start.
_OF_ROWS = (
    sales.statuses,
    sales.refunds,
    sales.direction,
    sales.discounts,
    lines.continued,
    lines.repeated_sums,
    lines.factors,
    lines.unused_discount,
    people.fallback,
)
_OF_THE_WHOLE = (
    sales.currencies,
    sales.minor_units,
    dates.odd_dates,
    people.walk_ins,
    people.spellings,
    people.grouped,
    copies.overlapping_files,
    copies.pasted_exports,
)


def review(
    roles: LogRoles, rules: RowRules, tally: Tally, measured: list[MeasuredPartition] | None
) -> Review:
    """Return what a scan under `rules` showed. If the rules come back changed, scan again.

    Without `measured`, the tally is of a part of the log.
    """
    found = Review(roles, rules, tally, measured or [])
    for check in _OF_ROWS + (_OF_THE_WHOLE if measured else ()):
        check(found)
    return found
