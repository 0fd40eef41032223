"""JSON objects into `cells`. Python cuts them into their values' bytes, while DuckDB loads the block before."""

import re
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import accumulate, chain, repeat
from operator import itemgetter
from pathlib import Path

import msgspec
from msgspec import Raw

from chalicelib.model.schema import FieldType
from chalicelib.tables import limits, sql
from chalicelib.tables.cells import Column, Reading, create_cells
from chalicelib.tables.readers.json_paths import Object

NULL = Raw(b"null")

_BLOCK_BYTES = 3 * limits.MB
_SEPARATOR = b"\x1f"  # JSON cannot hold it unescaped.
_LINE = b"\n-" + _SEPARATOR  # With a first cell of our own, so that no line is empty.
_TYPES: dict[str, FieldType] = {'"': "string", "{": "object", "[": "array", "t": "boolean", "f": "boolean"}


class Tokens:
    """A column for each key, in the order in which the keys are first seen."""

    def __init__(self, reading: Reading, pool: ThreadPoolExecutor) -> None:
        self._reading, self._pool = reading, pool
        self._keys: list[str] = []
        self._kinds: list[set[FieldType]] = [set()]  # Of each column of `cells`.
        self._block = bytearray()
        self._loading: Future[None] | None = None
        create_cells(reading, [], "range(0)")

    def add(self, records: list[Object]) -> None:
        self._reading.stop.check()
        lines = _LINE + _LINE.join(map(_SEPARATOR.join, self._values(records)))
        if any(bracket in lines and _SEPARATOR + bracket in lines for bracket in (b"{", b"[")):
            lines = _LINE + _LINE.join([_SEPARATOR.join(map(minified, row)) for row in self._values(records)])
        self._block += limits.check_rows(lines)
        if len(self._block) > _BLOCK_BYTES:
            self._send()

    def finish(self) -> list[Column]:
        self._send()
        self._wait()
        return [
            Column(key, type=next(iter(kinds)) if len(kinds) == 1 else "string", floats="number" in kinds)
            for key, kinds in zip(self._keys, self._kinds, strict=False)
        ]

    def _values(self, records: list[Object]) -> Iterable[Iterable[Raw]]:
        keys = self._keys
        if len(keys) > 1 and sum(map(len, records)) == len(keys) * len(records):
            with suppress(KeyError):
                return list(map(itemgetter(*keys), records))
        keys = self._keys = list(dict.fromkeys(chain(keys, *records)))
        limits.check_columns(len(keys))
        return [map(record.get, keys, repeat(NULL)) if keys else [NULL] for record in records]

    def _send(self) -> None:
        if self._block:
            (path := self._reading.new_file()).write_bytes(memoryview(self._block)[1:])
            self._block = bytearray()
            self._wait()
            self._loading = self._pool.submit(self._load, path, max(len(self._keys), 1))

    def _wait(self) -> None:
        if self._loading:
            self._loading.result()

    def _load(self, path: Path, width: int) -> None:
        db = self._reading.db
        for n in range(len(self._kinds), width):
            db.execute(f"ALTER TABLE cells ADD COLUMN c{n} VARCHAR")
            self._kinds.append(set())
        tokens = [f"t{n}" for n in range(width)]
        declared = ", ".join(f"{name}: 'VARCHAR'" for name in ["first", *tokens])
        relation = f"""read_csv({sql.literal(path)}, auto_detect = false, header = false, columns = {{{declared}}},
            delim = {sql.quote(_SEPARATOR.decode())}, quote = '', escape = '', nullstr = 'null', null_padding = true,
            compression = 'none', hive_partitioning = false,
            max_line_size = {limits.ROW_BYTES}, buffer_size = {2 * limits.ROW_BYTES})"""
        # Tokens sort by kind, so a column is of one kind if its least and greatest are.
        ends = sql.row(db, f"SELECT {', '.join(f'[min({t})[1], max({t})[1]]' for t in tokens)} FROM {relation}")
        texts = []
        for token, known, firsts in zip(tokens, self._kinds, ends, strict=True):
            kinds = {_TYPES.get(first, "number") for first in firsts if first}
            known |= kinds
            unquoted = f"CASE WHEN starts_with({token}, '\"') THEN {token} ->> '$' ELSE {token} END"
            texts.append(unquoted if "string" in kinds else token)
        db.execute(f"INSERT INTO cells SELECT {', '.join(texts)} FROM {relation}")
        path.unlink()


def minified(value: Raw) -> bytes:
    token = bytes(value)
    if token[0] not in b"[{":
        return token
    if token.count(b"[") + token.count(b"{") > limits.NESTING:
        brackets = re.sub(rb'"(?:[^"\\]++|\\.)*+"|[^][{}"]+', b"", token)
        if max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)) > limits.NESTING:
            raise limits.too_deep()
    return msgspec.json.format(token, indent=-1)
