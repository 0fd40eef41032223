import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from chalicelib.model import pacing
from chalicelib.model.record import Key, Pace
from tests.jobs import ok
from tests.servers import Server


def line(*paces, at=10_000):
    return [pacing.Turn(Key(f"{number:03}"), at, Pace("t", *pace)) for number, pace in enumerate(paces)]


def test_runs_within_the_capacity_are_not_held_back():
    assert set(pacing.starts(line(*[(5, 60_000)] * 10), 10, 9_900).values()) == {10_000}


def test_a_higher_priority_starts_first_even_without_a_response_time():
    plan = pacing.starts(line((1, 0), (9, 0), (5, 0), (7, 0)), 10, 9_900)
    assert [key.pk for key in sorted(plan, key=plan.get)] == ["001", "003", "002", "000"]
    assert len(set(plan.values())) == 4


def test_a_worker_that_looks_late_never_overtakes_the_first_plan():
    turns = line(*[(5, 1000)] * 30)
    early = pacing.starts(turns, 2, 9_900)
    for now in range(11_001, 25_900, 137):
        late = pacing.starts([turn for turn in turns if early[turn.key] > now], 2, now)
        assert all(0 <= late[key] - early[key] <= 550 for key in late)


@pytest.mark.parametrize("lead", [30, 600], ids=["hinted by the API", "hinted by the dispatcher"])
def test_runs_due_together_go_by_priority_within_the_capacity(world, jobs, receiver, lead):
    ok(world.api.patch("/settings", json={"capacities": {f"127.0.0.1:{receiver.port}": 2}}))
    arrivals, due = jobs.arrivals("/hook"), world.now + lead * 1000
    priorities = [3, 9, 1, 7, 5, 8, 2, 6]
    with Server() as elsewhere:
        for priority in priorities:
            rules = {"schedule": {"at": jobs.soon(lead)}, "priority": priority, "responseTime": 60, "misfire": "skip"}
            jobs.create(f"p{priority}", steps=[jobs.call()], **rules)
        jobs.create("other", steps=[{"type": "http", "url": elsewhere.url}], **rules | {"priority": 5})
        world.advance(lead + 2)
        assert len(elsewhere.requests) == 1
        world.advance(600)
    order = [request.headers["almanac-job-id"] for request in receiver.requests]
    assert order == [f"p{priority}" for priority in sorted(priorities, reverse=True)]
    assert arrivals[0] == due
    assert max(sum(start <= at < start + 60_000 for start in arrivals) for at in arrivals) == 2
    assert arrivals[-1] - due < 240_000


def test_a_hanging_target_delays_no_other_in_its_batch(world, jobs, receiver):
    release = threading.Event()
    with Server() as dead, ThreadPoolExecutor(1) as pool:
        jobs.create("dead", steps=[{"type": "http", "url": dead.on("/", lambda request: release.wait(20) and 200)}])
        jobs.create("a")
        for id in ["dead"] * 9 + ["a"]:
            jobs.start(id)
        worker = pool.submit(world.deliver, "worker")
        try:
            assert len(receiver.wait_for(1)) == 1
        finally:
            release.set()
        assert worker.result() == 10
