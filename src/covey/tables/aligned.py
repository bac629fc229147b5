"""Text whose columns are set apart by spaces. It is written again with tabs."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from covey.tables.blocks import TextFile
from covey.tables.parts import BLOCK_BYTES
from covey.tables.separators import LINES_TRIED, first_rows, usual_width, value_share

Splitter = Callable[[str], list[str]]

_AT_ANY_SPACE = re.compile(r'"[^"]*"|\S+(?: \d\d?:\d\d\S*)?').findall
_AT_TWO_SPACES = re.compile(r"\S+(?: \S+)*").findall


def find_splitter(head: str, separator: str) -> Splitter | None:
    """How to cut a line into cells, if spaces do that better than `separator`."""
    separated = first_rows(head, separator)
    if not separated or len(separated[0]) == usual_width(separated) > 1:
        return None
    lines = [line.rstrip() for line in head.removeprefix("# ").split("\n") if line.strip()]
    least_share = value_share(separated) if usual_width(separated) > 1 else 0
    best, most = None, 0.6 * min(len(lines), LINES_TRIED)
    for split in (_AT_ANY_SPACE, _AT_TWO_SPACES, _at_gutters(lines)):
        rows = [split(line) for line in lines[:LINES_TRIED]]
        width, share = usual_width(rows), value_share(rows)
        even = sum(len(row) == width and (at > 0 or all(row[1:])) for at, row in enumerate(rows))
        if width > 1 and even > most and share > least_share:
            # A later way must not win by running numbers together.
            best, most, least_share = split, even, max(least_share, 0.9 * share)
    return best


def with_tabs(file: TextFile, split: Splitter, scratch: Path) -> TextFile:
    with file.path.open("rb") as source, scratch.open("w", encoding="utf-8", newline="") as target:
        done = 0
        while lines := source.readlines(BLOCK_BYTES):
            text = file.decode(b"".join(lines), done).removeprefix("\ufeff").removesuffix("\n")
            # NumPy writes its header as a comment.
            text = text if done else text.removeprefix("# ")
            target.writelines("\t".join(split(line)) + "\n" for line in text.split("\n"))
            done += len(lines)
    return replace(file, path=scratch, temporary=True)


def _at_gutters(lines: list[str]) -> Splitter:
    """For fixed widths, where a cell may be empty or hold a space: cut where no line has text."""
    width = min(max(map(len, lines)), 2_000)
    page = [line.ljust(width) for line in lines[:1_000]]
    inked = "".join("x" if any(line[at] != " " for line in page) else " " for at in range(width))
    spans = [match.span() for match in re.finditer("x+", inked)]
    # A stretch with no name above it belongs to its neighbour, unless it numbers the rows.
    cuts = [end for start, end in spans[:-1] if not start or page[0][start:end].strip()]

    def split(line: str) -> list[str]:
        if any(line[cut : cut + 1].strip() for cut in cuts):
            return _AT_ANY_SPACE(line)
        return [line[start:end].strip() for start, end in pairwise([0, *cuts, None])]

    return split
