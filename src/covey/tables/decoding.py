"""Bytes to UTF-8 text with line feeds, which is all that Polars scans."""

import codecs
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import chardet

from covey.decisions import Decision
from covey.errors import FileError
from covey.tables.blocks import TextFile
from covey.tables.names import quoted
from covey.tables.parts import BLOCK_BYTES

_HEAD_BYTES = 32_000_000
# Each longer list that was tried misreads Western files with few accents.
# Without "ascii", most plain files are called cp1252, and would be copied for nothing.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932", "gb18030", "cp949"]


def as_utf8(
    file: TextFile, encoding: str | None, scratch: Path
) -> tuple[TextFile, tuple[Decision, ...]]:
    """The file itself if it will do, or else a copy at `scratch`."""
    head = file.read(0, _HEAD_BYTES)
    if not head:
        raise FileError(f"{file.name} is empty. Export it again.")
    found = (
        encoding
        or chardet.detect(head, max_bytes=len(head), include_encodings=_ENCODINGS)["encoding"]
    )
    if found is None:
        raise FileError(
            f"{file.name} is not text, Excel or Parquet. If it is text, name its --encoding."
        )
    codec = codecs.lookup(found).name.replace("ascii", "utf-8")
    if codec.startswith("utf-8") and not re.search(rb"\r[^\n]", head[:1_000_000]):
        return file, ()
    _rewrite(file, codec, scratch)
    guessed = encoding is None and not codec.startswith("utf")
    decisions = (_describe_guess(file.name, codec, head),) if guessed else ()
    return replace(file, path=scratch, temporary=True), decisions


def _rewrite(file: TextFile, codec: str, scratch: Path) -> None:
    try:
        with (
            file.path.open(encoding=codec) as source,
            scratch.open("w", encoding="utf-8", newline="") as target,
        ):
            while text := source.read(BLOCK_BYTES):
                target.write(text)
    except UnicodeError:
        raise FileError(
            f"{file.name} is not {codec} text. Name its encoding with --encoding, "
            "or save it as UTF-8."
        ) from None


def _describe_guess(name: str, codec: str, head: bytes) -> Decision:
    """Decisions are passed around in the report, so this one shows no customer's cell."""
    text = head.decode(codec, errors="ignore")
    unusual = dict.fromkeys(match[0] for match in islice(re.finditer(r"[^\x00-\x7f]", text), 200))
    sample = quoted(" ".join(sorted(list(unusual)[:8])))
    return Decision(
        f"Read {name} as {codec}", f"a guess, under which it has {sample}", "--encoding"
    )
