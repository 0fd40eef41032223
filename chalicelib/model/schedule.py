"""When a job fires. Each firing time is a slot."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, model_validator

from chalicelib.model import cron as crons
from chalicelib.model.clock import SECOND, Instant, Timezone, to_datetime, to_instant
from chalicelib.model.errors import Invalid
from chalicelib.model.spec import Spec

YEAR_SECONDS = 366 * 86400
_END_OF_TIME = 253_370_000_000_000  # Late in the year 9998.


class Schedule(Spec):
    """One of `cron`, `at` and `every`, between `start` and `end`."""

    cron: crons.CronText | None = None
    at: Instant | None = None
    every: Annotated[int, Field(ge=1, le=10 * YEAR_SECONDS)] | None = Field(None, description="Seconds.")
    count: Annotated[int, Field(ge=1, le=10**9)] | None = Field(None, description="Firings of `every`, in all.")
    timezone: Timezone | None = Field(None, description="By default, the tenant's when the job is saved.")
    start: Instant | None = None
    end: Instant | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if [self.cron, self.at, self.every].count(None) != 2:
            raise Invalid("give exactly one of `cron`, `at` and `every`")
        if self.count and not self.every:
            raise Invalid("`count` goes with `every`")
        if self.start and self.end and self.end < self.start:
            raise Invalid("`end` is before `start`")
        return self

    def next_after(self, instant: int, since: int) -> int | None:
        """The first slot after `instant`. An interval with no `start` counts from `since`, when it was set."""
        start = to_instant(self.start) if self.start else None
        if start is not None:
            instant = max(instant, start - 1)
        slot: int | None
        if self.cron:
            slot = crons.parse(self.cron).next_after(instant, self.timezone or "UTC")
        elif self.at:
            slot = to_instant(self.at)
        else:
            step = (self.every or 1) * SECOND
            first = since + step if start is None else start
            index = max(0, (instant - first) // step + 1)
            slot = None if self.count and index >= self.count else first + index * step
        last = to_instant(self.end) if self.end else _END_OF_TIME
        return slot if slot is not None and instant < slot <= last else None

    def slots(self, first: int, last: int, since: int) -> Iterator[int]:
        """The slots from `first` to `last`, both included."""
        slot = self.next_after(first - 1, since)
        while slot is not None and slot <= last:
            yield slot
            slot = self.next_after(slot, since)

    def latest_slots(self, first: int, last: int, since: int, count: int) -> list[int]:
        """The last `count` of `slots`, found without walking through a long outage."""
        if self.end:
            last = min(last, to_instant(self.end))
        span = count * SECOND
        while True:
            found = list(self.slots(max(first, last - span), last, since))
            if len(found) >= count or last - span <= first:
                return found[-count:]
            span *= 2

    def unbounded(self, first: int, since: int) -> "Schedule":
        """The same rhythm from `first` on, with no count and no end. A one-off time becomes `first` itself."""
        if self.at:
            return Schedule(at=to_datetime(first))
        if self.every:
            first += ((to_instant(self.start) if self.start else since) - first) % (self.every * SECOND)
        return Schedule(cron=self.cron, every=self.every, timezone=self.timezone, start=to_datetime(first))


def _in_range(day: date) -> date:
    if not 1972 <= day.year <= 9996:
        raise Invalid("the year must be from 1972 to 9996")
    return day


Bizdate = Annotated[date, AfterValidator(_in_range)]


def day_bounds(day: date, timezone: str) -> tuple[int, int]:
    """The first and the last instant of a local date."""
    start, end = (datetime.combine(day + timedelta(days), time(), ZoneInfo(timezone)) for days in (0, 1))
    return to_instant(start), to_instant(end) - 1
