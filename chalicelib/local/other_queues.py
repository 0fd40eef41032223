"""moto's SQS, for users' queues and the dead letters, with a disk behind it."""

import json
import threading
import time
from pathlib import Path
from typing import Any

from moto.sqs.models import SQSBackend, sqs_backends

from chalicelib.local.folder import open_database
from chalicelib.local.resources import ACCOUNT, REGION
from chalicelib.local.service import Json, ask_moto

_SCHEMA = """CREATE TABLE IF NOT EXISTS queues (name TEXT PRIMARY KEY, attributes TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS messages (id TEXT UNIQUE, queue TEXT NOT NULL, message TEXT NOT NULL)"""
_KEPT = ("VisibilityTimeout", "DelaySeconds", "FifoQueue", "ContentBasedDeduplication")
_LONGEST_WAIT = 20
_RECHECK = 0.25  # Seconds. A delay or a visibility time-out ends without waking anybody.


class OtherQueues:
    def __init__(self, folder: Path, own: set[str]) -> None:
        """The stack's `own` queues are all here by name, so that they can be looked up."""
        self._own = own
        self._changed = threading.Condition()  # Its lock is the one around moto's SQS.
        self._database = open_database(folder / "queues.sqlite", _SCHEMA)
        self._moto: SQSBackend = sqs_backends[ACCOUNT][REGION]
        self._moto.queues.clear()
        self._queues: dict[str, str] = dict(self._database.execute("SELECT * FROM queues"))
        for name in own | self._queues.keys():
            self._moto.create_queue(name, **json.loads(self._queues.get(name, "{}")))
        self._ids: set[str] = set()
        for id, name, text in self._database.execute("SELECT * FROM messages ORDER BY rowid"):
            self._moto.send_message(name, **json.loads(text)).id = id
            self._ids.add(id)

    def close(self) -> None:
        with self._changed:
            self._database.close()

    def send(self, name: str, body: str) -> None:
        with self._changed:
            self._moto.send_message(name, body)
            self._save()

    def ask(self, headers: Any, body: bytes) -> tuple[int, Json, bytes]:
        """A request in SQS's JSON protocol. A long poll waits here, because moto would wait with the lock held."""
        request = json.loads(body)
        receives = any(value == "AmazonSQS.ReceiveMessage" for value in headers.values())
        wait = request.get("WaitTimeSeconds", 0) if receives else 0
        deadline = time.monotonic() + min(wait, _LONGEST_WAIT)
        if receives:
            body = json.dumps(request | {"WaitTimeSeconds": 0}).encode()
            headers = {name: value for name, value in headers.items() if name.lower() != "content-length"}
        with self._changed:
            while True:
                answer = ask_moto("sqs", "POST", "/", headers, body)
                left = deadline - time.monotonic()
                if left <= 0 or answer[0] != 200 or json.loads(answer[2]).get("Messages"):
                    self._save()
                    return answer
                self._changed.wait(min(left, _RECHECK))

    def _save(self) -> None:
        queues = {
            name: json.dumps({key: value for key, value in queue.attributes.items() if key in _KEPT})
            for name, queue in self._moto.queues.items()
            if name not in self._own
        }
        messages = {each.id: (name, each) for name, queue in self._moto.queues.items() for each in queue._messages}
        self._database.execute("BEGIN")
        with self._database as database:
            if queues != self._queues:
                database.execute("DELETE FROM queues")
                database.executemany("INSERT INTO queues VALUES (?, ?)", queues.items())
            database.executemany("DELETE FROM messages WHERE id = ?", [(id,) for id in self._ids - messages.keys()])
            for id, (name, message) in messages.items():
                if id not in self._ids:
                    database.execute("INSERT INTO messages VALUES (?, ?, ?)", (id, name, _stored(message)))
                    self._changed.notify_all()
        self._queues, self._ids = queues, set(messages)


def _stored(message: Any) -> str:
    attributes = {name: each for name, each in message.message_attributes.items() if "BinaryValue" not in each}
    fields = {"message_body": message.body, "message_attributes": attributes}
    return json.dumps(fields | {"group_id": message.group_id, "deduplication_id": message.deduplication_id})
