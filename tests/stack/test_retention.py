"""The periods that docs/deploy.md states for the table. tests/loads and tests/dictionaries have those of files."""

from chalicelib.store.item import bound

DAY = 86400


def kinds():
    return {item.kind for item in bound().scan()}


def test_a_run_and_its_events_stay_30_days_from_its_end_and_a_pending_one_stays(world, jobs):
    jobs.create("a")
    done, pending = jobs.start("a"), jobs.start("a", delay=60 * DAY)
    world.advance(30 * DAY - 120)
    assert jobs.listed(f"/runs/{done}/events")
    world.advance(240)
    assert world.api.get(f"/runs/{done}").status_code == 404
    assert [run["id"] for run in jobs.runs("a")] == [pending]
    assert "note" not in kinds()


def test_what_opens_a_gate_outlives_its_run_and_stays_400_days(world, jobs):
    jobs.create("up")
    jobs.create("down", after=["up"])
    jobs.start("up")
    world.advance(399 * DAY)
    assert kinds() & {"run", "fact"} == {"fact"}
    world.advance(2 * DAY)
    assert "fact" not in kinds()
