"""An HTTP server on loopback, with a thread for each connection."""

import io
import shutil
import socketserver
import sys
import tempfile
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import IO, Any
from urllib.parse import quote

from chalicelib.local.lambdas import Answer, refusal
from chalicelib.store.telemetry import logger

HOST = "127.0.0.1"
_CHUNK = 1024 * 1024
_IN_MEMORY = 20 * 1024 * 1024
_OWN_HEADERS = ("connection", "date", "server", "transfer-encoding")

Serve = Callable[[str, str, dict[str, str], IO[bytes]], Answer]


class Web(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False
    serve: Serve

    def __init__(self, port: int, limit: int, too_large: Answer) -> None:
        """It listens at once, and answers from `serve_forever` on. A body past `limit` gets `too_large`."""
        super().__init__((HOST, port), _Handler)
        self.url = f"http://{HOST}:{self.server_address[1]}"
        self.limit, self.too_large = limit, too_large

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # HTTPServer's own would wait for a DNS look-up.

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError | TimeoutError):
            logger.exception("Local mode could not answer a request")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 300
    server: Web

    def _serve(self) -> None:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as body:
            try:
                size = self._receive(body)
            except ValueError:
                self.close_connection = True
                self._send(refusal(400, "invalid-input", "Invalid input", "The body is cut short or badly framed"))
                return
            self._send(self.server.too_large if size > self.server.limit else self._answer(body))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _answer(self, body: IO[bytes]) -> Answer:
        body.seek(0)
        target = quote(self.path, safe="".join(map(chr, range(33, 127))), encoding="latin-1")  # curl sends raw UTF-8.
        try:
            return self.server.serve(self.command, target, dict(self.headers), body)
        except Exception:
            logger.exception("Local mode could not answer a request")
            return refusal(502, "internal-error", "Internal error", "See almanac.log in the data folder")

    def _receive(self, body: IO[bytes]) -> int:
        """It reads on past the limit and keeps nothing, because a client that is still sending would see no answer."""
        size = 0
        for left in self._lengths():
            while left:
                data = self.rfile.read(min(left, _CHUNK))
                if not data:
                    raise ValueError
                left, size = left - len(data), size + len(data)
                if size <= self.server.limit:
                    body.write(data)
        return size

    def _lengths(self) -> Iterator[int]:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            yield _natural(self.headers.get("Content-Length", "0"), 10)
            return
        while length := _natural(self.rfile.readline(200).decode().partition(";")[0], 16):
            yield length
            self.rfile.readline(2)
        while self.rfile.readline(_CHUNK).strip():  # Trailers.
            pass

    def _send(self, answer: Answer) -> None:
        headers = {name: value for name, value in answer.headers.items() if name.lower() not in _OWN_HEADERS}
        if isinstance(answer.body, bytes):
            headers = {name: value for name, value in headers.items() if name.lower() != "content-length"}
            if answer.status not in (204, 304):
                headers["Content-Length"] = str(len(answer.body))
        with io.BytesIO(answer.body) if isinstance(answer.body, bytes) else answer.body as content:
            self.send_response(answer.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                shutil.copyfileobj(content, self.wfile, _CHUNK)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _natural(text: str, base: int) -> int:
    if (number := int(text, base)) < 0:
        raise ValueError
    return number
