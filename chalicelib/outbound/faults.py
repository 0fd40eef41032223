"""What went wrong with a call, in words that name the cause and hold no secret."""

import json
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from http.client import IncompleteRead
from urllib.parse import quote, urlsplit

from chalicelib.model.endpoint import MASK
from chalicelib.model.errors import Invalid, Transient

UNKNOWN = "the answer was cut short or malformed"

_PLAIN_HEADERS = ("accept", "content-type", "if-none-match", "if-modified-since")
_EXCERPT = 300
_LONGEST_WAIT = 86_400.0


def shown(url: str) -> str:
    """An address without its user, password and query, which often holds a token."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path[:200]}"


def is_public_header(name: str) -> bool:
    """Whether a header is one of Almanac's own, or only describes the body. Any other may be a secret."""
    name = name.lower()
    return name in _PLAIN_HEADERS or name.startswith(("webhook-", "almanac-"))


def masked(text: str, headers: Mapping[str, str], shortest: int = 8) -> str:
    """Mask what a server has echoed of our headers: whole values, and the tokens inside them, also as JSON or a URL."""
    values = [value.strip() for name, value in headers.items() if not is_public_header(name)]
    tokens = [token for value in values for token in (value.partition(" ")[2], *re.split(r'[\s,;="]', value))]
    secrets = {secret for secret in (*values, *tokens) if len(secret) >= shortest and secret not in ("Bearer", "Basic")}
    secrets |= {json.dumps(secret, ensure_ascii=ascii)[1:-1] for secret in secrets for ascii in (True, False)}
    secrets |= {form for secret in secrets for form in (quote(secret, safe=""), secret.replace("/", "\\/"))}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


class Refusal(Invalid):
    """An answer that trying again would not change."""

    def __init__(self, message: str, answer: int) -> None:
        super().__init__(message)
        self.answer = answer


def refusal(url: str, status: int, retry_after: str | None, body: bytes, sent: Mapping[str, str]) -> Exception:
    """The error for an answer that is not a success."""
    phrase = next((f" {known.phrase}" for known in HTTPStatus if known == status), "")
    start = " ".join(masked(body.decode(errors="replace"), sent, shortest=4).split())[:_EXCERPT]
    start = "".join(filter(str.isprintable, start))
    message = f"{masked(shown(url), sent)} answered {status}{phrase}" + (f": {start}" if start else "")
    if status in (408, 429) or status >= 500:
        return Transient(message, after=_seconds(retry_after or ""))
    return Refusal(message, status)


def network_cause(error: BaseException) -> str | None:
    """The cause beneath a library's wrappers, or None for a time-out. Their own text can quote what was sent."""
    for cause in _causes(error):
        if isinstance(cause, TimeoutError):
            return None
        if isinstance(cause, socket.gaierror):
            return "the host name could not be resolved"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"its TLS certificate is not trusted ({cause.verify_message})"
        if isinstance(cause, IncompleteRead | EOFError):
            return "the body was cut short"
        if isinstance(cause, ConnectionRefusedError):
            return "the connection was refused"
        if isinstance(cause, ConnectionError | ssl.SSLEOFError):
            return "the connection was closed before the answer was complete"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({cause.reason})"
        if isinstance(cause, OSError) and cause.errno and isinstance(cause.strerror, str):
            return cause.strerror.lower()
    return UNKNOWN


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    for inner in (*error.args, getattr(error, "reason", None), error.__cause__):
        if isinstance(inner, BaseException):
            yield from _causes(inner)


def _seconds(retry_after: str) -> float | None:
    if re.fullmatch(r"\s*[0-9]+(\.[0-9]+)?\s*", retry_after):
        return min(float(retry_after), _LONGEST_WAIT)
    try:
        moment = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return None
    return min(max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time(), 0), _LONGEST_WAIT)
