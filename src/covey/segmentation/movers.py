"""Who changed segment since a saved run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from covey.arrays import Floats
from covey.decisions import Decision
from covey.features.matrix import floats
from covey.features.privacy import FEWEST_MEMBERS, shareable_total
from covey.mentions import mention
from covey.progress import announce
from covey.segmentation.assignments import apart_from
from covey.segmentation.earlier_run import EarlierRun
from covey.segmentation.model import Model
from covey.segmentation.move_reasons import Snapshot, explain_moves, reason
from covey.wording import counted, joined, percent

if TYPE_CHECKING:
    from covey.segmentation.result import Segmentation

_OURS = ("before", "after", "reason", "before_name", "after_name", "direction")
_PATH = ("before", "after", "direction")


@dataclass(frozen=True)
class Move:
    """The rows that went from one segment to another, in one direction."""

    before: int
    after: int
    before_name: str
    after_name: str
    direction: str | None  # "up" or "down"; None where it is neither
    rows: int
    revenue: float | None  # What they spent in the window that ends now. None for a few rows
    reason: str | None  # The commonest, with its median figures. None for a few rows

    @property
    def path(self) -> tuple[int, int, str | None]:
        return self.before, self.after, self.direction


@dataclass(frozen=True)
class Movers:
    """Who changed segment since the saved run."""

    table: pl.DataFrame  # movers.csv
    flows: tuple[tuple[int | None, int | None, int], ...]  # before, after, rows; stayers too
    moves: tuple[Move, ...]  # Between two segments, the largest first
    since: date | None  # The as-of dates of the two runs, for a log
    until: date | None

    @property
    def new(self) -> int:
        return sum(rows for before, _, rows in self.flows if before is None)

    @property
    def gone(self) -> int:
        return sum(rows for _, after, rows in self.flows if after is None)

    @property
    def stayed(self) -> int:
        return sum(rows for before, after, rows in self.flows if before == after)

    @property
    def moved(self) -> int:
        return sum(rows for *_, rows in self.flows) - self.new - self.gone - self.stayed

    def going(self, direction: str | None, first: int | None = None) -> list[Move]:
        """Return the moves up, down, or with None the others. Those out of segment `first` lead."""
        moves = (move for move in self.moves if move.direction == direction)
        return sorted(moves, key=lambda move: move.before != first)

    def revenue(self, moves: Sequence[Move]) -> float | None:
        """Return what those who made these moves have spent. None for a few, or with no amounts."""
        spend = _spend_by_path(self.table)
        return shareable_total(np.concatenate([spend[m.path] for m in moves])) if spend else None

    def count(self, direction: str) -> int:
        """Return how many moved up, or down."""
        return sum(move.rows for move in self.going(direction))

    @property
    def sentence(self) -> str:
        both, up, down = self.stayed + self.moved, self.count("up"), self.count("down")
        ways = f": {up:,} up and {down:,} down" if up or down else ""
        if ways and self.moved > up + down:
            ways = f": {up:,} up, {down:,} down and {self.moved - up - down:,} neither"
        sentence = (
            f"Of the {both:,} who were here last time too, {self.moved:,} changed segment "
            f"({percent(self.moved / max(both, 1))}){ways}."
        )
        counts = {"joined the data": self.new, "dropped out of the data": self.gone}
        others = [f"{count:,} {what}" for what, count in counts.items() if count]
        return f"{sentence} Another {joined(others)}." if others else sentence


def find_movers(result: "Segmentation", run: EarlierRun) -> tuple[Movers | None, list[Decision]]:
    """Return who moved since `run`, or None where rows cannot be matched, and any decisions."""
    announce("Finding who moved")
    ids = result.data.ids()
    if ids is None:
        return None, []
    values, earlier_ids = run.features(result.model.preparation), run.ids_as_in(result.data)
    if run.rows is None or earlier_ids is None or values is None:
        why = "the saved run has no assignments.csv with the ids, segments and features"
        return None, [Decision("Did not look for movers", why)]
    earlier = pl.DataFrame({"id": earlier_ids, "before": run.rows["segment"]})
    later = pl.DataFrame({"id": ids, "after": result.labels.astype(np.int64)})
    known, current = _once_each(earlier, "old"), _once_each(later, "new")
    pairs = current.join(known, on="id", how="full", coalesce=True, maintain_order="left_right")
    then = Snapshot(run.model, run.rows["segment"].to_numpy(), values, _last_orders(run.rows))
    changed = _described(pairs.filter(pl.col("before").ne_missing(pl.col("after"))), then, result)
    if result.data.spend is not None:
        changed = changed.with_columns(monetary=_spend(changed, result.data.spend, run.rows))
        # The losses of the best customers come first.
        is_down = pl.col("direction").eq_missing("down")
        changed = changed.sort(is_down, "monetary", descending=True, maintain_order=True)
    flows = pairs.group_by("before", "after").len().sort("before", "after", nulls_last=True).rows()
    table = _table(changed, ids.name, result)
    moves = valued_moves(_moves(changed), table)
    movers = Movers(table, tuple(flows), moves, run.as_of, result.as_of)
    return movers, _describe_matching(pairs, earlier.height + later.height)


def valued_moves(moves: Iterable[Move], table: pl.DataFrame) -> tuple[Move, ...]:
    """Return the moves with their revenue in movers.csv, the largest first."""
    spend = _spend_by_path(table)
    if spend:
        moves = (replace(move, revenue=shareable_total(spend[move.path])) for move in moves)
    return _largest_first(list(moves))


def _spend_by_path(table: pl.DataFrame) -> dict[tuple[object, ...], Floats]:
    if "monetary" not in table.columns:
        return {}
    groups = table.select(*_PATH, "monetary").partition_by(_PATH, as_dict=True)
    return {path: floats(rows["monetary"].fill_null(0)) for path, rows in groups.items()}


def _largest_first(moves: Sequence[Move]) -> tuple[Move, ...]:
    """Return the moves by their share of the rows or of the revenue, whichever is the greater."""
    rows, revenue = sum(m.rows for m in moves), sum(abs(m.revenue or 0) for m in moves) or 1

    def place(move: Move) -> tuple[float, int, int, str]:
        share = max(move.rows / rows, (move.revenue or 0) / revenue)
        return -share, move.before, move.after, move.direction or ""

    return tuple(sorted(moves, key=place))


def segment_names(numbers: str, model: Model) -> pl.Expr:
    """Return the expression for the names of the segments in the column `numbers`."""
    return pl.col(numbers).replace_strict(model.names, default=pl.col(numbers).cast(pl.String))


def _once_each(rows: pl.DataFrame, index: str) -> pl.DataFrame:
    return rows.with_row_index(index).filter(pl.col("id").is_not_null() & pl.col("id").is_unique())


def _last_orders(rows: pl.DataFrame) -> pl.Series | None:
    return rows["last_order"] if rows.schema.get("last_order") == pl.Date else None


def _described(changed: pl.DataFrame, then: Snapshot, result: "Segmentation") -> pl.DataFrame:
    """Return the changed rows with the names of their segments, a direction and a reason."""
    model = result.model
    last_orders = _last_orders(result.data.frame)
    now = Snapshot(model, result.labels, result.members.values, last_orders, result.usual_waits)
    # Those who came or went are given any row to compare with, and their own reason below.
    pairs = changed.select(pl.col("old", "new").fill_null(0))
    causes = explain_moves(then, now, pairs, result.phrases, refitted=model is not then.model)
    gone = "not in the data"
    if model.log and not model.log.stages:
        gone = f"no purchase in the last {model.log.window:,} days"
    came, went = pl.col("before").is_null(), pl.col("after").is_null()

    def if_moved(otherwise: pl.Expr, if_gone: str) -> pl.Expr:
        return (
            pl.when(came).then(pl.lit("new")).when(went).then(pl.lit(if_gone)).otherwise(otherwise)
        )

    return changed.hstack(causes.head(changed.height)).with_columns(
        reason=if_moved(reason(), f"gone: {gone}"),
        direction=if_moved(pl.col("direction"), "gone"),
        before_name=segment_names("before", then.model),
        after_name=segment_names("after", model),
    )


def _spend(changed: pl.DataFrame, spend: pl.Series, earlier: pl.DataFrame) -> pl.Series:
    """Return each row's spend now or, for someone gone, as it was."""
    now = spend.gather(changed["new"])
    if "monetary" not in earlier.columns:
        return now
    return now.fill_null(earlier["monetary"].cast(pl.Float64, strict=False).gather(changed["old"]))


