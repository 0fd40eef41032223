"""`almanac runs`."""

import time
from typing import Annotated, Any

import typer

from chalicelib.cli.client import AsJson, Client, segment, show_fields, show_table

runs = typer.Typer(help="List, inspect, retry and cancel runs.")

RunId = Annotated[str, typer.Argument(metavar="RUN")]
JobOption = Annotated[str | None, typer.Option("--job", help="Only this job's.")]
Limit = Annotated[int, typer.Option("-n", "--limit", min=1, help="At most this many.")]

EVENT_COLUMNS = ("at", "attempt", "step", "type", "message")
_COLUMNS = ("id", "jobId", "name", "status", "scheduledAt", "attempt", "waitingFor", "error")
_OPEN = ("queued", "waiting", "running")


@runs.callback(invoke_without_command=True)
def list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_runs(as_json=as_json)


@runs.command("list")
def list_runs(
    job: JobOption = None,
    status: str | None = None,
    bizdate: str | None = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, the latest first."""
    show_table(list(Client().items("/runs", limit, jobId=job, status=status, bizdate=bizdate)), _COLUMNS, as_json)


@runs.command()
def show(run: RunId, as_json: AsJson = False) -> None:
    """Show a run, and its log."""
    client = Client()
    found, events = client.call("GET", _path(run)), list(client.items(f"{_path(run)}/events"))
    show_fields({**found, "events": events} if as_json else found, as_json)
    if events and not as_json:
        print()
        show_table(events, EVENT_COLUMNS)


@runs.command()
def retry(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Every failed run, in place of one.")] = False,
    job: JobOption = None,
    as_json: AsJson = False,
) -> None:
    """Queue a run again, from the step that did not finish."""
    if (run is not None) == failed:
        raise typer.BadParameter("give a run's id, or --failed")
    client = Client()
    if run is not None:
        show_outcome(client, client.call("POST", f"{_path(run)}/retry"), False, as_json)
        return
    page = client.call("POST", "/runs/retry", {"jobId": job})
    retried = page["items"]
    while page["next"]:
        page = client.call("POST", "/runs/retry", {"jobId": job, "cursor": page["next"]})
        retried += page["items"]
    show_table(retried, _COLUMNS[:4], as_json)


@runs.command()
def cancel(run: RunId, as_json: AsJson = False) -> None:
    """Cancel a run or a timer."""
    show_fields(Client().call("POST", f"{_path(run)}/cancel"), as_json)


def show_outcome(client: Client, run: dict[str, Any], wait: bool, as_json: bool) -> None:
    """With `wait`, follow the run to its end, and exit with 1 unless it succeeds."""
    while wait and run["status"] in _OPEN:
        time.sleep(0.5)
        run = client.call("GET", _path(run["id"]))
    show_fields(run, as_json)
    if wait and run["status"] != "succeeded":
        raise typer.Exit(1)


def _path(run: str) -> str:
    return f"/runs/{segment(run)}"
