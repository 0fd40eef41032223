import threading
from itertools import permutations

import pytest

from tests.jobs import cause, ok

TODAY = "2027-01-04"


def signal(world, job, bizdate=TODAY, **fields):
    return ok(world.api.post(f"/jobs/{job}/trigger", json={"bizdate": bizdate, **fields}), 200)


@pytest.mark.parametrize("order", list(permutations(["time", "upstream", "signal"])), ids="-".join)
def test_time_upstream_and_signal_in_any_order_give_one_run(world, jobs, order):
    jobs.create("collect")
    jobs.create("report", schedule={"cron": "0 0 14 * * ?"}, after=["collect"], awaitTrigger=True)
    arrivals = jobs.arrivals("/report")
    acts = {
        "time": lambda: world.advance_to("2027-01-04T14:00:00Z"),
        "upstream": lambda: jobs.start("collect"),
        "signal": lambda: signal(world, "report"),
    }
    for done, act in enumerate(order):
        world.advance(100)
        assert arrivals == []
        if "time" in order[:done]:
            names = {"upstream": "job:collect", "signal": "trigger"}
            assert sorted(jobs.runs("report")[0]["waitingFor"]) == sorted(names[act] for act in order[done:])
        acts[act]()
    last = world.now
    world.advance(100)
    assert signal(world, "report")["repeated"]
    jobs.start("collect")
    world.advance(3600)
    assert (arrivals, jobs.statuses("report")) == ([last], ["succeeded"])


def test_a_wait_past_its_deadline_alarms_once_and_blocks_no_later_date(world, jobs):
    jobs.create("a", schedule={"cron": "0 0 14 * * ?"}, awaitTrigger=True, bizdateOffset=-1, alarmEmail="o@example.com")
    signal(world, "a", "2027-01-04")
    world.advance_to("2027-01-05T18:00:00Z")
    assert [(run["bizdate"], run["status"]) for run in jobs.runs("a")] == [
        ("2027-01-03", "waiting"),
        ("2027-01-04", "succeeded"),
    ]
    assert [mail.subject for mail in world.mail] == ["Almanac: a is waiting past its deadline"]
    signal(world, "a", "2027-01-03")
    world.settle()
    assert jobs.statuses("a") == ["succeeded"] * 2


def test_a_gate_that_never_opens_fails_in_the_end(world, jobs):
    jobs.create("a", schedule={"at": jobs.soon(5)}, awaitTrigger=True, deadline=60)
    world.advance(31 * 86400)
    assert jobs.runs("a")[0]["error"] == "Gave up waiting for trigger"


def test_a_daily_job_waits_for_every_hourly_slot_even_a_skipped_one(world, jobs):
    jobs.create("hourly", schedule={"cron": "0 0 * * * ?"}, misfire="skip")
    jobs.create("daily", schedule={"cron": "0 0 18 * * ?"}, after=["hourly"])
    world.jump(5400)
    world.advance_to("2027-01-05T01:00:00Z")
    jobs.start("hourly", bizdate=TODAY)  # A run by hand is not the slot.
    world.settle()
    assert jobs.runs("daily")[0]["waitingFor"] == ["job:hourly"]
    [skipped] = jobs.runs("hourly", status="skipped")
    ok(world.api.post(f"/runs/{skipped['id']}/retry"))
    world.settle()
    assert jobs.statuses("daily") == ["succeeded"]


def test_jobs_without_schedules_follow_their_upstreams_through_a_pure_gate(world, jobs, receiver):
    receiver.on("/b", [400, 200])
    jobs.create("a")
    jobs.create("b")
    jobs.create("gate", after=["a", "b"], awaitTrigger=True, steps=[])
    jobs.create("last", after=["gate"])
    jobs.start("a")
    failed = jobs.start("b")
    signal(world, "gate")
    world.advance(10)
    assert (jobs.runs("gate")[0]["waitingFor"], jobs.runs("last")) == (["job:b"], [])
    ok(world.api.post(f"/runs/{failed}/retry"))
    world.settle()
    assert (jobs.statuses("gate"), jobs.statuses("last")) == (["succeeded"], ["succeeded"])


def test_a_new_dependant_counts_what_its_upstream_did_before(world, jobs):
    jobs.create("a", schedule={"cron": "0 0 13 * * ?"})
    world.advance(7200)
    jobs.create("b", schedule={"at": jobs.soon(1)}, after=["a"])
    world.advance(1)
    assert jobs.statuses("b") == ["succeeded"]


def test_a_success_outlives_its_run(world, jobs):
    jobs.create("a")
    jobs.create("b", schedule={"at": jobs.soon(600)}, after=["a"])
    run = jobs.start("a")
    world.advance(200)
    ok(world.api.delete(f"/runs/{run}"))
    world.advance(600)
    assert jobs.statuses("b") == ["succeeded"]


