"""`pip install` gives a whole `almanac`, far from the checkout."""

import json
import os
import re
import zipfile

import pytest

from tests.packaging.tools import ROOT, SLOW, environment_with, run
from tests.served import Served

pytestmark = SLOW


@pytest.fixture(scope="module", params=["folder", "git"])
def programs(request, tmp_path_factory):
    if request.param == "folder":
        return request.getfixturevalue("installed")
    return environment_with(tmp_path_factory.mktemp("git"), f"git+{ROOT.as_uri()}")


def test_the_demo_runs(programs, tmp_path):
    assert "version 2, changes, batch 1 of 1" in run(programs / "almanac", "demo", "--once", cwd=tmp_path)


def test_the_server_has_its_console_and_docs_and_passes_the_doctor(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = Served(tmp_path, command=[programs / "almanac"]).start()
    try:
        edition = re.search(r"\b[0-9a-f]{12}\b", server.api.get("/").text)[0]
        assert server.api.get(f"/console/{edition}/lib/api.js").ok and server.api.get("/docs").ok
        findings = json.loads(run(programs / "almanac", "doctor", "--json", env=server.env))
        assert {finding["state"] for finding in findings} == {"ok"}
    finally:
        server.kill()


def test_a_machine_with_one_python_can_package(programs, tmp_path):
    run(
        programs / "almanac",
        "package",
        "--code-uri",
        "s3://mine/a.zip",
        cwd=tmp_path,
        env=os.environ | {"PATH": str(programs)},
    )
    worker = json.loads((tmp_path / "dist/template.json").read_text())["Resources"]["Worker"]["Properties"]
    assert worker["CodeUri"] == "s3://mine/a.zip"
    with zipfile.ZipFile(tmp_path / "dist/deployment.zip") as archive:
        (library,) = (name for name in archive.namelist() if "/_pydantic_core.cpython" in name)
    assert worker["Runtime"] != "python3.11"
    assert f"cpython-{worker['Runtime'].removeprefix('python').replace('.', '')}-x86_64-linux" in library
