"""The command that makes a run again."""

import os
import shlex
from pathlib import Path

from covey.segmentation.result import Request

_MOST_PATHS = 40


def repeat_command(request: Request) -> str:
    """Quoted for a POSIX shell. FILE stands for input that came from memory or a pipe."""
    words = ["covey", request.command]
    if request.run:
        words.append(_word(request.run))
    if request.command != "demo":
        words += [_word(path) for path in request.paths[:_MOST_PATHS]] or ["FILE"]
        words += ["..."] * (len(request.paths) > _MOST_PATHS)
    for keyword, value in request.options.items():
        words += _option(keyword, value)
    return " ".join(words)


def _word(value: object) -> str:
    """A report is passed around, so a path does not tell where home is."""
    if not isinstance(value, Path):
        return shlex.quote(str(value))
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises where there is none)
    if value.is_relative_to(Path.cwd()):
        value = value.relative_to(Path.cwd())
    elif home.name and value.is_relative_to(home):
        return f"~/{shlex.quote(str(value.relative_to(home)))}"
    return shlex.quote(f"./{value}" if str(value).startswith("-") else str(value))


def _option(keyword: str, value: object) -> list[str]:
    flag = keyword.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, list | tuple):
        value = ("-" if keyword == "k_range" else ",").join(map(str, value))
    return [f"--{flag}", _word(value)]