def test_taking_a_gate_away_releases_the_runs_at_it(world, jobs):
    jobs.create("a")
    jobs.create("b", schedule={"at": jobs.soon(5)}, after=["a"], awaitTrigger=True)
    world.advance(10)
    ok(world.api.patch("/jobs/b", json={"after": [], "awaitTrigger": False}))
    world.settle()
    assert jobs.statuses("b") == ["succeeded"]


def test_cycles_unknown_upstreams_and_deleting_a_needed_job_are_refused_by_name(world, jobs):
    jobs.create("a")
    jobs.create("b", after=["a"])
    jobs.create("c", after=["b"])
    assert "a -> c -> b -> a" in cause(world.api.patch("/jobs/a", json={"after": ["c"]}))
    assert "a -> a" in cause(world.api.patch("/jobs/a", json={"after": ["a"]}))
    assert "'x'" in cause(world.api.post("/jobs", json={"name": "d", "after": ["x"]}))
    assert "needed by c" in cause(world.api.delete("/jobs/b"), 409)
    for id in "cba":
        ok(world.api.delete(f"/jobs/{id}"), 204)


def test_a_backfill_needs_no_signal_and_keeps_the_order_of_dependencies(world, jobs, receiver):
    daily = {"cron": "0 0 3 * * ?", "timezone": "Asia/Tokyo"}
    jobs.create("a", schedule=daily, awaitTrigger=True, steps=[jobs.call("/a", body="{{bizdate}} {date:dd HH}")])
    jobs.create("b", after=["a"], steps=[jobs.call("/b", body="{{bizdate}}")])
    days = {"from": "2026-12-30", "to": "2027-01-01", "downstream": True}
    for _ in range(2):  # The second time, the first backfill's successes must not open the gates.
        receiver.requests.clear()
        assert ok(world.api.post("/jobs/a/backfill", json=days), 202)["runs"] == 6
        world.settle()
        seen = [request.json for request in receiver.requests]
        assert len(seen) == 6
        for day in ("2026-12-30", "2026-12-31", "2027-01-01"):
            assert seen.index(f"{day} {day[-2:]} 03") < seen.index(day)


def test_a_backfill_alone_starts_nothing_downstream_and_waits_for_upstreams(world, jobs):
    jobs.create("a", schedule={"cron": "0 0 0/6 * * ?"})
    jobs.create("b", after=["a"])
    jobs.create("c", after=["b"])
    day = {"from": "2027-01-02", "to": "2027-01-02"}
    ok(world.api.post("/jobs/b/backfill", json=day))
    world.settle()
    assert jobs.statuses("b") == ["waiting"]
    assert ok(world.api.post("/jobs/a/backfill", json=day))["runs"] == 4
    world.settle()
    assert (jobs.statuses("b"), jobs.runs("c")) == (["succeeded"], [])


def test_a_backfill_runs_four_at_once(world, jobs, receiver):
    flying, peak, mutex = set(), [], threading.Lock()

    def slow(request):
        with mutex:
            flying.add(request.headers["webhook-id"])
            peak.append(len(flying))
        receiver.closing.wait(0.03)
        with mutex:
            flying.discard(request.headers["webhook-id"])

    receiver.on("/a", slow)
    jobs.create("a")
    ok(world.api.post("/jobs/a/backfill", json={"from": "2026-12-01", "to": "2026-12-20"}))
    world.settle()
    assert jobs.statuses("a") == ["succeeded"] * 20
    assert max(peak) <= 4


@pytest.mark.parametrize(
    ("days", "words"),
    [
        (("2027-01-02", "2027-01-01"), "before `from`"),
        (("2027-01-02", "2027-01-09"), "current business date"),
        (("1990-01-01", "2027-01-01"), "10,000"),
        (("0001-01-01", "2027-01-01"), "year"),
    ],
)
def test_a_backfill_range_is_checked(world, jobs, days, words):
    jobs.create("a")
    assert words in cause(world.api.post("/jobs/a/backfill", json=dict(zip(("from", "to"), days, strict=True))))


def test_a_trigger_key_signals_only_its_own_tenant_project_and_env(world, jobs):
    jobs.create("a", awaitTrigger=True, project="sales", env="PROD")
    jobs.create("plain", project="sales")
    key = world.client(role="trigger", project="sales")
    assert "DEV" in cause(key.post("/jobs/a/trigger", json={"env": "DEV"}), 403)
    assert "hr" in cause(key.post("/jobs/a/trigger", json={"project": "hr"}), 403)
    assert "awaitTrigger" in cause(key.post("/jobs/plain/trigger", json={}), 409)
    assert [key.get("/jobs/a").status_code, key.post("/jobs/a/runs").status_code] == [403, 403]
    for outsider in (world.client("other", "trigger"), world.client(role="trigger", project="hr")):
        assert outsider.post("/jobs/a/trigger", json={}).status_code == 404
    world.settle()
    assert jobs.runs("a") == []
    ok(key.post("/jobs/a/trigger", json={"bizdate": "2024-03-19", "project": "sales", "env": "PROD"}))
    world.settle()
    assert [(run["bizdate"], run["status"]) for run in jobs.runs("a")] == [("2024-03-19", "succeeded")]
