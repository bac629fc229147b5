"""The tables of the report's sections on movers and on a campaign."""

from covey.report.grids import Cell, Grid, Row
from covey.report.text import share
from covey.report.view import MOST_SEGMENTS, ReportView
from covey.segmentation.campaign import Campaign, Holdout, Outcome
from covey.segmentation.movers import Movers

_EFFECTS = {"gain": "Gain", "loss": "Loss", "not proven": "Cannot tell"}


def movers_grid(shown: ReportView, movers: Movers) -> Grid:
    """Return, for each segment, what became of its members and who has joined it."""
    rows = []
    for segment in shown.segments.values():
        left = {after: n for before, after, n in movers.flows if before == segment.number}
        came = {before: n for before, after, n in movers.flows if after == segment.number}
        before, stayed = sum(left.values()), left.pop(segment.number, 0)
        gone, new = left.pop(None, 0), came.pop(None, 0)
        counts = (before, -sum(left.values()), -gone, sum(came.values()) - stayed, new)
        texts = [f"{before:,}", *(f"{n:+,}" if n else "·" for n in counts[1:]), f"{sum(counts):,}"]
        rows.append(Row([Cell(text.replace("-", "−")) for text in texts], segment))
    return Grid("Segment", ["Before", "Moved out", "Gone", "Moved in", "Joined", "Now"], rows, 6)


def holdout_grid(shown: ReportView, holdout: Holdout) -> Grid:
    """Return each segment's hold-out and, where it is known, the lift that it can detect."""
    segments = {segment.number: segment for segment in shown.filled.values()}
    columns = ["In the lists", "Held out"]
    if holdout.overall.detectable_lift:
        columns += [f"Usual mean {_measure(shown)}", "Smallest rise that would show"]
    rows = []
    for group in (*(g for g in holdout.segments if g.segment in segments), holdout.overall):
        texts = [f"{group.mailed:,}", f"{group.held_out:,}"]
        texts += [shown.run.as_outcome(group.usual_spend), _signed(shown, group.detectable_lift)]
        cells = list(map(Cell, texts[: len(columns)]))
        if group.segment is None:
            rows.append(Row(cells, label=f"All {shown.run.noun}s", marked=True))
        else:
            rows.append(Row(cells, segments[group.segment]))
    return Grid("Segment", columns, rows)


def outcome_grid(shown: ReportView, campaign: Campaign) -> Grid:
    """Return what each earlier segment went on to do."""
    rows = []
    for outcome in _outcomes(campaign):
        texts = f"{outcome.size:,}", share(outcome.repeat_rate), shown.run.as_outcome(outcome.spend)
        rows.append(_row(shown, outcome, list(map(Cell, texts))))
    return Grid("Segment then", ["Customers", "Bought again", f"Mean {_measure(shown)}"], rows)


def lift_grid(shown: ReportView, campaign: Campaign) -> Grid:
    """Return those mailed against those held out, in each earlier segment that has both."""
    rows, written = [], shown.run.as_outcome
    for outcome in _outcomes(campaign):
        if outcome.held_out and outcome.finding:
            interval = f"{_signed(shown, outcome.lift_low)} to {_signed(shown, outcome.lift_high)}"
            effect = _EFFECTS[outcome.finding]
            if outcome.held_out_spend is None:  # The interval would give those few away.
                interval, effect = "", "Too few to show"
            cells = [
                Cell(written(outcome.mailed_spend), f"{outcome.size - outcome.held_out:,} mailed"),
                Cell(written(outcome.held_out_spend), f"{outcome.held_out:,} held out"),
                Cell(effect, interval),
            ]
            rows.append(_row(shown, outcome, cells))
    mean = f"Mean {_measure(shown)}"
    columns = [f"{mean}, mailed", f"{mean}, held out", "Effect, and its range for each customer"]
    return Grid("Segment then", columns, rows)


def _outcomes(campaign: Campaign) -> list[Outcome]:
    return [*campaign.segments[:MOST_SEGMENTS], campaign.overall]


def _row(shown: ReportView, outcome: Outcome, cells: list[Cell]) -> Row:
    """Return a row under its segment's badge, or under the name alone if that has changed."""
    then = outcome.segment, outcome.name
    segment = next((s for s in shown.segments.values() if (s.number, s.name) == then), None)
    return Row(cells, segment, outcome.name, marked=outcome.segment is None)


def _measure(shown: ReportView) -> str:
    return "orders" if shown.run.overall.revenue is None else "spend"


def _signed(shown: ReportView, value: float | None) -> str:
    if not value:
        return shown.run.as_outcome(value)
    return ("+" if value > 0 else "−") + shown.run.as_outcome(abs(value))
