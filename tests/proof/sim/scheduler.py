"""Tasks that take turns on one thread, in simulated time. A task gives way only where it waits, so a seed replays."""

import heapq
import itertools
import math
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass

from greenlet import getcurrent, greenlet

from tests.jobs import Crash


@dataclass(eq=False)
class Process:
    """One invocation of a Lambda, with all its threads."""

    function: str
    deadline: float = math.inf
    frozen: "Signal | None" = None
    dead: bool = False


process = ContextVar("process", default=None)


class Scheduler:
    def __init__(self, clock):
        self._clock, self._hub = clock, getcurrent()
        self._agenda, self._numbers = [], itertools.count()
        self._turns = {}  # By task, the number of the only entry that may resume it.
        self._closing = False

    @property
    def now(self):
        return self._clock.instant

    def spawn(self, work, *arguments, at=0):
        """The task belongs to the caller's process. Gives a signal of its end."""
        ended = Signal(self)

        def run():
            try:
                with suppress(Crash):
                    work(*arguments)
            finally:
                del self._turns[task]
                ended.set()

        task = greenlet(run, self._hub)
        task.gr_context = copy_context()
        self.resume(task, at)
        return ended

    def resume(self, task, at=0):
        self._turns[task] = number = next(self._numbers)
        if at < math.inf:
            heapq.heappush(self._agenda, (max(at, self.now), number, task))

    def park(self, until):
        if not self._closing:
            self.resume(getcurrent(), until)
            self._hub.switch()

    def sleep_until(self, instant):
        self.park(instant)
        self.go_on()

    def sleep(self, seconds):
        self.sleep_until(self.now + round(seconds * 1000))

    def go_on(self):
        """A frozen process stands still here. A dead one unwinds, and can do nothing on its way out."""
        mine = process.get()
        while mine and mine.frozen and not self._closing:
            mine.frozen.park(math.inf)
        if self._closing or (mine and (mine.dead or self.now > mine.deadline)):
            raise Crash

    def freeze(self, seconds, thaw=None):
        """Stop the caller's whole process for that long, or until `thaw` is set."""
        mine = process.get()
        mine.frozen = over = Signal(self)
        (thaw or Signal(self)).park(min(self.now + round(seconds * 1000), mine.deadline + 1))
        mine.frozen = None
        over.set()
        self.go_on()

    def run(self, main):
        ended = self.spawn(main)
        while not ended.is_set:
            at, number, task = heapq.heappop(self._agenda)
            if self._turns.get(task) == number:
                self._clock.instant = at
                task.switch()

    def fail(self, error):
        """End the simulation from inside a handler, which would otherwise catch the error."""
        if not self._closing:
            self._hub.throw(error)

    def close(self):
        self._closing = True
        for task in list(self._turns):
            if task:  # It has started, and not ended.
                task.switch()


class Signal:
    """threading.Event, for tasks."""

    def __init__(self, scheduler):
        self._scheduler, self._waiting, self.is_set = scheduler, [], False

    def set(self):
        self.is_set = True
        for task in self._waiting:
            self._scheduler.resume(task)

    def park(self, until):
        if not self.is_set:
            self._waiting.append(getcurrent())
            self._scheduler.park(until)
            self._waiting.remove(getcurrent())

    def wait(self, seconds=None):
        self.park(math.inf if seconds is None else self._scheduler.now + round(seconds * 1000))
        self._scheduler.go_on()
        return self.is_set


class Mutex:
    """threading.Lock, for tasks. A real one, held over an AWS call, would stop the only thread."""

    def __init__(self, scheduler):
        self._scheduler, self._released = scheduler, None

    def __enter__(self):
        while self._released:
            self._released.wait()
        self._released = Signal(self._scheduler)

    def __exit__(self, *_):
        released, self._released = self._released, None
        released.set()
