"""Addresses, and the write-only secrets that go with them."""

import re
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainSerializer, SerializationInfo, StringConstraints

from chalicelib.model.errors import Invalid
from chalicelib.model.spec import STORED, Spec

MASK = "********"

Seal = Callable[[str], str]  # Plain text to cipher text, for one tenant.


def _reveal_only_to_the_table(value: str, info: SerializationInfo) -> str:
    return value if info.context == STORED else MASK


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Invalid("the address must start with http:// or https:// and name a host")
    if "@" in parts.netloc:
        raise Invalid("the address must not hold a password; put it in `headers`, which are stored encrypted")
    return url


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise Invalid(f"'{name}' is not a valid header name")
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise Invalid(f"the value of header '{name}' holds a line break or another control character")
    return headers


# Plain text as it arrives, cipher text once sealed, and a mask in every dump but the table's.
Secret = Annotated[str, PlainSerializer(_reveal_only_to_the_table, return_type=str)]
Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000), AfterValidator(_check_url)]
Headers = Annotated[dict[str, Secret], Field(max_length=20), AfterValidator(_check_headers)]


def origin(url: str | None) -> str:
    parts = urlsplit(url or "")
    return f"{parts.scheme}://{parts.netloc}".lower()


def seal_secret(name: str, value: str, kept: str | None, seal: Seal) -> str:
    """Encrypt a new value. The mask stands for `kept`, the cipher text stored for the same place."""
    if value != MASK:
        return seal(value)
    if kept is None:
        raise Invalid(f"{name} is masked, but no value is stored for this address; send the value itself")
    return kept


class Endpoint(Spec):
    """The base of any spec that calls an address with secret headers."""

    url: Url | None = None
    headers: Headers = Field(default_factory=dict)

    def seal(self, seal: Seal, previous: "Endpoint | None" = None) -> None:
        """Encrypt the headers in place. Call it once, on what a user sent, before it is stored."""
        same_origin = previous is not None and origin(previous.url) == origin(self.url)
        kept = {name.lower(): value for name, value in previous.headers.items()} if previous and same_origin else {}
        self.headers = {
            name: seal_secret(f"Header '{name}'", value, kept.get(name.lower()), seal)
            for name, value in self.headers.items()
        }
