"""A dictionary of 100,000 prices is loaded again with 50 changed. A scenario runs for just those."""

import json
import time

from helpers import SUFFIX, api, finished_runs, receiver

code, changed = f"prices_{SUFFIX}", []


def load(price_of):
    table = "sku,price\n" + "".join(f"s{number},{price_of(number)}\n" for number in range(100_000))
    form = {"type": "SERVER", "code": code, "profile": json.dumps({"primaryKey": ["sku"]})}
    run = api("POST", "/now/profile", data=form, files={"file": ("prices.csv", table)})
    while not run["finishedAt"]:
        time.sleep(0.2)
        run = api("GET", f"/runs/{run['id']}")


job = {
    "name": "Announce new prices",
    "watch": {"structure": code, "on": ["changed"], "once": False},
    "steps": [{"type": "http", "url": receiver(changed.append)}],
}
load(lambda number: 10)
job_id = api("POST", "/jobs", job)["id"]
load(lambda number: 10 if number % 2000 else 12)

print(len(finished_runs(job_id, 50)), "runs, for prices that are now", {record["price"] for record in changed})
