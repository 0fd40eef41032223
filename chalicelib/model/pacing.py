"""Peak shaving: when each of the runs due at one target should start."""

from collections.abc import Iterable
from typing import NamedTuple

from chalicelib.model.clock import SECOND
from chalicelib.model.record import DEFAULT_PRIORITY, Key, Pace

_HEAD_START = 25  # Milliseconds that a run gets over those of a lower priority.
_ALL_HEAD_STARTS = 2 * SECOND
_MARGIN = 1.1  # Calls spaced to fill the capacity exactly would pass it at the least jitter.


class Turn(NamedTuple):
    key: Key
    at: int
    pace: Pace


def starts(line: Iterable[Turn], capacity: int, now: int) -> dict[Key, int]:
    """Any worker that sees the same line gets the same plan, so workers need not agree on one.

    One that looks later sees only what has not started, and plans that from its own `now`.
    """
    turns = sorted(line, key=lambda turn: (turn.at // SECOND, -turn.pace.priority, turn.key))
    timed = [turn for turn in turns if turn.pace.response_ms]
    is_crowded = len(timed) > capacity or any(turn.at < now - SECOND for turn in timed)
    lowest = min(turn.pace.priority for turn in turns)
    head_start = min(_HEAD_START, _ALL_HEAD_STARTS / len(turns))
    # Runs of the default priority are not in the line, so lower ones allow for some.
    free = float(now)
    plan = {}
    for turn in turns:
        free = max(free, turn.at + (4 * _HEAD_START if turn.pace.priority < DEFAULT_PRIORITY else 0))
        plan[turn.key] = round(free)
        spacing = turn.pace.response_ms * _MARGIN / capacity if is_crowded else 0
        free += max(spacing, head_start if turn.pace.priority > lowest else 0)
    return plan
