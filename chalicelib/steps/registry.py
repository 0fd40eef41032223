"""Every kind of step. A step's module is imported when a run first needs it, which keeps cold starts short."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from chalicelib.model.outcome import StepKind


def _lazy(module: str, name: str = "call") -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(f"chalicelib.steps.{module}"), name)(*arguments)


STEPS: dict[str, StepKind] = {
    "http": StepKind(_lazy("http")),
    "queue": StepKind(_lazy("queue")),
    "wait": StepKind(_lazy("wait")),
    "check": StepKind(_lazy("check"), lane=_lazy("check", "lane")),
    "write": StepKind(_lazy("write")),
}
