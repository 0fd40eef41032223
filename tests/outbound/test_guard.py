"""Nothing here opens a connection: the resolver and the socket are both stubs."""

import io
import socket
import threading
from types import SimpleNamespace

import pika
import pytest

from chalicelib.model.errors import Invalid, Transient
from chalicelib.outbound import amqp, guard, http, transport
from chalicelib.outbound.download import download

PUBLIC = "93.184.216.34"
OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"


@pytest.fixture(autouse=True)
def network(monkeypatch):
    state = SimpleNamespace(names={}, connected=[], answers=[], dead=set())

    def resolve(host, port, **_):
        if host not in state.names:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        found = state.names[host]
        return [(0, 0, 0, "", (address, port)) for address in (found() if callable(found) else found)]

    class Socket:
        def connect(self, address):
            state.connected.append(address[0])
            if address[0] in state.dead:
                raise ConnectionRefusedError
            self.answer = io.BytesIO(state.answers.pop(0) if state.answers else OK)

        def recv_into(self, buffer):
            return self.answer.readinto(buffer)

        def makefile(self, *_):
            return io.BytesIO()

        def __getattr__(self, name):
            return lambda *_: None

    def broker(parameters, *_):
        state.connected.append(parameters.host)
        raise ConnectionRefusedError

    monkeypatch.delenv("ALMANAC_ALLOW_NETWORKS", raising=False)
    stub = SimpleNamespace(**{**vars(socket), "getaddrinfo": resolve, "socket": lambda *_: Socket()})
    monkeypatch.setattr(guard, "socket", stub)
    monkeypatch.setattr(pika, "SelectConnection", broker)
    monkeypatch.setattr(transport, "_adapter", transport._Adapter())
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a real socket was about to connect"))
    return state


def get(url, timeout=5):
    return http.send("GET", url, headers={}, body=None, timeout=timeout)


def publish(url):
    amqp.publish(url, queue="q", exchange="", routing="", body=b"{}", headers={}, message_id="1", timeout=5)


@pytest.mark.parametrize(
    "address",
    """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.7 172.16.0.1 192.0.0.9 192.168.1.1 198.18.0.1 224.0.0.1
    240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1
    ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1""".split(),  # noqa: SIM905
)
def test_a_name_for_an_inner_address_is_refused(network, address):
    network.names["inner.test"] = [address]
    with pytest.raises(Invalid, match="ALMANAC_ALLOW_NETWORKS"):
        get("http://inner.test/")
    assert network.connected == []


@pytest.mark.parametrize("address", [PUBLIC, "2606:4700::1111", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"])
def test_a_public_address_is_reached(network, address):
    network.names["public.test"] = [address]
    assert get("http://public.test/").status == 200
    assert network.connected == [address]


@pytest.mark.parametrize("host", ["10.0.0.1", "[::ffff:10.0.0.1]", "167772161", "0xa.1"])
def test_every_way_out_passes_the_guard(network, host, tmp_path):
    network.names = {"167772161": ["10.0.0.1"], "0xa.1": ["10.0.0.1"]}
    for attempt in (
        lambda: get(f"http://{host}/"),
        lambda: get(f"https://{host}/"),
        lambda: download(f"http://{host}/", tmp_path / "f", headers={}, timeout=1, limit=1, stopped=bool),
        lambda: publish(f"amqp://{host}"),
    ):
        with pytest.raises(Invalid, match="is refused"):
            attempt()
    assert network.connected == []


def test_the_operator_can_allow_a_range(monkeypatch):
    monkeypatch.setenv("ALMANAC_ALLOW_NETWORKS", "10.1.0.0/16, fd00::/8")
    addresses = ["10.1.2.3", "::ffff:10.1.2.3", "fd00::1", "10.2.0.1", "127.0.0.1"]
    assert list(filter(guard.permits, addresses)) == addresses[:3]


def test_only_the_judged_address_is_connected_to(network):
    answers = iter([["10.0.0.1", PUBLIC], ["10.0.0.1"]])
    network.names["shifty.test"] = lambda: next(answers)
    get("http://shifty.test/")
    with pytest.raises(Invalid, match="is refused"):
        get("http://shifty.test/")
    assert network.connected == [PUBLIC]


def test_the_broker_is_given_the_judged_address(network):
    network.names["broker.test"] = ["10.0.0.1", PUBLIC]
    with pytest.raises(Transient, match="connection was refused"):
        publish("amqp://broker.test")
    assert network.connected == [PUBLIC]


def test_a_redirect_is_judged_again(network):
    network.names = {"public.test": [PUBLIC], "inner.test": ["10.0.0.1"]}
    network.answers = [b"HTTP/1.1 302 Found\r\nLocation: http://inner.test/\r\nConnection: close\r\n\r\n"]
    with pytest.raises(Invalid, match=r"inner\.test \(10\.0\.0\.1\) is refused"):
        get("http://public.test/")
    assert network.connected == [PUBLIC]


def test_a_dead_address_gives_way_to_the_next(network):
    network.names["two.test"] = ["2606:4700::1111", PUBLIC]
    network.dead = {"2606:4700::1111"}
    assert get("http://two.test/").status == 200


def test_an_unknown_or_unanswered_name_is_worth_another_try(network):
    with pytest.raises(Transient, match="could not be resolved"):
        get("http://unknown.test/")
    done = threading.Event()
    network.names["slow.test"] = lambda: done.wait(10) and [PUBLIC]
    with pytest.raises(Transient, match="timed out"):
        get("http://slow.test/", timeout=0.1)
    done.set()


@pytest.mark.parametrize(
    "url", ["ftp://h.test/", "http://", "http://h.test:x/", "http://[::1/", "http://u:p@h.test/", "http://a..b/"]
)
def test_a_malformed_address_is_final(network, url):
    with pytest.raises(Invalid, match="not a valid"):
        get(url)
