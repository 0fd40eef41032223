import io
import zipfile

import openpyxl

from tests.jobs import cause, ok
from tests.loading import KEYED, csv, records
from tests.servers import Reply


def test_a_profile_is_stored_with_its_secret_masked_and_kept(loads):
    receiver = loads.receiver(headers={"X-Key": "hunter2"})
    profile = ok(loads.api.get("/profiles/rates"))
    assert profile["target"]["headers"] == {"X-Key": "********"}
    assert ok(loads.api.put("/profiles/rates", json={**profile, "name": "Rates"}))["name"] == "Rates"
    loads.load({"006": 1})
    assert receiver.requests[0].headers["X-Key"] == "hunter2"
    assert "masked" in cause(loads.api.patch("/profiles/rates", json={"target": {"url": "https://elsewhere.example"}}))
    assert "exists" in cause(loads.api.post("/profiles", json={"id": "rates"}), 409)
    assert "never changes" in cause(loads.api.put("/profiles/rates", json={"id": "other"}))
    assert "'primaryKey'" in cause(loads.api.post("/profiles", json={"primarykey": []}))
    assert [profile["id"] for profile in loads.listed("/profiles")] == ["rates"]
    ok(loads.api.delete("/profiles/rates"), 204)
    assert cause(loads.api.get("/profiles/rates"), 404) == "Profile with ID 'rates' not found"


def test_the_secret_of_a_target_given_with_the_request_is_stored_only_sealed(loads):
    target = {"url": loads.server.url + "/in", "headers": {"X-Key": "hunter2"}}
    run = loads.load({"006": 1}, code="rates", profile={**KEYED, "target": target})
    assert loads.start("/dictionaries/rates/resend")["status"] == run["status"] == "succeeded"
    assert [request.headers["X-Key"] for request in loads.server.requests] == ["hunter2"] * 2
    bodies = [loads.world.s3.get_object(Bucket=loads.world.bucket, Key=key)["Body"].read() for key in loads.stored()]
    assert "hunter2" not in repr([bodies, [call.params for call in loads.world.calls if call.service != "kms"]])


def test_a_secret_that_a_source_or_a_target_echoes_is_in_no_answer_alarm_or_file(loads, caplog):
    def echo(request):
        return Reply(400, f"Bad key {request.headers['X-Key']}".encode())

    headers = {"X-Key": "hunter2"}
    loads.profile(target={"url": loads.server.on("/in", echo), "headers": headers})
    loads.task(loads.server.on("/rates", [echo, csv({"006": 1})]), headers=headers, alarmEmail="ops@example.com")
    runs = [loads.poll(), loads.poll()]
    assert ["Bad key" in run["error"] for run in runs] == [True, True]
    paths = ["/now", "/runs", "/cron", "/jobs", "/profiles", "/dictionaries/rates", "/now/task/events"]
    paths += ["/profiles/rates/mapping", *(f"/now/{run['id']}/events" for run in runs)]
    archive = zipfile.ZipFile(io.BytesIO(loads.download(f"/now/{runs[1]['id']}/zip")))
    written = [call.params for call in loads.world.calls if call.service != "kms"]
    seen = [*map(loads.download, paths), *map(archive.read, archive.namelist()), loads.world.mail, written, caplog.text]
    assert "hunter2" not in repr(seen)


def test_a_token_in_an_address_given_with_a_request_is_not_shown(loads):
    source, target = loads.server.on("/rates", csv({"006": 1})), loads.server.url + "/in"
    addresses = {"url": f"{source}?token=hunter2", "target": {"url": f"{target}?token=hunter2"}}
    assert loads.start("/now/profile", type="SERVER", code="rates", **addresses)["file"]["url"] == source
    assert ok(loads.api.get("/dictionaries/rates"))["deliveries"][0]["target"] == target
    assert [request.path for request in loads.server.requests] == ["/rates?token=hunter2", "/in?token=hunter2"]


def test_a_draft_can_be_saved_and_loaded_as_it_is(loads):
    content = csv({"006": "1.5", "009": "2"})
    draft = ok(loads.api.post("/profiles/draft", files={"file": content}))
    for source in ({"uploadId": loads.upload(content)["uploadId"]}, {"url": loads.server.on("/a", content)}):
        assert ok(loads.api.post("/profiles/draft", json=source)) == draft
    ok(loads.api.post("/profiles", json={**draft, "id": "rates", "code": "rates"}))
    loads.load(content)
    assert loads.items() == records({"006": "1.5", "009": "2"})
    assert "503" in cause(loads.api.post("/profiles/draft", json={"url": loads.server.on("/down", 503)}))
    assert "HTML" in cause(loads.api.post("/profiles/draft", files={"file": b"<!DOCTYPE html><html></html>"}))


def test_a_preview_marks_bad_cells_and_reads_other_dictionaries(loads):
    loads.profile()
    loads.load({"006": 1})
    profile = {"fields": [{"name": "unit"}], "foreignKeys": [{"fields": "unit", "reference": {"resource": "rates"}}]}
    data = [{"unit": "006"}, {"unit": "007"}]
    draft = ok(loads.api.post("/profiles/draft", json={"data": data, "profile": profile, "preview": True}))
    assert [(bad["field"], bad["value"]) for bad in draft["preview"]["rejects"]] == [("unit", "007")]
    assert draft["rows"]["accepted"] == 1


def test_the_mapping_table_comes_as_markdown_and_xlsx(loads):
    loads.profile()
    assert "rate" in loads.download("/profiles/rates/mapping").decode()
    sheet = openpyxl.load_workbook(io.BytesIO(loads.download("/profiles/rates/mapping", format="xlsx"))).active
    assert "number" in {cell.value for row in sheet for cell in row}
