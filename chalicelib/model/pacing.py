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

    One that looks later sees only what has not started. It allows for a call that started just now, so its plan never
    overtakes the first one.
    """
    turns = sorted(line, key=lambda turn: (turn.at // SECOND, -turn.pace.priority, turn.key))
    timed = [turn for turn in turns if turn.pace.response_ms]
    is_under_way = bool(timed) and timed[0].at < now - SECOND
    is_crowded = is_under_way or len(timed) > capacity
    lowest = min(turn.pace.priority for turn in turns)
    head_start = min(_HEAD_START, _ALL_HEAD_STARTS / len(turns))
    free = now + (max(_spacing(turn, capacity) for turn in timed) if is_under_way else 0)
    plan = {}
    for turn in turns:
        # Runs of the default priority are not in the line, so lower ones allow for some.
        free = max(free, turn.at + (4 * _HEAD_START if turn.pace.priority < DEFAULT_PRIORITY else 0))
        plan[turn.key] = round(free)
        free += max(_spacing(turn, capacity) if is_crowded else 0, head_start if turn.pace.priority > lowest else 0)
    return plan


def _spacing(turn: Turn, capacity: int) -> float:
    return turn.pace.response_ms * _MARGIN / capacity
