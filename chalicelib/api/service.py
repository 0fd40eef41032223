"""What the service says of itself, and of a cron."""

from pydantic import Field

from chalicelib.api.router import Request, route
from chalicelib.engine import dispatcher
from chalicelib.model import cron as crons
from chalicelib.model import template
from chalicelib.model.clock import Instant, Timezone, iso, iso_or_none, to_instant
from chalicelib.model.endpoint import Url
from chalicelib.model.errors import Invalid
from chalicelib.model.spec import Spec
from chalicelib.store import settings


class Health(Spec):
    status: str
    last_tick: str | None = Field(description="When the dispatcher last ran.")


class PreviewRequest(Spec):
    cron: crons.CronText
    timezone: Timezone | None = Field(None, description="By default, the tenant's.")
    after: Instant | None = None
    count: int = Field(5, ge=1, le=100)
    url: Url | None = Field(None, description="An address whose dates are to be filled in for the first time.")


class Preview(Spec):
    next: list[str]
    description: str
    url: str | None = None


@route("GET", "/health", "public")
def health(request: Request) -> Health:
    """Whether the API can reach its table."""
    return Health(status="ok", last_tick=iso_or_none(dispatcher.last_pulse().at or None))


@route("POST", "/schedules/preview", "read")
def preview_schedule(request: Request, body: PreviewRequest) -> Preview:
    """A cron in words, with its next times."""
    cron, timezone = crons.parse(body.cron), body.timezone or settings.load(request.tenant).timezone
    after = to_instant(body.after) if body.after else request.now
    times: list[int] = []
    while len(times) < body.count and (slot := cron.next_after(times[-1] if times else after, timezone)) is not None:
        times.append(slot)
    if not times:
        raise Invalid(f"cron: it can never fire after {iso(after)}; its year field allows no later date")
    url = template.render_url(body.url, template.Scope(times[0], timezone, {})) if body.url else None
    return Preview(next=[iso(slot) for slot in times], description=cron.describe(), url=url)
