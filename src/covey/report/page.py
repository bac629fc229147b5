"""The report: one page with no script and nothing to fetch."""

import os
import shlex
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from covey.features.privacy import FEWEST_MEMBERS, shareable_ids
from covey.mentions import flag, flag_with_value
from covey.options import is_private_query
from covey.progress import announce
from covey.report import change_grids, figures, grids, palette, text
from covey.report.view import ReportView
from covey.segmentation.fitting.fit import STABLE
from covey.segmentation.reliability import explain_k, trust_warning
from covey.segmentation.result import Request, Segmentation
from covey.transactions.measures import HALF_LIFE
from covey.wording import counted, estimate, long_date, money, shortened

# These keep the page under its size whatever the input.
_LONGEST_TEXT = 700
_MOST_PATHS = 40


def render_page(run: Segmentation) -> str:
    """A whole HTML document."""
    return _render("page.html", run, has_files=True)


def render_notebook(run: Segmentation) -> str:
    """The same report as one element, whose styles reach nothing outside it."""
    return _render("report.html", run, has_files=False)


def _render(template: str, run: Segmentation, *, has_files: bool) -> str:
    """`has_files` says that the page will lie in a run's folder, and can link to its lists."""
    announce("Drawing the report")
    return (
        _environment()
        .get_template(template)
        .render(
            run=run,
            shown=ReportView(run),
            member=run.noun,
            has_files=has_files,
            money=partial(money, currency=run.currency),
            estimate=partial(estimate, currency=run.currency),
            command=repeat_command(run.request),
        )
    )


def _bounded(value: object) -> object:
    """Applied to all that a template prints, so that no one text can swell the page."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return shortened(value, _LONGEST_TEXT)
    return value


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("covey.report"),
        autoescape=True,
        finalize=_bounded,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each template runs once, so optimising it costs more than it saves.
    )
    environment.globals.update(
        change_grids=change_grids,
        figures=figures,
        grids=grids,
        palette=palette,
        text=text,
        counted=counted,
        explain_k=explain_k,
        trust_warning=trust_warning,
        FEWEST_MEMBERS=FEWEST_MEMBERS,
        STABLE=STABLE,
        HALF_LIFE=HALF_LIFE,
    )
    environment.filters.update(
        share=text.share,
        score=text.score,
        stability=text.stability,
        short=shortened,
        count=text.count,
        date=long_date,
        sentence=text.sentence,
        stress=text.stressed,
    )
    return environment


def repeat_command(request: Request) -> str:
    """Quoted for a POSIX shell. FILE stands for input that came from memory or a pipe."""
    words = ["covey", request.command]
    if request.command in ("assign", "edit"):
        words.append(_path(request.run) if request.run else "RUN")
    if request.command in ("segment", "assign"):
        words += [_path(path) for path in request.paths[:_MOST_PATHS]] or ["FILE"]
        if len(request.paths) > _MOST_PATHS:
            words.append("...")
    for keyword, value in request.options.items():
        # These are given once for each value, and not joined by commas.
        repeated = keyword == "join" or (request.command == "edit" and not isinstance(value, Path))
        words += [_option(keyword, each) for each in (value if repeated else [value])]
    return " ".join(words)


def _option(keyword: str, value: Any) -> str:
    """Return one option of the command, without what must not be passed around."""
    if keyword == "join" or isinstance(value, Path):
        is_named = isinstance(value, str | os.PathLike)
        return f"{flag(keyword)} {_path(Path(value)) if is_named else 'FILE'}"
    if keyword == "query" and is_private_query(value):
        return f"{flag(keyword)} QUERY"
    return flag_with_value(keyword, shareable_ids(value) if keyword == "guest" else value)


def _path(value: Path) -> str:
    """Return a path as one word. A report is passed around, so it does not say where home is."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises where there is none)
    if value.is_relative_to(Path.cwd()):
        value = value.relative_to(Path.cwd())
    elif home.name and value.is_relative_to(home):
        return f"~/{shlex.quote(str(value.relative_to(home)))}"
    return shlex.quote(f"./{value}" if str(value).startswith("-") else str(value))
