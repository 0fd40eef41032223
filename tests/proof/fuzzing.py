"""Schemathesis on the OpenAPI document, in this process. No worker runs, and nothing can be looked up or reached."""

import json
import logging
import zlib
from collections import Counter
from contextlib import chdir
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import schemathesis
from schemathesis.engine import Status, events, from_schema
from werkzeug import Request, Response

from chalicelib.api.paging import write_cursor
from chalicelib.store.telemetry import logger
from tests.jobs import Jobs
from tests.proof.furnished import Furnished
from tests.proof.offline import offline


def fuzz(world, folder, seed, examples, phases):
    """Gives the count of each status, by operation. Raises `AssertionError` with the requests that got a 5xx."""
    statuses, crashes = {}, {}
    quiet = [
        handler for handler in logging.getLogger(logger.name).handlers if type(handler) is not logging.StreamHandler
    ]
    with offline(), chdir(folder), patch.object(logging.getLogger(logger.name), "handlers", quiet):
        owner = Furnished(world, "default")
        world.clock.on_sleep = lambda until: None  # Or a request with `wait` would set the workers going.
        world.calls.clear()

        @Request.application
        def gateway(request):
            target, body = "/" + request.environ["REQUEST_URI"].removeprefix("/"), request.get_data()
            headers = {**request.headers, "Authorization": owner.api.headers["Authorization"]}
            answer = world.lambdas.request(request.method, target, headers, body)
            if answer.status >= 500:
                cause = "".join(world.errors[-1:])
                crashes.setdefault(cause[-300:], f"{request.method} {target} {body[:1000]!r}\n{cause[-1500:]}")
            assert {call.function for call in world.calls} <= {"api"}
            world.calls.clear()
            return Response(answer.body, answer.status, answer.headers)

        schema = schemathesis.openapi.from_wsgi("/openapi.json", gateway, config=_config(seed, examples, phases))

        @schema.hook
        def map_case(context, case):
            return _likelier(case, owner, seed)

        @schema.hook
        def after_call(context, case, response):
            statuses.setdefault(case.operation.label, Counter())[response.status_code] += 1

        for event in from_schema(schema).execute():
            if isinstance(event, events.NonFatalError | events.FatalError):
                crashes[repr(event)] = (
                    f"Schemathesis failed: {getattr(event, 'label', '')} {getattr(event, 'value', event)!r}"
                )
            elif isinstance(event, events.ScenarioFinished) and event.status == Status.FAILURE and not crashes:
                crashes[event.label] = f"A check failed for {event.label}"
        for path in ("/jobs", "/cron", "/runs", "/now", "/profiles", "/keys"):  # All that was accepted reads back.
            Jobs(SimpleNamespace(api=owner.api), None).listed(path)
    assert not crashes, "\n\n".join(crashes.values())
    return statuses


def _config(seed, examples, phases):
    return schemathesis.Config.from_dict(
        {
            "seed": seed,
            "workers": 1,
            "continue-on-failure": True,
            "suppress-health-check": ["all"],
            "checks": {"enabled": False, "not_a_server_error": {"enabled": True}},
            "generation": {"max-examples": examples, "database": "none", "no-shrink": True},
            "phases": {name: {"enabled": name in phases} for name in ("examples", "coverage", "fuzzing", "stateful")},
        }
    )


def _likelier(case, owner, seed):
    """Made-up ids end at a 404, and wholly made-up bodies at a 400. So most cases get real ids and a sound base."""
    random = Random(zlib.crc32(ascii((seed, case.path_parameters, case.query, case.body)).encode()))
    method, path = case.operation.method.upper(), case.operation.path
    if method != "DELETE" and not path.endswith("/delete"):
        known = owner.parameters(path)
        for name in case.path_parameters or {}:
            if name in known and random.random() < 0.85:
                case.path_parameters[name] = known[name]
    if isinstance(case.query, dict) and isinstance(case.query.get("cursor"), str) and random.random() < 0.7:
        case.query["cursor"] = write_cursor(case.query["cursor"].encode(errors="replace").decode())
    sound = owner.body(method, path)
    if isinstance(sound, dict) and isinstance(case.body, dict) and case.media_type == "application/json":
        few = random.sample(sorted(case.body), min(len(case.body), random.randint(1, 3)))
        if random.random() < 0.6 and not path.endswith("/delete"):
            case.body = json.loads(json.dumps(sound, default=float)) | {name: case.body[name] for name in few}
    return case
