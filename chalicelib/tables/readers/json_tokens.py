"""JSON objects into `cells`. Python cuts them into their values' bytes, and DuckDB loads those as lines of cells."""

import re
from collections.abc import Callable, Iterable
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import astuple

from chalicelib.model.schema import FieldType
from chalicelib.tables import limits, sql
from chalicelib.tables.cells import Column, Reading
from chalicelib.tables.readers.json_paths import Object
from chalicelib.tables.spool import Spool

Decode = Callable[[bytes], list[Any]]

NULL = Raw(b"null")

_SEPARATOR = b"\x1f"  # JSON cannot hold it unescaped.
_START = b"-" + _SEPARATOR  # A first cell of our own, so that no line is empty.
_TYPES: dict[str, FieldType] = {'"': "string", "{": "object", "[": "array", "t": "boolean", "f": "boolean"}


class Tokens(Spool):
    """A column for each key, in the order in which the keys are first seen."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._keys: list[str] = []
        self._decode: Decode | None = None

    def add_objects(self, records: list[Object]) -> None:
        keys = list(dict.fromkeys(chain(self._keys, *records)))
        if keys != self._keys:
            limits.check_columns(len(keys))
            self._keys, self._decode = keys, _decoder(keys)
        self._add([list(map(record.get, keys, repeat(NULL))) or [NULL] for record in records])

    def add_familiar(self, array: bytes) -> bool:
        """The quick way, for an array that holds only objects with no new key. It adds nothing of any other."""
        try:
            rows = list(map(astuple, self._decode(array))) if self._decode else []
        except msgspec.ValidationError:
            return False
        if rows:
            self._add(rows)
        return bool(rows)

    def columns(self) -> list[Column]:
        """Tokens sort by kind, so a column is of one kind if its least and greatest are."""
        ends = "".join(f", [min(initial{n}), max(initial{n})]" for n in range(len(self._keys)))
        found = sql.row(self._reading.db, f"SELECT count(*) {ends} FROM cells")[1:]
        columns = []
        for key, initials in zip(self._keys, found, strict=True):
            kinds = {_TYPES.get(chr(initial), "number") for initial in initials if initial}
            columns.append(Column(key, type=min(kinds) if len(kinds) == 1 else "string", floats="number" in kinds))
        return columns

    def _add(self, rows: list[Any]) -> None:
        lines = _lines(rows)
        if any(bracket in lines and _SEPARATOR + bracket in lines for bracket in (b"{", b"[")):
            lines = _lines(map(minified, row) for row in rows)
        self._write(lines, len(self._keys))

    def _relation(self, paths: list[Path], width: int) -> str:
        """Lines from before a key was first seen are short, and are filled with nulls."""
        declared = ", ".join(f"{name}: 'VARCHAR'" for name in ["own", *(f"t{n}" for n in range(width))])
        return f"""read_csv([{sql.literals(paths)}], auto_detect = false, header = false,
            columns = {{{declared}}}, delim = {sql.quote(_SEPARATOR.decode())}, quote = '', escape = '',
            nullstr = 'null', null_padding = true, compression = 'none', hive_partitioning = false,
            max_line_size = {limits.ROW_BYTES}, buffer_size = {2 * limits.ROW_BYTES})"""

    def _columns(self, n: int) -> dict[str, str]:
        text = f"CASE WHEN starts_with(t{n}, '\"') THEN t{n} ->> '$' ELSE t{n} END"
        return {f"c{n} VARCHAR": text, f"initial{n} UTINYINT": f"ascii(t{n})"}


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    return b"%b%b\n" % (_START, (b"\n" + _START).join(map(_SEPARATOR.join, rows)))


def _decoder(keys: list[str]) -> Decode | None:
    names = {f"k{n}": key for n, key in enumerate(keys)}
    try:
        fields = [(name, Raw, NULL) for name in names]
        record = msgspec.defstruct("Record", fields, rename=names, forbid_unknown_fields=True, gc=False)
    except ValueError:  # A struct's keys cannot hold quotes or control characters.
        return None
    return msgspec.json.Decoder(list[record]).decode  # type: ignore[valid-type]


def minified(value: Raw) -> bytes:
    token = bytes(value)
    if token[0] not in b"[{":
        return token
    if token.count(b"[") + token.count(b"{") > limits.NESTING:
        brackets = re.sub(rb'"(?:[^"\\]++|\\.)*+"|[^][{}"]+', b"", token)
        if max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)) > limits.NESTING:
            raise limits.too_deep()
    return msgspec.json.format(token, indent=-1)
