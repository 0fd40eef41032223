"""Each Lambda's cold start, beside the libraries that any such function would import.

    .venv/bin/python bench/cold_start.py [--rounds 15]

Each figure is the median CPU time of fresh interpreters, with bytecode compiled, as it is in the zip.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FLOOR = "import boto3, pynamodb.models; from pydantic import BaseModel"
CLIENTS = "; boto3.client('sqs'); import botocore.session; botocore.session.get_session().create_client('dynamodb')"
HANDLERS = {"API": "app.app", "dispatcher": "app.dispatcher", "worker": "app.worker"}
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
    "ALMANAC_TABLE": "almanac",
}


def milliseconds(code: str, cache: str) -> float:
    program = f"import time; start = time.process_time()\n{code}\nprint(time.process_time() - start)"
    environment = {**ENVIRONMENT, "PATH": os.environ["PATH"], "PYTHONPYCACHEPREFIX": cache}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=Path(__file__).parents[1])
    return float(output) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    programs = {"boto3, PynamoDB and pydantic alone": (FLOOR, FLOOR + CLIENTS)}
    for name, handler in HANDLERS.items():
        programs[name] = (
            f"import app; app.load({handler!r})",
            f"import os; os.environ['_HANDLER'] = {handler!r}; import app",
        )
    with tempfile.TemporaryDirectory() as cache:
        # The programs take turns, so that a busy spell slows all alike. The first round only compiles.
        codes = [code for pair in programs.values() for code in pair]
        samples = [{code: milliseconds(code, cache) for code in codes} for _ in range(rounds + 1)][1:]
    median = {code: statistics.median(sample[code] for sample in samples) for code in codes}
    print("| | imports | ratio | imports and two AWS clients | ratio |\n|---|---:|---:|---:|---:|")
    for name, pair in programs.items():
        floors = (FLOOR, FLOOR + CLIENTS)
        cells = [
            f"{median[code]:.0f} ms | {median[code] / median[floor]:.2f}×"
            for code, floor in zip(pair, floors, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
