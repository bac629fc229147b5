"""How a table is segmented, and how a log's customers are."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from covey.arrays import Ints
from covey.segmentation.customer_tables import are_customers, customer_measures, measure_columns
from covey.segmentation.dataset import Dataset, Policy
from covey.segmentation.fitting.segments import fit_centres, fit_segments
from covey.segmentation.fitting.tastes import fit_tastes, refit_tastes
from covey.segmentation.fitting.tiers import fit_tiers, refit_tiers
from covey.segmentation.naming.customers import (
    MIXED,
    by_falling_spend,
    by_stage_and_value,
    customer_titles,
    main_stages,
    name_customer_segments,
)
from covey.segmentation.naming.distinct import Captions
from covey.segmentation.naming.tables import name_table_segments
from covey.segmentation.naming.tastes import name_taste_segments
from covey.segmentation.profiles import Members
from covey.segmentation.tastes import Mix
from covey.transactions.measures import MEASURES

_SUIT_THEM = "Keep in touch, with offers that suit what sets them apart."


def _by_size(members: Members, order: Ints) -> Ints:
    return order


def _table_captions(members: Members, data: Dataset) -> Captions:
    return name_table_segments(members)


def _by_table_spend(members: Members, order: Ints) -> Ints:
    return by_falling_spend(members, order, customer_measures(members)[0])


def _customer_table_captions(members: Members, data: Dataset) -> Captions:
    """Customer names and actions where one holds, told apart by any of the table's columns."""
    measures, decisions = customer_measures(members)
    names, actions = customer_titles(members, measures)
    captions = name_table_segments(members, [None if name == MIXED else name for name in names])
    actions = [_SUIT_THEM if n == MIXED else own for n, own in zip(names, actions, strict=True)]
    return replace(captions, actions=actions, decisions=(*decisions, *captions.decisions))


def _customer_captions(members: Members, data: Dataset) -> Captions:
    return name_customer_segments(members, data.frame, data.log.currency if data.log else None)


def _chosen_captions(members: Members, data: Dataset) -> Captions:
    """The customary names tell of orders and spend. Other features are named as a table's are."""
    captions = _customer_captions(members, data)
    if all(name in MEASURES and MEASURES[name].unit != "share" for name in members.values.columns):
        return captions
    own = name_table_segments(members)
    texts = map(" ".join, zip(own.descriptions, captions.descriptions, strict=True))
    return replace(own, descriptions=list(texts))


def _tier_captions(members: Members, data: Dataset) -> Captions:
    currency = data.log.currency if data.log else None
    captions = name_customer_segments(members, data.frame, currency, are_tiers=True)
    return replace(captions, stages=main_stages(members))


TABLE = Policy(
    kind="table",
    noun="row",
    measures={},
    k_range=(2, 10),
    smallest_share=Fraction(1, 200),
    seeks_natural_groups=True,
    trims_far_rows=True,
    may_be_missing=True,
    fit=fit_segments,
    refit=fit_centres,
    order=_by_size,
    captions=_table_captions,
)

# A table with the date of each customer's last order, their orders or their spend
CUSTOMER_TABLE = replace(
    TABLE, noun="customer", order=_by_table_spend, captions=_customer_table_captions
)

# Clustering on measures that the user chose, such as classic RFM k-means
CUSTOMERS = Policy(
    kind="transactions",
    noun="customer",
    measures=MEASURES,
    k_range=(3, 7),
    smallest_share=Fraction(1, 100),
    # A log's valleys are mostly the calendar's, such as a closed fortnight.
    seeks_natural_groups=False,
    # The long tail of a log is its best customers, who must help to shape the top segment.
    trims_far_rows=False,
    may_be_missing=False,
    fit=fit_segments,
    refit=fit_centres,
    order=by_falling_spend,
    captions=_chosen_captions,
)

# The default for a log: tiers of value within the stages
STAGED_CUSTOMERS = replace(
    CUSTOMERS, fit=fit_tiers, refit=refit_tiers, order=by_stage_and_value, captions=_tier_captions
)


def table_policy(numbers: Sequence[str], id_column: str | None) -> tuple[Policy, str | None]:
    """Return the policy for a table with these measured features, and any column of spend."""
    if are_customers(numbers, id_column):
        return CUSTOMER_TABLE, measure_columns(numbers).get("monetary")
    return TABLE, None


def by_taste(mix: Mix) -> Policy:
    """Return the policy that segments a log's customers by their `mix` of spend."""

    def order(members: Members, by_size: Ints) -> Ints:
        has_taste = [mix.has_bought_enough[members.rows[each]].mean() > 0.5 for each in by_size]
        return by_size[np.argsort(np.logical_not(has_taste), kind="stable")]

    def captions(members: Members, data: Dataset) -> Captions:
        return name_taste_segments(members, mix, _customer_captions(members, data).descriptions)

    fit, refit = partial(fit_tastes, mix), partial(refit_tastes, mix)
    return replace(CUSTOMERS, k_range=(2, 10), fit=fit, refit=refit, order=order, captions=captions)
