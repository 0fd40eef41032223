"""Guarded HTTP calls: redirects, and which answers count as delivered."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from requests import PreparedRequest, RequestException
from urllib3 import HTTPResponse
from urllib3.exceptions import HTTPError

from chalicelib.model.errors import Invalid, Transient
from chalicelib.outbound import faults, transport
from chalicelib.outbound.faults import masked as masked
from chalicelib.outbound.transport import Patience

MAX_ANSWER = 65_536
MAX_REDIRECTS = 10

_DEFAULTS = {"User-Agent": b"Almanac", "Accept": b"*/*"}
_FRAMING = ("content-length", "transfer-encoding", "connection", "accept-encoding")  # Ours to set, not the task's.
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # Names are matched without regard to case.
    body: bytes  # At most its first MAX_ANSWER bytes.


def send(method: str, url: str, *, headers: Mapping[str, str], body: bytes | None, timeout: float) -> Answer:
    """Returns only a 2xx. `timeout` bounds the whole call, from the name's look-up to the answer's last byte."""
    with call(method.upper(), url, headers, body, Patience(timeout)) as (response, _):
        return Answer(response.status, response.headers, response.read(MAX_ANSWER, decode_content=True))


@contextmanager
def call(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    patience: Patience,
    *,
    encoding: str = "identity",
    also: tuple[int, ...] = (),
) -> Iterator[tuple[HTTPResponse, str]]:
    """The unread answer, whose status is 2xx or in `also`, and its address after redirects."""
    sent = headers
    try:
        for _ in range(MAX_REDIRECTS + 1):
            response = transport.exchange(_prepare(method, url, sent, body, encoding), patience)
            try:
                if 200 <= response.status < 300 or response.status in also:
                    yield response, url
                    return
                target = _redirect(method, url, response, headers)
            finally:
                transport.release(response)
            if not _same_origin(url, target):
                sent = {name: value for name, value in sent.items() if faults.is_public_header(name)}
            url = target
    except (RequestException, HTTPError, TimeoutError) as error:
        place = masked(faults.shown(url), headers)
        if cause := faults.network_cause(error):
            raise Transient(f"The call to {place} failed: {cause}") from None
        if patience.is_over():
            raise Transient(f"The call to {place} timed out after {patience.total:g} s") from None
        raise Transient(f"The call to {place} timed out: nothing came for {patience.silence:g} s") from None
    raise Invalid(f"{masked(faults.shown(url), headers)} redirects more than {MAX_REDIRECTS} times")


def _prepare(method: str, url: str, headers: Mapping[str, str], body: bytes | None, encoding: str) -> PreparedRequest:
    request = PreparedRequest()
    request.method, request.body = method, body or None
    if not (method.isascii() and method.isalpha()):
        raise Invalid(f"'{method}' is not an HTTP method")
    try:
        _origin(url)
        request.prepare_url(url, None)
    except (ValueError, KeyError):
        raise Invalid("The address is not a valid one that starts with http:// or https://") from None
    request.prepare_headers(None)
    fields: dict[str, bytes] = {**_DEFAULTS, "Accept-Encoding": encoding.encode()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name) or _CONTROL.search(value):
            raise Invalid(f"Header {name!r} has an invalid name, or a control character in its value")
        if name.lower() not in _FRAMING:
            fields[name] = value.strip().encode()
    request.headers.update(fields)  # type: ignore[arg-type]  # As text, they could hold only Latin-1.
    request.prepare_content_length(request.body)
    return request


def _redirect(method: str, url: str, response: HTTPResponse, headers: Mapping[str, str]) -> str:
    """Where an answer that is not a success sends us; if nowhere, its error is raised."""
    location = response.headers.get("Location")
    if response.status not in (301, 302, 303, 307, 308) or not location:
        start = b""
        with suppress(HTTPError):  # The status is the cause, whatever becomes of the body.
            start = response.read(MAX_ANSWER, decode_content=True)
        raise faults.refusal(url, response.status, response.headers.get("Retry-After"), start, headers)
    source = masked(faults.shown(url), headers)
    try:
        # Header bytes arrive as Latin-1; this passes them on as they were, whatever encoding the server meant.
        target = urljoin(url, quote(location, safe="%/:?#[]@!$&'()*+,;=", encoding="latin-1"))
        _origin(target)
    except (ValueError, KeyError):
        raise Invalid(f"{source} redirects to something that is not an http:// or https:// address") from None
    if response.status < 307 and method not in ("GET", "HEAD"):
        raise Invalid(
            f"{source} answered {response.status}, a redirect to {masked(faults.shown(target), headers)} "
            f"that would turn the {method} into a GET; use the final address, or have it answer 307 or 308"
        )
    return target


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    default = _PORTS[parts.scheme]
    if "@" in parts.netloc or "\\" in parts.netloc:  # Parsers disagree on which part of these is the host.
        raise ValueError(url)
    return parts.scheme, parts.hostname, parts.port or default


def _same_origin(url: str, target: str) -> bool:
    """A site's move from http to https counts as the same."""
    old, new = _origin(url), _origin(target)
    return old == new or (old, new) == (("http", old[1], 80), ("https", old[1], 443))
