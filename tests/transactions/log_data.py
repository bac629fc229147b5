"""A small log, and short ways to measure one."""

import datetime as dt

import pytest

import covey
from covey.errors import QuestionError
from covey.options import Options
from covey.tables import open_table
from covey.transactions import find_roles, measure_customers

HEADER = "order_id,customer_id,date,amount"


DAYS = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(300)]


def early(row="{order},C{customer},{day},10"):
    """Thirty customers with ten orders each, which is more than the sample holds."""
    return [row.format(order=at + 1, customer=at % 30, day=day) for at, day in enumerate(DAYS)]


def log(header, usual, odd):
    """Forty rows, of which every fourth ends in the odd cells."""
    ends = [usual, usual, usual, odd] * 10
    return [header, *(f"{100 + at},C{at % 7},{DAYS[at]},{end}" for at, end in enumerate(ends))]


def total(path, **options):
    return round(covey.rfm(path, **options)["monetary"].sum(), 2)


def answers(path):
    """Return the total that each answer to the log's one question gives."""
    with pytest.raises(QuestionError) as caught:
        covey.rfm(path)
    [question] = caught.value.questions
    return [total(path, **answer.options) for answer in question.answers]


def figures(path, **options):
    rfm = customers_of(path, **options).rfm
    return {customer: (orders, spend) for customer, _, orders, spend in rfm.rows()}


def overrides(path):
    return {decision.option for decision in customers_of(path).decisions}


def roles_of(path, **options):
    with open_table(path) as table:
        return find_roles(table, Options(**options)), table.decisions


def customers_of(path, **given):
    options = Options(**given)
    with open_table(path, options) as table:
        return measure_customers(table, find_roles(table, options, required=True), options)
