"""The harness that the other tests lean on."""

import pytest

from chalicelib.store import secrets

TIMER = {"id": "pause", "name": "Pause", "steps": [{"type": "wait", "seconds": 5}]}


def test_a_timer_days_away_runs_on_time_after_few_ticks(world):
    assert world.api.post("/jobs", json=TIMER).status_code == 201
    run = world.api.post("/jobs/pause/runs", json={"delay": 3 * 86400}).json()
    world.advance(3 * 86400 + 3)
    assert world.api.get(f"/runs/{run['id']}").json()["status"] != "succeeded"
    world.advance(3)
    assert world.api.get(f"/runs/{run['id']}").json()["status"] == "succeeded"
    assert len(world.calls.of("Query", function="dispatcher")) < 20


def test_a_schedule_of_every_second_stops_with_the_clock(world):
    start = world.now
    world.api.post("/jobs", json={"id": "j", "name": "j", "schedule": {"cron": "* * * * * ?"}})
    world.advance(65)
    assert 65_000 <= world.now - start <= 68_000
    assert world.api.get("/health").json()["lastTick"].startswith("2027-01-04T12:01:0")
    with pytest.raises(AssertionError, match="never fall quiet"):
        world.settle()


def test_workers_run_while_the_api_waits(world):
    world.api.post("/jobs", json=TIMER)
    assert world.api.post("/jobs/pause/runs", json={"wait": True}).json()["status"] == "succeeded"
    assert {call.function for call in world.calls} == {"api", "worker"}


def test_a_failed_message_fails_the_test_and_ends_in_the_dead_letter_queue(world):
    world.queues["worker"].send("not JSON")
    world.advance(3600)
    with pytest.raises(AssertionError, match="A handler failed"):
        world.check()
    world.expect_errors()
    url = world.sqs.get_queue_url(QueueName="almanac-worker-dead")["QueueUrl"]
    assert [message["Body"] for message in world.sqs.receive_message(QueueUrl=url)["Messages"]] == ["not JSON"]


def test_a_hook_can_fail_a_call_after_its_effect(world):
    def lose_answer(call):
        if call.operation in ("PutItem", "TransactWriteItems"):
            raise RuntimeError("lost")

    world.expect_errors()
    world.calls.after.append(lose_answer)
    assert world.api.post("/jobs", json=TIMER).status_code == 500
    assert world.api.get("/jobs/pause").status_code == 200


def test_a_call_outside_the_role_fails_the_test(world, monkeypatch):
    monkeypatch.setattr("chalicelib.engine.dispatcher.tick", lambda *_, **__: secrets.seal("default", "x"))
    world.tick()
    with pytest.raises(AssertionError, match=r"dispatcher.*kms:Encrypt"):
        world.check()
    world.denied.clear()
