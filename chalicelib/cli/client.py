"""The API client behind the commands, and how its answers are shown."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
import requests
import typer

from chalicelib.model import exact
from chalicelib.model.errors import AlmanacError, Invalid

DEFAULT_URL = "http://127.0.0.1:8000"

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


class Refused(AlmanacError):
    """The API's own error, with its status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = (url or os.environ.get("ALMANAC_URL") or DEFAULT_URL).rstrip("/")
        self.token = (token or os.environ.get("ALMANAC_TOKEN", "")).strip()
        if not (self.token and self.token.isascii() and self.token.isprintable()):
            raise Invalid("Set ALMANAC_TOKEN to an API key; `almanac serve` and `almanac deploy` print the first one")
        self.session = requests.Session()

    def send(self, method: str, path: str, body: Any = None, **options: Any) -> requests.Response:
        """`body` goes as JSON, and `options` to requests. A redirect to the bucket is followed, without the key."""
        headers = options.pop("headers", {})
        if body is not None:
            options["data"], headers = exact.dumps(body), {"Content-Type": "application/json", **headers}
        try:
            response = self.session.request(
                method, self.url + path, headers=headers, auth=self._authorize, timeout=(10, 60), **options
            )
        except requests.RequestException as error:
            raise AlmanacError(f"No answer from {self.url} ({type(error).__name__}); check ALMANAC_URL") from error
        if response.status_code >= 400:
            raise Refused(_cause(response), response.status_code)
        return response

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        content = self.send(method, path, body, **options).content
        return exact.loads(content) if content else None

    def items(self, path: str, most: int | None = None, **params: Any) -> Iterator[Any]:
        """A list's items, over as many pages as it takes."""

        def pages() -> Iterator[Any]:
            page: dict[str, Any] = {"next": None}
            while True:
                page = self.call(
                    "GET", path, params={**params, "limit": min(most or 1000, 1000), "cursor": page["next"]}
                )
                yield from page["items"]
                if not page["next"]:
                    return

        return islice(pages(), most)

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request


def segment(text: str) -> str:
    return quote(text, safe="")


def read_json(source: Path) -> Any:
    """A JSON file, or standard input for `-`."""
    try:
        content = sys.stdin.buffer.read() if str(source) == "-" else source.read_bytes()
    except OSError as error:
        raise Invalid(f"Cannot read {source}: {error.strerror}") from error
    return exact.loads(content.removeprefix(b"\xef\xbb\xbf"))


def show_json(value: Any) -> None:
    print(msgspec.json.format(exact.dumps(value), indent=2).decode())


def show_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], as_json: bool = False) -> None:
    """With `as_json`, the rows whole."""
    if as_json:
        show_json(rows)
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    # An id is never cut or wrapped: people copy it into the next command.
    table = Table(*(Column(Text(name), overflow="fold", no_wrap=name == "id") for name in columns), box=None)
    for row in rows:
        table.add_row(*(Text(cell_text(row.get(name))) for name in columns))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table if rows else "None.")


def show_fields(item: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        show_json(item)
        return
    filled = {name: value for name, value in item.items() if value not in (None, [], {})}
    width = max(map(len, filled), default=0)
    for name, value in filled.items():
        print(f"{name:{width}}  {cell_text(value)}")


def cell_text(value: Any) -> str:
    """Users' text cannot drive the terminal: control characters become spaces."""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = ", ".join(value)
    text = "" if value is None else value if isinstance(value, str) else exact.dumps(value).decode()
    return "".join(char if char.isprintable() else " " for char in text)


def _cause(response: requests.Response) -> str:
    try:
        problem = exact.loads(response.content)
        return cell_text(problem.get("invalid params") or problem["message"])
    except (Invalid, KeyError, AttributeError):
        return f"The server answered {response.status_code} {response.reason}"
