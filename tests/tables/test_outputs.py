"""Writers, the archive and the command line."""

import csv
import json
import subprocess
import sys
import zipfile
from datetime import date
from decimal import Decimal

import frictionless
import openpyxl
import pyarrow.parquet
import pytest

from chalicelib.model.errors import Invalid, TooLarge
from chalicelib.model.profile import Profile
from chalicelib.model.schema import Schema, SchemaField
from chalicelib.tables import archive, sql, writers
from chalicelib.tables.convert import convert
from tests.tables.encoders import zipped

FIELDS = {
    "id": "integer",
    "rate": "number",
    "day": "date",
    "at": "datetime",
    "ok": "boolean",
    "more": "object",
    "=name": "string",
}
PROFILE = {
    "code": "Rates",
    "fields": [{"name": name, "type": type} for name, type in FIELDS.items()],
    "primaryKey": ["id"],
    "target": {"url": "https://next.test/in", "headers": {"Authorization": "hush"}},
}
TEXT = (
    ",".join(FIELDS)
    + '\n12345678901234567890123,17.7250,2024-02-01,2024-02-01T10:00:00+03:00,true,"{""a"":1.0}",=1+1\n'
    + "2,-1.5,,,,,_x0041_\x01<\n"
)


@pytest.fixture
def write(tmp_path):
    def run(ending, text=TEXT):
        (source := tmp_path / "source").write_text(text)
        path, profile = tmp_path / f"out{ending}", Profile.parse(PROFILE)
        with convert(source, profile, tmp_path) as result:
            if ending == ".zip":
                archive.write(result.db, result.records, result.schema, path, profile)
            else:
                writers.write(result.db, result.records, result.schema, path)
        return path

    return run


def test_text_never_becomes_a_formula(write, load):
    with write(".csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    assert (rows[0][-1], rows[1][-1], rows[2][1]) == ("'=name", "'=1+1", "-1.5")
    sheet = openpyxl.load_workbook(write(".xlsx")).active
    assert [(cell.value, cell.data_type) for cell in sheet["G"][:2]] == [("=name", "s"), ("=1+1", "s")]
    assert [cell.value for cell in sheet[2][:2]] == ["12345678901234567890123", 17.725]
    assert load(write(".xlsx"), **PROFILE).texts == load(TEXT, **PROFILE).texts


@pytest.mark.parametrize("ending", writers.ENDINGS[1:])
def test_no_records_still_make_a_file_with_the_columns(write, load, ending):
    loaded = load(write(ending, ",".join(FIELDS)))
    assert (loaded.records, loaded.schema.names[:2]) == ([], ["id", "rate"])
    assert ending != ".csv" or write(ending, ",".join(FIELDS)).read_bytes().count(b"\n") == 1


def test_parquet_has_native_types_where_they_lose_nothing(write):
    first = pyarrow.parquet.read_table(write(".parquet")).to_pylist()[0]
    assert list(first.values())[:5] == [
        12345678901234567890123,
        Decimal("17.725"),
        date(2024, 2, 1),
        "2024-02-01T10:00:00+03:00",
        True,
    ]


@pytest.mark.parametrize("relation", ["(SELECT 'x' AS a FROM range(1048576))", "(SELECT repeat('x', 32768) AS a)"])
def test_what_excel_cannot_hold_is_refused(tmp_path, relation):
    with sql.connect(tmp_path) as db, pytest.raises(TooLarge, match="Excel"):
        writers.write(db, relation, Schema(fields=[SchemaField(name="a")]), tmp_path / "a.xlsx")


def test_an_archive_loads_with_identical_records_and_holds_no_secret(write, load):
    path = write(".zip")
    original, loaded = load(TEXT, **PROFILE), load(path)
    assert (loaded.texts, loaded.schema) == (original.texts, original.schema)
    assert archive.describe(path).profile.code == "Rates"
    descriptor = zipfile.ZipFile(path).read("datapackage.json")
    assert b"next.test" not in descriptor and b"hush" not in descriptor


def test_an_archive_is_a_valid_data_package(write):
    with zipfile.ZipFile(write(".zip")) as package:
        descriptor = json.loads(package.read("datapackage.json"))
        (resource,) = descriptor["resources"]
        rows = pyarrow.parquet.read_table(package.open(resource["path"])).to_pylist()
    assert frictionless.Package.validate_descriptor(descriptor).valid
    # Frictionless opens Parquet only through pandas, so it is handed the rows.
    report = frictionless.Resource(data=rows, schema=frictionless.Schema.from_descriptor(resource["schema"])).validate()
    assert (report.valid, report.tasks[0].stats["rows"]) == (True, 2), report


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version":1', b'"version":2', "version 2"),
        (b'"sha256":"', b'"sha256":"0', "checksum"),
        (b'"name":"rate"', b'"name":"other"', "not the fields"),
        (b'"resources"', b'"other"', "damaged"),
    ],
)
def test_an_altered_archive_is_refused(write, load, old, new, cause):
    with zipfile.ZipFile(write(".zip")) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    with pytest.raises(Invalid, match=cause):
        load(zipped(members | {"datapackage.json": members["datapackage.json"].replace(old, new)}))


def test_an_archives_values_are_checked_against_its_schema(tmp_path, load):
    schema = Schema(fields=[SchemaField(name="a", type="number")], primary_key=["a"])
    with sql.connect(tmp_path) as db:
        archive.write(db, """(SELECT unnest(['1', '1,"admin":true', '1.0']) AS a)""", schema, tmp_path / "a.zip")
    assert [reject[3] for reject in load(tmp_path / "a.zip").rejects] == ["type", "primaryKey"]


def almanac(folder, *arguments, stdin=None):
    command = [sys.executable, "-c", "from chalicelib.cli.main import main; main()", *arguments]
    return subprocess.run(command, cwd=folder, input=stdin, capture_output=True, encoding="utf-8")


def test_a_failed_conversion_prints_nothing_and_still_reports_its_rejects(tmp_path):
    (tmp_path / "a[1].csv").write_text("k,n\na,1\na,2\n")
    (tmp_path / "p.json").write_text('{"primaryKey": ["k"]}')
    done = almanac(tmp_path, "convert", "a[1].csv", "--profile", "p.json", "--rejects", "r.csv")
    assert (done.returncode, done.stdout) == (1, "")
    assert "row 3: k 'a' repeats the key of row 2" in done.stderr
    assert (tmp_path / "r.csv").read_text("utf-8-sig").splitlines()[1].startswith("3,k,a,primaryKey,")


def test_a_drafted_profile_converts_its_file(tmp_path):
    text = "код;цена\n01;1,50\n02;2\n"
    (tmp_path / "p.json").write_text(almanac(tmp_path, "profile", "-", "--table", "m.md", stdin=text).stdout, "utf-8")
    done = almanac(tmp_path, "convert", "-", "--profile", "p.json", stdin=text)
    assert done.stdout == '{"код":"01","цена":1.50}\n{"код":"02","цена":2}\n'
    assert "2 accepted" in done.stderr
    assert "| цена | number |" in (tmp_path / "m.md").read_text("utf-8")


def test_the_input_is_never_overwritten(tmp_path):
    (tmp_path / "a.csv").write_text("k;n\n")
    assert almanac(tmp_path, "convert", "a.csv", "--out", "a.csv").returncode == 2
    assert (tmp_path / "a.csv").read_text() == "k;n\n"
