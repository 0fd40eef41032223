"""Which faults strike, and how often."""

from collections import Counter

# The chance of each kind at each of its opportunities: a call, a write, a message, a tick or a delivery.
CHANCES = {
    "crash before a call": 0.004,
    "crash after a call": 0.004,
    "throttled call": 0.005,
    "answer lost": 0.004,
    "write repeated by the SDK": 0.015,
    "write landing after its time-out": 0.005,
    "transaction conflict": 0.02,
    "worker frozen before a write": 0.015,
    "stale read": 0.008,
    "index lag": 0.15,
    "partial batch": 0.1,
    "cold start": 0.02,
    "message lost": 0.04,
    "message doubled": 0.15,
    "message late": 0.04,
    "message reordered": 0.1,
    "queues emptied": 0.1,
    "tick doubled": 0.3,
    "tick missed": 0.3,
    "receiver refuses": 0.05,
    "receiver answers 503": 0.05,
    "receiver slow": 0.1,
    "receiver acts, then hangs": 0.03,
    "receiver acts after the time-out": 0.02,
}


class Weather:
    """Each seed leaves some kinds out and doubles others: a steady mix would let the common hide the rare."""

    def __init__(self, random):
        self._random = random
        self._chances = {kind: chance * random.choice([0, 0.5, 1, 1, 2]) for kind, chance in CHANCES.items()}
        self.stormy = False
        self.counts = Counter()

    def threatens(self, kind):
        return self.stormy and self._random.random() < self._chances[kind]

    def strikes(self, kind):
        if struck := self.threatens(kind):
            self.counts[kind] += 1
        return struck
