"""Every AWS call of a handler passes here. It takes time, during which others run, and it may go wrong."""

import zlib
from contextlib import suppress
from functools import partial

from botocore.exceptions import ClientError, ReadTimeoutError

from tests.proof.sim.scheduler import Signal, process

WRITES = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems")
_READS = ("GetItem", "Query", "BatchGetItem")
_THROTTLED = {"dynamodb": "ProvisionedThroughputExceededException", "s3": "SlowDown"}
INJECTED = "injected by the simulation"


class Aws:
    def __init__(self, sim, replica):
        self._sim, self._replica = sim, replica
        self._scheduler, self._random, self._strikes = sim.scheduler, sim.random, sim.weather.strikes
        self._table = sim.world.cloud.table.operations
        self._rivals = {}  # By key: for each frozen process, how many more writes it sleeps through, and its signal.
        self.calls = self.trace = 0
        checked = sim.world.cloud.intercept  # The world's own: the parameters and the role.
        sim.world.cloud.intercept = lambda request, answer: checked(request, partial(self._call, request, answer))

    def _call(self, request, answer):
        _, service, operation, params = request
        keys = _keys(operation, params) if service == "dynamodb" else []
        if operation in WRITES:
            answer = partial(self._write, keys, answer, self._sim.history.writer())
        if process.get() is None:
            return answer()
        self._travel()
        self.calls += 1
        self.trace = zlib.crc32(f"{self._scheduler.now} {operation} {keys}".encode(), self.trace)
        self._before(request, keys, answer)
        try:
            return self._answer(request, answer)
        finally:
            self._after(operation, keys)

    def _before(self, request, keys, answer):
        _, service, operation, _ = request
        if self._strikes("crash before a call"):
            self._crash()
        if self._strikes("throttled call"):
            raise _refusal(request, _THROTTLED.get(service, "ThrottlingException"))
        if operation not in WRITES:
            return
        if self._strikes("worker frozen before a write"):
            self._freeze(keys)
        if self._strikes("write landing after its time-out"):
            self._scheduler.spawn(_ignoring_refusal, answer, at=self._scheduler.now + self._random.randint(1, 9000))
            raise ReadTimeoutError(endpoint_url=INJECTED)
        # Only an item that exists can be in another's transaction.
        if any(map(self._read, keys)) and self._strikes("transaction conflict"):
            if operation != "TransactWriteItems":
                raise _refusal(request, "TransactionConflictException")
            reasons = [{"Code": "TransactionConflict" if self._read(key) else "None"} for key in keys]
            raise _refusal(request, "TransactionCanceledException", CancellationReasons=reasons)

    def _answer(self, request, answer):
        _, service, operation, params = request
        if operation in ("SendMessageBatch", "BatchGetItem") and self._strikes("partial batch"):
            return self._in_part(operation, params)
        found = answer()
        if service == "dynamodb" and operation in _READS and not _is_consistent(params):
            behind = self._replica.answer(operation, params, self._scheduler.now)
            if any(found.get(name) != behind.get(name) for name in ("Item", "Items", "Responses")):
                self._sim.weather.counts["index lag" if "IndexName" in params else "stale read"] += 1
            return behind
        # A transaction is not among these: its token makes DynamoDB answer a repeat as it did the first.
        repeatable = ("PutItem", "UpdateItem", "DeleteItem", "PutObject", "CopyObject", "DeleteObject")
        if operation in repeatable and self._strikes("write repeated by the SDK"):
            self._scheduler.sleep(self._random.uniform(0, 9))
            if hasattr(params.get("Body"), "seek"):
                params["Body"].seek(0)
            return answer()
        return found

    def _after(self, operation, keys):
        if self._strikes("crash after a call"):
            self._crash()
        if self._strikes("answer lost"):
            raise ReadTimeoutError(endpoint_url=INJECTED)
        if operation in _READS and self._strikes("stale read"):
            self._freeze(keys)
        self._travel()

    def _in_part(self, operation, params):
        if operation == "SendMessageBatch":
            entries = self._random.sample(params["Entries"], len(params["Entries"]))
            cut = self._random.randrange(len(entries))
            if cut:
                self._sim.world.cloud.queues.operations[operation]({**params, "Entries": entries[:cut]})
            failed = [{"Id": entry["Id"], "SenderFault": False, "Code": "InternalError"} for entry in entries[cut:]]
            return {"Successful": [{"Id": entry["Id"]} for entry in entries[:cut]], "Failed": failed}
        ((name, wanted),) = params["RequestItems"].items()
        keys = sorted(wanted["Keys"], key=_key)
        cut = self._random.randint(1, max(1, len(keys) - 1))
        found = self._table[operation]({"RequestItems": {name: {**wanted, "Keys": keys[:cut]}}})
        return {**found, "UnprocessedKeys": {name: {**wanted, "Keys": keys[cut:]}} if keys[cut:] else {}}

    def _write(self, keys, answer, writer):
        before = [self._read(key) for key in keys]
        found = answer()
        changes = [(key, old, new) for key, old in zip(keys, before, strict=True) if (new := self._read(key)) != old]
        for key, _, new in changes:
            lag = self._random.randint(0, 100_000 if self._sim.weather.threatens("index lag") else 50)
            self._replica.note(key, new, self._scheduler.now + lag)
            for rival in self._rivals.get(key, ()):
                rival[0] -= 1
                if not rival[0]:
                    rival[1].set()
        self._sim.history.note(changes, writer)
        return found

    def _freeze(self, keys):
        """The worst moment to wake is just after others have changed the item, so that is when it mostly does."""
        thaw = Signal(self._scheduler)
        for key in keys:
            self._rivals.setdefault(key, []).append([self._random.randint(1, 3), thaw])
        self._scheduler.freeze(self._random.choice([0.5, 10, 150, 150]), thaw)

    def _travel(self):
        self._scheduler.sleep_until(self._scheduler.now + self._random.choice([1, 1, 2, 3, 5, 15]))

    def _crash(self):
        process.get().dead = True
        self._scheduler.go_on()

    def _read(self, key):
        return self._table["GetItem"]({"Key": {"pk": {"S": key[0]}, "sk": {"S": key[1]}}}).get("Item")


def _keys(operation, params):
    actions = [next(iter(each.values())) for each in params.get("TransactItems", [])] or [params]
    return [_key(item) for action in actions if (item := action.get("Item") or action.get("Key"))]


def _key(item):
    return item["pk"]["S"], item["sk"]["S"]


def _is_consistent(params):
    return all(each.get("ConsistentRead") for each in params.get("RequestItems", {"": params}).values())


def _refusal(request, code, **details):
    error = {"Error": {"Code": code, "Message": INJECTED}, "ResponseMetadata": {"HTTPStatusCode": 400}, **details}
    return request.client.exceptions.from_code(code)(error, request.operation)


def _ignoring_refusal(write):
    with suppress(ClientError):
        write()
