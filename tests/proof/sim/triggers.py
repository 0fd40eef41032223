"""What starts Lambdas: the queues' pollers, the minute's rule and API Gateway. Each invocation is a process."""

from functools import partial

from chalicelib.local.resources import FUNCTIONS
from chalicelib.model.clock import MINUTE, SECOND
from tests.jobs import Crash
from tests.proof.sim import seams
from tests.proof.sim.scheduler import Process, process


class Triggers:
    def __init__(self, sim):
        self._world, self._scheduler = sim.world, sim.scheduler
        self._random, self._strikes = sim.random, sim.weather.strikes
        self.busy = 0
        for function, queue in self._world.queues.items():
            queue.send = partial(self._send, function, queue.send)

    def invoke(self, function, work, *arguments, **options):
        """Gives None if the Lambda died."""
        if self._strikes("cold start"):
            seams.forget()
        limit = self._world.cloud.resources[FUNCTIONS[function]]["Timeout"] * SECOND
        mine = Process(function, self._scheduler.now + limit)
        token = process.set(mine)
        self.busy += 1
        try:
            return work(*arguments, **options)
        except Crash:
            return None
        finally:
            self.busy -= 1
            mine.dead = True
            process.reset(token)

    def tick_each_minute(self):
        while True:
            self._scheduler.sleep_until(self._scheduler.now // MINUTE * MINUTE + MINUTE)
            if self._strikes("queues emptied"):
                self._scheduler.spawn(self._world.purge_queues, at=self._within(60))
            for _ in range(0 if self._strikes("tick missed") else 1 + self._strikes("tick doubled")):
                self._scheduler.spawn(self.invoke, "dispatcher", self._world.lambdas.tick, at=self._within(3))

    def _send(self, function, send, body, delay=0):
        message = send(body, delay)
        if self._strikes("message doubled"):
            self._expect(function, send(body, delay + self._random.choice([0, 0, 0, 1, 30])))
        if self._strikes("message lost"):
            self._withdraw(function, message)
        elif self._strikes("message late"):
            self._withdraw(function, message)
            self._expect(function, send(body, delay + self._random.randint(5, 200)))
        elif self._strikes("message reordered"):
            self._withdraw(function, message)
            self._expect(function, send(body, delay + self._random.randint(1, 2)))
        else:
            self._expect(function, message)
        return message

    def _withdraw(self, function, message):
        messages = self._world.queues[function].messages
        messages.remove(message)
        messages.sort()  # It is a heap.

    def _expect(self, function, message):
        self._scheduler.spawn(self._poll, function, at=message.visible_at + self._random.randint(2, 30))

    def _poll(self, function):
        process.set(None)
        lambdas, queue = self._world.lambdas, self._world.queues[function]
        if batch := queue.take(self._random.randint(1, lambdas.batch_sizes[function])):
            failed = self.invoke(function, lambdas.deliver, function, batch)
            for message in batch if failed is None else ():
                queue.give_back(message)
            for message in batch if failed is None else failed:
                self._expect(function, message)

    def _within(self, seconds):
        return self._scheduler.now + self._random.randint(0, seconds * SECOND)
