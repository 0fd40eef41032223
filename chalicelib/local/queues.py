"""The queues that feed Lambdas. They are heaps, as moto's slow down with their backlog and obey no clock of ours."""

import hashlib
import heapq
import itertools
import threading
import uuid
from dataclasses import dataclass, field

from chalicelib.local.other_queues import OtherQueues
from chalicelib.local.resources import ACCOUNT, REGION
from chalicelib.local.service import Json, Operation, Refusal
from chalicelib.model.clock import SECOND, Clock

MAX_BYTES = 1024 * 1024
MAX_DELAY = 900
MAX_BATCH = 10


@dataclass(order=True)
class Message:
    visible_at: int
    number: int
    body: str = field(compare=False)
    sent_at: int = field(compare=False)
    receives: int = field(default=0, compare=False)

    @property
    def id(self) -> str:
        return str(uuid.UUID(int=self.number))


class Queue:
    def __init__(self, properties: Json, clock: Clock, others: OtherQueues) -> None:
        self.name: str = properties["QueueName"]
        self.arn = f"arn:aws:sqs:{REGION}:{ACCOUNT}:{self.name}"
        self.messages: list[Message] = []  # A heap. Those in flight are not in it.
        self.changed = threading.Condition()
        self._visibility: int = properties["VisibilityTimeout"] * SECOND
        self._redrive: Json = properties["RedrivePolicy"]
        self._clock, self._others = clock, others
        self._numbers = itertools.count(1)

    def send(self, body: str, delay: int = 0) -> Message:
        now = self._clock.now()
        message = Message(now + delay * SECOND, next(self._numbers), body, now)
        self._push(message)
        return message

    def next_at(self) -> int | None:
        with self.changed:
            return self.messages[0].visible_at if self.messages else None

    def take(self, count: int) -> list[Message]:
        """Those that are visible now. They are gone unless they are given back."""
        now, taken = self._clock.now(), list[Message]()
        with self.changed:
            while self.messages and len(taken) < count and self.messages[0].visible_at <= now:
                message = heapq.heappop(self.messages)
                message.receives += 1
                message.visible_at = now + self._visibility
                taken.append(message)
        return taken

    def give_back(self, message: Message) -> None:
        if message.receives < self._redrive["maxReceiveCount"]:
            self._push(message)
        else:
            self._others.send(self._redrive["deadLetterTargetArn"].rpartition(":")[2], message.body)

    def purge(self) -> None:
        with self.changed:
            self.messages.clear()

    def _push(self, message: Message) -> None:
        with self.changed:
            heapq.heappush(self.messages, message)
            if self.messages[0] is message:
                self.changed.notify()


class Queues:
    def __init__(self, queues: list[Json], clock: Clock, others: OtherQueues) -> None:
        self.feeding = {each["QueueName"]: Queue(each, clock, others) for each in queues if "RedrivePolicy" in each}
        self.operations: dict[str, Operation] = {
            "SendMessage": self._send,
            "SendMessageBatch": self._send_many,
            "PurgeQueue": self._purge,
        }

    def by_address(self, address: str) -> Queue | None:
        """By URL or by ARN."""
        return self.feeding.get(address.replace(":", "/").rpartition("/")[2])

    def _send(self, request: Json) -> Json | None:
        queue = self.by_address(request["QueueUrl"])
        return _send(queue, [request])[0] if queue else None

    def _send_many(self, request: Json) -> Json | None:
        queue, entries = self.by_address(request["QueueUrl"]), request["Entries"]
        if not queue:
            return None
        if not 0 < len({entry["Id"] for entry in entries}) == len(entries) <= MAX_BATCH:
            raise Refusal("TooManyEntriesInBatchRequest", f"A batch takes 1 to {MAX_BATCH} entries with distinct ids")
        sent = zip(entries, _send(queue, entries), strict=True)
        return {"Successful": [{"Id": entry["Id"], **answer} for entry, answer in sent], "Failed": []}

    def _purge(self, request: Json) -> Json | None:
        if not (queue := self.by_address(request["QueueUrl"])):
            return None
        queue.purge()
        return {}


def _send(queue: Queue, entries: list[Json]) -> list[Json]:
    if sum(len(entry["MessageBody"].encode()) for entry in entries) > MAX_BYTES:
        raise Refusal("InvalidParameterValue", f"Messages must be shorter than {MAX_BYTES} bytes")
    if not all(0 <= entry.get("DelaySeconds", 0) <= MAX_DELAY for entry in entries):
        raise Refusal("InvalidParameterValue", f"DelaySeconds must be from 0 to {MAX_DELAY}")
    messages = [queue.send(entry["MessageBody"], entry.get("DelaySeconds", 0)) for entry in entries]
    return [{"MessageId": message.id, "MD5OfMessageBody": md5(message.body)} for message in messages]


def md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()
