"""Bytes to text."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from chalicelib.model.errors import Invalid
from chalicelib.tables import limits
from chalicelib.tables.cells import Reading

_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp866", "gb18030", "cp932", "cp949"),
)
_SAMPLE_BYTES = 100_000
_DECLARED = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.-]+)""")
_WIDER = {"gb2312": "gb18030", "gbk": "gb18030", "utf-8-sig": "utf-8", "ascii": "utf-8"}


def detect(sample: bytes) -> str:
    # Nearly every file is UTF-8, and loading chardet's models would take a fifth of a small file's time.
    if b"\0" not in sample and "\ufffd" not in codecs.utf_8_decode(sample, "replace")[0]:
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_CANDIDATES, compat_names=False)["encoding"]
    if found is None and sample.count(0) * 20 > len(sample):
        raise Invalid("The file is binary, and in none of the formats that can be read")
    return _usual_name(found or "utf-8")


def as_utf8(path: Path, reading: Reading) -> Path:
    """The file itself if it is UTF-8, which its reader then checks, or else a copy that is."""
    encoding = reading.source.encoding = _encoding(path, reading.source.encoding)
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
    line = 1
    with path.open("rb") as file:
        try:
            while block := file.read(limits.MB // 4):
                yield decoder.decode(block)
                line += block.count(b"\n")
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
            raise Invalid(f"Line {line} is not {encoding} text; name the file's encoding in source.encoding") from error


def check_utf8(path: Path) -> None:
    """After a reader has failed: if the cause is a byte that is not UTF-8, say where it is."""
    for _ in decoded(path, "utf-8"):
        pass


def _encoding(path: Path, given: str | None) -> str:
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
        if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-8" if head.startswith(codecs.BOM_UTF8) else detect(head)
        if given:
            return _usual_name(given)
        if b"\0" in head[:1000]:
            return detect(head)
        # Plain ASCII says nothing of the encoding, and may go on for a million rows.
        sample = head
        while sample.isascii() and (block := file.read(_SAMPLE_BYTES)):
            sample = sample[-200:] + block
        sample += file.read(_SAMPLE_BYTES)
    found = detect(
        b"\n".join(line for line in sample.splitlines() if not line.isascii()) + b"\n" * (len(sample) < _SAMPLE_BYTES)
    )
    if found != "utf-8" and (declared := _DECLARED.match(head)):
        try:
            b"a".decode(declared[1].decode(), "ignore")
        except (LookupError, ValueError):
            return found
        return found if declared[1].lower().startswith(b"utf") else _usual_name(declared[1].decode())
    return found


def _usual_name(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    return _WIDER.get(name, name)
