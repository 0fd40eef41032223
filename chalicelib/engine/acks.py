"""A consumer's word that it has dealt with a job's deliveries."""

from chalicelib.engine import waiters
from chalicelib.engine.core import Engine
from chalicelib.model.chore import Again, Chore, chore
from chalicelib.model.job import StoredJob
from chalicelib.model.record import Key, Record
from chalicelib.model.run import Run
from chalicelib.store import table


class Acks(Record, kw_only=True):
    KIND = "acks"

    tenant: str
    born: str
    count: int = 0

    @property
    def key(self) -> Key:
        return Key(f"ACKS#{self.tenant}#{self.born}")


def count(run: Run) -> int:
    return _read(run.tenant, run.born or run.id).count


def await_one(run: Run, now: int) -> int:
    """Have the job's next ack wake the run. Gives the count so far."""
    waiters.enrol(run, f"ack:{run.born}", now)
    return count(run)


def receive(engine: Engine, job: StoredJob) -> None:
    def attempt() -> None:
        acks = _read(job.tenant, job.born)
        acks.count += 1
        engine.commit(acks, chore(job.tenant, engine.now, "acked", born=job.born))

    table.persist(attempt)


def wake_runs(engine: Engine, acked: Chore) -> Again | None:
    rest = waiters.wake_some(engine, acked.tenant, f"ack:{acked.args['born']}", acked.position)
    return Again(rest) if rest else None


def _read(tenant: str, born: str) -> Acks:
    fresh = Acks(tenant=tenant, born=born)
    return table.get(Acks, fresh.key) or fresh
