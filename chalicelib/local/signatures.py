"""Checking what moto takes on trust: a presigned address's signature and expiry, and a presigned form's policy."""

import base64
import hmac
import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

from botocore.auth import S3SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from chalicelib.local.cloud import ACCESS_KEY
from chalicelib.local.resources import REGION
from chalicelib.local.service import Refusal

_FREE_FIELDS = {"policy", "x-amz-signature", "bucket"}


def check_address(secret_key: str, method: str, host: str, target: str) -> None:
    path, _, query = target.partition("?")
    fields = dict(parse_qsl(query))
    unsigned = "&".join(pair for pair in query.split("&") if not pair.startswith("X-Amz-Signature="))
    request = AWSRequest(method, f"http://{host}{path}?{unsigned}")
    request.context["timestamp"] = fields.get("X-Amz-Date", "")
    signer = _signer(secret_key)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    _compare(signer.signature(text, request), fields.get("X-Amz-Signature", ""))
    _check_time(datetime.fromisoformat(fields["X-Amz-Date"]) + timedelta(seconds=int(fields["X-Amz-Expires"])))


def check_form(secret_key: str, fields: Mapping[str, str], size: int) -> None:
    """`fields` has its names in lower case, and the bucket among them."""
    request = AWSRequest()
    request.context["timestamp"] = fields.get("x-amz-date", "")
    _compare(_signer(secret_key).signature(fields.get("policy", ""), request), fields.get("x-amz-signature", ""))
    policy = json.loads(base64.b64decode(fields["policy"]))
    _check_time(datetime.fromisoformat(policy["expiration"]))
    covered = set(_FREE_FIELDS)
    for condition in policy["conditions"]:
        test, name, value = ("eq", *next(iter(condition.items()))) if isinstance(condition, dict) else condition
        if test == "content-length-range":
            if not name <= size <= value:
                code = "EntityTooLarge" if size > value else "EntityTooSmall"
                raise Refusal(code, f"The file has {size:,} bytes, and this upload takes {name:,} to {value:,}")
            continue
        name = name.lower().removeprefix("$")
        covered.add(name)
        if not (fields.get(name, "") == value if test == "eq" else fields.get(name, "").startswith(value)):
            raise denied(f"Invalid according to Policy: Policy Condition failed: {name}")
    if extra := fields.keys() - covered:
        raise denied(f"Invalid according to Policy: Extra input fields: {', '.join(sorted(extra))}")


def denied(message: str) -> Refusal:
    return Refusal("AccessDenied", message, 403)


def _signer(secret_key: str) -> S3SigV4QueryAuth:
    return S3SigV4QueryAuth(Credentials(ACCESS_KEY, secret_key), "s3", REGION)


def _compare(expected: str, given: str) -> None:
    if not hmac.compare_digest(expected.encode(), given.encode()):
        raise Refusal("SignatureDoesNotMatch", "The signature does not match the request", 403)


def _check_time(expires: datetime) -> None:
    if expires < datetime.now(UTC):  # boto3 signs by the real clock, whatever the engine's says.
        raise denied("Request has expired")
