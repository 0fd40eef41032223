"""When a cron fires. croniter finds a month's weekdays; this layer adds Quartz's forms and the clock-change rule.

Times here are whole seconds since 1970. A *wall* time is what a zone's clocks show, counted as if it were UTC.
"""

from bisect import bisect_left
from calendar import monthrange
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, StringConstraints

from chalicelib.model import cron_fields, cron_words
from chalicelib.model.clock import SECOND
from chalicelib.model.cron_fields import Fields, MonthDay, WeekDay
from chalicelib.model.errors import Invalid

MAX_LENGTH = 1000

_DAY = 86_400
_EPOCH = datetime(1970, 1, 1)
_LAST_YEAR = 9998
_EVERY_CALENDAR = range(2000, 2028)  # Any other year has the calendar of one of these.


class Cron:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._minutes = [hour * 3600 + minute * 60 for hour in fields.hours for minute in fields.minutes]
        self._days_by_shape: dict[tuple[int, int], list[int]] = {}

    def next_after(self, instant: int, timezone: str) -> int | None:
        """The first firing strictly after `instant`, or None once the cron has ended."""
        found = self._next_after(instant // SECOND, ZoneInfo(timezone))
        return None if found is None else found * SECOND

    def describe(self) -> str:
        return cron_words.describe(self._fields)

    def fires_in(self, year: int) -> bool:
        return any(self._days(year, month) for month in self._fields.months)

    def _next_after(self, now: int, zone: ZoneInfo) -> int | None:
        shown = now + _offset(now, zone)
        start = shown + 1
        old, new = _offsets(shown, zone)
        if old > new:  # The clocks go back, and show this time twice.
            change = _change(shown, zone)
            passes = [(old, start)] if now < change else []
            if not self._fields.fixed_hours:
                passes.append((new, max(now + 1, change) + new))
            start = change + old
            for offset, first in passes:
                if (wall := self._first_wall(first)) is not None and wall < start:
                    return wall - offset
        while (wall := self._first_wall(start)) is not None:
            old, new = _offsets(wall, zone)
            if old >= new:
                return wall - old
            change = _change(wall, zone)  # The clocks go forward, and never show this time.
            if self._fields.fixed_hours:
                return change
            start = change + new
        return None

    def _first_wall(self, start: int) -> int | None:
        today, time = divmod(start, _DAY)
        later = self._first_time(time)
        day = self._first_day(today if later is not None else today + 1)
        if day is None:
            return None
        if day == today and later is not None:
            return day * _DAY + later
        return day * _DAY + self._minutes[0] + self._fields.seconds[0]

    def _first_time(self, time: int) -> int | None:
        seconds = self._fields.seconds
        index = bisect_left(self._minutes, time - seconds[-1])
        if index == len(self._minutes):
            return None
        minute = self._minutes[index]
        return minute + seconds[bisect_left(seconds, time - minute)]

    def _first_day(self, start: int) -> int | None:
        """Days are counted from 1970."""
        first = date.fromordinal(_EPOCH.toordinal() + start)
        years = self._fields.years
        for year in years[bisect_left(years, first.year) :] if years else range(first.year, _LAST_YEAR + 1):
            for month in self._fields.months:
                if year > first.year or month >= first.month:
                    days = self._days(year, month)
                    index = bisect_left(days, first.day) if (year, month) == (first.year, first.month) else 0
                    if index < len(days):
                        return date(year, month, days[index]).toordinal() - _EPOCH.toordinal()
        return None

    def _days(self, year: int, month: int) -> list[int]:
        """Months of the same length that start on the same weekday fire on the same days, so there are 28 answers."""
        shape = monthrange(year, month)
        if shape not in self._days_by_shape:
            fields = self._fields
            every = set(range(1, shape[1] + 1))
            by_date = {day for term in fields.month_days for day in _month_days(term, year, month)}
            by_weekday = {day for term in fields.week_days for day in _week_days(term, year, month)}
            if fields.either_day:
                days = by_date | by_weekday
            else:
                days = (by_date if fields.month_days else every) & (by_weekday if fields.week_days else every)
            self._days_by_shape[shape] = sorted(days)
        return self._days_by_shape[shape]


@lru_cache(maxsize=1024)
def parse(expression: str) -> Cron:
    """A cron whose years have passed is valid, since stored jobs outlive them; its `next_after` is None."""
    if len(expression) > MAX_LENGTH:
        raise Invalid(f"a cron may be at most {MAX_LENGTH} characters long")
    fields = cron_fields.read(expression)
    cron = Cron(fields)
    if not any(map(cron.fires_in, fields.years or _EVERY_CALENDAR)):
        day = "day-of-month" if fields.month_days else "day-of-week"
        others = "month and year fields" if fields.years else "month field"
        raise Invalid(f"the cron can never fire: no date fits both its {day} field and its {others}")
    return cron


def _checked(expression: str) -> str:
    parse(expression)
    return expression


CronText = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_checked)]


def _month_days(term: MonthDay, year: int, month: int) -> list[int]:
    first_weekday, last = monthrange(year, month)
    day = (term.day or last) - term.before
    if not 1 <= day <= last:
        return []
    if term.nearest_weekday:  # Never in another month.
        weekday = (first_weekday + day - 1) % 7
        if weekday == 5:
            day += -1 if day > 1 else 2
        elif weekday == 6:
            day += 1 if day < last else -2
    return [day]


@lru_cache(maxsize=4096)
def _week_days(term: WeekDay, year: int, month: int) -> list[int]:
    from croniter import croniter

    field = {0: f"{term.day}", -1: f"L{term.day}"}.get(term.nth, f"{term.day}#{term.nth}")
    dates = croniter(f"0 12 * * {field}", datetime(year, month, 1))
    days = []
    while (found := dates.get_next(datetime)).month == month and found.year == year:
        days.append(found.day)
    return days


def _offset(time: int, zone: ZoneInfo) -> int:
    return _seconds(datetime.fromtimestamp(time, zone).utcoffset())


def _offsets(wall: int, zone: ZoneInfo) -> tuple[int, int]:
    """The offsets before and after the clock change that skips or repeats `wall`; the same twice if none does."""
    moment = _EPOCH + timedelta(seconds=wall)
    return _seconds(zone.utcoffset(moment)), _seconds(zone.utcoffset(moment.replace(fold=1)))


def _change(wall: int, zone: ZoneInfo) -> int:
    """The time of the clock change that skips or repeats `wall`."""
    old, new = _offsets(wall, zone)
    around = range(wall - max(old, new), wall - min(old, new) + 1)
    return around[bisect_left(around, True, key=lambda time: _offset(time, zone) == new)]


def _seconds(offset: timedelta | None) -> int:
    return int(offset.total_seconds()) if offset else 0
