"""Cutting records into Parquet parts, so that a reader fetches only those that it needs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from secrets import token_hex

from chalicelib.model.schema import Schema, SchemaField
from chalicelib.tables import records, sql

# Each part has this column beside the fields: the row's place in the whole table, from 0. No field's name is as long.
POSITION = sql.name("position".ljust(501, "_"))

PART_CELLS = 320_000
PART_BYTES = 8 * 2**20
_MAX_PART_ROWS = 32_768
_MIN_PART_ROWS = 1024
_OPTIONS = "FORMAT parquet, COMPRESSION lz4_raw, WRITE_BLOOM_FILTER false"

Range = tuple[int, tuple[str, ...], tuple[str, ...]]  # A part's rows, first key and last key.


def write(
    db: sql.Connection, relation: str, schema: Schema, folder: Path, each: Callable[[int, Path], None], *, by_key: bool
) -> tuple[list[Range], int]:
    """Write the parts, calling `each` with every one's number and path, from several threads. Also gives the bytes."""
    name = f"parts_{token_hex(6)}"
    table = f"{sql.row(db, 'SELECT current_database()')[0]}.{name}"  # A cursor starts in the default database.
    keys = [records.comparable(field) for field in schema.key_fields] if by_key else []
    # Numbered columns, because a field named rowid would hide the table's own.
    numbered = ", ".join(f"{sql.name(name)} AS c{number}" for number, name in enumerate(schema.names))
    named = ", ".join(f"c{number} AS {sql.name(name)}" for number, name in enumerate(schema.names))
    order = f"ORDER BY {', '.join(_sorting(db, relation, field) for field in schema.key_fields)}" if keys else ""
    (rows,) = sql.row(db, f"CREATE TABLE {table} AS SELECT {numbered} FROM (FROM {relation} {order})")
    known = sql.statistics(db, table, [f"c{number}" for number in range(len(schema.names))])
    length = sum(facts.get("total_string_length", 0) for facts in known)
    size = max(_MIN_PART_ROWS, min(_MAX_PART_ROWS, PART_CELLS // len(schema.names)))
    size = min(size, PART_BYTES * rows // max(length, 1) + 1)
    spans = [(start, min(rows, start + size)) for start in range(0, max(rows, 1), size)]

    def where(condition: str) -> str:
        return f"(SELECT {named}, rowid AS {POSITION} FROM {table} WHERE {condition})"

    def write_part(number: int) -> None:
        start, end = spans[number]
        path = folder / f"{name}-{number}.parquet"
        with db.cursor() as cursor:
            cursor.execute(f"COPY {where(f'rowid >= {start} AND rowid < {end}')} TO {sql.literal(path)} ({_OPTIONS})")
        each(number, path)

    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write_part, range(len(spans))))
        edges = where(f"rowid % {size} IN (0, {size - 1}) OR rowid = {rows - 1}")
        found = db.execute(f"SELECT {POSITION}, {', '.join(keys)} FROM {edges}").fetchall() if keys else []
        key_at = {position: tuple(key) for position, *key in found}
        return [(end - start, key_at.get(start, ()), key_at.get(end - 1, ())) for start, end in spans], length
    finally:
        db.execute(f"DROP TABLE {table}")  # The database may outlive this call.


def _sorting(db: sql.Connection, relation: str, field: SchemaField) -> str:
    """Machine integers sort in the same order, and in half the time."""
    column = sql.name(field.name)
    if field.type == "integer":
        (longest,) = sql.row(db, f"SELECT coalesce(max(strlen({column})), 0) FROM {relation}")
        if longest < 19:
            return f"{column}::{'INTEGER' if longest < 10 else 'BIGINT'}"
    return records.comparable(field)
