"""The `wait` step. Nothing runs meanwhile: the run is simply due later."""

from chalicelib.model.clock import SECOND, iso
from chalicelib.model.outcome import Context, Sleep
from chalicelib.model.step import WaitStep


def call(context: Context, step: WaitStep) -> Sleep:
    until = context.clock.now() + round(step.seconds * SECOND)
    return Sleep(seconds=step.seconds, message=f"Waiting until {iso(until)}")
