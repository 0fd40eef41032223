"""JSON and JSON Lines. Values stay as the bytes that were written, since any parser would round their digits."""

import codecs
import mmap
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Raw

from chalicelib.model.errors import Invalid
from chalicelib.tables import limits, sql
from chalicelib.tables.cells import Column, Reading, Table
from chalicelib.tables.readers import json_paths, layout, text
from chalicelib.tables.readers.json_paths import Group, Object, items, members, opener
from chalicelib.tables.readers.json_tokens import NULL, Tokens, minified
from chalicelib.tables.spool import Faults, Spool

_BATCH = 1000
_ARRAY = re.compile(rb"\s*\[")
_PICKED = "\0"  # Before the key of a value that was picked by its path.
_objects = msgspec.json.Decoder(list[Object]).decode
_value = msgspec.json.Decoder(Raw).decode


def read(path: Path, reading: Reading) -> Table:
    with path.open("rb") as file:
        # Not closed by hand: the values point into it, and it goes with the last of them.
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
        try:
            with Faults(reading) as faults:
                if _is_lines(data, start) or reading.profile.source.format == "jsonl":
                    reading.source.format = "jsonl"
                    file.seek(start)
                    groups = _lines(file, reading, faults)
                else:
                    reading.source.format = "json"
                    if array := _ARRAY.match(data, start):  # Checked as it is cut into items, with no pass of its own.
                        start = array.end() - 1
                        root = Raw(memoryview(data)[start:])
                    else:
                        root = _value(memoryview(data)[start:])
                    groups = json_paths.records(root, reading.source)
                return _load(groups, reading, faults)
        except RecursionError as error:
            raise limits.too_deep() from error
        except (msgspec.DecodeError, UnicodeDecodeError, sql.BadInput) as error:
            text.check_utf8(path)
            if isinstance(error, sql.BadInput):
                raise limits.long_row("A record") from error
            raise Invalid(f"The file is not valid JSON: {_explain(error, path, data, start)}") from error


def _explain(error: Exception, path: Path, data: mmap.mmap, start: int) -> str:
    found = re.search(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)", str(error))
    if not found:
        return "it ends too soon, and may be cut short" if "truncated" in str(error) else str(error)
    at = start + int(found[2])
    near = data[max(at - 20, 0) : at + 20].decode(errors="ignore")
    return f"{found[1]} on line {text.line_at(path, at)}, near {near!r}"


def _is_lines(data: mmap.mmap, start: int) -> bool:
    first = re.compile(rb"\s*+([^\r\n]++)\s++\S").match(data, start, limits.ROW_BYTES)
    try:
        return bool(first and _value(first[1]))
    except msgspec.DecodeError:
        return False


def _lines(file: IO[bytes], reading: Reading, faults: Faults) -> Iterator[Group]:
    """A record's row is its line, so a blank or broken line holds its place with a null."""
    number = 0
    while block := file.readlines(limits.MB // 4):
        values = []
        for line in b"".join(block).splitlines():
            number += 1
            try:
                values.append(_value(line) if line.strip() else NULL)
            except msgspec.DecodeError as error:
                fault = f"line {number} is not valid JSON ({error})"
                if reading.source.record_path:
                    raise Invalid(f"The file's {fault}") from error
                faults.add(number, line, "syntax", fault)
                values.append(Raw(b"{}"))
        if reading.source.record_path:
            yield from json_paths.walk(
                Raw(b"[" + b",".join(values) + b"]"), json_paths.steps(reading.source.record_path), ()
            )
        else:
            yield Group((), values)


def _batches(groups: Iterable[Group]) -> Iterator[Group]:
    for parents, values in groups:
        for start in range(0, len(values), _BATCH):
            yield Group(parents, values[start : start + _BATCH])


def _load(groups: Iterable[Group], reading: Reading, faults: Faults) -> Table:
    paths = [name for name in dict.fromkeys(reading.wanted) if "/" in name]
    blanks: list[int] = []
    row = 0
    batches = _batches(groups)
    grid = None
    with Tokens(reading) as tokens:
        for parents, values in batches:
            if row == len(blanks) and opener(values[0]) == "[":
                grid = Group(parents, values)
                break
            array = b"[%b]" % b",".join(values)
            if paths or not tokens.add_familiar(array):
                records = _records(array, values, row, blanks, faults)
                for path, record in product(paths, records):
                    record[_PICKED + path] = record.get(path) or json_paths.pick(record, parents, path) or NULL
                tokens.add_objects(records)
            row += len(values)
    if grid:
        return _load_grid(grid.values, batches, json_paths.labels(grid.parents, len(items(grid.values[0]))), reading)
    columns = tokens.columns()
    for column in columns:
        column.hidden, column.label = column.label.startswith(_PICKED), column.label.removeprefix(_PICKED).strip()
    if blanks:
        reading.db.execute("DELETE FROM cells WHERE rowid IN (SELECT unnest(?))", [blanks])
    return Table(columns, keyed=True)


def _records(array: bytes, values: list[Raw], row: int, blanks: list[int], faults: Faults) -> list[Object]:
    try:
        return _objects(array)
    except msgspec.ValidationError:
        among_objects = any(opener(value) == "{" for value in values)
    records = []
    for n, value in enumerate(values, row):
        if opener(value) == "n":
            blanks.append(n)
        elif among_objects and opener(value) != "{":
            fault = "the record is not a JSON object, as the others are (see source.recordPath)"
            faults.add(n + 1, bytes(value), "syntax", fault)
        records.append(
            members(value) if opener(value) == "{" else {} if among_objects or value == NULL else {"value": value}
        )
    return records


def _load_grid(first: list[Raw], rest: Iterator[Group], labels: list[str], reading: Reading) -> Table:
    """An array of arrays is a sheet, unless `labels` already name its columns."""

    def rows(values: list[Raw]) -> list[list[str]]:
        return [[_cell(cell) for cell in (items(value) if opener(value) == "[" else [value])] for value in values]

    head = rows(first)
    labels = labels if reading.source.header is None else []
    found = layout.Layout([], 0, []) if labels else layout.find(head[: layout.rows_needed(reading)], reading)
    width = max(map(len, head))
    with Spool(reading) as spool:
        spool.add(head[found.start :], width)
        for group in rest:
            block = rows(group.values)
            spool.add(block, width := max(width, *map(len, block)))
    if labels:
        return Table([Column(label) for label in (labels + [""] * width)[:width]])
    return layout.table(found, width, reading)


def _cell(value: Raw) -> str:
    if opener(value) == '"':
        return msgspec.json.decode(value, type=str)
    return "" if opener(value) == "n" else minified(value).decode()
