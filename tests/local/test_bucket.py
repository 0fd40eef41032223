import json
import os
import re

import pytest
from botocore.exceptions import ClientError

from chalicelib.store import bucket
from tests.world import AWS_URL


def names(prefix=""):
    return [file.key for file in bucket.versions(prefix)]


@pytest.mark.parametrize("size", [0, 1000, 33 * 1024 * 1024])
def test_a_file_comes_back_as_it_was_uploaded_and_copied(world, tmp_path, size):
    content = os.urandom(size)
    (tmp_path / "in").write_bytes(content)
    bucket.upload(tmp_path / "in", "runs/a б.bin")
    bucket.copy(bucket.find("runs/a б.bin"), "runs/copy")
    bucket.remove_all("runs/a")
    bucket.download(bucket.find("runs/copy"), tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == content
    assert names() == ["runs/copy"]
    assert len(list(world.cloud.bucket.objects.files.iterdir())) == 1


@pytest.mark.parametrize(("wanted", "content"), [("2-4", b"234"), ("7-", b"789"), ("-2", b"89"), ("8-99", b"89")])
def test_a_range_reads_only_its_bytes(world, wanted, content):
    bucket.put("runs/x", b"0123456789")
    assert world.s3.get_object(Bucket=world.bucket, Key="runs/x", Range=f"bytes={wanted}")["Body"].read() == content
    answer = world.fetch(bucket.link("runs/x", "x"), headers={"Range": f"bytes={wanted}"})
    assert (answer.status_code, answer.content) == (206, content)


def test_a_range_past_the_end_is_refused(world):
    bucket.put("runs/x", b"01")
    with pytest.raises(ClientError, match="InvalidRange"):
        world.s3.get_object(Bucket=world.bucket, Key="runs/x", Range="bytes=2-")


def test_a_hidden_file_is_still_there_by_its_version(world):
    bucket.put("runs/x", b"old")
    version = bucket.find("runs/x").version
    bucket.remove("runs/x", None)
    assert bucket.find("runs/x") is None
    assert bucket.find("runs/x", version).size == 3
    with pytest.raises(bucket.Gone):
        bucket.get("runs/x")


def test_only_a_drop_sends_an_event_and_only_one(world, tmp_path):
    (tmp_path / "big").write_bytes(bytes(17 * 1024 * 1024))
    bucket.put("runs/x", b"1")
    bucket.upload(tmp_path / "big", "incoming/default/units/мой файл+1.csv")
    (message,) = world.queues["worker"].messages
    (record,) = json.loads(message.body)["Records"]
    assert record["s3"]["object"]["key"] == "incoming/default/units/%D0%BC%D0%BE%D0%B9+%D1%84%D0%B0%D0%B9%D0%BB%2B1.csv"
    assert record["s3"]["object"]["versionId"] == next(bucket.versions("incoming/")).version


def test_lifecycle_takes_uploads_and_old_versions_and_nothing_current(world):
    for key in ["uploads/a", "runs/a", "runs/a", "dictionaries/a", "incoming/a", "incoming/a"]:
        bucket.put(key, b"1")

    def after(days):
        world.jump(days * 86400)
        world.cloud.keep_house()

    after(6.9)
    assert bucket.find("uploads/a")
    after(0.2)
    assert bucket.find("uploads/a") is None
    assert names("uploads/") == ["uploads/a"]  # A run that pinned it has another week.
    after(400)
    after(1)
    assert names() == ["dictionaries/a", "incoming/a", "incoming/a", "runs/a"]
    assert "DeleteMarkers" not in world.s3.list_object_versions(Bucket=world.bucket)


def test_a_presigned_form_takes_only_what_it_was_signed_for(world):
    url, fields = bucket.upload_form("uploads/one", 5)

    def post(content, **changes):
        return world.fetch(url, "POST", data=fields | changes, files={"file": content})

    assert b"EntityTooLarge" in post(b"123456").content
    assert b"EntityTooSmall" in post(b"").content
    assert post(b"123", key="uploads/other").status_code == 403
    assert post(b"123", acl="public-read").status_code == 403
    assert post(b"123", **{"x-amz-signature": "0" * 64}).status_code == 403
    assert names() == []
    assert post(b"123").status_code == 204
    assert bucket.get("uploads/one") == b"123"


def test_a_presigned_address_opens_one_file_until_it_expires(world):
    bucket.put("runs/мой файл", b"mine")
    bucket.put("runs/other", b"theirs")
    url = bucket.link("runs/мой файл", "a.zip")
    answer = world.fetch(url)
    assert (answer.content, answer.headers["Content-Disposition"]) == (b"mine", 'attachment; filename="a.zip"')
    other = url.partition("runs/")[0] + "runs/other"
    assert world.fetch(other).status_code == 403
    assert world.fetch(f"{other}?{url.partition('?')[2]}").status_code == 403
    assert b"expired" in world.fetch(bucket.link("runs/other", "a", seconds=-1)).content


def test_versions_of_one_millisecond_are_listed_newest_first(world):
    for content in (b"1", b"22", b"333"):
        bucket.put("runs/x", content)
    assert [file.size for file in bucket.versions("runs/")] == [3, 2, 1]


@pytest.fixture
def outside(world):
    """A request as an AWS client in another process makes it."""

    def send(method, query="", key="a.csv", headers=None, **options):
        signed = {"Authorization": f"AWS4-HMAC-SHA256 Credential={world.api.token}/20270104/us-east-1/s3/aws4_request"}
        url = f"{AWS_URL}/{world.bucket}/incoming/default/units/{key}?{query}"
        return world.fetch(url, method, headers=signed | (headers or {}), **options)

    return send


def test_a_body_in_signed_pieces_is_stored_whole_or_not_at_all(outside):
    framed = {"x-amz-content-sha256": "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"}
    body = b"3;chunk-signature=a\r\nab\n\r\n1;chunk-signature=b\r\nc\r\n0;chunk-signature=c\r\n\r\n"
    assert b"IncompleteBody" in outside("PUT", data=body[:30], headers=framed).content
    assert names() == []
    assert outside("PUT", data=body, headers=framed).ok
    assert bucket.get("incoming/default/units/a.csv") == b"ab\nc"


def test_an_upload_in_parts_takes_only_its_own_whole_parts(world, outside):
    upload = "uploadId=" + re.search(r"<UploadId>(\w+)", outside("POST", "uploads").text)[1]
    first, second = (outside("PUT", f"{upload}&partNumber={n}", data=b"%d" % n).headers["ETag"] for n in (1, 2))

    def complete(*parts, key="a.csv"):
        listed = "".join(f"<Part><PartNumber>{n}</PartNumber><ETag>{etag}</ETag></Part>" for n, etag in parts)
        return outside("POST", upload, key, data=f"<CompleteMultipartUpload>{listed}</CompleteMultipartUpload>").text

    assert "InvalidPart<" in complete((1, second))
    assert "InvalidPartOrder" in complete((2, second), (1, first))
    assert "EntityTooSmall" in complete((1, first), (2, second))
    assert "NoSuchUpload" in complete((2, second), key="other.csv")
    assert "MalformedXML" in complete(("<", ""))
    assert names() == []
    assert "CompleteMultipartUploadResult" in complete((2, second))
    assert bucket.get("incoming/default/units/a.csv") == b"2"
    assert outside("DELETE", upload).status_code == 404
    assert list(world.cloud.bucket.objects.files.with_name("parts").iterdir()) == []
