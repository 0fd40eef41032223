"""Creating or updating the stack."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError

from chalicelib.model.errors import AlmanacError, Conflict
from chalicelib.stack import archive, parameters, template
from chalicelib.stack.account import Account, Stack

POLL_SECONDS = 3.0
_CAPABILITIES = ["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"]
_NEVER_MADE = "ROLLBACK_COMPLETE"  # A first creation that failed. It holds no data, and can only be deleted.

Report = Callable[[str], None]


def deploy(account: Account, given: Mapping[str, str], runtime: archive.Runtime, report: Report) -> Stack:
    """A parameter that is not `given` keeps its value."""
    old = account.stack()
    before = dict(old.parameters) if old else {}
    if old and old.status == _NEVER_MADE:
        before["Shards"] = given.get("Shards", before.get("Shards", "1"))  # Nothing was stored in them.
    values = parameters.settle(given, before)
    _check_state(account, old)
    bucket = _CodeBucket(account)
    with tempfile.TemporaryDirectory() as folder:
        report(f"Packaging for {runtime.name}")
        code = archive.build(Path(folder) / "deployment.zip", runtime)
        report(f"Uploading {code.path.stat().st_size / 1e6:.0f} MB to {bucket.name}")
        code_uri = bucket.put_code(code)
    request = {
        "StackName": account.stack_name,
        "TemplateURL": bucket.put_template(template.build(code_uri, runtime.name), code.digest),
        "Parameters": [{"ParameterKey": name, "ParameterValue": value} for name, value in values.items()],
        "Capabilities": _CAPABILITIES,
    }
    formation = account.client("cloudformation")
    if old and old.status == _NEVER_MADE:
        report("Removing what is left of the last attempt")
        formation.delete_stack(StackName=old.id)
        formation.get_waiter("stack_delete_complete").wait(StackName=old.id)
        old = None
    seen = {event["EventId"] for event in _events(account, old.id)} if old else set()
    try:
        id = (formation.update_stack if old else formation.create_stack)(**request)["StackId"]
    except ClientError as error:
        if old and "No updates are to be performed" in str(error):
            report("The stack is up to date")
            return old
        raise
    return _follow(account, id, seen, report)


def _check_state(account: Account, old: Stack | None) -> None:
    name = account.stack_name
    if old and not old.status.endswith("_COMPLETE"):
        advice = (
            "wait for it" if old.status.endswith("_IN_PROGRESS") else "see its events in the CloudFormation console"
        )
        raise Conflict(f"The stack {name} is in the state {old.status}; {advice}")
    if old and old.status != _NEVER_MADE and not _holds_table(account):
        raise Conflict(f"The stack {name} is not Almanac's, and deploying would replace it; choose another --stack")
    if old is None:
        tables = account.client("dynamodb")
        try:
            tables.describe_table(TableName=name)
        except tables.exceptions.ResourceNotFoundException:
            return
        raise Conflict(
            f"A table named {name} exists, perhaps from a deleted stack. Choose another --stack, or take its data"
            " back in as the runbook says"
        )


def _holds_table(account: Account) -> bool:
    """As a stack of ours does, and one into which the data of a deleted stack has been imported."""
    name = account.stack_name
    resources = account.client("cloudformation").describe_stack_resources(StackName=name)["StackResources"]
    return any((each["LogicalResourceId"], each.get("PhysicalResourceId")) == ("Table", name) for each in resources)


class _CodeBucket:
    """One for each account and region. Old zips stay, because a rollback needs the previous one."""

    def __init__(self, account: Account) -> None:
        owner = account.client("sts").get_caller_identity()["Account"]
        self.name = f"almanac-code-{account.region}-{owner}"
        self._prefix, self._s3 = account.stack_name, account.client("s3")
        self._owned = {"ExpectedBucketOwner": owner}  # Anyone could have taken so predictable a name.
        try:
            self._s3.head_bucket(Bucket=self.name, **self._owned)
        except ClientError as error:
            if error.response["Error"]["Code"] != "404":
                raise AlmanacError(f"The bucket {self.name} is closed to you, or is another account's") from error
            place = {"CreateBucketConfiguration": {"LocationConstraint": account.region}}
            self._s3.create_bucket(Bucket=self.name, **({} if account.region == "us-east-1" else place))

    def put_code(self, code: archive.Archive) -> str:
        key = f"{self._prefix}/{code.digest}.zip"
        self._s3.upload_file(str(code.path), self.name, key, ExtraArgs=dict(self._owned))
        return f"s3://{self.name}/{key}"

    def put_template(self, document: dict[str, Any], digest: str) -> str:
        key = f"{self._prefix}/{digest}.json"
        self._s3.put_object(Bucket=self.name, Key=key, Body=json.dumps(document).encode(), **self._owned)
        return f"{self._s3.meta.endpoint_url}/{self.name}/{key}"


def _follow(account: Account, id: str, seen: set[str], report: Report) -> Stack:
    failures = []
    while True:
        time.sleep(POLL_SECONDS)
        stack = account.stack()  # Before the events, so that none comes after the last look at them.
        for event in reversed(list(_events(account, id, seen))):
            seen.add(event["EventId"])
            resource, status, reason = (
                event["LogicalResourceId"],
                event["ResourceStatus"],
                event.get("ResourceStatusReason"),
            )
            report(f"  {resource:<40} {status}")
            if reason and "cancelled" not in reason and ("FAILED" in status or "ROLLBACK_IN_PROGRESS" in status):
                failures.append(f"{resource}: {reason}")
        if stack and stack.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
            return stack
        if not stack or not stack.status.endswith("_IN_PROGRESS"):
            raise AlmanacError("\n".join([f"The stack ended as {stack.status if stack else 'deleted'}", *failures[:5]]))


def _events(account: Account, id: str, seen: set[str] | None = None) -> Iterator[dict[str, Any]]:
    """The newest first, back to those `seen`; or only the latest page."""
    for page in account.client("cloudformation").get_paginator("describe_stack_events").paginate(StackName=id):
        for event in page["StackEvents"]:
            if seen and event["EventId"] in seen:
                return
            yield event
        if seen is None:
            return
