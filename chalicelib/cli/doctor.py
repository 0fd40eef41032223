"""`almanac doctor`."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Annotated

import requests
import typer

from chalicelib.cli.client import DEFAULT_URL, AsJson, Client, cell_text, show_json
from chalicelib.cli.stack import Region
from chalicelib.model.errors import AlmanacError

if TYPE_CHECKING:
    from chalicelib.stack.checkup import Finding

_SILENT = timedelta(minutes=3)
_MOST_RUNS = 100


def doctor(
    stack: Annotated[str | None, typer.Option(help="Also check this stack, with your AWS credentials.")] = None,
    region: Region = None,
    as_json: AsJson = False,
) -> None:
    """Check an installation, and suggest fixes. It changes nothing, and exits with 1 if something is broken."""
    from chalicelib.stack import checkup
    from chalicelib.stack.account import Account, plain_errors

    url: str | None = os.environ.get("ALMANAC_URL") or DEFAULT_URL
    findings: list[Finding] = []
    if stack:
        with plain_errors():
            account = Account(stack, region)
            if not (found := account.stack()):
                raise AlmanacError(f"There is no stack {stack} in {account.region}; check --region, or deploy it")
            findings += checkup.examine(account, found)
        url = found.url if "EndpointURL" in found.outputs else None
    findings += _examine_api(url.rstrip("/")) if url else []
    rows = [{"state": _state(finding), "text": finding.text, "fix": finding.fix} for finding in findings]
    if as_json:
        show_json(rows)
    for row in [] if as_json else rows:
        typer.echo(f"{row['state']:<6}{cell_text(row['text'])}" + (f"\n      {row['fix']}" if row["fix"] else ""))
    raise typer.Exit(any(row["state"] == "FAIL" for row in rows))


def _state(finding: "Finding") -> str:
    return "ok" if not finding.fix else "FAIL" if finding.is_fault else "note"


def _examine_api(url: str) -> Iterator["Finding"]:
    from chalicelib.stack.checkup import Finding

    try:
        answer = requests.get(f"{url}/health", timeout=30)
        if answer.status_code >= 500:
            yield Finding(f"The API answers {answer.status_code}", "Read its log: it may not reach its table.")
            return
        last_tick = answer.json()["lastTick"]
    except (requests.RequestException, KeyError, TypeError):
        yield Finding(f"Almanac does not answer at {url}", "Set ALMANAC_URL, with its /api on AWS; or `almanac serve`.")
        return
    yield Finding(f"The API answers at {url}")
    now = parsedate_to_datetime(answer.headers["Date"]) if "Date" in answer.headers else datetime.now(UTC)
    if last_tick and now - datetime.fromisoformat(last_tick) < _SILENT:
        yield Finding(f"The dispatcher last ticked at {last_tick}")
    else:
        since = f"since {last_tick}" if last_tick else "yet"
        yield Finding(f"The dispatcher has not ticked {since}", "Check the minute rule and the dispatcher's log.")
    try:
        client = Client(url)
        key = client.call("GET", "/keys/me")
    except AlmanacError as error:
        yield Finding(error.message, "Set ALMANAC_TOKEN to a key; `almanac deploy --new-key` makes another.")
        return
    yield Finding(f"The key has the role {key['role']} in tenant {key['tenant']}")
    if key["role"] != "trigger":
        yield from _examine_runs(client, now)


def _examine_runs(client: Client, now: datetime) -> Iterator["Finding"]:
    from chalicelib.stack.checkup import Finding

    queued = client.items("/runs", _MOST_RUNS, status="queued", until=(now - _SILENT).isoformat())
    if stuck := [run for run in queued if run["nextAt"] and datetime.fromisoformat(run["nextAt"]) < now - _SILENT]:
        text = f"Runs are overdue, such as {stuck[0]['id']}, due at {stuck[0]['nextAt']}"
        yield Finding(text, "Check the queue triggers and the worker's log.")
    else:
        yield Finding("No run is overdue")
    if failed := list(client.items("/runs", _MOST_RUNS, status="failed", since=(now - timedelta(1)).isoformat())):
        count = f"{len(failed)}{' or more' if len(failed) == _MOST_RUNS else ''}"
        text = f"Runs that failed in the last day: {count}. The latest, {failed[0]['id']}: {failed[0]['error']}"
        yield Finding(text, "List them with `almanac runs list --status failed`.", is_fault=False)
    else:
        yield Finding("No run failed in the last day")
