"""APScheduler on SQLite, making the calls of bench/scheduler.py: URL COUNT GRACE. Prints when they are due."""

import logging
import sys
import tempfile
import time
from datetime import UTC, datetime

import requests
from apscheduler.schedulers.background import BackgroundScheduler

session = requests.Session()
session.trust_env = False


def call(url: str, job: str, due: str) -> None:
    session.post(url, json={}, headers={"almanac-job-id": job, "almanac-scheduled-at": due}, timeout=30)


def main() -> None:
    url, count, grace = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        store = {"type": "sqlalchemy", "url": f"sqlite:///{folder}/jobs.sqlite"}
        scheduler = BackgroundScheduler({"apscheduler.jobstores.default": store})
        scheduler.start()
        due = datetime.fromtimestamp(int(time.time() + 3 + count / 100), UTC)
        for number in range(count):
            arguments = [url, f"j{number}", due.isoformat()]
            scheduler.add_job(call, "date", arguments, run_date=due, misfire_grace_time=grace)
        if time.time() > due.timestamp():
            sys.exit("The jobs were not stored in time")
        print(due.timestamp(), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main()
