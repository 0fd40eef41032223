"""Rows too long or too wide for DuckDB's quick ways, which hold thousands at once, still get through."""

import json
import random

import pytest

from chalicelib.model import exact
from chalicelib.model.errors import TooLarge
from chalicelib.model.profile import Profile
from chalicelib.model.schema import Schema, SchemaField
from chalicelib.tables import diff, large_diff, parts, records, sql, writers
from chalicelib.tables.convert import convert

ROWS = 30_000
LONG = f"(SELECT range::VARCHAR AS id, repeat(md5(range::VARCHAR), 250) AS text FROM range({ROWS}))"
SCHEMA = Schema(fields=[SchemaField(name="id", type="integer"), SchemaField(name="text")], primary_key=["id"])
VALUES = {"integer": ["1", "2", "10"], "number": ["1", "1.5", "1.50"], "string": ["1", "null", 'a"', "я"]}


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "600")
    with sql.connect(tmp_path, tables=tmp_path / "tables") as db:
        yield db


def stored(db, relation, schema, folder):
    paths = {}
    parts.write(db, relation, schema, folder, paths.__setitem__, by_key=True)
    return diff.Side(records.parquet(paths[n] for n in sorted(paths)), schema)


@pytest.mark.parametrize("ending", [".jsonl", ".csv", ".parquet"])
def test_long_rows_are_written_whole_and_in_order(db, tmp_path, ending):
    db.execute(f"CREATE TABLE long AS FROM {LONG}")
    writers.write(db, "long", SCHEMA, out := tmp_path / f"out{ending}")
    db.execute("DROP TABLE long")
    found = db.execute(f"SELECT id::INTEGER, strlen(text) FROM {sql.literal(out)}").fetchall()
    assert found == [(n, 8000) for n in range(ROWS)]
    out.unlink()


def test_long_rows_are_compared(db, tmp_path):
    old = stored(db, LONG, SCHEMA, tmp_path)
    edited = f"(SELECT id, if(id = '7', 'x', text) AS text FROM {LONG} WHERE id <> '19999')"
    changes = large_diff.compare(db, old, stored(db, edited, SCHEMA, tmp_path))
    found = db.execute(f'SELECT "change", "key", strlen("old") > 8000, "new" FROM {changes}').fetchall()
    assert found == [("changed", '{"id":7}', True, '{"id":7,"text":"x"}'), ("removed", '{"id":19999}', True, None)]


@pytest.mark.parametrize("seed", range(40))
def test_digests_find_the_same_changes_as_cells(db, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(large_diff, "_SLICE_BYTES", 200)
    pick, key = random.Random(seed), ["k"] * (seed % 3 > 0)

    def side():
        types = {"k": "integer", "a": "string", "b": "number"}
        if pick.random() < 0.3:
            types[pick.choice("kabc")] = pick.choice(list(VALUES))
        names = pick.sample(list(types), len(types))
        keys = pick.sample(VALUES[types["k"]][:2], 2) + [str(n) for n in range(20, pick.randrange(20, 35))]
        rows = [[k if n == "k" else pick.choice([None, *VALUES[types[n]][1:3]]) for n in names] for k in keys]
        rows += [] if key else pick.choices(rows, k=5)
        values = ", ".join(f"({sql.literals(row)})" for row in rows)
        schema = Schema(fields=[SchemaField(name=name, type=types[name]) for name in names], primary_key=key)
        return stored(db, f"(FROM (VALUES {values}) t({', '.join(names)}))", schema, tmp_path)

    old, new = side(), side()
    expected = db.execute(f"FROM {diff.compare(old, new)}").fetchall()
    assert expected
    assert db.execute(f"FROM {large_diff.by_digest(db, old, new)}").fetchall() == expected


@pytest.mark.parametrize("rows", [700, 1200])
def test_rows_that_cannot_fit_are_refused_by_name(tmp_path, monkeypatch, rows):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "300")
    (source := tmp_path / "source").write_text("id,text\n" + f"1,{'x' * 100_000}\n" * rows)
    with pytest.raises(TooLarge, match="more memory"), convert(source, Profile(), tmp_path) as result:
        writers.write(result.db, result.records, result.schema, tmp_path / "out.jsonl")
    source.unlink()


def test_the_widest_table_is_written_as_json(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "700")
    kinds = [("string", '"a""\\"', 'a"\\'), ("number", "1.50", exact.loads("1.50")), ("string", "", None)]
    kinds += kinds[:1] * 7
    columns = {f'it\'s "{n}"': kinds[n % 10] for n in range(1000)}
    row = ",".join(cell for _, cell, _ in columns.values())
    (source := tmp_path / "source").write_text(f"{row}\n" * 2100)
    fields = [{"name": name, "from": n, "type": kind} for n, (name, (kind, _, _)) in enumerate(columns.items(), 1)]
    with convert(source, Profile.parse({"source": {"header": False}, "fields": fields}), tmp_path) as result:
        writers.write(result.db, result.records, result.schema, out := tmp_path / "out.jsonl")
    (line,) = set(lines := out.read_bytes().splitlines())
    assert len(lines) == 2100
    assert line == exact.dumps({name: value for name, (_, _, value) in columns.items()})
    assert list(json.loads(line)) == list(columns)
