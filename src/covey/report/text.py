"""Users' text and our numbers, made fit to show."""

import math
import re

from markupsafe import Markup, escape

from covey.segmentation.drift import SHIFTED, STEADY
from covey.segmentation.result import Segment, Segmentation
from covey.wording import counted, figure_among, percent, printable, rounded_down, shortened

LIST_COLUMNS = {
    "recency": "Days since the last order",
    "frequency": "Orders in the period of this report",
    "monetary": "Spend in that period, after discounts and refunds",
    "stage": "Active, new, slipping or lapsed",
    "average_order": "Spend for each order, over all their history",
    "purchase_days": "Days on which they ordered, over all their history",
    "recent_spend": "Spend, with older orders counting for less",
    "recent_orders": "Orders, with older ones counting for less",
    "usual_wait": "Usual days between their orders. With few orders, it leans on the shop's usual",
    "buy_chance": "The forecast chance of an order, from 0 to 1. It can be high for a frequent "
    "buyer who is overdue",
    "expected_spend": "The forecast spend, allowing for that chance",
    "fit": "How firmly this one belongs: 1 is firmly, 0 is on the edge, and less is nearer to "
    "another segment",
    "borderline": "True where another segment would suit about as well",
    "outlier": "True where the values lie far from all the rest",
    "imputed": "True where a value was missing",
    "holdout": "True for those who are kept out of the campaign",
}
METHODS = {
    "kmeans": "k-means",
    "density": "density peaks",
    "mixture": "a Gaussian mixture",
    "dbscan": "DBSCAN",
    "hierarchical": "hierarchical clustering",
}

# A quoted name, which is left alone, or else a share or an amount of money
_STRESSED = re.compile(r"“[^”]*”|([$€£¥₹₩]?\d[\d,.]*%|[$€£¥₹₩]\d[\d,.]*\d)")


def count(value: float) -> str:
    return f"{value:,.0f}"


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def stressed(finding: str) -> Markup:
    """Return a finding with its shares and amounts in bold."""
    text = escape(printable(finding))
    return Markup(_STRESSED.sub(lambda found: f"<b>{found[1]}</b>" if found[1] else found[0], text))


def share(value: float | None) -> str:
    return "–" if value is None or value != value else percent(value).replace("under ", "<")


def number(value: float | None, spread: float = math.nan) -> str:
    """With more digits where the `spread` is small beside the values, as for longitudes."""
    return "–" if value is None or value != value else figure_among(value, spread)


def score(value: float | None) -> str:
    return "–" if value is None or value != value else f"{value:z.2f}"


def stability(value: float | None) -> str:
    return "–" if value is None or value != value else rounded_down(value)


def shift(index: float) -> str:
    """Return a population stability index, with what it customarily means."""
    meaning = "shifted" if index > SHIFTED else "a little moved" if index >= STEADY else "steady"
    return f"{score(index)} {meaning}"


def headline(run: Segmentation) -> str:
    rows = counted(run.overall.size, run.noun)
    return f"{rows} in {counted(len(run.segments), 'segment')}"


def heading(run: Segmentation) -> str:
    return run.title or ("Customer segments" if run.period else headline(run))


def source(run: Segmentation) -> str:
    """Return where the data came from."""
    if run.request.command == "demo":
        return "Synthetic demo data"
    if run.request.command == "edit":
        return "An edited run"
    if not run.request.paths:
        return "Segmentation"
    first, *others = run.request.paths
    more = f" and {counted(len(others), 'more file')}" if others else ""
    return shortened(first.name, 80) + more


def title(segment: Segment, width: int = 44) -> str:
    return shortened(f"{segment.number} · {segment.name}", width)
