"""Names customer segments by what is true of them in days, orders and money.

Silence is measured against the business's own rhythm, and never against the other segments:
the best of a lapsed customer base is still lapsed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.arrays import Floats
from covey.decisions import Decision
from covey.features.matrix import floats
from covey.features.wording import counted, figure
from covey.segmentation.distinct import Caption, told_apart
from covey.segmentation.findings import Profile
from covey.segmentation.members import Members, present, quantiles
from covey.segmentation.phrases import about, duration

_SHORTEST_GAP = 7.0  # Nobody has lapsed after a week's holiday
_QUARTER, _YEAR = 90.0, 365.0

_CAPTIONS = {
    ("active", "top"): ("Top customers", "Reward them personally; they are costly to lose."),
    ("active", "loyal big"): ("Loyal big spenders", "Reward them with early access and perks."),
    ("active", "big"): ("Big spenders", "Thank them, and suggest what goes with their order."),
    ("active", "loyal"): ("Loyal customers", "Reward them, and ask for reviews and referrals."),
    ("active", "regular"): ("Regulars", "Nudge them toward a larger basket."),
    ("active", "new"): ("New customers", "Welcome them, and nudge them to order again."),
    ("active", "once"): ("One-time buyers", "Nudge them toward a second order."),
    ("active", "occasional"): ("Occasional buyers", "Nudge them with a timely reminder."),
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
class Rhythm:
    """How a business's customers buy."""

    gap: float  # The usual days between two orders
    measured: bool  # False where too few customers came back to tell
    window: int
    tenures: Floats  # Each customer's days since the first order
    gaps: Floats  # Each customer's mean days between orders; NaN for one who bought on one day

    @property
    def decision(self) -> Decision:
        active, slipping = (counted(round(days), "day") for days in _silences(self.gap))
        choice = (
            f"Called a segment slipping away after {active} of silence, and lapsed after {slipping}"
        )
        pace = (
            f"about every {round(self.gap)} days" if self.gap > _SHORTEST_GAP else "weekly or more"
        )
        usual = f"repeat customers here order {pace}, and keener ones are missed sooner"
        reason = usual if self.measured else "too few customers came back to show a rhythm"
        return Decision(choice, reason, "edit the names in model.json")


def find_rhythm(rfm: pl.DataFrame, tenures: Floats, window: int) -> Rhythm:
    active_days, frequency = tenures - floats(rfm["recency"]), floats(rfm["frequency"])
    gaps = np.where(active_days > 0, active_days / np.maximum(frequency - 1, 1), np.nan)
    known = present(gaps)
    measured = len(known) >= max(1, len(gaps) // 50)
    gap = quantiles(known, 0.5)[0] if measured else min(window / 4, _QUARTER)
    return Rhythm(max(gap, _SHORTEST_GAP), measured, window, tenures, gaps)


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
    young = rhythm.tenures <= min(_QUARTER, rhythm.window / 4)  # Everyone is new in a short log.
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
    """A mixed segment gets a plain name: it is called neither slipping, nor loyal or new."""
    state = _state(habits, rhythm)
    return "active" if state == "mixed" else state, _sort(habits, state, overall)


def _silences(gap: float) -> tuple[float, float]:
    """The longest silence of an active customer, and of one who is only slipping away."""
    return 1.25 * gap, min(3 * gap, max(_YEAR, 1.5 * gap))


def _state(habits: _Habits, rhythm: Rhythm) -> str:
    gap = rhythm.gap
    if habits.orders >= 4 and habits.gap > 0:  # Those who bought weekly are missed sooner.
        gap = min(max(2 * habits.gap, _SHORTEST_GAP), gap)
    active, slipping = _silences(gap)
    if habits.silence <= active:
        return "active"
    if habits.silence > slipping:
        return "lapsed"
    # Nobody should invite back a segment that is full of people who have just bought.
    return "slipping" if habits.short_silence > active else "mixed"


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
    return "once" if habits.once >= 0.75 else "occasional"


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
    orders = "once" if habits.orders == 1 else f"{figure(round(habits.orders))} times"
    spent = "" if np.isnan(habits.spend) else f", spent {figure(habits.spend)}"
    silence = counted(round(habits.silence), "day")
    return f"The typical member ordered {orders}{spent} and last bought {silence} ago."
