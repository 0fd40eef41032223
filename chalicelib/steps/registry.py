"""Every kind of step. A step's module is imported when a run first needs it, which keeps cold starts short."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from chalicelib.model.outcome import StepKind


def _lazy(module: str, name: str = "call") -> Callable[..., Any]:
    return lambda *arguments: getattr(import_module(f"chalicelib.steps.{module}"), name)(*arguments)


def _heavy(module: str, name: str = "call") -> StepKind:
    return StepKind(_lazy(module, name), lane=lambda run, step: "converter")


STEPS: dict[str, StepKind] = {
    "http": StepKind(_lazy("http")),
    "queue": StepKind(_lazy("queue")),
    "wait": StepKind(_lazy("wait")),
    "check": StepKind(_lazy("check"), lane=_lazy("check", "lane")),
    "write": StepKind(_lazy("write")),
    "load": _heavy("load"),
    "keep": _heavy("load", "keep"),
    "convert": _heavy("load", "convert"),
    "publish": _heavy("publish"),  # Light itself, but it stands between two that are not.
    "restore": _heavy("publish", "restore"),
    "render": _heavy("render"),
    "forward": StepKind(_lazy("forward"), turn=_lazy("forward", "turn")),
    "export": _heavy("export"),
    "compare": _heavy("export", "compare"),
}
