import pytest

from tests.jobs import ok


def runs_read(world):
    batches = [call.params["RequestItems"] for call in world.calls.of("BatchGetItem", function="api")]
    return sum(len(request["Keys"]) for batch in batches for request in batch.values())


@pytest.mark.parametrize("timezone", ["Pacific/Kiritimati", "UTC", "Etc/GMT+12"])
@pytest.mark.parametrize("offset", [0, -1, 30])
def test_a_business_date_s_runs_are_found_without_reading_the_history(world, jobs, timezone, offset):
    jobs.create("a", schedule={"cron": "0 0,23 * * *", "timezone": timezone}, bizdateOffset=offset, steps=[])
    world.advance(12 * 86400)
    history = jobs.runs("a")
    bizdate = history[4]["bizdate"]
    late = jobs.start("a", bizdate=bizdate)
    expected = [late, *(run["id"] for run in history[::-1] if run["bizdate"] == bizdate)]
    for path in ("/runs", "/jobs/a/runs"):
        assert [run["id"] for run in jobs.listed(path, bizdate=bizdate, limit=1)] == expected
        world.calls.clear()
        jobs.listed(path, bizdate=bizdate)
        assert len(expected) == 3 <= runs_read(world) <= 8


def test_a_job_s_failures_are_found_without_reading_those_of_others(world, jobs, receiver):
    for id, count in (("a", 1), ("b", 10)):
        receiver.on(f"/{id}", 400)
        jobs.create(id)
        for _ in range(count):
            jobs.start(id)
    world.settle()
    world.calls.clear()
    [failed] = jobs.runs("a", status="failed")
    assert runs_read(world) == 1
    receiver.on("/a", 200)
    ok(world.api.post(f"/runs/{failed['id']}/retry"))
    world.settle()
    assert (jobs.runs("a", status="failed"), jobs.statuses("a")) == ([], ["succeeded"])
