"""Delivery to a tenant's RabbitMQ: persistent, confirmed, and a failure if no queue takes it."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from chalicelib.model.errors import Invalid, Transient
from chalicelib.outbound import faults, guard

_PORTS = {"amqp": 5672, "amqps": 5671}
_HEARTBEAT = 60  # Nothing beats between deliveries, so the broker clears away what a frozen Lambda has left.
_IDLE_SECONDS = 30
_MOST_IDLE = 16


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int
    virtual_host: str
    user: str
    password: str = field(repr=False)

    @classmethod
    def at(cls, url: str) -> "Broker":
        """The query is ignored: pika would take file names and socket options from it."""
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in _PORTS and parts.hostname and "@" not in parts.path + parts.query + parts.fragment:
                port = parts.port or _PORTS[parts.scheme]
                login = (parts.username, parts.password or "") if parts.username else ("guest", "guest")
                return cls(parts.scheme, parts.hostname, port, unquote(parts.path[1:]) or "/", *map(unquote, login))
        raise Invalid(
            "The broker's address must be like amqps://user:password@host:5671/vhost, "
            "with any @ : / ? # in the password percent-encoded"
        )

    def __str__(self) -> str:
        return f"The broker at {self.host}:{self.port}"


@dataclass
class _Link:
    broker: Broker
    connection: Any
    channel: Any = None
    used_at: float = 0


_idle: list[_Link] = []
_idle_lock = threading.Lock()


def publish(
    url: str,
    *,
    queue: str | None,
    exchange: str | None,
    routing: str | None,
    body: bytes,
    headers: Mapping[str, str],
    message_id: str,
    timeout: float,
) -> None:
    """With no exchange, the message goes straight to `queue`. With one, its key is `routing`, or else `queue`."""
    import pika

    broker = Broker.at(url)
    exchange = exchange or ""
    key = (routing or queue if exchange else queue or routing) or ""
    if not (exchange or key):
        raise Invalid("The message has nowhere to go: name a queue or an exchange")
    if any(len(name.encode()) > 255 for name in (exchange, key, message_id, *headers)):
        raise Invalid("In AMQP, a queue, an exchange, a routing key or a header's name has at most 255 bytes")
    properties = pika.BasicProperties(
        content_type="application/json", delivery_mode=2, message_id=message_id, headers=dict(headers)
    )
    deadline = time.monotonic() + timeout
    try:
        link = _reuse(broker) or _connect(broker, deadline)
        with _until(deadline, link):
            if link.channel is None:
                link.channel = link.connection.channel()
                link.channel.confirm_delivery()
            link.channel.basic_publish(exchange, key, body, properties, mandatory=True)
    except _errors() as error:
        raise _fault(error, broker, exchange, key, timeout) from None
    _keep(link)


def _errors() -> tuple[type[Exception], ...]:
    from pika.adapters.utils.connection_workflow import AMQPConnectorException
    from pika.exceptions import AMQPError

    return AMQPError, AMQPConnectorException, OSError


def _connect(broker: Broker, deadline: float) -> _Link:
    *others, last = guard.resolve(broker.host, broker.port, deadline - time.monotonic())
    for address in others:
        try:
            return _open(broker, address, (deadline - time.monotonic()) / 2)
        except _errors() as error:
            if _is_refused_login(error):
                raise
    return _open(broker, last, deadline - time.monotonic())


def _open(broker: Broker, address: str, timeout: float) -> _Link:
    """pika is given the address that the guard judged, and the name only to check the certificate against."""
    import pika

    if timeout <= 0:
        raise TimeoutError
    parameters = pika.ConnectionParameters(
        host=address,
        port=broker.port,
        virtual_host=broker.virtual_host,
        credentials=pika.PlainCredentials(broker.user, broker.password),
        ssl_options=pika.SSLOptions(guard.tls(), broker.host) if broker.scheme == "amqps" else None,
        socket_timeout=timeout,
        stack_timeout=timeout,
        heartbeat=_HEARTBEAT,
    )
    return _Link(broker, pika.BlockingConnection(parameters))


@contextmanager
def _until(deadline: float, link: _Link) -> Iterator[None]:
    """pika's blocking calls take no time-out, so a timer ends the stream under them, as its own heartbeat would."""
    inner = link.connection._impl
    timer = inner.ioloop.call_later(
        max(0, deadline - time.monotonic()), lambda: inner._terminate_stream(TimeoutError())
    )
    try:
        yield
    except BaseException:
        if link.connection.is_open:
            with suppress(*_errors()):
                link.connection.close()
        raise
    if link.connection.is_open:
        inner.ioloop.remove_timeout(timer)


def _reuse(broker: Broker) -> _Link | None:
    while True:
        with _idle_lock:
            link = next((link for link in reversed(_idle) if link.broker == broker), None)
            if link is None:
                return None
            _idle.remove(link)
        if time.time() - link.used_at < _IDLE_SECONDS:
            with suppress(*_errors()):
                link.connection.process_data_events(0)  # Raises if the broker has hung up meanwhile.
                if link.channel.is_open:
                    return link
        _drop(link)


def _keep(link: _Link) -> None:
    link.used_at = time.time()
    with _idle_lock:
        _idle.append(link)
        oldest = _idle.pop(0) if len(_idle) > _MOST_IDLE else None
    if oldest:
        _drop(oldest)


def _drop(link: _Link) -> None:
    """With barely a wait for the goodbye, since it may be another tenant's broker, and dead."""
    if link.connection.is_open:
        with suppress(*_errors()), _until(time.monotonic() + 0.05, link):
            link.connection.close()


def _is_refused_login(error: Exception) -> bool:
    """pika calls any hang-up during the handshake a probable refusal; only the broker's own word is final."""
    return any(word in repr(error) for word in ("ACCESS_REFUSED", "NOT_ALLOWED"))


def _fault(error: Exception, broker: Broker, exchange: str, key: str, timeout: float) -> Exception:
    from pika import exceptions

    if isinstance(error, exceptions.UnroutableError):
        why = f"exchange '{exchange}' has no queue bound for '{key}'" if exchange else f"there is no queue '{key}'"
        return Invalid(f"The message is unroutable: {why}")
    if isinstance(error, exceptions.NackError):
        return Transient(f"{broker} did not accept the message; its queue may be full")
    if isinstance(error, exceptions.ChannelClosedByBroker):
        return Invalid(f"{broker} refused the message: {error.reply_text}")
    if _is_refused_login(error):
        return Invalid(f"{broker} refused the login; check the user, password and virtual host '{broker.virtual_host}'")
    inner = getattr(error.args[0], "exception", error) if error.args else error
    cause = None if "Timeout" in type(inner).__name__ else faults.network_cause(inner)
    return Transient(f"{broker} failed: {cause}" if cause else f"{broker} timed out after {timeout:g} s")
