import json
import subprocess
import sys

from tests.jobs import ok


def almanac(served, *arguments, input=None, status=0, **env):
    done = subprocess.run(
        [sys.executable, "-m", "chalicelib.cli.main", *arguments],
        input=input,
        capture_output=True,
        text=True,
        env=served.env | env,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done.stderr if status == 1 and not done.stdout else done.stdout


def test_jobs_runs_keys_and_the_trigger_from_the_command_line(served, receiver):
    url = receiver.on("/a", [400, 200])
    job = {"id": "a", "name": "[bold]A\x1b[2J", "env": "PROD", "awaitTrigger": True}
    job["steps"] = [{"type": "http", "url": url}]
    for _ in range(2):
        almanac(served, "jobs", "save", "-", input=json.dumps(job))
    assert "[bold]A [2J" in almanac(served, "jobs")
    failed = json.loads(almanac(served, "jobs", "run", "a", "--wait", "--json", status=1))
    assert "answered 400" in almanac(served, "runs", "show", failed["id"])
    assert failed["id"] in almanac(served, "runs", "retry", "--failed")

    key = almanac(served, "keys", "create", "--role", "trigger").strip()
    assert almanac(served, "trigger", "a", "--bizdate", "2024-03-19", "--env", "PROD", ALMANAC_TOKEN=key) == "OK\n"
    assert "not in env 'DEV'" in almanac(served, "trigger", "a", "--env", "DEV", status=1, ALMANAC_TOKEN=key)
    assert "role is 'trigger'" in almanac(served, "jobs", status=1, ALMANAC_TOKEN=key)
    almanac(served, "backfill", "a", "--from", "2024-03-01", "--to", "2024-03-02")
    almanac(served, "backfill", "a", status=2)

    served.until(lambda: len(ok(served.api.get("/runs?status=succeeded"))["items"]) == 4)
    listed = json.loads(almanac(served, "runs", "list", "--job", "a", "--json"))
    assert sorted(run["bizdate"] for run in listed)[:3] == ["2024-03-01", "2024-03-02", "2024-03-19"]
