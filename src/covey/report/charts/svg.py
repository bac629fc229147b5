"""A chart as SVG to stand inside a page: the same bytes each time, whatever the user's settings."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure

_WIDTH = 360  # In points, which a phone shows at about one pixel each
_settings_lock = threading.Lock()  # Matplotlib's settings are global.

# Ids that would repeat across charts, and a font list in place of which the page's is inherited.
_CLUTTER = re.compile(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?')
_LONG_DECIMALS = re.compile(r"(?<=\d\.\d\d)\d+(?![\w)])")


@dataclass(frozen=True)
class Canvas:
    """A chart's height and margins, in points. Fixed, because layout engines are slow."""

    height: float = 230
    left: float = 58
    bottom: float = 42
    right: float = 14
    top: float = 12


def render_svg(draw: Callable[[Axes], object], canvas: Canvas, name: str, alt: str) -> Markup:
    """`name` keeps this chart's ids apart from the others'. `alt` says in words what it shows."""
    settings: Any = {**matplotlib.rcParamsDefault, "svg.fonttype": "none", "svg.hashsalt": name}
    del settings["backend"]
    with _settings_lock, matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does")
        document = _document(draw, canvas)
    body = document[document.index("<g ") :]
    body = re.sub(r"<[^>]+>", lambda tag: _LONG_DECIMALS.sub("", _CLUTTER.sub("", tag[0])), body)
    opening = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">')
    return opening.format(_WIDTH, canvas.height, alt) + Markup(re.sub(r">\s+<", "><", body))


def _document(draw: Callable[[Axes], object], canvas: Canvas) -> str:
    figure = Figure(figsize=(_WIDTH / 72, canvas.height / 72), dpi=72, frameon=False)
    left, bottom = canvas.left / _WIDTH, canvas.bottom / canvas.height
    width, height = 1 - left - canvas.right / _WIDTH, 1 - bottom - canvas.top / canvas.height
    ax = figure.add_axes((left, bottom, width, height), facecolor="none")
    # Fixed places for the labels spare a second layout of every tick.
    ax.xaxis.set_label_coords(0.5, -25 / (height * canvas.height))
    ax.yaxis.set_label_coords((14 - canvas.left) / (width * _WIDTH), 0.5)
    ax.set_title("", y=1)
    draw(ax)
    text = io.StringIO()
    renderer = RendererSVG(_WIDTH, canvas.height, text)
    figure.draw(renderer)
    renderer.finalize()
    return text.getvalue()
