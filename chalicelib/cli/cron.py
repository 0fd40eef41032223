"""`almanac cron`: a schedule's next times, with no server."""

from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from chalicelib.model.clock import Clock, check_timezone, iso, to_instant
from chalicelib.model.cron import parse
from chalicelib.model.errors import Invalid


def cron(
    expression: Annotated[str, typer.Argument(metavar="EXPR", help="Five fields (Unix), or six or seven (Quartz).")],
    tz: Annotated[str, typer.Option("--tz", help="The time zone that the cron is read in.")] = "UTC",
    after: Annotated[
        str | None,
        typer.Option("--after", metavar="INSTANT", help="ISO 8601; without an offset, a time in --tz. Default: now."),
    ] = None,
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many times to print.")] = 5,
) -> None:
    """Print the next times at which a cron fires, in UTC."""
    schedule = parse(expression)
    check_timezone(tz)
    start = Clock().now() if after is None else _instant(after, tz)
    instant = schedule.next_after(start, tz)
    if instant is None:
        raise Invalid(f"the cron can never fire after {iso(start)}: its year field allows no later date")
    while instant is not None and count:
        print(iso(instant))
        instant, count = schedule.next_after(instant, tz), count - 1


def _instant(text: str, timezone: str) -> int:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not like 2027-01-04T12:00:00Z", param_hint="--after") from None
    if not 1970 <= moment.year < 9999:
        raise typer.BadParameter("the year must be from 1970 to 9998", param_hint="--after")
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(timezone)))
