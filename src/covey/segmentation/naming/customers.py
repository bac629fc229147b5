"""Numbers and names customer segments. A name and its action are true of nine members in ten.

Silence is judged by each customer's stage, and never against the other segments: the best of a
lapsed customer base is still lapsed.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats, Ints, count_pairs
from covey.features.matrix import floats
from covey.segmentation.naming.distinct import Captions, namesakes, told_apart
from covey.segmentation.phrases import about, duration
from covey.segmentation.profiles import Members, Profile
from covey.segmentation.stages import STAGES, Stage, stage_codes
from covey.transactions import worth_column
from covey.transactions.measures import MEASURES
from covey.wording import counted, figure, joined, money

MIXED = "Mixed customers"  # The name that claims nothing

_TRUE_OF = 0.9
_TRUE_OF_ALL = "once"  # A list shows each member's orders, so one exception would belie it.
_TOP = 0.9  # A top customer's spend is above this quantile.
_LOYAL_DAYS = 3  # With an order
_RANKS = {
    2: ("higher", "lower"),
    3: ("higher", "mid", "lower"),
    4: ("highest", "higher", "lower", "lowest"),
}

# Each name, the facts that it claims, and its action. A segment takes the first name that is true
# of it and that no better segment has taken.
_CAPTIONS = (
    ("Top customers", "active top", "Reward them personally; they are costly to lose."),
    ("Loyal big spenders", "active loyal big", "Reward them with early access and perks."),
    ("Loyal customers", "active loyal", "Reward them, and ask for reviews and referrals."),
    ("Regulars", "active loyal", "Reward them, and suggest what goes with their usual order."),
    ("Big spenders", "active big", "Thank them, and suggest what goes with their last order."),
    ("Repeat buyers", "active repeat", "Reward their next order, to build the habit."),
    ("One-time buyers", "active once", "Nudge them toward a second order."),
    ("Active small spenders", "active small", "Nudge them to order again, with a small offer."),
    ("Active customers", "active", "Keep in touch, and nudge them to order again."),
    ("New big spenders", "new big", "Welcome them personally, and invite them back."),
    ("New customers", "new", "Welcome them, and invite them to order again."),
    ("Big spenders slipping away", "slipping big", "Win them back personally, now."),
    ("Regulars slipping away", "slipping loyal", "Win them back before the habit ends."),
    ("Slipping away", "slipping", "Win them back now, with a reminder or an offer."),
    ("Lapsed big spenders", "lapsed big", "Ask why they left, and invite them back."),
    ("Lapsed regulars", "lapsed loyal", "Invite them back with a strong offer."),
    ("Lapsed one-time buyers", "lapsed once", "Invite them back once, cheaply, then stop."),
    ("Lapsed customers", "lapsed", "Invite them back with a low-cost email."),
    # For segments that hold several stages
    ("Current top customers", "current top", "Reward them personally; they are costly to lose."),
    ("Current big spenders", "current big", "Thank them, and suggest what to buy next."),
    ("Current customers", "current", "Keep in touch, and nudge them to order again."),
    ("Big spenders gone quiet", "quiet big", "Win them back personally."),
    ("Gone quiet", "quiet", "Invite them back, starting with those who are slipping."),
    ("Highest spenders", "top", "Reward those who are active, and win the others back."),
    ("Higher spenders", "big", "Thank those who are active, and win the others back."),
    ("Returning customers", "repeat", "Nudge those who are overdue for an order."),
    ("Single-order customers", "once", "Nudge them toward a second order."),
    ("Small spenders", "small", "Nudge them with a low-cost reminder."),
    (MIXED, "", "Write to them by stage."),
)


def by_falling_spend(members: Members, order: Ints, measures: pl.DataFrame | None = None) -> Ints:
    """Return `order` sorted by median spend, then by orders, then the most recent first."""
    measures = members.values if measures is None else measures
    signs = {"recency": 1, "frequency": -1, "monetary": -1}  # The last decides first.
    present = (name for name in signs if name in measures)
    keys = [signs[name] * members.medians(floats(measures[name])) for name in present]
    return order[np.lexsort([key[order] for key in keys])] if keys else order


def by_stage_and_value(members: Members, order: Ints) -> Ints:
    """Return `order` sorted by stage (active, new, slipping, lapsed), then by falling value."""
    value = _tier_values(members)
    stages = np.array([STAGES.index(stage) for stage in main_stages(members)])
    return order[np.lexsort([-value[order], stages[order]])]


def main_stages(members: Members) -> list[Stage]:
    """Return the stage that most members of each segment are in."""
    codes = stage_codes(members.values["stage"])
    counts = count_pairs(members.positions, codes, (members.k, len(STAGES)))
    return [STAGES[code] for code in counts.argmax(axis=1)]


def name_customer_segments(
    members: Members,
    measures: pl.DataFrame,
    currency: str | None = None,
    *,
    are_tiers: bool = False,
) -> Captions:
    """Return a name, a description and an action for each segment, which come best first.

    `measures` has a row for each member. Any of its measures, and the stage, may be absent.
    """
    names, actions = customer_titles(members, measures)
    descriptions = [_description(measures, rows, currency) for rows in members.rows]
    names = _ranked_by_value(names, members) if are_tiers else names
    return Captions(told_apart(names, members.profiles, _remark), descriptions, actions)


def customer_titles(members: Members, measures: pl.DataFrame) -> tuple[list[str], list[str | None]]:
    """Return each segment's name and action. Several may have the same."""
    facts = dict(_facts(measures))
    names, actions = list[str](), list[str | None]()
    for rows in members.rows:
        true = [
            (name, action)
            for name, claims, action in _CAPTIONS
            if _holds(claims.split(), facts, rows)
        ]
        name, action = _first_free(true, names)
        names.append(name)
        actions.append(action)
    return names, actions


