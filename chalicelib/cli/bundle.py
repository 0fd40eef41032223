"""The file of `almanac export` and `import`: a tenant's profiles and jobs, with a name in place of each secret."""

import hashlib
import os
import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from chalicelib.cli.client import Client
from chalicelib.model.endpoint import MASK, Endpoint, origin
from chalicelib.model.errors import Invalid
from chalicelib.model.job import Job
from chalicelib.model.profile import Profile
from chalicelib.model.spec import STORED, Spec

# Only these variables are read, so that somebody else's file cannot send your other variables to its addresses.
_REFERENCE = re.compile(r"\$\{(ALMANAC_SECRET_\w+)}")


class ExportedJob(Job):
    view: Literal["cron", "task"] | None = Field(None, description="The API that made it, and should list it.")
    task: dict[str, Any] | None = Field(None, description="As /task/cfg shows it, without its headers.")

    @model_validator(mode="after")
    def _fits_its_view(self) -> Self:
        if (self.view == "task") != (self.task is not None):
            raise Invalid("`task` and the view `task` go together")
        return self


Entry = Profile | ExportedJob


class Bundle(Spec):
    format: Literal[1]
    profiles: list[Profile] = Field(default_factory=list)
    jobs: list[ExportedJob] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_ids(self) -> Self:
        for ids in ([each.id for each in self.profiles], [each.id for each in self.jobs]):
            if None in ids or len(set(ids)) < len(ids):
                raise Invalid("each profile and each job needs an `id` of its own")
        return self

    def in_order(self) -> list[Entry]:
        """Each after all that it needs."""
        jobs = {job.id: job for job in self.jobs}
        try:
            order = list(TopologicalSorter({job.id: job.after for job in self.jobs}).static_order())
        except CycleError as error:
            raise Invalid(f"after: these jobs make a cycle, {' -> '.join(error.args[1])}") from error
        return [*self.profiles, *(jobs[id] for id in order if id in jobs)]


def read(client: Client) -> Bundle:
    """What the installation holds, by id, with its secrets masked."""
    jobs = list(client.items("/jobs"))
    for job in jobs:
        for name in ("nextRunAt", "dependants", "createdAt", "updatedAt"):
            del job[name]
        if job["view"] == "task":
            (job["task"],) = client.call("POST", "/task/cfg/query", {"criteria": {"id": job["id"]}})["data"]
            job["task"]["config"].pop("headers", None)
    return Bundle.parse({"format": 1, "profiles": list(client.items("/profiles")), "jobs": jobs})


def as_json(spec: Spec) -> dict[str, Any]:
    """Without what is default, and with header values as they stand."""
    return spec.model_dump(exclude_defaults=True, context=STORED)


def name_secrets(entry: Entry) -> None:
    for place, endpoint in _endpoints(entry).items():
        for header in endpoint.headers:
            # Ids such as a-b and a.b would share a name, and so a secret, but for the hash.
            tag = hashlib.sha256(repr((noun(entry), entry.id, place, header.lower())).encode()).hexdigest()[:6]
            name = re.sub(r"\W", "_", f"{entry.id}_{header}_{tag}").upper()
            endpoint.headers[header] = f"${{ALMANAC_SECRET_{name}}}"


def fill_secrets(entry: Entry, present: Entry | None) -> Iterator[str]:
    """From the environment, or else as a mask that keeps what `present` has. Gives those that are in neither."""
    stored = _endpoints(present) if present else {}
    for place, endpoint in _endpoints(entry).items():
        old = stored.get(place)
        kept = {name.lower() for name in old.headers} if old and origin(old.url) == origin(endpoint.url) else set()
        for header, text in endpoint.headers.items():
            if reference := _REFERENCE.fullmatch(text):
                endpoint.headers[header] = os.environ.get(reference[1]) or MASK
            if endpoint.headers[header] == MASK and header.lower() not in kept:
                yield f"{reference[1] if reference else 'a value'} for {header} of {noun(entry)} '{entry.id}'"


def noun(entry: Entry) -> str:
    return "profile" if isinstance(entry, Profile) else "job"


def _endpoints(entry: Entry) -> dict[str, Endpoint]:
    if isinstance(entry, Profile):
        return {"target": entry.target} if entry.target else {}
    return {step.id: step for step in entry.steps if isinstance(step, Endpoint)}
