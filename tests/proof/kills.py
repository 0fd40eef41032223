"""Load on a real `almanac serve` that is killed again and again, and an account of all that it acknowledged."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from random import Random
from threading import Event
from types import SimpleNamespace

import requests
from botocore.exceptions import BotoCoreError

from tests.jobs import Jobs, ok
from tests.loading import KEYED, Receiver, csv, records
from tests.world import Client

_DOWN = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError, BotoCoreError)


class Kills:
    def __init__(self, served, server, kills):
        self._served, self._server, self._kills = served, server, kills
        self._stopped, self._s3 = Event(), served.aws("s3")
        self.acknowledged = {kind: {} for kind in ("timer", "item", "job", "load", "drop")}  # Answers, by number.
        self._targets = {code: Receiver(server, f"/in/{code}") for code in ("load", "drop")}
        for code, target in self._targets.items():
            to = {"url": target.url, "mode": "changes", "batchSize": 2}
            ok(served.api.post("/profiles", json={"id": code, "code": code, **KEYED, "target": to}))
        append = {"type": "write", "structure": "orders", "object": "{{order}}", "append": {"items": "{{n}}"}}
        for id, fields in {
            "timer": {},
            "pulse": {"schedule": {"every": 1, "count": 3 * kills}, "misfire": "all", "overlap": "allow"},
            "item": {"watch": {"structure": "items"}, "lock": {"key": "{{order}}"}},
        }.items():
            steps = [{"type": "http", "url": f"{server.url}/{id}"}, *([append] if id == "item" else [])]
            ok(served.api.post("/jobs", json={"id": id, "name": id, "steps": steps, **fields}))

    def run(self, seed):
        """Ends with the server dead, just after its last kill."""
        random = Random(seed)
        with ThreadPoolExecutor(len(self.acknowledged)) as pool:
            users = [pool.submit(self._keep_asking, kind) for kind in self.acknowledged]
            try:
                for number in range(self._kills):
                    if number:
                        self._served.start()
                    self._await_answers()
                    time.sleep(random.uniform(0, 1))
                    self._served.kill()
            finally:
                self._stopped.set()
            for user in users:
                user.result()

    def check(self, api):
        listed = Jobs(SimpleNamespace(api=api), self._server).listed
        runs, known = listed("/runs"), self.acknowledged
        assert not [run for run in runs if run["status"] != "succeeded"]
        by_job = {job: [run for run in runs if run["jobId"] == job] for job in ("timer", "pulse", "item")}
        for job, own in by_job.items():
            calls = {
                (call.headers["almanac-run-id"], call.headers["webhook-id"]) for call in self._server.to(f"/{job}")
            }
            assert sorted(run for run, _ in calls) == sorted(run["id"] for run in own), f"{job}: one id for each run"
        assert len({run["scheduledAt"] for run in by_job["pulse"]}) == len(by_job["pulse"]) == 3 * self._kills
        _each_once(known["timer"], [run["input"] for run in by_job["timer"]])
        _each_once(known["item"], [n for order in listed("/structures/orders/objects") for n in order["items"]])
        _each_once(known["job"], [int(job["name"]) for job in listed("/jobs") if job["name"].isdigit()])
        assert {run["id"] for run in known["load"].values()} <= {run["id"] for run in runs}
        assert {f"{number}.csv" for number in known["drop"]} <= {run["name"] for run in runs}
        for code, target in self._targets.items():
            current, last = listed(f"/dictionaries/{code}/items"), max(known[code])
            assert current in (records(_edition(last)), records(_edition(last + 1))), code
            assert target.records == current, code

    def _await_answers(self):
        """Each kill finds every kind of work under way."""
        before = {kind: len(answers) for kind, answers in self.acknowledged.items()}
        self._served.until(lambda: all(len(self.acknowledged[kind]) > size for kind, size in before.items()), 60)

    def _keep_asking(self, kind):
        api = Client(self._served.url, self._served.token)
        for number in count():
            while not self._stopped.is_set() and number not in self.acknowledged[kind]:
                try:
                    self.acknowledged[kind][number] = self._ask(api, kind, number)
                except _DOWN:
                    self._stopped.wait(0.05)
            if self._stopped.wait(1.1 if kind in self._targets else 0.05):
                return

    def _ask(self, api, kind, number):
        key = {"Idempotency-Key": str(number)}
        match kind:
            case "timer":
                return ok(api.post("/jobs/timer/runs", json={"input": number, "delay": number % 3}, headers=key))
            case "item":
                return ok(api.put(f"/structures/items/objects/{number}", json={"n": number, "order": f"o{number % 5}"}))
            case "job":
                answer = api.post("/jobs", json={"id": f"job{number}", "name": str(number)})
                return answer.status_code == 409 or ok(answer)  # The first try was stored, and its answer lost.
            case "load":
                body = {"type": "SERVER", "profileId": "load", "data": records(_edition(number))}
                return ok(api.post("/now/profile", json=body, headers=key))
        name = f"incoming/default/drop/{number}.csv"
        return self._s3.put_object(Bucket=self._served.bucket, Key=name, Body=csv(_edition(number)))


def _edition(number):
    return {f"{code:04d}": number if code % 2 else 0 for code in range(number, number + 5)}


def _each_once(acknowledged, found):
    assert set(acknowledged) <= set(found), f"Lost: {set(acknowledged) - set(found)}"
    assert max(Counter(found).values()) == 1, f"Doubled: {Counter(found).most_common(3)}"
