"""An AWS client's upload from another process, in S3's wire format."""

from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from chalicelib.local.bucket import Bucket
from chalicelib.local.lambdas import Answer
from chalicelib.local.objects import chunks
from chalicelib.local.service import Refusal
from chalicelib.local.signatures import denied

_MAX_LIST = 4 * 1024 * 1024  # Bytes, for 10,000 parts.


def take(
    bucket: Bucket, method: str, key: str, query: dict[str, str], headers: dict[str, str], body: IO[bytes]
) -> Answer:
    is_framed = headers.get("x-amz-content-sha256", "").startswith("STREAMING-")
    content = _unframed(body) if is_framed else chunks(body)
    match method, sorted(query.keys() - {"x-id"}):
        case "PUT", []:
            version = bucket.write(key, content, headers.get("content-type"))
            return Answer(200, {"ETag": version.etag, "x-amz-version-id": version.version_id}, b"")
        case "POST", ["uploads"]:
            id = bucket.uploads.begin(key, headers.get("content-type"))
            return _xml("InitiateMultipartUploadResult", Bucket=bucket.name, Key=key, UploadId=id)
        case "PUT", ["partNumber", "uploadId"] if query["partNumber"].isdecimal():
            etag = bucket.uploads.get(key, query["uploadId"]).put(int(query["partNumber"]), content)
            return Answer(200, {"ETag": etag}, b"")
        case "POST", ["uploadId"]:
            version = bucket.complete(key, query["uploadId"], _listed_parts(body))
            answer = _xml("CompleteMultipartUploadResult", Bucket=bucket.name, Key=key, ETag=version.etag)
            return answer._replace(headers=answer.headers | {"x-amz-version-id": version.version_id})
        case "DELETE", ["uploadId"]:
            bucket.uploads.end(key, query["uploadId"])
            return Answer(204, {}, b"")
    raise denied("This key may only upload")


def _unframed(body: IO[bytes]) -> Iterator[bytes]:
    """Some SDKs send each piece under its length and its signature."""
    try:
        while length := int(body.readline(1024).partition(b";")[0], 16):
            if len(piece := body.read(length)) != length:
                raise ValueError
            yield piece
            body.readline(2)
    except (ValueError, OverflowError) as error:
        raise Refusal("IncompleteBody", "The body is cut short or badly framed") from error


def _listed_parts(body: IO[bytes]) -> list[tuple[int, str]]:
    try:
        parts = ElementTree.fromstring(body.read(_MAX_LIST)).iterfind("{*}Part")
        return [(int(part.findtext("{*}PartNumber", "")), part.findtext("{*}ETag", "")) for part in parts]
    except (ElementTree.ParseError, ValueError) as error:
        raise Refusal("MalformedXML", "The body is not a list of parts") from error


def _xml(name: str, **fields: str) -> Answer:
    root = ElementTree.Element(name)
    for field, text in fields.items():
        ElementTree.SubElement(root, field).text = text
    return Answer(200, {"Content-Type": "application/xml"}, ElementTree.tostring(root))
