"""A job needs its time, an upstream job and an outside signal. They come in all six orders, a second apart."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import permutations

from helpers import SUFFIX, api, finished_runs, receiver

calls = {}
url = receiver(lambda body: calls.setdefault(body["job"], time.time()))


def try_order(order):
    job, start = "-".join([*order, SUFFIX]), time.time() + 3
    slot = datetime.fromtimestamp(start + order.index("time"), UTC)
    api("POST", "/jobs", {"id": f"collect-{job}", "name": "Collect"})
    report = {
        "id": job,
        "name": "Report",
        "schedule": {"at": slot.isoformat(), "timezone": "UTC"},
        "after": [f"collect-{job}"],
        "awaitTrigger": True,
        "steps": [{"type": "http", "url": url, "body": {"job": "{{jobId}}"}}],
    }
    api("POST", "/jobs", report)
    for second, gate in enumerate(order):
        time.sleep(max(0, start + second - time.time()))
        if gate == "upstream":
            api("POST", f"/jobs/collect-{job}/runs", {"bizdate": str(slot.date())})
        elif gate == "signal":
            api("POST", f"/jobs/{job}/trigger", {"bizdate": str(slot.date())})
    runs = finished_runs(job, 1)
    return f"{', '.join(order)}: {len(runs)} run, {calls[job] - start - 2:.2f} s after the last"


with ThreadPoolExecutor(6) as pool:
    print(*pool.map(try_order, permutations(["time", "upstream", "signal"])), sep="\n")
