"""JSON and JSON Lines. Values stay as the bytes that were written, since any parser would round their digits."""

import codecs
import mmap
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice, repeat
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Raw

from chalicelib.model.errors import Invalid
from chalicelib.model.schema import FieldType
from chalicelib.tables import limits, sql
from chalicelib.tables.cells import Column, Reading, Spool, Table, create_cells
from chalicelib.tables.readers import json_paths, layout, text
from chalicelib.tables.readers.json_paths import Group, Object, items, members, opener

_BATCH = 1000
_SEPARATOR = b"\x1f"  # JSON cannot hold it unescaped.
_NULL = Raw(b"null")
_TYPES: dict[str, FieldType] = {'"': "string", "{": "object", "[": "array", "t": "boolean", "f": "boolean"}
_objects = msgspec.json.Decoder(list[Object]).decode
_value = msgspec.json.Decoder(Raw).decode


def read(path: Path, reading: Reading) -> Table:
    with path.open("rb") as file:
        # Not closed by hand: the values point into it, and it goes with the last of them.
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
        try:
            with Spool(reading) as faults:
                if _is_lines(data, start) or reading.profile.source.format == "jsonl":
                    reading.source.format = "jsonl"
                    file.seek(start)
                    groups = _lines(file, reading, faults)
                else:
                    reading.source.format = "json"
                    root = _value(memoryview(data)[start:])
                    groups = json_paths.records(root, reading.source)
                table = _load(groups, reading, faults)
                faults.load_faults()
                return table
        except RecursionError as error:
            raise limits.too_deep() from error
        except (msgspec.DecodeError, UnicodeDecodeError, sql.BadInput) as error:
            text.check_utf8(path)
            if isinstance(error, sql.BadInput):
                raise limits.long_row("A record") from error
            raise Invalid(f"The file is not valid JSON: {_explain(error, data, start)}") from error


def _explain(error: Exception, data: mmap.mmap, start: int) -> str:
    found = re.search(r"(?:JSON is malformed: )?(.*) \(byte (\d+)\)", str(error))
    if not found:
        return "it ends too soon, and may be cut short" if "truncated" in str(error) else str(error)
    at = start + int(found[2])
    line = 1 + sum(data[n : min(at, n + limits.MB)].count(b"\n") for n in range(0, at, limits.MB))
    return f"{found[1]} on line {line}, near {data[max(at - 20, 0) : at + 20].decode(errors='ignore')!r}"


def _is_lines(data: mmap.mmap, start: int) -> bool:
    first = re.compile(rb"\s*+([^\r\n]++)\s++\S").match(data, start, limits.ROW_BYTES)
    try:
        return bool(first and _value(first[1]))
    except msgspec.DecodeError:
        return False


