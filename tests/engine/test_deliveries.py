import itertools
import os
from decimal import Decimal

import pika
import pytest
from standardwebhooks import Webhook

from chalicelib.model.clock import Clock
from tests.jobs import cause, ok
from tests.servers import Reply


def test_a_delivery_is_signed_and_says_where_it_comes_from(world, jobs, receiver):
    world.set_time(Clock().now())
    body = {"day": "{{bizdate}}", "price": "{{price}}", "text": "{{region}} {date:yyyy}"}
    jobs.create("a", vars={"region": "north"}, steps=[jobs.call("/a/{{name}}", body=body, headers={"X-Key": "k"})])
    run = jobs.start("a", input={"name": "x/y z", "price": Decimal("17.7250")})
    world.settle()
    [request], view = receiver.requests, jobs.run(run)
    Webhook(ok(world.api.get("/settings"))["signingSecret"]).verify(request.body, dict(request.headers))
    assert request.path == "/a/x%2Fy%20z"
    assert request.body.decode() == (
        f'{{"day":"{view["bizdate"]}","price":17.7250,"text":"north {view["bizdate"][:4]}"}}'
    )
    told = [request.headers[name] for name in ("almanac-job-id", "almanac-run-id", "almanac-scheduled-at", "x-key")]
    assert told == ["a", run, view["scheduledAt"], "k"]


def test_the_previous_secret_signs_for_a_day(world, jobs, receiver):
    jobs.create("a")
    old = ok(world.api.get("/settings"))["signingSecret"]
    assert ok(world.api.patch("/settings", json={"signingSecret": None}))["signingSecret"] != old
    jobs.start("a", delay=86399)
    jobs.start("a", delay=86401)
    world.advance(90000)
    assert [len(request.headers["webhook-signature"].split()) for request in receiver.requests] == [2, 1]


def test_retries_back_off_with_jitter_under_one_id(world, jobs, receiver):
    arrivals = jobs.arrivals("/a", 500, 503, 502)
    jobs.create("a")
    run = jobs.start("a")
    world.advance(600)
    gaps = [later - earlier for earlier, later in itertools.pairwise(arrivals)]
    assert all(base <= gap <= base * 1.25 for base, gap in zip([10_000, 20_000, 40_000], gaps, strict=True))
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    assert [jobs.run(run)[key] for key in ("status", "attempt", "error")] == ["succeeded", 4, None]


def test_retry_after_is_honoured(world, jobs):
    arrivals = jobs.arrivals("/a", Reply(429, headers={"Retry-After": "300"}))
    jobs.create("a")
    jobs.start("a")
    world.advance(600)
    assert arrivals[1] - arrivals[0] == 300_000


@pytest.mark.parametrize(("status", "tries"), [(404, 1), (422, 1), (500, 3)])
def test_a_failed_run_names_the_cause_and_resumes_at_its_step(world, jobs, receiver, status, tries):
    receiver.on("/second", [status] * tries + [200])
    jobs.create("a", steps=[jobs.call("/first"), jobs.call("/second")], retry={"attempts": 3})
    run = jobs.start("a")
    world.advance(600)
    [failed] = jobs.listed("/runs", status="failed")
    assert (failed["id"], failed["attempt"]) == (run, tries)
    assert str(status) in failed["error"]
    ok(world.api.post(f"/runs/{run}/retry"), 202)
    world.settle()
    assert jobs.run(run)["status"] == "succeeded"
    assert [request.path for request in receiver.requests] == ["/first"] + ["/second"] * (tries + 1)
    assert "succeeded" in cause(world.api.post(f"/runs/{run}/retry"), 409)


def test_failed_runs_are_retried_by_filter(world, jobs, receiver):
    receiver.on("*", 400)
    for id in "ab":
        jobs.create(id)
        for size in (1, 2):
            jobs.start(id, input={"size": size})
    world.settle()
    receiver.on("*", 200)
    retried = ok(world.api.post("/runs/retry", json={"jobId": "a", "filter": {"input.size": {"$gt": 1}}}), 202)
    world.settle()
    assert [(run["jobId"], run["input"]) for run in retried["items"]] == [("a", {"size": 2})]
    assert len(jobs.listed("/runs", status="failed")) == 3


def test_an_unknown_name_fails_the_run_and_sends_nothing(world, jobs, receiver):
    jobs.create("a", vars={"region": 1}, steps=[jobs.call(body="{{regoin}}")])
    run = jobs.start("a")
    world.settle()
    assert "'regoin'" in jobs.run(run)["error"]
    assert receiver.requests == []


def test_alarms_come_on_final_failure_and_on_recovery_only(world, jobs, receiver):
    receiver.on("/a", [500] * 6 + [200])
    jobs.create("a", schedule={"every": 600, "count": 5}, retry={"attempts": 2}, alarmEmail="ops@example.com")
    world.advance(4000)
    assert jobs.statuses("a") == ["failed"] * 3 + ["succeeded"] * 2
    assert [mail.subject for mail in world.mail] == ["Almanac: a failed", "Almanac: a has recovered"]
    assert "500" in world.mail[0].body


def test_runs_that_fail_together_send_one_alarm(world, jobs, receiver):
    receiver.on("/a", 400)
    jobs.create("a", alarmEmail="ops@example.com")
    for _ in range(12):
        jobs.start("a")
    world.advance(120)
    assert len(world.mail) == 1