def _facts(measures: pl.DataFrame) -> Iterator[tuple[str, Flags]]:
    """Yield each fact that the measures can tell, with the customers of whom it is true."""
    if "stage" in measures:
        stages = stage_codes(measures["stage"])
        yield from ((stage, stages == code) for code, stage in enumerate(STAGES))
        current = np.isin(STAGES, ("active", "new"))[stages]
        yield from (("current", current), ("quiet", ~current))
    if "frequency" in measures:
        orders = floats(measures["frequency"])
        # Under a window, the orders in it are not all that a customer has placed.
        days = floats(measures["purchase_days"]) if "purchase_days" in measures else orders
        yield "loyal", days >= _LOYAL_DAYS
        yield "repeat", days > 1
        yield "once", (days == 1) & (orders <= 1)
    if "monetary" in measures:
        spend = floats(measures["monetary"])
        usual = max(np.nanmean(spend), np.nanmedian(spend))
        yield "top", (spend > usual) & (spend >= np.nanquantile(spend, _TOP))
        yield "big", spend > usual
        yield "small", spend < np.nanmean(spend)


def _holds(claims: Sequence[str], facts: Mapping[str, Flags], rows: Ints) -> bool:
    """Return whether enough of these rows meet all the claims. An unknown fact is not met."""
    met = np.ones(len(rows), dtype=bool)
    for claim in claims:
        if claim not in facts or (claim == _TRUE_OF_ALL and not facts[claim][rows].all()):
            return False
        met &= facts[claim][rows]
    return not claims or (len(rows) > 0 and met.mean() >= _TRUE_OF)


def _first_free(true: Sequence[tuple[str, str]], taken: Sequence[str]) -> tuple[str, str]:
    """Return the first true caption whose name is free, without giving up what the stage says.

    Rather than the stage alone, a name is shared: a vaguer one would suggest that it is untrue.
    """
    claims = {name: words.split() for name, words, _ in _CAPTIONS}
    alike = [caption for caption in true if claims[caption[0]][:1] == claims[true[0][0]][:1]]
    alike = [caption for caption in alike if claims[caption[0]][1:]] or alike
    return next((caption for caption in alike if caption[0] not in taken), alike[-1])


def _ranked_by_value(names: Sequence[str], members: Members) -> list[str]:
    """Return the names, with those that tiers share told apart by their rank."""
    ranked = list(names)
    value = _tier_values(members)
    for positions in namesakes(names):
        best_first = sorted(positions, key=lambda position: -value[position])
        for position, rank in zip(best_first, _RANKS.get(len(positions), ()), strict=False):
            ranked[position] += f" ({rank} value)"
    return ranked


def _tier_values(members: Members) -> Floats:
    return members.medians(floats(members.values[worth_column(members.values)]))


def _remark(profile: Profile, j: int) -> str:
    number = profile.numbers[j]
    if not profile.size:
        return "empty"
    if number.column == "recency":
        return f"quiet {duration(number.median)}"
    if number.column == "frequency":
        return counted(round(number.median), "order")
    if number.column == "monetary":
        return f"spent {about(number.median)}"
    label = MEASURES[number.column].label if number.column in MEASURES else number.column
    return f"{label} {about(number.median)}"


def _description(measures: pl.DataFrame, rows: Ints, currency: str | None) -> str:
    if not len(rows):
        return "No customer falls in this segment."
    known = [name for name in ("frequency", "monetary", "recency") if name in measures]
    medians = measures.select(known)[rows].median().row(0, named=True)
    clauses = []
    if (orders := medians.get("frequency")) is not None:
        words = {0: "placed no order in the period", 1: "ordered once", 2: "ordered twice"}
        times = f"{int(orders):,} or {int(orders) + 1:,}" if orders % 1 else figure(orders)
        clauses.append(words.get(orders, f"ordered {times} times"))
    if medians.get("monetary") is not None and orders != 0:
        clauses.append(f"spent {money(medians['monetary'], currency)}")
    if medians.get("recency") is not None:
        clauses.append(f"last bought {counted(round(medians['recency']), 'day')} ago")
    return f"The typical member {joined(clauses)}." if clauses else ""
