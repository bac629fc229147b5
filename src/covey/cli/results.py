"""What the terminal shows of a run: the result first, and then the choices worth a look."""

from collections.abc import Iterator
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from covey.cli.console import console
from covey.export.destination import MANIFEST, own_files
from covey.options import NONE
from covey.report import text
from covey.report.palette import segment_colour
from covey.report.view import ReportView
from covey.segmentation.result import Segmentation
from covey.tables.names import listed
from covey.transactions import COLUMN_ROLES
from covey.wording import counted, joined, long_date, money, printable, shortened


def print_run(run: Segmentation, folder: Path) -> None:
    screen, verdict = console(), run.model.verdict
    screen.print()
    if run.title:
        screen.print(printable(run.title), style="bold")
    made_up = ", from synthetic demo data" if run.request.command == "demo" else ""
    screen.print(f"{text.headline(run)}{made_up}", style="bold")
    if run.period:
        revenue = run.overall.revenue
        earned = "" if revenue is None else f", with revenue of {money(revenue, run.currency)}"
        screen.print(printable(f"Orders from {' to '.join(map(long_date, run.period))}{earned}"))
    screen.print()
    screen.print(_segment_table(ReportView(run), screen.width))
    screen.print()
    for finding in run.findings:
        screen.print(printable(f"- {finding}"))
    if run.comparison:
        screen.print()
        screen.print(printable(f"Against {run.comparison.column} (ARI {run.comparison.ari:.3f}):"))
        for segment, figure in zip(run.segments, run.comparison.figures, strict=True):
            screen.print(printable(f"  {shortened(segment.name, 60)}: {figure}"))
    screen.print()
    screen.print(printable(run.trust))
    method = text.METHODS[run.model.method]
    screen.print(printable(f"Verdict: {verdict.kind}, by {method}. {verdict.sentence}"))
    for part in (run.diagnostics.cost if run.diagnostics else None, run.drift, run.holdout):
        if part:
            screen.print(printable(part.sentence))
    screen.print()
    screen.print(printable(f"Report: {folder / 'report.html'}"), style="bold", soft_wrap=True)
    names = sorted({"".join(name.partition("/")[:2]) for name in own_files(folder) - {MANIFEST}})
    screen.print(printable(f"Files in {folder}: {', '.join(names)}"))


def decision_lines(run: Segmentation) -> Iterator[str]:
    """Yield each decision that is particular to this data, and then the routine ones in brief."""
    yield from (decision.sentence for decision in run.decisions if not decision.routine)
    if run.data.log:
        roles = run.data.log.roles
        named = [role for role in COLUMN_ROLES if roles.get(role, NONE) != NONE]
        read = f"Read {joined(f'{roles[role]!r} as the {role}' for role in named)}."
    else:
        read = f"Segmented by {listed(run.model.preparation.columns)}."
    if run.reconciliation and run.reconciliation.set_aside:
        parts = (f"{part.rows:,} ({part.reason})" for part in run.reconciliation.set_aside)
        yield f"Rows set aside: {joined(parts)}."
    routine = sum(decision.routine for decision in run.decisions)
    yield f"{read} The report lists {counted(routine, 'routine choice')}." if routine else read


def _segment_table(shown: ReportView, width: int) -> Table:
    run, earns = shown.run, shown.run.overall.revenue is not None
    headers = ["Size", "Share", "Revenue", "Share"] if earns else ["Size", "Share"]
    # On a narrow screen the medians give way, so that no figure is cut short.
    widest = max((len(_header(run, f.column)) for f in shown.features(3)), default=0)
    room = width - 36 - 9 * len(headers)
    features = shown.features(min(3, max(0, room // (max(widest, 8) + 2))))
    headers += [f"Median\n{_header(run, f.column)}" for f in features]
    table = Table(
        Column("#", justify="right"),
        Column("Segment", overflow="fold"),
        *(Column(header, justify="right", no_wrap=True) for header in [*headers, "Stability"]),
        box=None,
        pad_edge=False,
    )
    for segment in run.segments:
        profile = segment.profile
        revenue = printable(money(profile.revenue, run.currency))
        table.add_row(
            Text(str(segment.number), style=f"bold {segment_colour(segment.colour)}"),
            shortened(segment.name, 120),
            f"{profile.size:,}",
            text.share(profile.share),
            *([revenue, text.share(profile.revenue_share)] if earns else []),
            *(shown.written(shown.figures(profile, f).median, f) for f in features),
            text.stability(segment.stability),
        )
    return table


def _header(run: Segmentation, column: str) -> str:
    return shortened(min(run.phrases.label(column), column, key=len), 24)