def _table(changed: pl.DataFrame, id_name: str, result: "Segmentation") -> pl.DataFrame:
    """Return the rows of movers.csv: the id, our columns, and then the user's as they are now."""
    ours = changed.select(name for name in (*_OURS, "monetary") if name in changed.columns)
    if result.holdout_share:
        ours = ours.with_columns(holdout=pl.Series(result.held_out).gather(changed["new"]))
    theirs = [column.gather(changed["new"]) for column in result.data.returned_columns()]
    theirs = [changed["id"].alias(id_name), *theirs]
    names = apart_from([column.name for column in theirs], [*ours.columns, "monetary"])
    ids, *others = map(pl.Series.alias, theirs, names)
    return pl.DataFrame([ids, *ours, *others])


def _moves(changed: pl.DataFrame) -> list[Move]:
    """Return each move with its size and its commonest reason, but no revenue yet."""
    path = ["before", "after", "before_name", "after_name", "direction"]
    figures, far_apart = pl.col("was", "now"), (pl.col("now") - pl.col("was")).abs() >= 10
    causes = (
        changed.drop_nulls(["before", "after"])
        .group_by(*path, "opening", "between", "closing")
        .agg(figures.quantile(0.5, "lower"), rows=pl.len())
        .with_columns(pl.when(far_apart).then(figures.round()).otherwise(figures))
        .with_columns(reason=pl.when(pl.col("rows") >= FEWEST_MEMBERS).then(reason()))
        .sort("rows", "opening", descending=True)
    )
    moves = causes.group_by(path).agg(pl.sum("rows"), pl.first("reason"))
    return [Move(**move, revenue=None) for move in moves.to_dicts()]


def _describe_matching(pairs: pl.DataFrame, rows: int) -> list[Decision]:
    decisions = []
    if left_out := rows - pairs["old"].count() - pairs["new"].count():
        choice = f"Left {counted(left_out, 'row')} out of the movers"
        decisions.append(Decision(choice, "their ids are missing or repeat", mention("id")))
    if pairs.drop_nulls(["old", "new"]).is_empty():
        why = "no id is in both runs; if some should be, look for them in another column"
        decisions.append(Decision("Counted everyone as new", why))
    return decisions
