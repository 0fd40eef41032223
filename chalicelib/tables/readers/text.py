"""Bytes to text."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from chalicelib.model.errors import Invalid
from chalicelib.tables import limits
from chalicelib.tables.cells import Reading

# Left to choose among all, chardet takes upper-case cp1251 for KOI8-R or for Arabic.
_CANDIDATES = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp850", "cp866", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1257"),
    *("gb18030", "big5hkscs", "cp932", "cp949"),
)
_SAMPLE_BYTES = 64 * 1024
_ASCII_CELLS = re.compile(rb'(\A<\?xml[^>]*>)|(?<=[,;|"<>\t\n])[\t-~]*[,;|"<>\t\n]')
_WIDER = {"gb2312": "gb18030", "gbk": "gb18030", "utf-8-sig": "utf-8", "ascii": "utf-8"}


def detect(sample: bytes) -> str:
    import chardet

    candidates = None if sample.startswith(b"<?xml") else _CANDIDATES  # A declaration may name any encoding.
    found = chardet.detect(sample, include_encodings=candidates, compat_names=False, max_bytes=_SAMPLE_BYTES)
    return _usual_name(found["encoding"] or "utf-8")


def as_utf8(path: Path, reading: Reading) -> Path:
    """The file itself if it is UTF-8, which its reader then checks, or else a copy that is."""
    given = reading.source.encoding
    encoding = reading.source.encoding = _usual_name(given) if given else detect(_sample(path))
    if encoding == "utf-8":
        return path
    copy = reading.new_file()
    with copy.open("wb") as file:
        for block in decoded(path, encoding):
            file.write(block.encode(errors="replace"))
            reading.stop.check()
    return copy


def decoded(path: Path, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    with path.open("rb") as file:
        try:
            while block := file.read(limits.MB // 4):
                yield decoder.decode(block)
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            unread = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else 0
            line = line_at(path, file.tell() - unread)
            raise Invalid(f"Line {line} is not {encoding} text; name the file's encoding in source.encoding") from error


def line_at(path: Path, offset: int) -> int:
    with path.open("rb") as file:
        return 1 + sum(file.read(min(limits.MB, offset - at)).count(b"\n") for at in range(0, offset, limits.MB))


def check_utf8(path: Path) -> None:
    """After a reader has failed: if the cause is a byte that is not UTF-8, say where it is."""
    for _ in decoded(path, "utf-8"):
        pass


def _sample(path: Path) -> bytes:
    """The file less its cells of plain ASCII, which say nothing and would outweigh the few that do."""
    sample = b""
    with path.open("rb") as file:
        while len(sample) <= _SAMPLE_BYTES and (block := file.read(_SAMPLE_BYTES)):
            if not (sample and sample[-1:].isascii() and block.isascii()):
                sample += _ASCII_CELLS.sub(rb"\1", block)
    return sample


def _usual_name(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return _WIDER.get(name, name)
