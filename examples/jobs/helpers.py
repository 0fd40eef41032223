"""What these examples share. They need a running `almanac serve`, named by ALMANAC_URL and ALMANAC_TOKEN."""

import json
import os
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

SUFFIX = secrets.token_hex(3)  # In every name, so that an example can be run again.


def api(method, path, body=None, **options):
    url = os.environ.get("ALMANAC_URL", "http://127.0.0.1:8000") + path
    headers = {"Authorization": f"Bearer {os.environ['ALMANAC_TOKEN']}"}
    answer = requests.request(method, url, json=body, headers=headers, timeout=30, **options)
    if not answer.ok:
        raise RuntimeError(answer.text)
    return answer.json()


def receiver(handle):
    """Start a server that passes each call's body to `handle`, and give its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            handle(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 100

    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def finished_runs(job, count):
    """Wait until the job has `count` runs that have ended."""
    while True:
        runs = api("GET", f"/jobs/{job}/runs?limit=1000")["items"]
        if sum(run["finishedAt"] is not None for run in runs) >= count:
            return runs
        time.sleep(0.5)
