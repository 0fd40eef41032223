"""A real HTTP/1.1 server on loopback, for tests. Almanac reaches it with ALMANAC_ALLOW_NETWORKS=127.0.0.0/8.

    with Server() as server:
        server.on("/units.csv", b"code\\n006\\n")                   # bytes or text: a 200 with that body
        server.on("/hook", [503, Reply(429, headers={"Retry-After": "7"}), 200])  # in turn; the last one repeats
        server.on("/echo", lambda request: {"got": request.json})   # a function gives any of these; a dict is JSON
        ...
        server.wait_for(3, "/hook")[0].headers["webhook-id"]

A path with nothing set answers 200 to a POST, PUT, PATCH or DELETE, and 404 to a GET. The path "*" sets them all.
"""

import json
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    method: str
    path: str  # As sent, with its query.
    headers: Message  # Names are matched without regard to case.
    body: bytes
    at: float  # Arrival, in seconds since 1970.
    port: int  # The client's, which tells connections apart.

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal)


@dataclass
class Reply:
    """A body that is an iterable of bytes is sent piece by piece. With a Content-Length past its end, it is cut."""

    status: int = 200
    body: bytes | Iterable[bytes] = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Raw:
    """Bytes for the wire, status line and all, after which the connection is closed."""

    pieces: Iterable[bytes] = ()


class Server:
    def __init__(self, tls=None):
        self.requests: list[Request] = []
        self.closing = threading.Event()  # A handler that must hang waits on this.
        self._routes = {}
        self._sockets = set()
        self._arrived = threading.Condition()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self._http.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def on(self, path, responses):
        """Set what a path answers, and return its address. A path without a query stands for any query."""
        self._routes[path] = list(responses) if isinstance(responses, list | tuple) else [responses]
        return self.url + path

    def to(self, path):
        return [request for request in self.requests if path in (request.path, request.path.partition("?")[0])]

    def wait_for(self, count, path=None, timeout=10):
        """The requests so far, to one path or to all, once there are at least `count`."""

        def seen():
            return self.to(path) if path else list(self.requests)

        with self._arrived:
            assert self._arrived.wait_for(lambda: len(seen()) >= count, timeout), f"{len(seen())} of {count} arrived"
            return seen()

    def _answer(self, request):
        with self._arrived:
            self.requests.append(request)
            self._arrived.notify_all()
            known = (self._routes.get(path) for path in (request.path, request.path.partition("?")[0], "*"))
            turns = next(filter(None, known), [404 if request.method in ("GET", "HEAD") else 200])
            answer = turns.pop(0) if len(turns) > 1 else turns[0]
        answer = answer(request) if callable(answer) else answer
        if answer is None or isinstance(answer, int):
            return Reply(answer or 200)
        if isinstance(answer, dict | list):
            return Reply(body=json.dumps(answer).encode(), headers={"Content-Type": "application/json"})
        if isinstance(answer, str | bytes):
            return Reply(body=answer.encode() if isinstance(answer, str) else answer)
        return answer


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024

    def server_bind(self):
        self.socket.bind(self.server_address)  # The base class would also look the host's name up.
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.owner._sockets.add(self.connection)
        with suppress(OSError):  # Clients hang up on purpose.
            super().handle()
        self.server.owner._sockets.discard(self.connection)

    def respond(self):
        at = time.time()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, at, self.client_address[1])
        reply = self.server.owner._answer(request)
        if isinstance(reply, Raw):
            pieces, self.close_connection = reply.pieces, True
        else:
            pieces = self._start(reply)
        for piece in pieces:
            self.wfile.write(piece)

    def _start(self, reply):
        whole = isinstance(reply.body, bytes)
        self.send_response_only(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        if any(name.lower() == "content-length" for name in reply.headers):
            self.close_connection = True
        elif whole:
            self.send_header("Content-Length", str(len(reply.body)))
        else:
            self.send_header("Connection", "close")
        self.end_headers()
        return [] if self.command == "HEAD" else [reply.body] if whole else reply.body

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = respond

    def log_message(self, *_):
        pass
