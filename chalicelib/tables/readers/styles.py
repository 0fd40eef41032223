"""What calamine does not tell: zeros that only a number format shows, formulas with no result, and merges.

It tells the merges of xlsx only by a second pass over the sheet, which here runs beside its first.
"""

import io
import posixpath
import re
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any

from lxml import etree

from chalicelib.tables import limits
from chalicelib.tables.readers.headers import Merge

Pad = Callable[[str], str]
Zeros = dict[int, list[tuple[int, Pad]]]  # By row, then column; both from 0.

DAMAGE = (
    etree.XMLSyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    LookupError,
    ValueError,
    EOFError,
    OSError,
)

_BUILT_IN = {2: "0.00", 4: "#,##0.00", 39: "#,##0.00", 40: "#,##0.00", 43: "#,##0.00"}
_UNUSUAL = re.compile(rb""" s=(?:'|(?<!\d" s=)")""")
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")
_UNCALCULATED = re.compile(rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_SAFE = {"resolve_entities": False, "no_network": True}


@dataclass
class Looks:
    zeros: Zeros = field(default_factory=lambda: defaultdict(list))
    merges: list[Merge] = field(default_factory=list)
    uncalculated: list[tuple[int, int]] = field(default_factory=list)  # Formulas whose writer left no result.


def read(path: Path, kind: str, sheet: str) -> Looks:
    looks = Looks()
    if kind == "xls":
        _read_xls(path, sheet, looks)
        return looks
    with zipfile.ZipFile(path) as archive:
        parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        if kind != "xlsb" or "xl/styles.bin" in parts:
            {"xlsx": _read_xlsx, "xlsb": _read_xlsb, "ods": _read_ods}[kind](
                lambda part: archive.open(parts[part.lower()]), sheet, looks
            )
    return looks


def _kept_literal(found: re.Match[str]) -> str:
    text = found[1] or found[2] or ""
    return text if not text.strip("0-. ") else ""


@cache
def _padding(number_format: str) -> Pad | None:
    """How a format adds zeros, if it does. It never takes a digit away."""
    # Units and currency signs are not part of the value; literal zeros and dashes are.
    shape = re.sub(r'"([^"]*)"|\\(.)', _kept_literal, re.sub(r"\[[^\]]*\]|[_*].", "", number_format.partition(";")[0]))
    shape = shape.strip(" $€£¥₽")
    if re.fullmatch(r"0+([- ]0+)+|0+(\.0+){2,}", shape):  # A code, such as 00000-0000.
        size, mask = shape.count("0"), shape.replace("0", "{}")
        return lambda text: mask.format(*text.zfill(size)) if text.isdecimal() and len(text) <= size else text
    found = re.fullmatch(r"[#, ]*(0+)(?:\.(0*)#*)?", shape)
    if not found or (len(found[1]) < 2 and not found[2]):
        return None
    before, after = len(found[1]), len(found[2] or "")

    def pad(text: str) -> str:
        whole, _, fraction = text.partition(".")
        fraction = fraction.ljust(after, "0")
        return whole.zfill(before + whole.startswith("-")) + ("." + fraction if fraction else "")

    return pad


def _pads(formats: dict[int, str], styles: list[int]) -> dict[int, Pad]:
    pads = (_padding((_BUILT_IN | formats).get(number, "")) for number in styles)
    return {style: pad for style, pad in enumerate(pads) if pad}


Open = Callable[[str], IO[bytes]]


def _tree(open_part: Open, part: str) -> Any:
    with open_part(part) as stream:
        return etree.parse(stream, etree.XMLParser(**_SAFE))


def _sheet_part(open_part: Open, workbook: str, link: str) -> str:
    links = _tree(open_part, f"xl/_rels/{workbook}.rels").getroot()
    return str(posixpath.normpath(posixpath.join("xl", {e.get("Id"): e.get("Target") for e in links}[link]))).lstrip(
        "/"
    )


def _read_xlsx(open_part: Open, sheet: str, looks: Looks) -> None:
    try:
        styles = _tree(open_part, "xl/styles.xml")
    except KeyError:
        styles = etree.Element("none")
    formats = {int(e.get("numFmtId", 0)): e.get("formatCode", "") for e in styles.iterfind("{*}numFmts/{*}numFmt")}
    pads = _pads(formats, [int(e.get("numFmtId", 0)) for e in styles.iterfind("{*}cellXfs/{*}xf")])
    workbook = _tree(open_part, "xl/workbook.xml")
    entry = {e.get("name"): e for e in workbook.iter("{*}sheet")}[sheet]
    part = _sheet_part(open_part, "workbook.xml", {key.rpartition("}")[2]: link for key, link in entry.items()}["id"])
    # Excel's own spelling of a cell is found ten times faster than a parser would. Any other goes to the parser.
    usual = re.compile(rb'<c r="([A-Z]+)(\d+)" s="(%b)"' % b"|".join(b"%d" % style for style in pads))
    for block in _whole_rows(open_part, part):
        for left, top, right, bottom in _MERGED.findall(block) if b"mergeCell" in block else ():
            looks.merges.append(((int(top) - 1, _column(left)), (int(bottom) - 1, _column(right))))
        for letters, row in _UNCALCULATED.findall(block) if b"</f>" in block else ():
            looks.uncalculated.append((int(row) - 1, _column(letters)))
        if pads and (
            block.count(b"<c r=") != block.count(b"<c ") or _UNUSUAL.search(block) or b":c " in block or b"<c>" in block
        ):
            looks.zeros.clear()
            _parse_xlsx_sheet(open_part, part, pads, looks)
            pads = {}
        for letters, row, style in usual.findall(block) if pads else ():
            looks.zeros[int(row) - 1].append((_column(letters), pads[int(style)]))


def _whole_rows(open_part: Open, part: str) -> Iterator[bytes]:
    rest = b""
    with open_part(part) as stream:
        while block := stream.read(4 * limits.MB):
            whole, end, after = block.rpartition(b"row>")
            yield rest + whole + end if end else b""
            rest = after if end else rest + after
    yield rest


@cache
def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**n for n, letter in enumerate(reversed(letters))) - 1


