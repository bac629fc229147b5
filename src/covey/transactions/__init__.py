"""From a log of transactions to one row of measures for each customer."""

from covey.transactions.customers import Customers, Reconciliation, Share
from covey.transactions.log_roles import COLUMN_ROLES, LogRoles, with_saved_roles
from covey.transactions.measures import MEASURES, RFM, measurable, worth_column
from covey.transactions.roles import find_roles
from covey.transactions.scan import measure_customers, read_customers

__all__ = [
    "COLUMN_ROLES",
    "MEASURES",
    "RFM",
    "Customers",
    "LogRoles",
    "Reconciliation",
    "Share",
    "find_roles",
    "measurable",
    "measure_customers",
    "read_customers",
    "with_saved_roles",
    "worth_column",
]
