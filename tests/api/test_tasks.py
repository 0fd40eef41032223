import uuid

import pytest

from tests.jobs import ok

SAMPLE = {
    "id": "123456", "groupCode": "1", "appCode": "2", "projectId": "123", "code": "456", "name": "QKZZ",
    "type": "JMS", "config": {"queue": "", "exchange": "", "routing": ""}, "params": {"test": "123"},
    "timeRule": {"cron": "0 0/1 * * * ?", "triggerStartTime": 0, "triggerEndTime": 0, "intervalTime": 0,
                 "repeatCount": 0, "alarmEmail": ""},
    "startTime": "1600167750640", "endTime": "1600167750640", "responseTime": 500, "level": "10", "remark": "测试",
}  # fmt: skip


def post(world, path, body):
    answer = ok(world.api.post(f"/task/cfg/{path}", json=body), 200)
    assert (answer["result"], answer["message"]) == ("success", None)
    return answer if path == "query" else answer["data"]


@pytest.fixture
def task(receiver):
    def make(**fields):
        config = {"url": f"{receiver.url}/t", "headers": {"X-Key": "hunter2-hunter2"}}
        return {**SAMPLE, "id": "t", "type": "http", "config": config, "startTime": "", "endTime": 0, **fields}

    return make


def test_what_is_created_is_what_query_returns(world):
    assert post(world, "create", {**SAMPLE, "unknown": 1}) == {"id": "123456"}
    ok(world.api.post("/jobs/123456/pause"))
    assert post(world, "query", {}) == {"result": "success", "message": None, "data": [SAMPLE], "count": 1}
    assert uuid.UUID(post(world, "create", {**SAMPLE, "id": ""})["id"])
    world.advance(180)
    assert ok(world.api.get("/runs"))["items"] == []


def test_a_task_with_nowhere_to_go_fails_with_that_reason(world, jobs):
    post(world, "create", SAMPLE)
    assert post(world, "trigger", ["123456"]) is None
    world.settle()
    assert "no queue is named" in jobs.runs("123456")[0]["error"]


def test_params_are_delivered_as_they_are_in_the_tenants_time_zone(world, jobs, receiver, task):
    ok(world.api.patch("/settings", json={"timezone": "Asia/Shanghai"}))
    post(world, "create", task(timeRule={"cron": "0 0 21 * * ?"}, params={"text": "{{not a template}}"}))
    world.advance(7200)
    assert (jobs.slots("t"), receiver.requests[0].json) == (["13:00:00"], {"text": "{{not a template}}"})


@pytest.mark.parametrize(
    ("rule", "window", "slots"),
    [
        ({}, {}, ["12:00:10"]),
        ({"intervalTime": 5}, {}, ["12:00:10"]),
        ({"intervalTime": "5", "repeatCount": "2"}, {}, ["12:00:10", "12:00:15", "12:00:20"]),
        ({"intervalTime": 5, "repeatCount": 3}, {"startTime": 12, "endTime": 20}, ["12:00:15", "12:00:20"]),
        ({"intervalTime": 5, "repeatCount": 1}, {"startTime": 16}, []),
        ({"intervalTime": 20, "repeatCount": -1}, {"endTime": 55}, ["12:00:10", "12:00:30", "12:00:50"]),
        ({"cron": "0/20 * * * * ?"}, {"endTime": 45}, ["12:00:20", "12:00:40"]),
    ],
)
def test_time_rules(world, jobs, task, rule, window, slots):
    bounds = {name: str(world.now + seconds * 1000) for name, seconds in window.items()}
    post(world, "create", task(timeRule={"triggerStartTime": world.now + 10_000, **rule}, **bounds))
    world.advance(200)
    assert jobs.slots("t") == slots


def test_a_queried_task_can_be_sent_back_and_keeps_its_secret(world, receiver, task):
    post(world, "create", task())
    ok(world.api.patch("/jobs/t", json={"retry": {"attempts": 2}, "name": "Renamed"}))
    [stored] = post(world, "query", {"criteria": {"id": "t"}})["data"]
    assert (stored["config"]["headers"], stored["name"], stored["level"]) == ({"X-Key": "********"}, "Renamed", "10")
    post(world, "update", {**stored, "params": [1]})
    post(world, "trigger", ["t"])
    world.settle()
    assert (receiver.requests[0].json, receiver.requests[0].headers["x-key"]) == ([1], "hunter2-hunter2")
    assert ok(world.api.get("/jobs/t"))["retry"]["attempts"] == 2
    assert post(world, "delete", stored) is None
    assert post(world, "query", {})["count"] == 0


def test_query_filters_orders_pages_and_picks_columns(world, jobs):
    jobs.create("not-a-task")
    for level in (9, 10, 2, 30):
        post(world, "create", {**SAMPLE, "id": f"t{level}", "level": str(level), "name": f"task {level}"})
    query = {"criteria": {"name": {"$notlike": "%30"}}, "orders": [{"column": "level", "asc": False}], "size": 2}
    pages = [post(world, "query", {**query, "page": page, "withColumns": ["id"]}) for page in (1, 2)]
    assert [page["data"] for page in pages] == [[{"id": "t10"}, {"id": "t9"}], [{"id": "t2"}]]
    counted = post(world, "query", {"criteria": {"level": {"$gt": 9}}, "onlyCount": True})
    assert (pages[0]["count"], counted["count"], counted["data"]) == (3, 2, [])


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        *[
            ("create", {key: value for key, value in SAMPLE.items() if key != name}, 400, name)
            for name in ("code", "name", "type", "config", "params", "timeRule", "responseTime", "level")
        ],
        ("create", {**SAMPLE, "timeRule": {}}, 400, "`cron` or `triggerStartTime`"),
        ("create", {**SAMPLE, "timeRule": {"triggerStartTime": 1, "repeatCount": 1}}, 400, "intervalTime"),
        ("create", {**SAMPLE, "timeRule": {"cron": "0 61 * * * ?"}}, 400, "minute"),
        ("create", {**SAMPLE, "type": "ftp"}, 400, "type"),
        ("create", {**SAMPLE, "type": "HTTP"}, 400, "config.url"),
        ("update", SAMPLE, 404, "123456"),
        ("delete", {}, 400, "id"),
        ("receive", ["x"], 404, "'x'"),
        ("trigger", {"id": "x"}, 400, "list of ids"),
    ],
)
def test_a_failure_has_the_task_envelope(world, path, body, status, words):
    answer = ok(world.api.post(f"/task/cfg/{path}", json=body), status)
    assert answer.keys() == {"result", "message", "timestamp", "status", "error", "path"}
    assert (answer["result"], answer["status"], answer["path"]) == ("failure", status, f"/task/cfg/{path}")
    assert words in answer["message"]
