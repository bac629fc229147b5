"""From a log of transactions to recency, frequency and monetary value per customer."""

from covey.features.logs.customers import Backtest, Customers, Reconciliation, Share
from covey.features.logs.measure import measure_here
from covey.features.logs.options import Extras, LogOptions, LogRoles
from covey.features.logs.roles import find_roles

__all__ = [
    "Backtest",
    "Customers",
    "Extras",
    "LogOptions",
    "LogRoles",
    "Reconciliation",
    "Share",
    "find_roles",
    "measure_here",
]
