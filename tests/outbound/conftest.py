import pytest

from tests.servers import Server


@pytest.fixture
def loopback(monkeypatch):
    monkeypatch.setenv("ALMANAC_ALLOW_NETWORKS", "127.0.0.0/8")


@pytest.fixture
def server(loopback):
    with Server() as started:
        yield started
