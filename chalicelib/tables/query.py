"""Asking for some of a table's records: which rows, which columns, in what order."""

import re
from typing import Any, NamedTuple

from chalicelib.model.errors import Invalid
from chalicelib.model.schema import Schema, SchemaField, check_known
from chalicelib.tables import records, sql
from chalicelib.tables.parts import POSITION
from chalicelib.tables.where import where

# The characters that a type's stored text can hold. A search for any other passes over its columns unread.
_ALPHABETS = {
    "integer": "-0123456789",
    "number": "-.0123456789",
    "boolean": "truefals",
    "date": "-0123456789",
    "time": "-+:.0123456789z",
    "datetime": "-+:.0123456789tz",
}
# RE2 folds case a character at a time, which misses these.
_FOLDS = {"ss": "(?:ss|ß)", "i": "[iİı]", "i\u0307": "(?:[iİı]\u0307?)", "ı": "[ıI]"}


class Selection(NamedTuple):
    filter: dict[str, Any] | None = None
    search: str | None = None
    columns: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()  # Fields, each with a leading minus or a trailing ` desc` to reverse it.


class Query:
    """A selection as SQL over parts. Making one checks the selection against the schema."""

    def __init__(self, selection: Selection, schema: Schema) -> None:
        check_known("columns", list(selection.columns), schema.names)
        fields = [schema.field(name) for name in selection.columns] or schema.fields
        has_key = set(schema.primary_key) <= {field.name for field in fields}
        self.schema = Schema(fields=fields, primary_key=schema.primary_key if has_key else [])
        self.tests = [where(selection.filter, schema)] if selection.filter else []
        if needle := (selection.search or "").strip():
            self.tests.append(_search(needle, schema))
        self.order = [_ordering(text, schema) for text in selection.order_by]

    def relation(self, parts: str, *more: str) -> str:
        """The chosen rows, in order, with all their columns. Nulls come last, and ties keep the table's order."""
        terms = [f"{value} {'DESC' if down else 'ASC'} NULLS LAST" for value, down in self.order]
        order = f"ORDER BY {', '.join(terms)}, {POSITION}" if terms else ""
        return f"FROM {parts} WHERE {' AND '.join(['true', *more, *self.tests])} {order}"

    def page(self, db: sql.Connection, parts: str, after: int | None, limit: int, skip: int) -> list[tuple[int, str]]:
        """The position and JSON of each record that follows the one at position `after`."""
        rows = self.relation(parts, *([] if after is None else [self._past(db, parts, after)]))
        json = records.json_text(self.schema.fields)
        rows = f"({rows} LIMIT {limit} OFFSET {skip})"
        if not self.order:
            return db.execute(f"SELECT {POSITION}, {json} FROM {rows}").fetchall()
        # Sorting whole records would take memory by their width, so only their positions are sorted.
        positions = [position for (position,) in db.execute(f"SELECT {POSITION} FROM {rows}").fetchall()]
        chosen = f"{POSITION} IN ({', '.join(map(str, positions)) or 'NULL'})"
        texts = dict(db.execute(f"SELECT {POSITION}, {json} FROM {parts} WHERE {chosen}").fetchall())
        return [(position, texts[position]) for position in positions]

    def _past(self, db: sql.Connection, parts: str, position: int) -> str:
        """A table never changes, so a position is enough to find again the values at which a page ended."""
        test = f"{POSITION} > {position}"
        if not self.order:
            return test
        values = ", ".join(value for value, _ in self.order)
        last = sql.row(db, f"SELECT {values} FROM {parts} WHERE {POSITION} = {position}")
        if not last:
            raise Invalid("cursor: not one that this list gave out")
        for (value, down), seen in reversed(list(zip(self.order, last, strict=True))):
            if seen is None:
                test = f"({value} IS NULL AND {test})"
            else:
                beyond = f"coalesce({value} {'<' if down else '>'}= {sql.literal(seen)}, true)"
                test = f"({beyond} AND ({test} OR {value} IS DISTINCT FROM {sql.literal(seen)}))"
        return test


def _ordering(text: str, schema: Schema) -> tuple[str, bool]:
    name, down = text, False
    if text not in schema.names:
        if worded := re.fullmatch(r"(.+)[ :](asc|desc)", text, re.IGNORECASE | re.DOTALL):
            name, down = worded[1], worded[2].lower() == "desc"
        elif text.startswith("-"):
            name, down = text[1:], True
    check_known("orderBy", [name], schema.names)
    return records.comparable(schema.field(name)), down


def _search(needle: str, schema: Schema) -> str:
    folded = needle.casefold()
    pieces = re.findall("ss|i\u0307|.", folded, re.DOTALL)
    pattern = sql.literal("(?i)" + "".join(_FOLDS.get(piece) or f"\\x{{{ord(piece):x}}}" for piece in pieces))

    def test(field: SchemaField) -> str:
        column = sql.name(field.name)
        if folded == folded.upper():
            return f"contains({column}, {sql.literal(needle)})"
        return f"regexp_matches({column}, {pattern})"

    possible = [field for field in schema.fields if set(folded) <= set(_ALPHABETS.get(field.type, folded))]
    return f"({' OR '.join(map(test, possible)) or 'false'})"
