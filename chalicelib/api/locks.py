"""/locks: the keys of jobs with a global lock, for outside programs."""

from pydantic import Field

from chalicelib.api.router import Request, route
from chalicelib.engine import locks
from chalicelib.model.clock import SECOND, iso
from chalicelib.model.schedule import YEAR_SECONDS
from chalicelib.model.spec import Name, Spec


class NewLock(Spec):
    ttl: float = Field(60, ge=1, le=YEAR_SECONDS, description="Seconds until it frees itself.")


class LockView(Spec):
    token: str
    expires_at: str


class Token(Spec):
    token: Name


@route("POST", "/locks/{key}", "write")
def take_lock(request: Request, key: str, body: NewLock) -> LockView:
    """Try a global lock. It is a 409 while the lock is held, or while runs wait for it."""
    lock = locks.try_lock(request.engine, request.tenant, key, round(body.ttl * SECOND))
    return LockView(token=lock.token or "", expires_at=iso(lock.until or 0))


@route("DELETE", "/locks/{key}", "write")
def free_lock(request: Request, key: str, query: Token) -> None:
    """Free a lock, with the token that took it."""
    locks.unlock(request.engine, request.tenant, key, query.token)
