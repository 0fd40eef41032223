"""Work that records set off, and work that someone must hear of."""

from chalicelib.model.clock import iso
from tests.jobs import ok


class Orders:
    """Items join their order under its lock, each exactly once, while an outside program takes the same locks."""

    ITEMS = 8

    def __init__(self, sim):
        self.sim = sim
        append = {"type": "write", "structure": "orders", "object": "{{order}}", "append": {"items": "{{id}}"}}
        steps = [sim.step("/join"), {"type": "wait", "seconds": sim.random.choice([2, 7])}, append]
        lock = {"key": "{{order}}", "ttl": sim.random.choice([6, 6, 12, 90]), "global": True}
        sim.create("join", watch={"structure": "items"}, lock=lock, timeout=5, steps=steps)
        sim.create("grown", watch={"structure": "orders", "once": False})

    def act(self):
        self.sim.together(lambda number: self._add(number) if number else self._intrude(), range(self.ITEMS + 1))

    def _add(self, number):
        self.sim.pause(60)
        for edit in range(1 + number % 2):
            self.sim.call("PUT", f"/structures/items/objects/i{number}", {"order": f"o{number % 3 // 2}", "edit": edit})

    def _intrude(self):
        sim = self.sim
        for _ in range(4):
            sim.pause(30)
            answer = sim.triggers.invoke("api", sim.api.post, "/locks/o0", json={"ttl": 10})
            if answer is not None and answer.status_code not in (409, 503):
                sim.pause(12)
                sim.triggers.invoke("api", sim.api.delete, "/locks/o0", params={"token": ok(answer)["token"]})

    def check(self):
        sim, items = self.sim, [f"i{number}" for number in range(1, self.ITEMS + 1)]
        assert sorted(run.subject.id for run in sim.delivered("join")) == items
        orders = sim.listed("/structures/orders/objects")
        assert sorted(item for order in orders for item in order["items"]) == items, orders
        states = [
            (order["id"], order["items"][:size]) for order in orders for size in range(1, len(order["items"]) + 1)
        ]
        assert sorted((run.subject.id, run.subject.fields["items"]) for run in sim.delivered("grown")) == states


class Scans:
    """A scheduled scan makes one run for each record and slot."""

    def __init__(self, sim):
        self.sim = sim
        for number in range(3):
            sim.call("PUT", f"/structures/debts/objects/d{number}", {"open": number > 0})
        watch = {"structure": "debts", "filter": {"open": True}, "once": False}
        schedule = {"every": 60, "count": 2, "start": iso(sim.at(45))}
        steps = [{"type": "check", "filter": {"open": True}}, sim.step("/remind")]
        sim.create("remind", watch=watch, schedule=schedule, misfire="all", steps=steps)

    def act(self):
        """It needs no user."""

    def check(self):
        found = sorted((run.scheduled_at, run.subject.id) for run in self.sim.delivered("remind"))
        assert found == [(self.sim.at(slot), id) for slot in (45, 105) for id in ("d1", "d2")]


class Acks:
    """A consumer acknowledges most deliveries, often before it answers. A run succeeds only after that."""

    def __init__(self, sim):
        self.sim, self.acks = sim, []
        sim.create("acked", self._consume, ack=40)

    def _consume(self, delivery):
        if not (self.sim.weather.stormy and self.sim.random.random() < 0.3):
            self.sim.spawn(self._acknowledge)

    def _acknowledge(self):
        self.sim.pause(0.3)
        self.acks.append(ack := [self.sim.now, None])
        self.sim.call("POST", "/task/cfg/receive", ["acked"])
        ack[1] = self.sim.now

    def act(self):
        for _ in range(4):
            self.sim.pause(60)
            self.sim.call("POST", "/jobs/acked/runs")

    def check(self):
        runs = self.sim.delivered("acked")
        assert len(runs) == 4
        for run in runs:
            ended = self.sim.history.ended(run)
            assert any(asked <= ended and answered >= run.started_at for asked, answered in self.acks), run


class Alarms:
    """A job that fails for good sends its alarm, and leaves one error record for each error."""

    def __init__(self, sim):
        self.sim = sim
        sim.create("broken", lambda _: 400, alarmEmail="ops@example.com", recordErrors=True)

    def act(self):
        for _ in range(2):
            self.sim.pause(60)
            self.sim.call("POST", "/jobs/broken/runs")

    def check(self):
        runs = self.sim.runs("broken")
        assert [run.status for run in runs] == ["failed"] * 2
        assert self.sim.world.mail
        errors = sorted(run.id for run in runs for event in run.events if event.level == "error")
        assert sorted(error["runID"] for error in self.sim.listed("/structures/SystemExceptions/objects")) == errors