def _lines(file: IO[bytes], reading: Reading, faults: Spool) -> Iterator[Group]:
    """A record's row is its line, so a blank or broken line holds its place with a null."""
    number = 0
    while block := file.readlines(limits.MB // 4):
        values = []
        for line in b"".join(block).splitlines():
            number += 1
            try:
                values.append(_value(line) if line.strip() else _NULL)
            except msgspec.DecodeError as error:
                fault = f"line {number} is not valid JSON ({error})"
                if reading.source.record_path:
                    raise Invalid(f"The file's {fault}") from error
                faults.add([[number, line[:1000].decode(errors="ignore"), "syntax", fault]])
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


def _load(groups: Iterable[Group], reading: Reading, faults: Spool) -> Table:
    paths = [name for name in dict.fromkeys(reading.wanted) if "/" in name]
    keys: dict[str, None] = {}
    blanks: list[int] = []
    row = 0
    spooled = reading.new_file()
    batches = _batches(groups)
    with spooled.open("wb") as file:
        for parents, values in batches:
            if row == len(blanks) and opener(values[0]) == "[":
                return _load_grid(values, batches, reading)
            reading.stop.check()
            records = _records(values, row, blanks, faults)
            if not keys.keys() >= set().union(*records):
                keys |= {key: None for record in records for key in record}
                limits.check_columns(len(keys))
            order = ["\0", *(f"\0{path}" for path in paths), *keys]  # The first keeps a line from being empty.
            for path in paths:
                for record in records:
                    record[f"\0{path}"] = record.get(path) or json_paths.pick(record, parents, path) or _NULL
            file.write(_tokens(records, order))
            row += len(records)
    columns = [Column(path, hidden=True) for path in paths] + [Column(key.strip()) for key in keys]
    _create(spooled, columns, reading)
    if blanks:
        reading.db.execute("DELETE FROM cells WHERE rowid IN (SELECT unnest(?))", [blanks])
    return Table(columns, keyed=True)


def _records(values: list[Raw], row: int, blanks: list[int], faults: Spool) -> list[Object]:
    try:
        return _objects(b"[" + b",".join(values) + b"]")
    except msgspec.ValidationError:
        among_objects = any(opener(value) == "{" for value in values)
    records = []
    for n, value in enumerate(values, row):
        if opener(value) == "n":
            blanks.append(n)
        elif among_objects and opener(value) != "{":
            fault = "the record is not a JSON object, as the others are (see source.recordPath)"
            faults.add([[n + 1, bytes(value)[:1000].decode(errors="ignore"), "syntax", fault]])
        records.append(
            members(value) if opener(value) == "{" else {} if among_objects or value == _NULL else {"value": value}
        )
    return records


def _tokens(records: list[Object], keys: list[str]) -> bytes:
    nulls = repeat(_NULL)
    block = b"\n".join([_SEPARATOR.join(map(record.get, keys, nulls)) for record in records]) + b"\n"  # type: ignore[arg-type]
    if (b"{" in block and _SEPARATOR + b"{" in block) or (b"[" in block and _SEPARATOR + b"[" in block):
        lines = (_SEPARATOR.join([_minified(record.get(key, _NULL)) for key in keys]) for record in records)
        return b"\n".join(lines) + b"\n"
    return block


def _minified(value: Raw) -> bytes:
    token = bytes(value)
    if token[0] not in b"[{":
        return token
    if token.count(b"[") + token.count(b"{") > limits.NESTING:
        brackets = re.sub(rb'"(?:[^"\\]++|\\.)*+"|[^][{}"]+', b"", token)
        if max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)) > limits.NESTING:
            raise limits.too_deep()
    return msgspec.json.format(token, indent=-1)


def _create(spooled: Path, columns: list[Column], reading: Reading) -> None:
    tokens = [f"t{n + 1}" for n in range(len(columns))]
    declared = ", ".join(f"{name}: 'VARCHAR'" for name in ["t0", *tokens])
    relation = f"""read_csv({sql.literal(spooled)}, auto_detect = false, header = false, columns = {{{declared}}},
        delim = {sql.quote(_SEPARATOR.decode())}, quote = '', escape = '', nullstr = 'null', null_padding = true,
        compression = 'none', hive_partitioning = false,
        max_line_size = {limits.ROW_BYTES}, buffer_size = {2 * limits.ROW_BYTES})"""
    # Tokens sort by kind, so a column is of one kind if its least and greatest are.
    ends = sql.row(reading.db, f"SELECT 1 {''.join(f', [min({t})[1], max({t})[1]]' for t in tokens)} FROM {relation}")
    texts = []
    for token, column, firsts in zip(tokens, columns, ends[1:], strict=True):
        kinds = {_TYPES.get(first, "number") for first in firsts if first}
        column.type = next(iter(kinds)) if len(kinds) == 1 else "string"
        column.floats = "number" in kinds
        unquoted = f"CASE WHEN starts_with({token}, '\"') THEN {token} ->> '$' ELSE {token} END"
        texts.append(unquoted if "string" in kinds else token)
    create_cells(reading, texts, relation)
    spooled.unlink()


def _load_grid(first: list[Raw], rest: Iterator[Group], reading: Reading) -> Table:
    """An array of arrays is a sheet."""

    def rows(values: list[Raw]) -> list[list[str]]:
        return [[_cell(cell) for cell in (items(value) if opener(value) == "[" else [value])] for value in values]

    head = rows(first)
    found = layout.find(list(islice(head, layout.rows_needed(reading))), reading)
    width = max(map(len, head))
    with Spool(reading) as spool:
        spool.add(head[found.start :])
        for group in rest:
            spool.add(block := rows(group.values))
            width = max(width, *map(len, block))
        spool.load_cells(width)
    return layout.table(found, width, reading)


def _cell(value: Raw) -> str:
    if opener(value) == '"':
        return msgspec.json.decode(value, type=str)
    return "" if opener(value) == "n" else _minified(value).decode()