def test_a_run_is_delivered_again_until_it_is_acknowledged(world, jobs, receiver):
    arrivals = jobs.arrivals("/a")
    jobs.create("a", ack=30)
    ok(world.api.post("/task/cfg/receive", json=["a"]))  # Too early to count.
    run = jobs.start("a")
    world.advance(45)
    assert (jobs.run(run)["status"], jobs.run(run)["waitingFor"]) == ("waiting", ["ack"])
    ok(world.api.post("/task/cfg/receive", json=["a"]))
    world.settle()
    assert jobs.run(run)["status"] == "succeeded"
    world.advance(600)
    assert [at - arrivals[0] for at in arrivals] == [0, 30_000]
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1


def test_an_ack_that_overtakes_the_answer_counts(world, jobs, receiver):
    receiver.on("/a", lambda request: world.api.post("/task/cfg/receive", json=["a"]).status_code)
    jobs.create("a", ack=30)
    run = jobs.start("a")
    world.settle()
    assert jobs.run(run)["status"] == "succeeded"


def test_the_tenants_ack_is_the_default_and_no_ack_ends_in_failure(world, jobs, receiver):
    ok(world.api.patch("/settings", json={"ack": 5}))
    jobs.create("a", retry={"attempts": 2})
    jobs.create("b", ack=0)
    first, second = jobs.start("a"), jobs.start("b")
    world.advance(60)
    assert "not acknowledged" in jobs.run(first)["error"]
    assert (len(receiver.to("/a")), jobs.run(second)["status"]) == (2, "succeeded")


def test_the_queue_step_goes_to_sqs_but_never_to_almanacs_own(world, jobs):
    url = world.sqs.create_queue(QueueName="orders")["QueueUrl"]
    own = world.queues["worker"].name
    jobs.create("a", steps=[{"type": "queue", "queue": "{{to}}", "body": {"n": 1}}])
    sent, missing, refused = (jobs.start("a", input={"to": name}) for name in ("orders", "nowhere", own))
    world.settle()
    [message] = world.sqs.receive_message(QueueUrl=url, MessageAttributeNames=["All"])["Messages"]
    assert message["Body"] == '{"n":1}'
    assert message["MessageAttributes"]["almanac-run-id"]["StringValue"] == sent
    assert "nowhere" in jobs.run(missing)["error"]
    assert "Almanac's own" in jobs.run(refused)["error"]


@pytest.mark.skipif("ALMANAC_TEST_BROKER" not in os.environ, reason="needs RabbitMQ: use .ci/rabbitmq")
def test_the_queue_step_goes_to_the_tenants_broker(world, jobs):
    broker = os.environ["ALMANAC_TEST_BROKER"]
    ok(world.api.patch("/settings", json={"broker": broker}))
    with pika.BlockingConnection(pika.URLParameters(broker)) as connection:
        channel = connection.channel()
        queue = channel.queue_declare("", exclusive=True).method.queue
        jobs.create("a", steps=[{"type": "queue", "queue": "{{to}}", "body": {"n": 1}}], retry={"attempts": 1})
        sent, lost = jobs.start("a", input={"to": queue}), jobs.start("a", input={"to": "nowhere"})
        world.settle()
        _, properties, body = channel.basic_get(queue)
    assert (body, properties.delivery_mode, properties.headers["almanac-run-id"]) == (b'{"n":1}', 2, sent)
    assert (jobs.run(sent)["status"], jobs.run(lost)["status"]) == ("succeeded", "failed")


def test_wait_answers_with_the_finished_run_and_its_results(world, jobs, receiver):
    receiver.on("/price", {"total": 12})
    jobs.create("a", steps=[jobs.call("/price", id="ask"), jobs.call("/a", body={"t": "{{steps.ask.body.total}}"})])
    run = ok(world.api.post("/jobs/a/runs", json={"wait": True}), 200)
    assert (run["status"], run["results"]["ask"]) == ("succeeded", {"status": 200, "body": {"total": 12}})
    assert receiver.to("/a")[0].json == {"t": 12}
    assert ok(world.api.post("/jobs/a/runs", json={"wait": 2, "delay": 60}), 202)["status"] == "queued"


def test_an_idempotency_key_makes_one_run_even_after_it_is_removed(world, jobs, receiver):
    jobs.create("a")

    def post(input):
        return world.api.post("/jobs/a/runs", json={"input": input}, headers={"Idempotency-Key": "k"})

    run = ok(post(1))["id"]
    assert ok(post(1))["id"] == run
    assert "different request" in cause(post(2), 409)
    world.settle()
    ok(world.api.delete(f"/runs/{run}"))
    ok(post(1))
    world.settle()
    assert (len(receiver.requests), world.api.get(f"/runs/{run}").status_code) == (1, 404)


def test_a_run_cancelled_during_a_call_takes_no_further_step(world, jobs, receiver):
    receiver.on("/first", lambda request: world.api.delete(f"/runs/{request.headers['almanac-run-id']}").status_code)
    jobs.create("a", steps=[jobs.call("/first"), jobs.call("/second")])
    run = jobs.start("a")
    world.advance(120)
    assert (jobs.run(run)["status"], receiver.to("/second")) == ("cancelled", [])
