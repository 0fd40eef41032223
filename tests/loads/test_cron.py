import pytest

from tests.jobs import cause, ok
from tests.loading import csv, records
from tests.servers import Reply

RATES = {"006": 1, "009": 2}


def test_a_task_fetches_its_dated_address_in_its_time_zone_and_delivers_it(loads):
    receiver = loads.receiver()
    loads.server.on("/2027/01/05.csv", csv(RATES))
    url = loads.server.url + "/{date:yyyy/MM/dd}.csv"
    task = loads.task(url, cron="0 0 1 * * ?", timezone="Europe/Moscow", title="Курсы", headers={"X-Key": "hunter2"})
    assert (task["nextRunAt"], task["headers"]) == ("2027-01-04T22:00:00Z", {"X-Key": "********"})
    loads.world.advance_to("2027-01-04T22:00:01Z")
    (run,) = loads.listed("/now")
    assert (run["jobId"], run["outcome"], run["delivery"]["status"]) == ("task", "published", "delivered")
    assert loads.server.requests[0].headers["X-Key"] == "hunter2"
    assert receiver.records == records(RATES)
    assert ok(loads.api.get("/dictionaries/rates"))["title"] == "Курсы"
    assert "Published version 1" in loads.log("task")
    assert "hunter2" not in repr([call.params for call in loads.world.calls if call.service != "kms"])


def test_a_task_is_edited_as_it_was_read_and_keeps_its_secret(loads):
    loads.profile()
    task = loads.task(loads.server.on("/rates", csv(RATES)), headers={"X-Key": "hunter2"})
    ok(loads.api.patch("/jobs/task", json={"timeout": 7}))
    assert ok(loads.api.put("/cron/task", json={**task, "name": "Renamed"}))["name"] == "Renamed"
    assert ok(loads.api.patch("/cron/task", json={"cron": "0 0 4 * * ?"}))["nextRunAt"] == "2027-01-05T04:00:00Z"
    assert ok(loads.api.get("/jobs/task"))["timeout"] == 7
    loads.poll()
    assert loads.server.requests[0].headers["X-Key"] == "hunter2"
    assert "masked" in cause(loads.api.patch("/cron/task", json={"url": "https://elsewhere.example/x"}))
    assert [task["name"] for task in loads.listed("/cron")] == ["Renamed"]
    assert ok(loads.world.client(project="sales", role="read").get("/cron"))["items"] == []
    ok(loads.api.delete("/cron/task"), 204)
    assert cause(loads.api.get("/cron/task"), 404)


def test_a_bad_task_is_refused(loads):
    task = {"name": "n", "code": "c", "url": "https://x.example/a", "cron": "0 0 3 * * ?"}
    for change, status, words in [
        ({"cron": "0 0 25 * * ?"}, 400, "hour"),
        ({"cron": "0 0 0 30 2 ?"}, 400, "never"),
        ({"code": None}, 400, "code"),
        ({"timezone": "Mars/Base"}, 400, "time zone"),
        ({"url": "https://x.example/{date:yyyy"}, 400, "never closed"),
        ({"profileId": "none"}, 404, "Profile with ID 'none' not found"),
    ]:
        assert words in cause(loads.api.post("/cron", json=task | change), status)
    assert loads.listed("/jobs") == []


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (404, "404"),
        (Reply(body=csv(RATES), headers={"Content-Length": "9999"}), "cut short"),
        (b"<!DOCTYPE html><html><body>Down for repair</body></html>", "HTML"),
    ],
)
def test_a_broken_source_fails_with_its_cause_and_an_alarm(answer, words, loads):
    loads.profile()
    loads.task(loads.server.on("/rates", answer), retry={"attempts": 2}, alarmEmail="ops@example.com")
    id = loads.poll()["id"]
    loads.world.advance(60)
    run = loads.run(id)
    assert (run["status"], words in run["error"], loads.listed("/dictionaries")) == ("failed", True, [])
    assert words in loads.world.mail[0].body


def test_a_busy_source_is_tried_again_for_the_same_day(loads):
    loads.profile()
    loads.server.on("/04", [503, Reply(429, headers={"Retry-After": "3600"}), csv(RATES)])
    loads.task(loads.server.url + "/{date:dd}", cron="0 59 23 4 * ?")
    loads.world.advance_to("2027-01-05T02:00:00Z")
    assert [(run["attempt"], run["outcome"]) for run in loads.listed("/now")] == [(3, "published")]


def test_a_backfill_of_an_old_date_never_replaces_a_newer_version(loads):
    loads.profile()
    loads.server.on("/04", csv(RATES))
    loads.server.on("/02", csv({"006": 0, "009": 0}))
    loads.task(loads.server.url + "/{date:dd}")
    loads.poll()
    ok(loads.api.post("/jobs/task/backfill", json={"from": "2027-01-02", "to": "2027-01-02"}))
    loads.world.advance(5)
    assert [run["outcome"] for run in loads.listed("/now")] == ["published", "superseded"]
    assert loads.items() == records(RATES)


def test_a_job_loads_twice_and_goes_on(loads):
    loads.profile()
    url = loads.server.on("/rates", csv(RATES))
    steps = [{"type": "load", "url": url, "profileId": "rates", "code": code} for code in ("one", "two")]
    ok(loads.api.post("/jobs", json={"id": "task", "name": "n", "steps": [*steps, {"type": "http", "url": url}]}))
    assert loads.poll()["status"] == "succeeded"
    assert loads.items("one") == loads.items("two") == records(RATES)
    assert [request.method for request in loads.server.requests] == ["GET", "GET", "POST"]
