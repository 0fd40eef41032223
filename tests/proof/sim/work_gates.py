"""Work that waits for other work, or for a signal."""

from chalicelib.model.clock import iso

DATES = ("2026-12-01", "2026-12-02", "2026-12-03")


def _check_order(sim, upstream, downstream):
    """No delivery comes before the upstream's runs of its date have all succeeded."""
    for delivery in sim.receivers.to(f"/{downstream}"):
        date = sim.history.runs[delivery.run].bizdate
        before = [run for run in sim.runs(upstream) if run.bizdate == date]
        assert before and all(sim.history.ended(run) <= delivery.at for run in before), (upstream, downstream, date)


class Gates:
    """A diamond between two signals, and a report that waits for every slot of its upstream's day."""

    def __init__(self, sim):
        self.sim, self.signalled = sim, {}
        sim.create("top", awaitTrigger=True)
        sim.create("left", after=["top"])
        sim.create("right", after=["top"])
        sim.create("bottom", after=["left", "right"], awaitTrigger=True)
        sim.create("collect", schedule={"every": 40, "count": 3, "start": iso(sim.at(20))}, misfire="all")
        sim.create("report", schedule={"at": iso(sim.at(sim.random.choice([30, 100])))}, after=["collect"])

    def act(self):
        self.sim.together(self._signal, [(job, date) for job in ("top", "top", "bottom") for date in DATES])

    def _signal(self, signal):
        self.sim.pause(120)
        self.signalled.setdefault(signal, self.sim.now)
        self.sim.call("POST", f"/jobs/{signal[0]}/trigger", {"bizdate": signal[1]})

    def check(self):
        sim = self.sim
        for job in ("top", "left", "right", "bottom"):
            runs = sim.delivered(job)
            assert sorted(run.bizdate for run in runs) == list(DATES), job
            assert all(run.started_at >= self.signalled.get((job, run.bizdate), 0) for run in runs), job
        assert (len(sim.delivered("collect")), len(sim.delivered("report"))) == (3, 1)
        for pair in ("top left", "top right", "left bottom", "right bottom", "collect report"):
            _check_order(sim, *pair.split())


class Rewiring:
    """Edits that race a gate: a first dependant comes as its upstream ends, and a gate goes as a run reaches it."""

    def __init__(self, sim):
        self.sim = sim
        for number in range(2):
            sim.create(f"early{number}")
            sim.create(f"freed{number}", schedule={"at": iso(sim.at(50 + 60 * number))}, awaitTrigger=True)
        sim.create("doomed")

    def act(self):
        self.sim.together(lambda work: work(), [self._depend, self._free, self._delete])

    def _depend(self):
        sim = self.sim
        for number in range(2):
            sim.pause(60)
            sim.call("POST", f"/jobs/early{number}/runs", {"bizdate": DATES[0]})
            sim.pause(0.3)
            sim.create(f"late{number}", after=[f"early{number}"], awaitTrigger=True)
            sim.call("POST", f"/jobs/late{number}/trigger", {"bizdate": DATES[0]})

    def _free(self):
        sim = self.sim
        for number in range(2):
            sim.scheduler.sleep_until(sim.at(50 + 60 * number))
            sim.pause(1)
            sim.call("PATCH", f"/jobs/freed{number}", {"awaitTrigger": False})

    def _delete(self):
        self.sim.pause(100)
        self.sim.call("POST", "/jobs/doomed/runs", {"delay": 600})
        self.sim.call("DELETE", "/jobs/doomed", again=[404])

    def check(self):
        for number in range(2):
            assert [len(self.sim.delivered(f"{job}{number}")) for job in ("early", "late", "freed")] == [1, 1, 1]
            _check_order(self.sim, f"early{number}", f"late{number}")
        assert [run.status for run in self.sim.runs("doomed")] == ["cancelled"]
        assert not self.sim.receivers.to("/doomed")


class Backfills:
    def __init__(self, sim):
        self.sim = sim
        sim.create("extract", schedule={"cron": "0 0 3 * * ?"}, paused=True)
        sim.create("transform", after=["extract"])

    def act(self):
        self.sim.pause(100)
        self.sim.call("POST", "/jobs/extract/backfill", {"from": DATES[0], "to": DATES[-1], "downstream": True})

    def check(self):
        for job in ("extract", "transform"):
            assert [run.bizdate for run in self.sim.delivered(job)] == list(DATES)
        _check_order(self.sim, "extract", "transform")
