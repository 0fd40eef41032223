"""The manual is followed to the letter: its `sh` blocks run, and its links lead somewhere."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")])


def name(page):
    return str(page.relative_to(ROOT))


def script(page):
    return "".join(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.skipif(not (shutil.which("bash") and shutil.which("curl")), reason="needs bash and curl")
@pytest.mark.parametrize("page", [page for page in PAGES if script(page)], ids=name)
def test_the_commands_work(page, served, receiver, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    strict_curl = 'curl() { command curl --fail-with-body "$@"; }\n'
    commands = strict_curl + script(page).replace("http://127.0.0.1:9000", receiver.url)
    environment = served.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with (tmp_path / ".output").open("w+") as output:
        options = {"cwd": tmp_path, "env": environment, "stdout": output, "stderr": output, "start_new_session": True}
        shell = subprocess.Popen(["bash", "-exo", "pipefail", "-c", commands], stdin=subprocess.DEVNULL, **options)
        try:
            status = shell.wait(100)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)  # With whatever the page left in the background.
    assert status == 0, (tmp_path / ".output").read_text()[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
