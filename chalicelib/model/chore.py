"""Follow-ups. A chore is stored in the same transaction as what owes it, and stays due until it is done."""

from typing import Any, NamedTuple

from chalicelib.model.record import Due, Key, Lane, Record, new_id


class Chore(Record, kw_only=True):
    KIND = "chore"

    tenant: str
    id: str
    type: str  # Names its handler in engine/chores.py.
    args: dict[str, Any]
    created_at: int
    due_at: int
    lane: Lane = "worker"
    position: Any = None  # How far a long chore has got.
    claims: int = 0  # Since it last got on. Above 0, `due_at` is the end of a worker's lease.

    @property
    def key(self) -> Key:
        return Key(f"CHORE#{self.tenant}#{self.id}")

    def due(self) -> Due:
        return Due(self.due_at, self.lane, fallback=self.claims > 0)


class Again(NamedTuple):
    """A handler's answer when there is more to do."""

    position: Any
    at: int | None = None  # By default, at once.


def chore(tenant: str, now: int, type: str, *, lane: Lane = "worker", id: str | None = None, **args: Any) -> Chore:
    return Chore(tenant=tenant, id=id or new_id(), type=type, args=args, created_at=now, due_at=now, lane=lane)


def version_published(tenant: str, now: int, code: str, version: int, depth: int) -> Chore:
    """Starts the jobs that watch a dictionary, for the records that `version` added or changed."""
    return chore(tenant, now, "version", lane="converter", structure=code, version=version, depth=depth)
