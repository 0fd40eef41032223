"""A diff in bounded memory. A join cannot spill rows of many kilobytes, so their digests are joined in their place."""

from secrets import token_hex

import duckdb

from chalicelib.model.schema import SchemaField
from chalicelib.tables import diff, records, sql
from chalicelib.tables.diff import Side
from chalicelib.tables.parts import POSITION

_DIGEST, _BYTES = (sql.name(name.ljust(501, "_")) for name in ("digest", "bytes"))  # As with POSITION.
_SLICE_BYTES = 16 * 2**20


def compare(db: sql.Connection, old: Side, new: Side) -> str:
    """A temporary table of what `diff.compare` gives."""
    try:
        return _table(db, f"FROM {diff.compare(old, new)}")
    except duckdb.OutOfMemoryException:
        return by_digest(db, old, new)


def by_digest(db: sql.Connection, old: Side, new: Side) -> str:
    types = diff.types(new.schema)
    shared = [field for field in old.schema.fields if field.type == types.get(field.name)]
    before, after = _digests(db, old, new, shared), _digests(db, new, old, shared)
    if not diff.share_key(old.schema, new.schema):
        added, removed = _table(db, _unmatched(after, before)), _table(db, _unmatched(before, after))
        return _table(db, "FROM " + diff.unkeyed(_texts(new, f"FROM {added}"), _texts(old, f"FROM {removed}")))
    differs = [f"(o.{_DIGEST} = n.{_DIGEST}) IS NOT TRUE"]
    narrow = diff.keyed(Side(before, old.schema), Side(after, new.schema), differs, f"o.{POSITION}", f"n.{POSITION}")
    pairs = _table(db, f"FROM {narrow}")
    count, longest = sql.row(
        db, f"SELECT (SELECT count(*) FROM {pairs}), max({_BYTES}) FROM (FROM {before} UNION ALL FROM {after})"
    )
    size = _SLICE_BYTES // (longest or 1) + 1
    changes = _table(db, "SELECT " + ", ".join(f"'' AS {sql.name(name)}" for name in diff.STORED.names) + " LIMIT 0")
    for start in range(0, count, size):
        some = f"(FROM {pairs} WHERE rowid >= {start} AND rowid < {start + size})"
        was, now = (
            _texts(side, f'SELECT "{name}" FROM {some}', POSITION) for side, name in ((old, "old"), (new, "new"))
        )
        db.execute(
            f"""INSERT INTO {changes} SELECT "change", "key", o.record, n.record, "order" FROM {some}
            LEFT JOIN ({was}) o(record, place) ON o.place = "old" LEFT JOIN ({now}) n(record, place) ON n.place = "new"
            ORDER BY "order", "key" """
        )
    return changes


def _table(db: sql.Connection, query: str) -> str:
    name = f"diff_{token_hex(6)}"
    db.execute(f"CREATE TEMP TABLE {name} AS {query}")
    return name


def _digests(db: sql.Connection, side: Side, other: Side, shared: list[SchemaField]) -> str:
    """Each row's key, and a digest of its `shared` fields, or null if no row of `other` can be equal."""
    ours, theirs, has_key = diff.types(side.schema), diff.types(other.schema), diff.share_key(side.schema, other.schema)
    empty = [f"{sql.name(name)} IS NULL" for name in ours if ours[name] != theirs.get(name)]
    comparable = " AND ".join([str(has_key or ours == theirs), *empty])
    key = "".join(f"{sql.name(name)}, " for name in side.schema.primary_key if has_key)
    labels = sum(len(name.encode()) + 8 for name in ours)
    return _table(
        db,
        f"""SELECT {key} CASE WHEN {comparable} THEN sha256({records.json_text(shared)}) END AS {_DIGEST},
        strlen(concat({records.columns(side.schema)})) + {labels} AS {_BYTES}, {POSITION} FROM {side.relation}""",
    )


def _unmatched(digests: str, others: str) -> str:
    """The positions of rows that the other side has fewer of."""
    ours, theirs = (
        f"(SELECT *, row_number() OVER (PARTITION BY {_DIGEST}) AS nth FROM {table})" for table in (digests, others)
    )
    return f"SELECT {POSITION} FROM {ours} ANTI JOIN {theirs} USING ({_DIGEST}, nth)"


def _texts(side: Side, positions: str, *more: str) -> str:
    selected = ", ".join([records.json_text(side.schema.fields), *more])
    return f"SELECT {selected} FROM {side.relation} WHERE {POSITION} IN ({positions})"
