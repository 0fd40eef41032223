"""A receiver that applies `changes` over any series of loads, rollbacks and failed deliveries ends up current."""

import random
from itertools import pairwise

import pytest

from chalicelib.tables import parts
from tests.jobs import ok
from tests.servers import Raw

FAULTS = (503, 400, "lost request", "lost answer")


def rows_of(found):
    return sorted((record["code"], record["rate"]) for record in found)


class Story:
    def __init__(self, loads, seed, keyed):
        self.loads, self.keyed = loads, keyed
        self.pick, self.luck = random.Random(seed), random.Random(f"luck {seed}")
        self.receiver = loads.receiver(mode="changes", batchSize=2)
        ok(loads.api.patch("/profiles/rates", json={"hold": False, "primaryKey": ["code"] * keyed}))
        self.rows = [(f"k{number}", 0) for number in range(8)]
        self.meant = {}  # By run, the rows that it should publish.
        self.sightings = []  # Who saw which version with which rows.
        self.receiver.fault = self.answer
        self.trouble = 0

    def answer(self, batch):
        fault = self.luck.choice(FAULTS) if self.luck.random() < self.trouble else None
        status = self.receiver.take(batch) if fault in (None, "lost answer") else None
        for (version,) in self.receiver.db.execute("SELECT version FROM versions").fetchall():
            self.sightings.append(("receiver", version, rows_of(self.receiver.records)))
        return Raw() if isinstance(fault, str) else fault or status

    def read(self, call):
        """A reader comes between any two writes to the table."""
        if call.function == "converter" and call.operation in ("PutItem", "TransactWriteItems"):
            page = ok(self.loads.api.get("/dictionaries/rates/items"))
            self.sightings.append(("reader", page["version"], rows_of(page["items"])))

    def load(self):
        content = "code,rate\n" + "".join(f"{code},{rate}\n" for code, rate in self.rows)
        id = self.loads.submit(content.encode(), retry={"attempts": self.pick.choice((1, 1, 3))})
        self.meant[id] = sorted(self.rows)
        return id

    def edit(self):
        for _ in range(self.pick.randrange(4)):
            code, rate = f"k{self.pick.randrange(10)}", self.pick.randrange(3)
            others = [row for row in self.rows if row[0] != code]
            self.rows = self.pick.choice([others, [*(others if self.keyed else self.rows), (code, rate)]])

    def published(self):
        return {run["version"]: self.meant[run["id"]] for run in self.loads.listed("/now", outcome="published")}

    def roll_back(self):
        version, self.rows = self.pick.choice(sorted(self.published().items()))
        self.loads.world.jump(0.01)
        self.meant[ok(self.loads.api.post("/dictionaries/rates/rollback", json={"version": version}))["id"]] = self.rows


@pytest.mark.parametrize(("seed", "keyed"), [(seed, seed % 3 > 0) for seed in range(1, 5)])
def test_a_receiver_ends_equal_to_the_current_version_and_nobody_sees_a_partial_one(seed, keyed, loads, monkeypatch):
    monkeypatch.setattr(parts, "_MIN_PART_ROWS", 5)
    monkeypatch.setattr(parts, "_MAX_PART_ROWS", 5)
    story, world = Story(loads, seed, keyed), loads.world
    loads.settled(story.load())
    world.calls.after.append(story.read)
    for _ in range(12):
        story.trouble = story.pick.choice((0, 0.3, 0.7))
        if story.pick.random() < 0.3 and len(story.published()) > 1:
            story.roll_back()
        else:
            story.edit()
            story.load()
        if story.pick.random() < 0.8:  # Otherwise the next one is accepted before this one starts.
            world.advance(story.pick.choice((0, 0, 15)))
    world.advance(0)
    story.trouble = 0
    last = story.load()
    world.advance(600)

    assert loads.run(last)["status"] == "succeeded"
    assert rows_of(story.receiver.records) == rows_of(loads.items()) == sorted(story.rows)
    published = story.published()
    assert {who for who, _, _ in story.sightings} == {"reader", "receiver"}
    assert [sighting for sighting in story.sightings if sighting[2] != published[sighting[1]]] == []
    assert "changes" in {batch["mode"] for batch in story.receiver.batches}
    for (version, batch), following in pairwise(story.receiver.seen):
        assert following in ((version, batch), (version, batch + 1)) or (following[0] >= version and following[1] == 1)
