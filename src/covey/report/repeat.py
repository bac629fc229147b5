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
        words.append(_argument(request.run))
    if request.command != "demo":
        words += [_argument(path) for path in request.paths[:_MOST_PATHS]] or ["FILE"]
        words += ["..."] * (len(request.paths) > _MOST_PATHS)
    for keyword, value in request.options.items():
        words += _option(keyword, value)
    return shlex.join(words)


def _argument(path: Path) -> str:
    """Relative where it can be: a report is passed around, and need not tell where home is."""
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return f".{os.sep}{path}" if str(path).startswith("-") else str(path)


def _option(keyword: str, value: object) -> list[str]:
    flag = keyword.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, list | tuple):
        value = ("-" if keyword == "k_range" else ",").join(map(str, value))
    return [f"--{flag}", _argument(value) if isinstance(value, Path) else str(value)]
