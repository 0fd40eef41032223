"""The one guard on outbound addresses. A name is resolved once, and only the addresses judged here are connected to."""

import socket
import ssl
import threading
import time
from concurrent.futures import Future
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from chalicelib.model import config
from chalicelib.model.errors import Invalid

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Protocol assignments, documentation, and tunnels that can lead to any IPv4 address. Python's list varies.
_SPECIAL = tuple(map(ip_network, ["192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20"]))

_tls_lock = threading.Lock()


def permits(address: str) -> bool:
    found = ip_address(address)
    if isinstance(found, IPv6Address):
        found = found.ipv4_mapped or found
    return _is_public(found) or any(found in network for network in _networks(*config.allowed_networks()))


def resolve(host: str, port: int, timeout: float) -> list[str]:
    """The host's addresses that may be reached. Raises `Invalid` if it has only others, and `OSError` if none."""
    addresses = _look_up(host, port, timeout)
    permitted = list(filter(permits, addresses))
    if not permitted:
        named = host if host == addresses[0] else f"{host} ({addresses[0]})"
        raise Invalid(
            f"The address {named} is refused: it is private, loopback, link-local or reserved. "
            "The operator can allow its range in ALMANAC_ALLOW_NETWORKS"
        )
    return permitted


def connect(host: str, port: int, timeout: float) -> socket.socket:
    deadline = time.monotonic() + timeout
    *others, last = resolve(host, port, timeout)
    for address in others:
        try:  # With half the time left, so that one dead address does not use up the call.
            return _open(address, port, min(5, (deadline - time.monotonic()) / 2))
        except OSError:
            continue
    return _open(last, port, deadline - time.monotonic())


def tls() -> ssl.SSLContext:
    """One context for the process, since loading the authorities costs more than a handshake."""
    with _tls_lock:
        return _tls()


@lru_cache(maxsize=1)
def _tls() -> ssl.SSLContext:
    import certifi

    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)


@lru_cache(maxsize=8)
def _networks(*ranges: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(text, strict=False) for text in ranges]
    except ValueError as error:
        raise Invalid(f"ALMANAC_ALLOW_NETWORKS must list ranges such as 10.0.0.0/8: {error}") from error


def _look_up(host: str, port: int, timeout: float) -> list[str]:
    try:
        return [str(ip_address(host))]
    except ValueError:
        answer: Future[list[str]] = Future()

    def ask() -> None:
        try:
            found = socket.getaddrinfo(host.encode("idna").decode(), port, type=socket.SOCK_STREAM)
            answer.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in found)))
        except OSError as error:
            answer.set_exception(error)
        except ValueError:
            answer.set_exception(Invalid(f"'{host}' is not a valid host name"))

    # The resolver takes no time-out, and a shared pool would let one dead name hold up the others.
    threading.Thread(target=ask, daemon=True).start()
    return answer.result(timeout)


def _open(address: str, port: int, timeout: float) -> socket.socket:
    if timeout <= 0:
        raise TimeoutError
    connection = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_STREAM)
    try:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(timeout)
        connection.connect((address, port))
    except OSError:
        connection.close()
        raise
    return connection
