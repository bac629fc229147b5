"""From what the user typed to plain files: folders, globs, standard input, archives and encodings.

The limits on what is read are all here.
"""

import bz2
import codecs
import errno
import glob
import gzip
import io
import lzma
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from os import PathLike
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import IO, Any

import chardet

from covey.decisions import Decision
from covey.errors import FileError
from covey.mentions import mention
from covey.progress import announce
from covey.tables.names import quoted
from covey.tables.parts import BLOCK_BYTES

_DATA_SUFFIXES = {
    *[".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".psv", ".parquet", ".pq"],
    *[".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".gz", ".bz2", ".xz", ".zip"],
    *[".jsonl", ".ndjson", ".arrow", ".feather"],
}
_PACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip,
    b"\xfd7zXZ": lzma,
    **{b"BZh%d1AY" % level: bz2 for level in range(1, 10)},
}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MOST_NESTING = 2

MAX_COLUMNS = 20_000
MAX_CELL_BYTES = 1_000_000
MAX_LINE_BYTES = 16_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 100_000_000
# An empty cell inside a sheet's rectangle takes some 50 bytes, so few values may not span many.
MAX_SHEET_SPARSITY = 20
FREE_SHEET_CELLS = 10_000_000
MAX_UNPACKED_BYTES = 200_000_000_000
# Real exports pack 5 to 50 times. Below the free allowance, any ratio is harmless.
MAX_PACKING_RATIO = 500
FREE_UNPACKED_BYTES = 100_000_000

_HEAD_BYTES = 32_000_000
# Each longer list that was tried misreads Western files with few accents.
# Without "ascii", most plain files are called cp1252, and would be copied for nothing.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252", "cp932", "gb18030", "cp949"]


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # As the user knows it
    temporary: bool = False

    def starts_with(self, *signatures: bytes) -> bool:
        with self.path.open("rb") as stream:
            return stream.read(8).startswith(signatures)


@dataclass(frozen=True)
class TextFile:
    """UTF-8 text on disk, whose lines end in a line feed."""

    path: Path
    name: str  # As the user knows it
    temporary: bool
    unit: str = "line"  # What the user would look for: a sheet has rows

    def read(self, start: int, end: int) -> bytes:
        try:
            with self.path.open("rb") as file:
                file.seek(start)
                return file.read(end - start)
        except OSError as error:
            raise FileError(
                f"{self.name} cannot be read: {error.strerror}. "
                f"With {mention('scheduler')}, every worker needs the file at the same path."
            ) from None

    def lines_before(self, offset: int) -> int:
        starts = range(0, offset, BLOCK_BYTES)
        return sum(self.read(at, min(at + BLOCK_BYTES, offset)).count(b"\n") for at in starts)

    def place(self, line: int) -> str:
        return f"{self.unit} {line} of {self.name}"

    def decode(self, data: bytes, lines_before: int = 0) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            line = lines_before + data.count(b"\n", 0, error.start) + 1
            raise FileError(
                f"The text on {self.place(line)} is not UTF-8. "
                f"Name the file's encoding, for example {mention(encoding='cp1252')}."
            ) from None


class TempFolder:
    """Free paths in a private folder, which goes with `stack`."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self._numbers = count()

    @cached_property
    def _folder(self) -> Path:
        try:
            return Path(self.stack.enter_context(TemporaryDirectory(prefix="covey-")))
        except OSError as error:
            raise no_room("Covey's working files", error.strerror) from None

    def path(self) -> Path:
        return self._folder / str(next(self._numbers))


def no_room(name: str, cause: str | None) -> FileError:
    return FileError(
        f"The temporary folder cannot hold {name}: {cause}. "
        "Make room there, or name another in TMPDIR."
    )


def check_room(name: str, error: Exception) -> None:
    """Raise if an error in opening a file came from writing its temporary copy."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        raise no_room(name, error.strerror) from None


@contextmanager
def unchanged(paths: Sequence[Path], may_change: Callable[[File], object]) -> Iterator[None]:
    """Raise at the end if a file has changed. That is then the cause of any other fault, too."""
    before = {path: _version(path) for path in paths if path.is_file()}

    def check() -> None:
        for path, version in before.items():
            now = _version(path)
            if now != version and not (now and may_change(File(path, path.name))):
                raise FileError(
                    f"{path.name} changed while it was being read. "
                    "Wait until it is complete, or read a copy."
                ) from None

    try:
        yield
    except Exception:
        check()
        raise
    check()


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def find_paths(sources: Sequence[str | PathLike[str]]) -> list[Path]:
    """Return every file that the sources name, once each."""
    paths = [path for source in sources for path in _expand(source)]
    return list({path.resolve(): path for path in paths}.values())


def plain_files(path: Path, scratch: TempFolder) -> Iterator[File]:
    """Yield the file, or the files that it holds if it is packed."""
    if str(path) == "-":
        file = _spool(sys.stdin.buffer, "standard input", scratch)
    elif path.is_file():
        file = File(path.resolve(), path.name)
    else:
        with path.open("rb") as pipe:
            file = _spool(pipe, path.name, scratch)
    yield from _unpack(file, scratch, file.path.stat().st_size, depth=0)


def _expand(source: str | PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_dir():
        # Subfolders count only where there is nothing else, as in a partitioned data set.
        for found in (path.iterdir(), path.rglob("*")):
            if files := [at for at in found if at.is_file() and _is_data(at.relative_to(path))]:
                return sorted(files)
        raise FileError(f"The folder {path} holds no CSV, Excel or Parquet file. Name a file.")
    if str(path) == "-" or path.exists():
        return [path]
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (may be absolute)
    if files := sorted(match for match in matches if match.is_file()):
        return files
    raise FileError(f"The file {source} does not exist. Check the name and the folder.")


def _is_data(path: PurePath) -> bool:
    hidden = any(part.startswith((".", "~$", "__MACOSX", "_temporary")) for part in path.parts)
    is_about = path.stem.lower() in ("readme", "license", "licence")
    return path.suffix.lower() in _DATA_SUFFIXES and not hidden and not is_about


def _spool(stream: IO[bytes], name: str, scratch: TempFolder) -> File:
    file = File(scratch.path(), name, temporary=True)
    with file.path.open("wb") as target:
        shutil.copyfileobj(stream, target)
    return file


def _unpack(file: File, scratch: TempFolder, packed_size: int, depth: int) -> Iterator[File]:
    try:
        inner = _contents(file, scratch, _allowance(packed_size))
    except _DAMAGE as error:
        check_room(file.name, error)
        raise FileError(f"{file.name} cannot be read: {error}. Export or copy it again.") from None
    if inner is None:
        yield file
    elif depth == _MOST_NESTING:
        raise FileError(f"{file.name} is an archive inside archives. Unpack it first.")
    else:
        for member in inner:
            yield from _unpack(member, scratch, packed_size // len(inner), depth + 1)


def _contents(file: File, scratch: TempFolder, allowance: int) -> list[File] | None:
    """Return the files in an archive. None for anything else, a workbook included."""
    for signature, packer in _PACKERS.items():
        if file.starts_with(signature):
            with packer.open(file.path) as stream:
                return [_extract(stream, file.name, scratch, allowance)]
    if not file.starts_with(b"PK\x03\x04", b"PK\x05\x06"):
        return None
    with zipfile.ZipFile(file.path) as archive:
        names = archive.namelist()
        is_workbook = "[Content_Types].xml" in names or "content.xml" in names
        limit = min(allowance, MAX_WORKBOOK_BYTES) if is_workbook else allowance
        _check_size(file.name, sum(member.file_size for member in archive.infolist()), limit)
        if is_workbook:
            return None
        members = sorted(name for name in names if _is_data(PurePath(name)))
        if not members:
            raise FileError(f"{file.name} holds no CSV, Excel or Parquet file. Name another file.")
        return [
            _extract(archive.open(member), f"{member} in {file.name}", scratch, allowance)
            for member in members
        ]


def _extract(
    stream: IO[bytes] | io.BufferedIOBase, name: str, scratch: TempFolder, limit: int
) -> File:
    announce(f"Unpacking {name}")
    file = File(scratch.path(), name, temporary=True)
    with stream, file.path.open("wb") as target:
        while data := stream.read(BLOCK_BYTES):
            target.write(data)
            _check_size(name, target.tell(), limit)
    return file


def _allowance(packed_size: int) -> int:
    by_ratio = max(FREE_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_size)
    return min(by_ratio, MAX_UNPACKED_BYTES)


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise FileError(
            f"{name} unpacks to over {limit // 1_000_000:,} MB, the limit for a file of its size. "
            "If it is real data, unpack it yourself or export it as CSV."
        )


def as_utf8(
    file: TextFile, encoding: str | None, saved: str | None, scratch: Path
) -> tuple[TextFile, Decision | None]:
    """Return the file, or a UTF-8 copy at `scratch`, and the guess at its encoding, if any."""
    head = file.read(0, _HEAD_BYTES)
    if not head:
        raise FileError(f"{file.name} is empty. Export it again.")
    found = (
        encoding
        or chardet.detect(head, max_bytes=len(head), include_encodings=_ENCODINGS)["encoding"]
    )
    if saved and not encoding and not _is_unicode(file, found) and _decodes(file, saved):
        encoding = found = saved
    if found is None:
        raise FileError(
            f"{file.name} is not text, Excel or Parquet. If it is text, name its "
            f"{mention('encoding')}."
        )
    codec = codecs.lookup(found).name.replace("ascii", "utf-8")
    if codec.startswith("utf-8") and not re.search(rb"\r[^\n]", head[:1_000_000]):
        return file, None
    _rewrite(file, codec, scratch)
    guessed = encoding is None and not codec.startswith("utf")
    guess = _describe_guess(file.name, codec, head) if guessed else None
    return replace(file, path=scratch, temporary=True), guess


def _is_unicode(file: TextFile, detected: str | None) -> bool:
    """Return whether the whole file is UTF-8 or UTF-16. Any other encoding is only a guess."""
    codec = (detected or "").lower().replace("ascii", "utf-8")
    return codec.startswith("utf") and _decodes(file, codec)


def _decodes(file: TextFile, codec: str) -> bool:
    try:
        with file.path.open(encoding=codec) as source:
            while source.read(BLOCK_BYTES):
                pass
    except UnicodeError:
        return False
    return True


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
            f"{file.name} is not {codec} text. Name its encoding with {mention('encoding')}, "
            "or save it as UTF-8."
        ) from None


def _describe_guess(name: str, codec: str, head: bytes) -> Decision:
    """Return the decision for a guessed encoding. Reports are shared, so it quotes no cell."""
    text = head.decode(codec, errors="ignore")
    unusual = dict.fromkeys(match[0] for match in islice(re.finditer(r"[^\x00-\x7f]", text), 200))
    sample = quoted(" ".join(sorted(list(unusual)[:8])))
    return Decision(
        f"Read {name} as {codec}", f"a guess, under which it has {sample}", mention("encoding")
    )
