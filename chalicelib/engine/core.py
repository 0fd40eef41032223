"""What every part of the engine is handed."""

from collections.abc import Mapping
from dataclasses import dataclass

from chalicelib.model.clock import Clock
from chalicelib.model.outcome import StepKind
from chalicelib.model.record import Write
from chalicelib.store import agenda


@dataclass
class Engine:
    clock: Clock
    steps: Mapping[str, StepKind]

    @property
    def now(self) -> int:
        return self.clock.now()

    def commit(self, *writes: Write, hint: bool = True) -> None:
        agenda.commit(self.now, *writes, hint=hint)
