"""The long forms of the tests in this folder. Each prints a Markdown table, and fails at the first fault it finds."""

import os
import sys
import time
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

os.environ.update(AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing", AWS_EC2_METADATA_DISABLED="true")
os.environ["POWERTOOLS_METRICS_DISABLED"] = "true"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)

RECOVERY_SECONDS = 600


@app.command()
def faults(seed: int = 0, at_least: int = 10_000):
    """Simulate one seed after another, from SEED on, until so many faults have been injected."""
    from tests.proof.sim.simulation import simulate
    from tests.proof.sim.weather import CHANCES

    counts, calls, runs = Counter(dict.fromkeys(CHANCES, 0)), 0, 0
    for each in count(seed):
        print(f"Seed {each}, after {counts.total():,} faults", file=sys.stderr)
        with TemporaryDirectory() as folder:
            sim = simulate(each, Path(folder))
        counts.update(sim.weather.counts)
        calls, runs = calls + sim.aws.calls, runs + len(sim.history.runs)
        if counts.total() >= at_least:
            break
    _print("fault", "injected", counts)
    print(f"Seeds {seed} to {each}: {calls:,} AWS calls and {runs:,} runs. Every run ended, and every invariant held.")


@app.command()
def kills(seed: int = 0, times: int = 20):
    """Kill `almanac serve` under load, start it again, and account for all that it acknowledged."""
    from tests.proof.kills import Kills
    from tests.served import Served
    from tests.servers import Server

    with TemporaryDirectory() as folder, Server() as receiver:
        served = Served(Path(folder)).start()
        try:
            load = Kills(served, receiver, times)
            load.run(seed)
            served.start()
            started = time.monotonic()
            while True:
                try:
                    load.check(served.api)
                    break
                except AssertionError:
                    if time.monotonic() > started + RECOVERY_SECONDS:
                        raise
                    time.sleep(5)
        finally:
            served.kill()
    _print("request", "acknowledged", Counter({kind: len(answers) for kind, answers in load.acknowledged.items()}))
    print(f"{times} kills lost and doubled none. All had ended {time.monotonic() - started:.0f} s after the restart.")


@app.command()
def fuzz(seed: int = 0, examples: int = 25):
    """Schemathesis: the boundary values of every operation, and EXAMPLES random requests for each."""
    from tests.proof import fuzzing
    from tests.world import World

    with TemporaryDirectory() as folder, closing(World(Path(folder) / "world")) as world:
        statuses = fuzzing.fuzz(world, folder, seed, examples, ["coverage", "fuzzing"])
        world.check()
    _print("status", "answers", Counter(dict(sorted(sum(statuses.values(), Counter()).items()))))
    print(f"{len(statuses)} operations, and no 5xx.")


def _print(what, counted, counts):
    print(f"| {what} | {counted} |\n|---|--:|")
    for name, number in [*counts.items(), ("all", counts.total())]:
        print(f"| {name} | {number:,} |")
    print()


app()
