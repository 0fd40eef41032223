"""The services that Almanac calls. They stand in for the socket, so that their delays pass in simulated time."""

import io
from typing import NamedTuple

from requests import ConnectionError
from urllib3 import HTTPResponse

from chalicelib.model import exact
from tests.world import instant

URL = "http://receiver.test"


class Delivery(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: int

    @property
    def json(self):
        return exact.loads(self.body)

    @property
    def run(self):
        return self.headers["almanac-run-id"]

    @property
    def scheduled_at(self):
        return instant(self.headers["almanac-scheduled-at"])


class Receivers:
    def __init__(self, sim):
        self._scheduler, self._random, self._strikes = sim.scheduler, sim.random, sim.weather.strikes
        self._handlers = {}
        self.taken = []  # What receivers acted on, whether or not Almanac heard their answer.

    def on(self, path, handler=None):
        """`handler` gives a status or a body; by default 200. Gives the address."""
        self._handlers[path] = handler
        return URL + path

    def to(self, path):
        return [delivery for delivery in self.taken if delivery.path == path]

    def exchange(self, request, patience):
        """In place of `transport.exchange`."""
        sleep = self._scheduler.sleep
        sleep(self._random.uniform(0.001, 0.05))
        if self._strikes("receiver refuses"):
            raise ConnectionError(ConnectionRefusedError())
        if self._strikes("receiver answers 503"):
            return _response(503)
        if self._strikes("receiver acts after the time-out"):
            late = patience.silence + self._random.uniform(0, 20)
            self._scheduler.spawn(self._take, request, at=self._scheduler.now + round(late * 1000))
            sleep(patience.silence)
            raise TimeoutError
        answer = self._take(request)
        if self._strikes("receiver acts, then hangs"):
            sleep(patience.silence)
            raise TimeoutError
        sleep(self._random.uniform(0, patience.silence if self._strikes("receiver slow") else 0.05))
        return _response(answer or 200)

    def _take(self, request):
        headers = {
            name.lower(): value.decode() if type(value) is bytes else value for name, value in request.headers.items()
        }
        delivery = Delivery(request.path_url, headers, request.body, self._scheduler.now)
        self.taken.append(delivery)
        handler = self._handlers[delivery.path]
        return handler and handler(delivery)


def _response(answer):
    status, body = (200, answer) if isinstance(answer, bytes) else (answer, b"")
    return HTTPResponse(io.BytesIO(body), {"Content-Length": str(len(body))}, status, preload_content=False)
