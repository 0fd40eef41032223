"""One connection to a broker, with a confirming channel.

Its event loop runs in the caller's thread and only while a call waits, so every wait has a deadline and a frozen
Lambda leaves no thread half way.
"""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pika
from pika.adapters.utils.connection_workflow import AMQPConnectorException
from pika.exceptions import AMQPError, NackError, UnroutableError

FAULTS = (AMQPError, AMQPConnectorException, OSError)

_GOODBYE_SECONDS = 0.05  # The link being closed may be another tenant's, and dead.

logging.getLogger("pika").setLevel(logging.CRITICAL)  # It logs each fault that we report, and at DEBUG the login.


class Link:
    def __init__(self, parameters: pika.ConnectionParameters, deadline: float) -> None:
        self._fault: BaseException | None = None  # Once set, the link is of no more use.
        self._refusal: AMQPError | None = None
        self._channel: Any = None
        self._connection: Any = pika.SelectConnection(parameters, self._wake, self._fail, self._fail)
        self._loop = self._connection.ioloop
        self._loop.start()  # The parameters bound the handshake, but pika reports that as a lost connection.
        if self._fault and time.monotonic() >= deadline:
            self._fault = TimeoutError()
        self._check()
        self._channel = self._connection.channel(on_open_callback=self._wake)
        self._channel.add_on_close_callback(self._fail)
        self._channel.add_on_return_callback(self._returned)
        self._wait(deadline)
        self._channel.confirm_delivery(self._confirmed, self._wake)
        self._wait(deadline)

    @property
    def is_open(self) -> bool:
        return self._fault is None

    def publish(
        self, exchange: str, key: str, body: bytes, headers: Mapping[str, str], message_id: str, deadline: float
    ) -> None:
        properties = pika.BasicProperties(
            content_type="application/json", delivery_mode=2, message_id=message_id, headers=dict(headers)
        )
        self._refusal = None
        self._channel.basic_publish(exchange, key, body, properties, mandatory=True)
        self._wait(deadline)
        if self._refusal is not None:
            raise self._refusal

    def catch_up(self) -> None:
        """Take in what came while the link was idle, such as the broker's hanging up."""
        self._loop.call_later(0, self._wake)
        self._loop.start()
        with suppress(*FAULTS):
            self._check()

    def close(self) -> None:
        if self._connection.is_open:
            self._connection.close()
        deadline = time.monotonic() + _GOODBYE_SECONDS
        while not self._connection.is_closed:
            self._run(deadline)
        self._loop.close()

    def _wait(self, deadline: float) -> None:
        self._run(deadline)
        self._check()

    def _run(self, deadline: float) -> None:
        timer = self._loop.call_later(max(0, deadline - time.monotonic()), self._cut)
        self._loop.start()
        self._loop.remove_timeout(timer)

    def _check(self) -> None:
        if (fault := self._fault) is not None:
            self.close()
            raise fault

    def _cut(self) -> None:
        """As pika's own heartbeat check does. Its public `close` would wait for the silent broker to agree."""
        self._fault = self._fault or TimeoutError()
        if not self._connection.is_closed:
            self._connection._terminate_stream(TimeoutError())

    def _wake(self, *_: object) -> None:
        self._loop.stop()

    def _fail(self, _: object, reason: BaseException) -> None:
        self._fault = self._fault or reason
        self._wake()

    def _returned(self, *_: object) -> None:
        self._refusal = UnroutableError([])  # The broker goes on to confirm such a message.

    def _confirmed(self, frame: Any) -> None:
        if isinstance(frame.method, pika.spec.Basic.Nack):
            self._refusal = NackError([])
        self._wake()
