"""What only a long table meets: several row groups, several spool files, and shortcuts taken from statistics."""

import json
from datetime import date, timedelta

import pytest

from chalicelib.model.profile import Profile
from chalicelib.tables import parts, records, spool, tidying, writers
from chalicelib.tables.convert import convert
from chalicelib.tables.readers import formats
from tests.tables import encoders as e

ROWS = 40_000
FIELDS = [{"name": "id", "type": "integer"}, {"name": "name"}]


def lines(count=ROWS):
    return ["id,kind,day", *(f"{n},kind {n % 3},2024-01-{n % 28 + 1:02}" for n in range(2, count + 2))]


@pytest.fixture(params=["in memory", "on disk"])
def either_place(request, monkeypatch):
    monkeypatch.setattr(formats, "_SHARE_IN_MEMORY", int(request.param == "in memory"))


@pytest.fixture
def written(tmp_path):
    """The records of a CSV, as `almanac convert` writes them."""

    def run(rows, **profile):
        (source := tmp_path / "source").write_text("\n".join(rows), "utf-8")
        with convert(source, Profile.parse(profile), tmp_path) as result:
            writers.write(result.db, result.records, result.schema, out := tmp_path / "out.jsonl", result.plain)
        return [json.loads(line) for line in out.read_bytes().splitlines()]

    return run


