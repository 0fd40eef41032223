"""Against a real RabbitMQ: `.ci/rabbitmq .venv/bin/pytest tests/outbound`."""

import os
import select
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import pika
import pytest

from chalicelib.model.errors import Invalid, Transient
from chalicelib.outbound import amqp, guard
from tests.outbound.certificates import serving, trusting

BROKER = os.environ.get("ALMANAC_TEST_BROKER", "")

pytestmark = [pytest.mark.usefixtures("loopback"), pytest.mark.filterwarnings("ignore:BlockingConnection")]


@pytest.fixture
def channel():
    if not BROKER:
        pytest.skip("ALMANAC_TEST_BROKER is not set")
    with pika.BlockingConnection(pika.URLParameters(BROKER)) as connection:
        yield connection.channel()


@pytest.fixture
def queue(channel):
    return channel.queue_declare(f"test-{uuid.uuid4()}", exclusive=True).method.queue


def publish(url=BROKER, queue="", exchange="", routing="", body=b"{}", timeout=20):
    places = {"queue": queue, "exchange": exchange, "routing": routing}
    amqp.publish(url, **places, body=body, headers={"almanac-job-id": "j"}, message_id="m1", timeout=timeout)


class Relay:
    """Stands before the broker, to add TLS, to count connections, and to go silent or hang up."""

    def __init__(self, tls=None):
        self.tls, self.silent, self.clients = tls, False, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        url = BROKER.replace(f":{urlsplit(BROKER).port}/", f":{self.listener.getsockname()[1]}/")
        self.url = url.replace("amqp:", "amqps:") if tls else url

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def hang_up(self):
        for client in self.clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self.listener.accept()[0],), daemon=True).start()

    def _carry(self, client):
        with suppress(OSError), socket.create_connection(("127.0.0.1", urlsplit(BROKER).port)) as broker:
            client = self.tls.wrap_socket(client, server_side=True) if self.tls else client
            self.clients.append(client)
            with client:
                while data := (source := select.select([client, broker], [], [])[0][0]).recv(65_536):
                    if not self.silent:
                        (broker if source is client else client).sendall(data)


def test_a_message_is_persistent_and_carries_its_id_and_headers(channel, queue):
    publish(queue=queue, body=b'{"a":1}')
    _, properties, body = channel.basic_get(queue)
    assert (body, properties.delivery_mode, properties.message_id) == (b'{"a":1}', 2, "m1")
    assert properties.headers == {"almanac-job-id": "j"}


def test_an_exchange_routes_by_key_or_else_by_queue(channel, queue):
    channel.queue_bind(queue, "amq.direct", queue)
    publish(queue="other", exchange="amq.direct", routing=queue)
    publish(queue=queue, exchange="amq.direct")
    assert channel.queue_declare(queue, passive=True).method.message_count == 2


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ({"queue": "missing"}, "unroutable: there is no queue 'missing'"),
        ({"exchange": "amq.direct", "routing": "unbound"}, "unroutable: exchange 'amq.direct'"),
        ({"exchange": "missing"}, "no exchange 'missing'"),
        ({}, "nowhere to go"),
    ],
)
def test_a_message_that_reaches_no_queue_fails_and_the_next_goes_through(channel, queue, place, words):
    with pytest.raises(Invalid, match=words):
        publish(**place)
    publish(queue=queue)
    assert channel.basic_get(queue)[2] == b"{}"


def test_a_full_queue_is_worth_another_try(channel):
    limits = {"x-max-length": 1, "x-overflow": "reject-publish"}
    queue = channel.queue_declare(f"test-{uuid.uuid4()}", exclusive=True, arguments=limits).method.queue
    publish(queue=queue)
    with pytest.raises(Transient, match="did not accept"):
        publish(queue=queue)


def test_a_refused_login_is_final_and_shows_no_password(queue):
    password = urlsplit(BROKER).password
    for url in (BROKER.replace(password, password + "x"), BROKER.replace("%2F", "missing")):
        with pytest.raises(Invalid, match="refused the login") as caught:
            publish(url, queue)
        assert password not in caught.value.message


def test_many_threads_lose_nothing(channel, queue):
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda _: publish(queue=queue), range(200)))
    assert channel.queue_declare(queue, passive=True).method.message_count == 200


def test_a_connection_is_reused_until_the_broker_hangs_up(channel, queue):
    with Relay() as relay:
        publish(relay.url, queue)
        publish(relay.url, queue)
        assert len(relay.clients) == 1
        relay.hang_up()
        publish(relay.url, queue)
    assert channel.queue_declare(queue, passive=True).method.message_count == 3


def test_the_timeout_bounds_a_silent_broker(queue):
    with Relay() as relay:
        publish(relay.url, queue)
        relay.silent = True
        for _ in ("awaiting the confirmation", "connecting"):
            with pytest.raises(Transient, match=r"timed out after 0\.2 s"):
                publish(relay.url, queue, timeout=0.2)


def test_tls_is_verified(channel, queue, tmp_path, monkeypatch):
    with Relay(serving(tmp_path, "127.0.0.1")) as relay:
        with pytest.raises(Transient, match="certificate is not trusted"):
            publish(relay.url, queue)
        monkeypatch.setattr(guard, "tls", lambda: trusting(tmp_path))
        publish(relay.url, queue)
    assert channel.basic_get(queue)[2] == b"{}"


def test_a_broker_that_is_down_is_worth_another_try():
    with socket.socket() as unused, pytest.raises(Transient, match="connection was refused"):
        unused.bind(("127.0.0.1", 0))
        publish(f"amqp://127.0.0.1:{unused.getsockname()[1]}", "q")


@pytest.mark.parametrize("url", ["http://h.test", "amqp://", "amqp://u:s3cr3t/x@h.test", "amqp://u:1#s3cr3t@h.test"])
def test_a_malformed_address_is_refused_without_being_shown(url):
    with pytest.raises(Invalid, match="must be like") as caught:
        amqp.Broker.at(url)
    assert "s3cr3t" not in caught.value.message
