"""`almanac export` and `almanac import`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from chalicelib.cli import bundle
from chalicelib.cli.bundle import Bundle, Entry, ExportedJob, as_json, noun
from chalicelib.cli.client import Client, Refused, read_json, segment
from chalicelib.model import exact
from chalicelib.model.clock import Clock
from chalicelib.model.errors import Invalid
from chalicelib.model.step import LoadStep

_NEVER = 250_000_000_000_000  # Epoch milliseconds in the year 9892.


def export(
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="By default, standard output.")] = None,
) -> None:
    """Write the tenant's profiles and jobs as one JSON file. It holds no secret, only a variable's name for each."""
    found = bundle.read(Client())
    for entry in found.in_order():
        bundle.name_secrets(entry)
    text = msgspec.json.format(exact.dumps(as_json(found)), indent=2) + b"\n"
    if out is None:
        sys.stdout.buffer.write(text)
        return
    try:
        out.write_bytes(text)
    except OSError as error:
        raise Invalid(f"Cannot write {out}: {error.strerror}") from error


def import_(
    file: Annotated[Path, typer.Argument(help="A file from `almanac export`, or - for standard input.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
) -> None:
    """Create and update the profiles and jobs of a file. It deletes nothing, and is safe to repeat."""
    wanted, client = Bundle.parse(read_json(file)), Client()
    present = {(noun(entry), entry.id): entry for entry in bundle.read(client).in_order()}
    for action, entry in _plan(wanted, present):
        if action in ("create", "update") and not dry_run:
            try:
                _apply(client, entry, present.get((noun(entry), entry.id)))
            except Refused as error:
                message = f"The {noun(entry)} '{entry.id}' was refused: {error.message}. Mend it, and import again"
                raise Refused(message, error.status) from error
        typer.echo(f"{action:<10}{noun(entry)} {entry.id}" + (": its schedule is over" if action == "skip" else ""))


def _plan(wanted: Bundle, present: dict[tuple[str, str | None], Entry]) -> list[tuple[str, Entry]]:
    """Refuses what it can before anything is written."""
    plan: list[tuple[str, Entry]] = []
    missing: list[str] = []
    known = set(present)
    for entry in wanted.in_order():
        old = present.get((noun(entry), entry.id))
        if old is None and _is_over(entry):
            plan.append(("skip", entry))
            continue
        missing += bundle.fill_secrets(entry, old)
        for kind, id in _needs(entry):
            if (kind, id) not in known:
                missing.append(f"the {kind} '{id}', which job '{entry.id}' names")
        known.add((noun(entry), entry.id))
        plan.append(("create" if old is None else "unchanged" if as_json(old) == as_json(entry) else "update", entry))
    if missing:
        raise Invalid("\n  ".join(["Nothing was imported, because these are missing:", *missing]))
    return plan


def _needs(entry: Entry) -> list[tuple[str, str]]:
    if not isinstance(entry, ExportedJob):
        return []
    profiles = [step.profile_id for step in entry.steps if isinstance(step, LoadStep) and step.profile_id]
    return [*(("job", id) for id in entry.after), *(("profile", id) for id in profiles)]


def _is_over(entry: Entry) -> bool:
    if not isinstance(entry, ExportedJob) or not entry.schedule or entry.view == "task":
        return False
    now = Clock().now()
    return entry.schedule.next_after(now, now) is None


def _apply(client: Client, entry: Entry, old: Entry | None) -> None:
    collection, body = f"/{noun(entry)}s", as_json(entry)
    path = f"{collection}/{segment(entry.id or '')}"
    view, task = body.pop("view", None), body.pop("task", None)
    if old is None and view is None:
        client.call("POST", collection, body)
        return
    # A job is listed by the API that made it. So that one makes it, unable to fire, and /jobs gives it its whole shape.
    if old is None and task:
        client.call("POST", "/task/cfg/create", _task_body(task, body) | {"timeRule": {"triggerStartTime": _NEVER}})
        client.call("POST", f"{path}/pause")
    elif old is None:
        stub = {"url": "http://example.com", "cron": "0 0 1 1 *", "type": "DEMO", "paused": True}
        client.call("POST", "/cron", {"id": entry.id, "name": body["name"], **stub})
    # An update of a task replaces all its steps, and would drop the secrets of those that /jobs has added.
    if task and (old is None or (isinstance(old, ExportedJob) and old.view == "task" and len(old.steps) == 1)):
        client.call("POST", "/task/cfg/update", _task_body(task, body))
    client.call("PUT", path, body)


def _task_body(task: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    headers = job["steps"][0].get("headers") if job.get("steps") else None
    return task | {"id": job["id"], "config": task.get("config", {}) | ({"headers": headers} if headers else {})}