@pytest.fixture(params=["each cell", "each value"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(tidying, "_MANY_ROWS", 1 if request.param == "each value" else 2 * ROWS)


def test_one_odd_cell_far_down_is_found_and_rows_keep_their_numbers(load, either_way, either_place):
    rows = lines()
    rows[20_000], rows[25_000] = "", rows[0].upper()
    rows[30_000], rows[35_000] = "30001,kind 1\u00a0,31.01.2024", "35001,kind 1,2024-02-30"
    loaded = load("\n".join(rows), fields=[{"name": "id"}, {"name": "kind"}, {"name": "day", "type": "date"}])
    assert loaded.rejects == [(35_001, "day", "2024-02-30", "type")]
    assert [int(id) for id, *_ in loaded.texts] == [n for n in range(2, ROWS + 2) if n not in (20_001, 25_001, 35_001)]
    assert ["30001", "kind 1", "2024-01-31"] in loaded.texts


@pytest.mark.parametrize(
    ("cell", "value"), [('"a""b"', 'a"b'), ("a\\b", "a\\b"), ('"a\nb"', "a\nb"), ("a\x01b", "a\x01b"), (" ", None)]
)
def test_one_cell_far_down_that_json_spells_another_way(written, either_way, either_place, cell, value):
    rows = lines()
    rows[-5] = f"0,{cell},2024-01-01"
    assert written(rows)[-5] == {"id": 0, "kind": value, "day": "2024-01-01"}


@pytest.mark.parametrize(
    ("mapped", "values"),
    [
        ({"default": '"'}, ["x", '"']),
        ({"map": {"x": "\\"}}, ["\\", None]),
        ({"replace": [{"find": "x", "with": '"'}]}, ['"', None]),
        ({"from": ["a", "b"], "join": '"'}, ['1"x', "2"]),
        ({"name": "a", "map": {"1": ""}}, [None, "2"]),
        ({"name": "a", "missingValues": ["1"]}, [None, "2"]),
    ],
)
def test_a_mapping_may_bring_in_what_the_file_lacked(written, mapped, values):
    field = {"name": "b", **mapped}
    assert written(["a,b", "1,x", "2,"], fields=[field]) == [{field["name"]: value} for value in values]


@pytest.mark.parametrize("format", ["json", "jsonl", "xml", "xlsx", "dbf"])
def test_rows_spooled_in_many_files_keep_their_order(load, monkeypatch, format):
    monkeypatch.setattr(spool, "FILE_BYTES", 1)
    rows = [[n, f'"{n}"', date(2000, 1, 1) + timedelta(n)] for n in range(7000)]
    loaded = load(getattr(e, f"as_{format}")([["id", "name", "day"], *rows]))
    assert (loaded.types, loaded.texts) == (["integer", "string", "date"], [list(map(e.text, row)) for row in rows])


@pytest.mark.parametrize(
    "ids",
    [
        [1, 2, 3],
        [-2, 0, 5],
        [1, 2, 10**9],
        [2**63 - 2, 2**63 - 1, 2**63],
        [-(2**63), 1 - 2**63],
        [-(2**63), 2**63 - 1],
        [10**30, 1],
        [10**30],
        range(ROWS),
    ],
)
def test_a_repeated_whole_number_is_found_however_the_others_lie(load, ids):
    rows = ["id,name", *(f"{id},x" for id in ids)]
    assert load("\n".join(rows), fields=FIELDS, primaryKey="id").rejects == []
    for id in (ids[0], ids[-1]):
        found = load("\n".join([*rows, f"{id},y"]), fields=FIELDS, primaryKey="id").rejects
        assert found == [(len(rows) + 1, "id", str(id), "primaryKey")]


def test_a_key_or_a_kind_first_seen_in_a_late_spool_file(load, monkeypatch, either_place):
    monkeypatch.setattr(spool, "FILE_BYTES", 1)
    loaded = load(json.dumps([*({"id": n, "code": n} for n in range(ROWS)), {"id": ROWS, "code": "7", "more": [1]}]))
    assert loaded.types == ["integer", "string", "array"]
    assert loaded.texts == [*([str(n), str(n), None] for n in range(ROWS)), [str(ROWS), "7", "[1]"]]


def test_an_element_first_seen_or_first_repeated_in_a_late_spool_file(load, monkeypatch):
    monkeypatch.setattr(spool, "FILE_BYTES", 1)
    early = "".join(f"<r><id>{n}</id><tag>a</tag></r>" for n in range(ROWS))
    loaded = load(f"<rs>{early}<r><id>{ROWS}</id><tag>a</tag><tag>b</tag><more>c</more></r></rs>")
    assert loaded.texts == [*([str(n), '["a"]', None] for n in range(ROWS)), [str(ROWS), '["a","b"]', "c"]]


@pytest.mark.parametrize("keys", [range(ROWS, -ROWS, -2), range(10**12, 10**12 - 50, -1), [10**30, 5], [1]])
def test_parts_state_their_keys_and_bytes(tmp_path, either_place, keys):
    """The last cell is long enough for DuckDB to keep it apart from the others."""
    cells = [[str(key), "я" * (300_000 if key == keys[-1] else key % 4)] for key in keys]
    (source := tmp_path / "source").write_bytes(e.as_csv([["id", "name"], *cells]))
    paths = {}
    with convert(source, Profile.parse({"fields": FIELDS, "primaryKey": "id"}), tmp_path) as result:
        ranges, size = parts.write(result.db, result.records, result.schema, tmp_path, paths.__setitem__, by_key=True)
        key = records.comparable(result.schema.field("id"))
        stored = [
            result.db.execute(f"SELECT id, {key} FROM {records.parquet([paths[n]])}").fetchall() for n in sorted(paths)
        ]
    assert [int(id) for part in stored for id, _ in part] == sorted(keys)
    assert ranges == [(len(part), part[0][1:], part[-1][1:]) for part in stored]
    assert size == sum(len(cell.encode()) for row in cells for cell in row)


def test_only_a_large_table_is_kept_on_disk_and_no_file_is_left(tmp_path, either_place):
    (source := tmp_path / "source").write_text("\n".join([*lines(5 * ROWS), "x,,"]))
    profile = Profile.parse({"fields": [{"name": "id", "type": "integer"}, {"name": "kind", "case": "upper"}]})
    with convert(source, profile, scratch := tmp_path / "scratch") as result:
        assert result.rows.accepted == 5 * ROWS
        on_disk = sum(path.stat().st_size for path in scratch.rglob("*") if path.is_file()) > 20_000
    assert on_disk == (formats._SHARE_IN_MEMORY == 0)
    assert not list(scratch.iterdir())
