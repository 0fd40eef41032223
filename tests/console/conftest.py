"""One server and one browser tab for all of the console's tests, and a tenant for each."""

import shutil
from itertools import count

import pytest

from tests.console.browser import FLAGS, Console
from tests.served import Served
from tests.world import Client

_tenants = count(1)


@pytest.fixture(scope="package")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        context = browser.new_context(timezone_id="Asia/Tokyo", locale="en-GB", reduced_motion="reduce")
        context.set_default_timeout(20_000)
        yield context.new_page()
        browser.close()


@pytest.fixture(scope="package")
def served(page, tmp_path_factory):
    server = Served(tmp_path_factory.mktemp("served")).start()
    yield server
    server.kill()


@pytest.fixture
def console(page, served):
    """Fails the test on any script error, policy violation or refused request that it did not expect."""
    key = served.api.post("/keys", json={"tenant": f"tenant{next(_tenants)}", "role": "admin"}).json()["key"]
    console = Console(page, served, Client(served.url, key))
    yield console
    console.close()
    assert console.errors == []
