"""Names customer segments by what is true of them in days, orders and money.

Silence is measured against the business's own rhythm, and never against the other segments:
the best of a lapsed customer base is still lapsed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.features.matrix import floats
from covey.segmentation.findings import Profile
from covey.segmentation.members import Members
from covey.segmentation.naming.distinct import Caption, told_apart
from covey.segmentation.naming.rhythm import MONTH, QUARTER, Rhythm
from covey.segmentation.phrases import about, duration
from covey.wording import counted, figure

_CAPTIONS = {
    ("active", "top"): ("Top customers", "Reward them personally; they are costly to lose."),
    ("active", "loyal big"): ("Loyal big spenders", "Reward them with early access and perks."),
    ("active", "big"): ("Big spenders", "Thank them, and suggest what goes with their order."),
    ("active", "loyal"): ("Loyal customers", "Reward them, and ask for reviews and referrals."),
    ("active", "regular"): ("Regulars", "Nudge them toward a larger basket."),
    ("active", "new"): ("New customers", "Welcome them, and nudge them to order again."),
    ("active", "once"): ("One-time buyers", "Nudge them toward a second order."),
    ("active", "recent"): ("Recent buyers", "Nudge them to order again soon."),
    ("active", "occasional"): ("Occasional buyers", "Nudge them with a timely reminder."),
    ("mixed", "big"): ("Big spenders", "Thank them, and invite back those who have gone quiet."),
    ("mixed", "regular"): ("Repeat buyers", "Nudge those who are overdue for an order."),
    ("slipping", "big"): ("Big spenders slipping away", "Invite them back personally, now."),
    ("slipping", "regular"): ("Regulars slipping away", "Invite them back before the habit ends."),
    ("slipping", "once"): ("One-time buyers slipping away", "Nudge them with an offer."),
    ("slipping", "occasional"): ("Slipping away", "Invite them back with a small offer."),
    ("lapsed", "big"): ("Lapsed big spenders", "Ask why they left, and invite them back."),
    ("lapsed", "regular"): ("Lapsed regulars", "Invite them back with a strong offer."),
    ("lapsed", "once"): ("Lapsed one-time buyers", "Invite them back once, cheaply, then stop."),
    ("lapsed", "occasional"): ("Lapsed customers", "Invite them back with a low-cost email."),
}


@dataclass(frozen=True)
class _Habits:
    """The typical member of a segment."""

    silence: float
    short_silence: float  # The lower quartile
    orders: float
    spend: float  # NaN for a log without amounts
    once: float  # The share with a single order
    young: float  # The share whose first order is recent
    gap: float


def name_customer_segments(
    members: Members, overall: Profile, profiles: Sequence[Profile], rhythm: Rhythm
) -> list[Caption]:
    habits = _habits(members, profiles, rhythm)
    keys = [_key(own, overall, rhythm) for own in habits]
    best = int(np.argmax([own.spend for own in habits]))
    if keys[best] == ("active", "loyal big") and keys.count(keys[best]) > 1:
        keys[best] = ("active", "top")
    names = told_apart([_CAPTIONS[key][0] for key in keys], profiles, _remark)
    descriptions = map(_description, habits)
    return list(map(Caption, names, descriptions, (_CAPTIONS[key][1] for key in keys)))


def _habits(members: Members, profiles: Sequence[Profile], rhythm: Rhythm) -> list[_Habits]:
    single = floats(members.values["frequency"]) == 1
    young = rhythm.tenures <= min(QUARTER, rhythm.window / 4)  # Everyone is new in a short log.
    gaps = members.medians(rhythm.gaps)
    habits = []
    for i, profile in enumerate(profiles):
        silence, orders, spend = [*(number.median for number in profile.numbers), np.nan][:3]
        once, new = (
            flags[members.rows[i]].sum() / max(profile.size, 1) for flags in (single, young)
        )
        habits.append(
            _Habits(silence, profile.numbers[0].lower_quartile, orders, spend, once, new, gaps[i])
        )
    return habits


def _key(habits: _Habits, overall: Profile, rhythm: Rhythm) -> tuple[str, str]:
    state = _state(habits, rhythm)
    sort = _sort(habits, state, overall)
    return state if (state, sort) in _CAPTIONS else "active", sort


def _state(habits: _Habits, rhythm: Rhythm) -> str:
    """Most of a mixed segment are overdue, but many are not. Its name says neither."""
    active, slipping = rhythm.silences(habits.gap if habits.orders >= 4 else np.nan)
    if habits.silence <= active:
        return "active"
    # Nobody should invite back a segment that is full of people who have just bought.
    if habits.short_silence <= active:
        return "mixed"
    gone = habits.silence > slipping and habits.short_silence > (active + slipping) / 2
    return "lapsed" if gone else "slipping"


def _sort(habits: _Habits, state: str, overall: Profile) -> str:
    _, orders, *money = overall.numbers
    big = any(habits.spend >= max(2 * m.median, 1.5 * m.mean) and habits.spend > 0 for m in money)
    loyal = state == "active" and habits.orders >= max(4, 1.25 * orders.median)
    if big:
        return "loyal big" if loyal else "big"
    if state == "active" and habits.young >= 2 / 3 and not loyal:
        return "new"
    if habits.orders >= np.clip(orders.median, 4, 8):
        return "loyal" if loyal else "regular"
    if habits.once >= 2 / 3:
        return "once"
    return "recent" if state == "active" and habits.silence <= MONTH else "occasional"


def _remark(profile: Profile, j: int) -> str:
    number = profile.numbers[j]
    if not profile.size:
        return "empty"
    if number.column == "recency":
        return f"quiet {duration(number.median)}"
    if number.column == "frequency":
        return counted(round(number.median), "order")
    return f"spent {about(number.median)}"


def _description(habits: _Habits) -> str:
    if np.isnan(habits.silence):
        return "No customer falls in this segment."
    count = round(habits.orders)
    orders = {1: "once", 2: "twice"}.get(count, f"{figure(count)} times")
    spent = "" if np.isnan(habits.spend) else f", spent {figure(habits.spend)}"
    silence = counted(round(habits.silence), "day")
    return f"The typical member ordered {orders}{spent} and last bought {silence} ago."
