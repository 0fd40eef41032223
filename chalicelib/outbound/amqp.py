"""Delivery to a tenant's RabbitMQ: persistent, confirmed, and a failure if no queue takes it."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from chalicelib.model.errors import Invalid, Transient
from chalicelib.outbound import faults, guard

if TYPE_CHECKING:
    from chalicelib.outbound.amqp_link import Link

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


_idle: list[tuple[Broker, "Link", float]] = []  # Oldest first, each with the time of its last use.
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
    from chalicelib.outbound.amqp_link import FAULTS

    broker = Broker.at(url)
    exchange = exchange or ""
    key = (routing or queue if exchange else queue or routing) or ""
    if not (exchange or key):
        raise Invalid("The message has nowhere to go: name a queue or an exchange")
    if any(len(name.encode()) > 255 for name in (exchange, key, message_id, *headers)):
        raise Invalid("In AMQP, a queue, an exchange, a routing key or a header's name has at most 255 bytes")
    deadline = time.monotonic() + timeout
    try:
        link = _reuse(broker) or _connect(broker, deadline)
        try:
            link.publish(exchange, key, body, headers, message_id, deadline)
        finally:
            _keep(broker, link)
    except FAULTS as error:
        raise _fault(error, broker, exchange, key, timeout) from None


def _connect(broker: Broker, deadline: float) -> "Link":
    from chalicelib.outbound.amqp_link import FAULTS

    *others, last = guard.resolve(broker.host, broker.port, deadline - time.monotonic())
    for address in others:
        try:
            return _open(broker, address, (deadline - time.monotonic()) / 2)
        except FAULTS as error:
            if _is_refused_login(error):
                raise
    return _open(broker, last, deadline - time.monotonic())


def _open(broker: Broker, address: str, timeout: float) -> "Link":
    """pika is given the address that the guard judged, and the name only to check the certificate against."""
    import pika

    from chalicelib.outbound.amqp_link import Link

    if timeout <= 0:
        raise TimeoutError
    parameters = pika.ConnectionParameters(
        host=address,
        port=broker.port,
        virtual_host=broker.virtual_host,
        credentials=pika.PlainCredentials(broker.user, broker.password),
        socket_timeout=timeout,
        stack_timeout=timeout,
        heartbeat=_HEARTBEAT,
    )
    if broker.scheme == "amqps":
        parameters.ssl_options = pika.SSLOptions(guard.tls(), broker.host)
    return Link(parameters, time.monotonic() + timeout)


def _reuse(broker: Broker) -> "Link | None":
    while True:
        with _idle_lock:
            found = next((entry for entry in reversed(_idle) if entry[0] == broker), None)
            if found is None:
                return None
            _idle.remove(found)
        _, link, used_at = found
        if time.time() - used_at > _IDLE_SECONDS:
            link.close()
            return None
        link.catch_up()
        if link.is_open:
            return link


def _keep(broker: Broker, link: "Link") -> None:
    if not link.is_open:
        return
    with _idle_lock:
        _idle.append((broker, link, time.time()))
        oldest = _idle.pop(0)[1] if len(_idle) > _MOST_IDLE else None
    if oldest:
        oldest.close()


def _innermost(error: BaseException) -> BaseException:
    """pika wraps a fault in its phase of connecting, that in the list of attempts, and that once more."""
    wrapped = [*error.args, *getattr(error, "exceptions", ()), getattr(error, "exception", None)]
    inner = [found for found in wrapped if isinstance(found, BaseException)]
    return _innermost(inner[-1]) if inner else error


def _is_refused_login(error: Exception) -> bool:
    """pika calls any hang-up during the handshake a probable refusal; only the broker's own word is final."""
    return any(word in repr(_innermost(error)) for word in ("ACCESS_REFUSED", "NOT_ALLOWED"))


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
    cause = faults.network_cause(_innermost(error))
    if cause == faults.UNKNOWN:
        cause = "the connection was lost"
    return Transient(f"{broker} failed: {cause}" if cause else f"{broker} timed out after {timeout:g} s")
