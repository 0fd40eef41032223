"""Awkward and real files, with the results in their folders' manifests, through the API."""

from pathlib import Path

import pytest

from chalicelib.model import exact
from tests.jobs import ok

CHECKOUT = Path(__file__).parents[2]
CASES, FILES = CHECKOUT / "tests" / "tables" / "cases", CHECKOUT.parent / "shared" / "files"


def manifest(folder):
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return exact.loads((folder / "manifest.json").read_bytes())


def leaves(value):
    value = list(value.values()) if isinstance(value, dict) else value
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]


def same(got, wanted):
    return got is not None and str(got) == wanted if isinstance(wanted, str) else got == wanted


def check(loads, run, entry):
    if "error" in entry:
        assert run["status"] == "failed", entry
        assert all(word.lower() in run["error"].lower() for word in entry["error"]), (entry, run["error"])
        return
    assert run["outcome"] == "published", (entry, run["error"])
    found = loads.items(run["code"])
    assert len(found) == run["rows"]["accepted"] == entry.get("count", len(entry.get("records", ()))), entry
    for record, wanted in zip(found, entry.get("records", ()), strict=False):
        wanted = dict(zip(record, wanted, strict=True)) if isinstance(wanted, list) else wanted
        assert record.keys() == wanted.keys(), entry
        assert all(same(record[name], wanted[name]) for name in wanted), (entry, record)
    for number, text in entry.get("cells", ()):
        assert any(same(leaf, text) for leaf in leaves(found[number - 1])), (entry, found[number - 1])


@pytest.mark.parametrize("folder", [CASES, FILES], ids=["cases", "files"])
def test_every_input_gives_its_stated_result(folder, loads):
    for number, entry in enumerate(manifest(folder)):
        content = (folder / entry["file"]).read_bytes()
        check(loads, loads.load(content, code=f"d{number}", profile=entry.get("profile", {})), entry)


@pytest.mark.parametrize("name", ["ru_okei.csv", "ru_cbr_banks.xlsx"])
def test_real_files_load_by_cron_and_by_a_drop(name, loads):
    entry = next(entry for entry in manifest(FILES) if entry["file"] == name)
    content = (FILES / name).read_bytes()
    ok(loads.api.post("/profiles", json={"id": "rates", "code": "dropped", **entry.get("profile", {})}))
    loads.task(loads.server.on("/file", content), code="fetched", cron="0 1 12 * * ?")
    loads.drop(f"incoming/default/rates/{name}", content)
    loads.world.advance(61)
    runs = loads.listed("/now")
    assert [run["code"] for run in runs] == ["fetched", "dropped"]
    for run in runs:
        check(loads, run, entry)
