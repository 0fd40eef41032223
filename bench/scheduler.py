"""Lateness at a real HTTP receiver, in local mode: a steady stream, and bursts beside APScheduler.

make bench-install
.venv/bin/python -m bench.scheduler [--seconds 120] [--bursts 100 1000] [--rounds 3]
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import requests

from bench.receiver import Arrival, Receiver, receiving
from chalicelib.local.server import running
from chalicelib.model.clock import iso

BENCH = Path(__file__).parent


class Result(NamedTuple):
    expected: int
    arrivals: list[Arrival]
    aws_share: float | None = None

    def late(self, quantile: float) -> float:
        ordered = sorted(arrival.at - arrival.due for arrival in self.arrivals)
        return ordered[round(quantile * (len(ordered) - 1))] * 1000


class Installation:
    def __init__(self, url: str, token: str | None) -> None:
        self.url, self.token, self.session = url, token, requests.Session()
        self.session.trust_env = False
        self.session.headers["Authorization"] = f"Bearer {token}"
        self.aws_seconds: list[float] = []

    def create(self, count: int, url: str, schedule: dict[str, Any]) -> None:
        for number in range(count):
            job = {"id": f"j{number}", "name": "j", "schedule": schedule, "steps": [{"type": "http", "url": url}]}
            self.session.post(f"{self.url}/jobs", json=job).raise_for_status()

    def time_aws(self, request: object, answer: Callable[[], Any]) -> Any:
        start = time.thread_time()
        try:
            return answer()
        finally:
            self.aws_seconds.append(time.thread_time() - start)

    def watch(self, receiver: Receiver, expected: int, first: int, last: int) -> Result:
        if time.time() > first - 1:
            raise SystemExit("The jobs were not stored in time")
        time.sleep(first - 1 - time.time())
        self.aws_seconds.clear()
        start = time.process_time()
        arrivals = receiver.take(expected, last + 60)
        return Result(expected, arrivals, sum(self.aws_seconds) / (time.process_time() - start))


@contextmanager
def installation() -> Iterator[Installation]:
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as server:
        made = Installation(server.url, server.token)
        server.cloud.intercept = made.time_aws
        yield made


def steady(receiver: Receiver, seconds: int) -> Result:
    with installation() as almanac:
        first = int(time.time() + 5)
        last = first + seconds - 1
        almanac.create(10, receiver.url, {"cron": "* * * * * ?", "start": iso(first * 1000), "end": iso(last * 1000)})
        return almanac.watch(receiver, 10 * seconds, first, last)


def burst(receiver: Receiver, count: int) -> Result:
    with installation() as almanac:
        due = int(time.time() + 5 + count / 100)
        almanac.create(count, receiver.url, {"at": iso(due * 1000)})
        return almanac.watch(receiver, count, due, due)


def peer_burst(receiver: Receiver, count: int, grace: int) -> Result:
    python = BENCH.parent / ".venv-bench/bin/python"
    command = [str(part) for part in (python, BENCH / "scheduler_peer.py", receiver.url, count, grace)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
        due = float(peer.stdout.readline())
        return Result(count, receiver.take(count, due + min(grace, 60) + 5))


def report(name: str, results: list[Result]) -> None:
    """Times are medians of the rounds, and faults the worst round's."""
    distinct = [len({(arrival.job, arrival.due) for arrival in result.arrivals}) for result in results]
    lost = max(result.expected - count for result, count in zip(results, distinct, strict=True))
    doubled = max(len(result.arrivals) - count for result, count in zip(results, distinct, strict=True))
    early = max(sum(arrival.at < arrival.due for arrival in result.arrivals) for result in results)
    times = [f"{statistics.median(result.late(share) for result in results):,.0f} ms" for share in (0.5, 0.99, 1)]
    share = "" if results[0].aws_share is None else f"{statistics.median(each.aws_share for each in results):.0%}"
    print("|", " | ".join(map(str, [name, lost, doubled, early, *times, share])), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120)
    parser.add_argument("--bursts", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| | lost | doubled | early | median lateness | p99 | last | local AWS's share of CPU |")
    print("|---|" + "---:|" * 7)
    contenders = {
        "Almanac": burst,
        "APScheduler, defaults": partial(peer_burst, grace=1),
        "APScheduler, an hour's grace": partial(peer_burst, grace=3600),
    }
    with receiving() as receiver:
        if options.seconds:
            report(f"10 a second for {options.seconds} s", [steady(receiver, options.seconds)])
        for count in options.bursts:
            for name, contender in contenders.items():
                report(f"{count:,} at once: {name}", [contender(receiver, count) for _ in range(options.rounds)])


if __name__ == "__main__":
    main()
