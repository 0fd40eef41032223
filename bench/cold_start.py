"""Each Lambda's cold start, beside the libraries that any such function would import.

    .venv/bin/python bench/cold_start.py [--rounds 11]

Each figure is the median CPU time of fresh interpreters, with bytecode compiled, as it is in the zip.
The API imports a resource's routes at its first request there, so it is measured with them.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FLOOR = "import boto3, pynamodb.models; from pydantic import BaseModel"
CLIENTS = "boto3.client('sqs'); import botocore.session; botocore.session.get_session().create_client('dynamodb')"
RESOURCES = ("jobs", "task", "cron", "now", "dictionaries")  # The five with the most to import.
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "ALMANAC_TABLE": "almanac",
}


def programs(handler: str, resource: str | None = None) -> tuple[str, str]:
    """Only the imports; and all that happens when Lambda starts the function."""
    then = f"from chalicelib.api.routes import *; routes_of(SERVED_BY[{resource!r}])" if resource else ""
    as_on_lambda = f"import os; os.environ['_HANDLER'] = {handler!r}"
    return f"import app; app.load({handler!r}); {then}", f"{as_on_lambda}; import app; {then}"


def milliseconds(code: str, cache: str) -> float:
    program = f"import time; start = time.process_time()\n{code}\nprint(time.process_time() - start)"
    environment = {**ENVIRONMENT, "PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": cache}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=Path(__file__).parents[1])
    return float(output) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=11)
    rounds = parser.parse_args().rounds
    floors = (FLOOR, f"{FLOOR}; {CLIENTS}")
    rows = {"boto3, PynamoDB and pydantic alone": floors}
    rows |= {name: programs(f"app.{name}") for name in ("dispatcher", "worker")}
    rows |= {f"API, for /{resource}": programs("app.app", resource) for resource in RESOURCES}
    with tempfile.TemporaryDirectory() as cache:
        # The programs take turns, so that a busy spell slows all alike. The first round only compiles.
        codes = [code for pair in rows.values() for code in pair]
        samples = [{code: milliseconds(code, cache) for code in codes} for _ in range(rounds + 1)][1:]
    median = {code: statistics.median(sample[code] for sample in samples) for code in codes}
    print("| | imports | ratio | imports and two AWS clients | ratio |\n|---|---:|---:|---:|---:|")
    for name, pair in rows.items():
        times = [(median[code], median[floor]) for code, floor in zip(pair, floors, strict=True)]
        print(f"| {name} | {' | '.join(f'{own:.0f} ms | {own / floor:.2f}×' for own, floor in times)} |")


if __name__ == "__main__":
    main()
