"""The diff of any two versions. It is worked out once, and kept with the version that it leads to."""

import msgspec

from chalicelib.catalog import reading, shelf, staging
from chalicelib.catalog.dictionaries import Version
from chalicelib.catalog.reading import Desk
from chalicelib.model import exact
from chalicelib.model.record import new_id
from chalicelib.store import bucket
from chalicelib.tables import diff
from chalicelib.tables.query import Query, Selection


class Comparison(msgspec.Struct):
    table: str  # Of `diff.CHANGES`.
    added: int
    changed: int
    removed: int
    as_added: bool = False  # The table holds records instead, all of them added.
    format: int = shelf.FORMAT


def find(since: int, new: Version) -> Comparison | None:
    """Version 0 is the nothing before the first."""
    if not since:
        return Comparison(new.records, new.rows, 0, 0, as_added=True)
    if since + 1 == new.number:
        return Comparison(new.changes, new.added, new.changed, new.removed)
    try:
        return msgspec.convert(shelf.read_json(_key(since, new)), Comparison)
    except bucket.Gone:
        return None


def make(at: Desk, old: Version, new: Version) -> Comparison:
    changes = staging.save(at, at.changes(old, new), diff.CHANGES, f"{new.folder}since/{new_id()[:12]}/")
    comparison = Comparison(changes.folder, *staging.count(at, changes))
    bucket.put(_key(old.number, new), exact.dumps(comparison))
    return comparison


def page(comparison: Comparison, change: str | None, after: int | None, limit: int) -> list[tuple[int, str]]:
    if change and not getattr(comparison, change):
        return []
    query = Query(Selection({"change": change} if change else None), diff.CHANGES)
    return reading.page(shelf.table_at(comparison.table), query, after, limit, as_added=comparison.as_added)


def _key(since: int, new: Version) -> str:
    return f"{new.folder}since/{since}.json"
