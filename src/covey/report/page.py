"""The report: one page with no script and nothing to fetch."""

from functools import cache

import jinja2
from markupsafe import Markup

from covey.evaluation.findings import STABLE
from covey.progress import announce
from covey.report import figures, grids, palette, text
from covey.report.repeat import repeat_command
from covey.report.selection import Selection
from covey.segmentation.result import Segmentation
from covey.wording import counted

_LONGEST_TEXT = 700


def render_page(run: Segmentation) -> str:
    """A whole HTML document."""
    return _render("page.html", run)


def render_notebook(run: Segmentation) -> str:
    """The same report as one element, whose styles reach nothing outside it."""
    return _render("report.html", run)


def _render(template: str, run: Segmentation) -> str:
    announce("Drawing the report")
    return (
        _environment()
        .get_template(template)
        .render(
            run=run,
            shown=Selection(run),
            member=text.member(run.model),
            command=repeat_command(run.request),
        )
    )


def _bounded(value: object) -> object:
    """Applied to all that a template prints, so that no one text can swell the page."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.shortened(value, _LONGEST_TEXT)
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
    )
    environment.globals.update(
        figures=figures, grids=grids, palette=palette, text=text, counted=counted, STABLE=STABLE
    )
    environment.filters.update(
        share=text.share, score=text.score, stability=text.stability, short=text.shortened
    )
    return environment
