"""What a target is sent: all of a version, or what it lacks."""

from collections.abc import Iterator, Sequence

from chalicelib.catalog import dictionaries, shelf
from chalicelib.catalog.dictionaries import Version
from chalicelib.catalog.feeds import MAX_BASES
from chalicelib.catalog.reading import Desk
from chalicelib.tables import diff, records


def usable_bases(version: Version, numbers: Sequence[int]) -> list[Version]:
    """The versions that a target may hold, or none if no one list of changes leads from them all to `version`."""
    schema = shelf.table_at(version.records).schema
    # Without a key, a change cannot be applied twice, so it must be known which version the target holds.
    if len(numbers) > (MAX_BASES if schema.primary_key else 1):
        return []
    found = (dictionaries.get_version(version.tenant, version.code, number) for number in numbers)
    bases = [base for base in found if base and diff.same_shape(shelf.table_at(base.records).schema, schema)]
    return bases if len(bases) == len(numbers) else []


def everything(at: Desk, version: Version) -> Iterator[bytes]:
    table = shelf.table_at(version.records)
    json = records.json_text(table.schema.fields)
    for path in shelf.files(table, at.folder):
        at.stop.check()
        # One value a part, cut up again here, costs far less than a Python object a row made by the driver.
        query = f"SELECT encode(string_agg({json}, chr(10))) FROM {records.parquet([path])}"
        ((lines,),) = at.db.execute(query).fetchall()
        yield from lines.split(b"\n") if lines else ()


def changes(at: Desk, version: Version, bases: list[Version]) -> tuple[Iterator[bytes], Iterator[bytes]]:
    """The records to store and those to remove, which turn any of `bases` into `version`."""
    each = [f'SELECT "key", "old", "new" FROM {at.changes(base, version)}' for base in bases]
    merged = " UNION ALL ".join(each)
    if len(each) > 1:
        merged = f'SELECT DISTINCT "key", NULL::VARCHAR AS "old", "new" FROM ({merged}) ORDER BY ALL'
    at.db.execute(f"CREATE TEMP TABLE outgoing AS {merged}")
    return (
        _texts(at, 'SELECT encode("new") FROM outgoing WHERE "new" IS NOT NULL'),
        _texts(at, 'SELECT encode(coalesce("key", "old")) FROM outgoing WHERE "new" IS NULL'),
    )


def _texts(at: Desk, query: str) -> Iterator[bytes]:
    at.db.execute(query)
    while rows := at.db.fetchmany(10_000):
        yield from (text for (text,) in rows)
