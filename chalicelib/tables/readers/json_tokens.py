"""JSON objects into `cells`. Python cuts them into their values' bytes, and DuckDB loads those as lines of cells."""

import re
from collections import defaultdict
from collections.abc import Callable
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
_LINE = b"\n-" + _SEPARATOR  # With a first cell of our own, so that no line is empty.
_TYPES: dict[str, FieldType] = {'"': "string", "{": "object", "[": "array", "t": "boolean", "f": "boolean"}


class Tokens(Spool):
    """A column for each key, in the order in which the keys are first seen."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        self._keys: list[str] = []
        self._decode: Decode | None = None
        self._initials: defaultdict[int, set[str]] = defaultdict(set)  # Of each load's least and greatest tokens.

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
        columns = []
        for n, key in enumerate(self._keys):
            initials = sorted(self._initials[n])
            kinds = {_TYPES.get(first, "number") for first in initials[:1] + initials[-1:]}
            columns.append(Column(key, type=min(kinds) if len(kinds) == 1 else "string", floats="number" in kinds))
        return columns

    def _add(self, rows: list[Any]) -> None:
        lines = _LINE.join(map(_SEPARATOR.join, rows))
        if any(bracket in lines and _SEPARATOR + bracket in _SEPARATOR + lines for bracket in (b"{", b"[")):
            lines = _LINE.join([_SEPARATOR.join(map(minified, row)) for row in rows])
        self._write(b"-%b%b\n" % (_SEPARATOR, lines), len(self._keys))

    def _select(self, paths: list[Path], width: int) -> tuple[list[str], str]:
        """Lines from before a key was first seen are short, and are filled with nulls."""
        db, tokens = self._reading.db, [f"c{n}" for n in range(width)]
        declared = ", ".join(f"{name}: 'VARCHAR'" for name in ["own", *tokens])
        db.execute(
            f"""CREATE OR REPLACE TABLE tokens AS SELECT * EXCLUDE (own) FROM read_csv([{sql.literals(paths)}],
            auto_detect = false, header = false, columns = {{{declared}}}, delim = {sql.quote(_SEPARATOR.decode())},
            quote = '', escape = '', nullstr = 'null', null_padding = true, compression = 'none',
            hive_partitioning = false, max_line_size = {limits.ROW_BYTES}, buffer_size = {2 * limits.ROW_BYTES})"""
        )
        ends = sql.row(db, f"SELECT {', '.join(f'[min({token})[1], max({token})[1]]' for token in tokens)} FROM tokens")
        texts = []
        for n, (token, initials) in enumerate(zip(tokens, ends, strict=True)):
            self._initials[n].update(filter(None, initials))
            unquoted = f"CASE WHEN starts_with({token}, '\"') THEN {token} ->> '$' ELSE {token} END"
            texts.append(unquoted if '"' in initials else token)
        return texts, "tokens"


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