def _parse_xlsx_sheet(open_part: Open, part: str, pads: dict[int, Pad], looks: Looks) -> None:
    row = -1
    with open_part(part) as stream:
        for _, element in etree.iterparse(stream, tag="{*}row", **_SAFE):
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element:
                column = _column(cell.get("r").rstrip("0123456789").encode()) if cell.get("r") else column + 1
                if pad := pads.get(int(cell.get("s", 0))):
                    looks.zeros[row].append((column, pad))
            element.clear()


def _binary_records(open_part: Open, part: str) -> Iterator[tuple[int, bytes]]:
    with open_part(part) as stream:

        def number() -> int:
            value = shift = 0
            while byte := stream.read(1):
                value, shift = value | (byte[0] & 0x7F) << shift, shift + 7
                if byte[0] < 0x80 or shift == 28:
                    return value
            return -1

        while (kind := number()) >= 0:
            yield kind, stream.read(max(number(), 0))


def _wide_text(record: bytes, at: int) -> tuple[str, int]:
    end = at + 4 + 2 * struct.unpack_from("<I", record, at)[0]
    return record[at + 4 : end].decode("utf-16-le", "replace"), end


def _read_xlsb(open_part: Open, sheet: str, looks: Looks) -> None:
    """The record numbers are those of Microsoft's [MS-XLSB]."""
    row_header, numbers, number_format, style, sheet_entry, cell_styles = 0, (2, 5, 9), 44, 47, 156, 617
    formats: dict[int, str] = {}
    styles: list[int] = []
    for kind, record in _binary_records(open_part, "xl/styles.bin"):
        if kind == number_format:
            formats[struct.unpack_from("<H", record)[0]] = _wide_text(record, 2)[0]
        elif kind == cell_styles:
            styles.clear()  # Those so far were named styles.
        elif kind == style:
            styles.append(struct.unpack_from("<H", record, 2)[0])
    if not (pads := _pads(formats, styles)):
        return
    links = {}
    for kind, record in _binary_records(open_part, "xl/workbook.bin"):
        if kind == sheet_entry:
            link, end = _wide_text(record, 8)
            links[_wide_text(record, end)[0]] = link
    row = 0
    for kind, record in _binary_records(open_part, _sheet_part(open_part, "workbook.bin", links[sheet])):
        if kind == row_header:
            (row,) = struct.unpack_from("<I", record)
        elif kind in numbers and (pad := pads.get(struct.unpack_from("<I", record, 4)[0] & 0xFFFFFF)):
            looks.zeros[row].append((struct.unpack_from("<I", record)[0], pad))


def _read_xls(path: Path, sheet: str, looks: Looks) -> None:
    import xlrd

    try:
        with xlrd.open_workbook(
            path, io.StringIO(), formatting_info=True, on_demand=True, ragged_rows=True, ignore_workbook_corruption=True
        ) as book:
            formats = {number: found.format_str or "" for number, found in book.format_map.items()}
            if pads := _pads(formats, [style.format_key for style in book.xf_list]):
                cells = book.sheet_by_name(sheet)
                for row in range(cells.nrows):
                    for column, cell in enumerate(cells.row(row)):
                        if cell.ctype == xlrd.XL_CELL_NUMBER and (pad := pads.get(cell.xf_index)):
                            looks.zeros[row].append((column, pad))
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, AssertionError) as error:
        raise ValueError(str(error)) from error


def _read_ods(open_part: Open, sheet: str, looks: Looks) -> None:
    """A cell of ods carries the text that it shows, so its zeros are read from there."""
    table, office = (
        "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}",
        "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}",
    )
    row = 0
    with open_part("content.xml") as stream:
        for _, element in etree.iterparse(stream, tag=f"{table}table-row", **_SAFE):
            if next((e.get(f"{table}name") for e in element.iterancestors(f"{table}table")), None) == sheet:
                column, rows = 0, int(element.get(f"{table}number-rows-repeated", 1))
                for cell in element:
                    columns = int(cell.get(f"{table}number-columns-repeated", 1))
                    down, across = (int(cell.get(f"{table}number-{way}-spanned", 1)) for way in ("rows", "columns"))
                    if down * across > 1:
                        looks.merges.append(((row, column), (row + down - 1, column + across - 1)))
                    if cell.get(f"{office}value-type") == "float" and (
                        pad := _as_shown("".join(cell.itertext()), cell.get(f"{office}value", ""))
                    ):
                        limits.check_columns(column + columns)
                        padded = [(n, pad) for n in range(column, column + columns)]
                        for n in range(row, min(row + rows, 2**20)):
                            looks.zeros[n] += padded
                    column += columns
                row += rows
            element.clear()


def _as_shown(shown: str, value: str) -> Pad | None:
    shown, value = re.sub(r"^\D+|[^\d%]+$", "", shown), value.lstrip("-")
    if shown == value:
        return None
    whole = value.partition(".")[0]
    grouped = r"[., \xa0\u202f']?".join(whole)
    if whole.isdecimal() and (found := re.fullmatch(rf"{grouped}[.,](\d+)", shown)):
        return _padding("0." + "0" * len(found[1]))
    is_code = re.fullmatch(r"0\d[\d., -]*|\d+(-\d+)+", shown)
    return _padding(re.sub(r"\d", "0", shown.replace(",", "."))) if is_code else None
