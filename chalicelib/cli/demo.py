"""`almanac demo`: a scheduled load, seen end to end."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer
from standardwebhooks import Webhook

from chalicelib.cli.client import Client, show_table
from chalicelib.model import exact
from chalicelib.model.errors import AlmanacError

# As a bank would publish it: a legacy encoding, a title row, semicolons and decimal commas. The rates are made up.
_RATES = """Курсы валют;;;
Код;Валюта;Название;Курс
036;AUD;Австралийский доллар;58,1200
156;CNY;Китайский юань;12,6540
398;KZT;Казахстанский тенге;0,1875
840;USD;Доллар США;{dollar}
978;EUR;Евро;99,0500
"""
_FIELDS: list[dict[str, Any]] = [
    {"name": "code", "from": "Код", "constraints": {"pattern": r"\d{3}"}},
    {"name": "currency", "from": "Валюта"},
    {"name": "name", "from": "Название"},
    {"name": "rate", "from": "Курс", "type": "number", "decimalChar": ","},
]
_PATIENCE = 90


class _Neighbours(ThreadingHTTPServer):
    """The source and the receiver. examples/receiver.py is a receiver that keeps what it gets."""

    dollar = "91,2500"
    webhook: Webhook
    say: Callable[[str], None] = print


class _Handler(BaseHTTPRequestHandler):
    server: _Neighbours

    def do_GET(self) -> None:
        self.server.say(f"  source    GET {self.path}")
        self._answer(_RATES.format(dollar=self.server.dollar).encode("cp1251"))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.webhook.verify(body, dict(self.headers))
        batch = exact.loads(body)
        told = "  receiver  version {version}, {mode}, batch {batch} of {batches}, signature good:".format(**batch)
        self.server.say(f"{told} {', '.join('{currency} {rate}'.format(**record) for record in batch['records'])}")
        self._answer(b"")

    def _answer(self, body: bytes) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit afterwards.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default 8000; with --once, any.")] = None,
) -> None:
    """Run the whole system with a sample source and receiver, and watch a scheduled load. Nothing is kept."""
    from chalicelib.local.server import running

    sys.stdout.reconfigure(errors="replace", line_buffering=True)  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="almanac-", ignore_cleanup_errors=True)))
        port = (0 if once else 8000) if port is None else port
        server = stack.enter_context(running(folder, port, token=os.environ.get("ALMANAC_TOKEN", "").strip() or None))
        neighbours = stack.enter_context(_Neighbours(("127.0.0.1", 0), _Handler))
        threading.Thread(target=neighbours.serve_forever, args=(0.1,), daemon=True).start()
        stack.callback(neighbours.shutdown)
        client = Client(server.url, server.token)
        client.session.trust_env = False
        print(f"Almanac is running at {server.url}")
        _show(client, neighbours)
        if not once:
            neighbours.say = lambda _: None
            client.call("PATCH", "/cron/rates", {"cron": "0 * * * * ?", "paused": False})
            print(f"\nThe task now runs every minute. The console: {server.url}/#key={quote(client.token, safe='')}")
            print(f"For commands: export ALMANAC_URL={server.url} ALMANAC_TOKEN={client.token}\nPress Ctrl+C to stop.")
            while True:
                time.sleep(1)


def _show(client: Client, neighbours: _Neighbours) -> None:
    home = f"http://127.0.0.1:{neighbours.server_port}"
    neighbours.say = lambda line: print(f"{line}\n", end="")  # In one write, since it comes from another thread.
    neighbours.webhook = Webhook(client.call("GET", "/settings")["signingSecret"])
    target = {"url": f"{home}/in", "mode": "changes", "batchSize": 3}
    profile = {"id": "rates", "name": "Exchange rates", "fields": _FIELDS, "primaryKey": ["code"], "target": target}
    client.call("POST", "/profiles", {**profile, "code": "rates"})
    url, cron = f"{home}/rates/{{date:yyyy/MM/dd}}.csv", "0/2 * * * * ?"
    task = {"id": "rates", "name": "Daily rates", "code": "rates", "title": "Exchange rates", "profileId": "rates"}
    seen: set[str] = set()

    print(f"\n1. A cron task ({cron}) fetches {url}, converts it, publishes it and delivers it.")
    client.call("POST", "/cron", {**task, "url": url, "cron": cron})
    _watch(client, seen, "published")
    print("\n2. The source has not changed, so the next run does nothing.")
    client.call("POST", "/jobs/rates/resume")
    _watch(client, seen, "unchanged")
    print("\n3. One rate changes, and only that record is delivered.")
    neighbours.dollar = "92,1000"
    client.call("POST", "/jobs/rates/resume")
    _watch(client, seen, "published")
    print("\nGET /dictionaries/rates/items")
    show_table(list(client.items("/dictionaries/rates/items")), [field["name"] for field in _FIELDS])


def _watch(client: Client, seen: set[str], outcome: str) -> None:
    """Let the task fire, pause it, and print the log of the run that has this outcome."""
    deadline = time.monotonic() + _PATIENCE
    runs: list[Any] = []
    while not runs or any(run["finishedAt"] is None for run in runs):
        if time.monotonic() > deadline:
            raise AlmanacError(f"The load did not finish within {_PATIENCE} s")
        time.sleep(0.1)
        fired, runs = bool(runs), [run for run in client.items("/now") if run["id"] not in seen]
        if runs and not fired:
            client.call("POST", "/jobs/rates/pause")
    seen.update(run["id"] for run in runs)
    wanted = next((run for run in runs if run["outcome"] == outcome and run["status"] == "succeeded"), None)
    if wanted is None:
        raise AlmanacError(f"The load did not end as {outcome}: {runs[0]['error'] or runs[0]['outcome']}")
    for event in client.items(f"/now/{wanted['id']}/events"):
        if event["type"] == "step":
            print(f"  run log   {event['message']}")
