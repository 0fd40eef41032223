"""The steps that a job lists."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from chalicelib.model.endpoint import Endpoint, Url
from chalicelib.model.errors import Invalid
from chalicelib.model.filters import Filter
from chalicelib.model.schedule import YEAR_SECONDS
from chalicelib.model.spec import Code, Id, Name, Spec

StepId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]*$", max_length=64)]
Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"],
    BeforeValidator(lambda method: method.upper() if isinstance(method, str) else method),
]
Address = Annotated[str, StringConstraints(max_length=255)]
LoadType = Literal["DEMO", "FILES", "SERVER"]


class BaseStep(Spec):
    id: StepId = Field("", description="By default step1, step2 and so on. A run resumes by these ids.")


class HttpStep(BaseStep, Endpoint):
    type: Literal["http"]
    url: Url
    method: Method = "POST"
    body: Any = Field(None, description="Sent as JSON. By default the run's record or input, if it has one.")
    literal: bool = Field(False, description="Send `body` as it is, with no templates filled in.")


class QueueStep(BaseStep):
    type: Literal["queue"]
    queue: Address = ""
    exchange: Address = ""
    routing: Address = ""
    body: Any = Field(None, description="Sent as JSON. By default the run's record or input, if it has one.")
    literal: bool = Field(False, description="Send `body` as it is, with no templates filled in.")

    @property
    def has_address(self) -> bool:
        return bool(self.queue or self.exchange or self.routing)


class WaitStep(BaseStep):
    type: Literal["wait"]
    seconds: float = Field(ge=0, le=YEAR_SECONDS)


class CheckStep(BaseStep):
    type: Literal["check"]
    filter: Filter
    structure: Code | None = Field(None, description="With `object`: check this record, and not the run's own.")
    object: Name | None = None

    @model_validator(mode="after")
    def _names_a_whole_record(self) -> Self:
        if (self.structure is None) != (self.object is None):
            raise Invalid("`structure` and `object` go together")
        return self


class WriteStep(BaseStep):
    type: Literal["write"]
    structure: Code
    object: Name | None = Field(None, description="The object's id. By default a new one, the same on every retry.")
    set: dict[str, Any] = Field(default_factory=dict)
    append: dict[str, Any] = Field(default_factory=dict)


class LoadStep(BaseStep, Endpoint):
    type: Literal["load"]
    url: Url
    profile_id: Id | None = None
    code: Code | None = Field(None, description="The dictionary, over the profile's `code`.")
    title: Name | None = None
    load_type: LoadType = "SERVER"


Step = Annotated[HttpStep | QueueStep | WaitStep | CheckStep | WriteStep | LoadStep, Field(discriminator="type")]


class InnerStep(Spec):
    """A step that Almanac adds to a run itself, such as publishing after a load. `args` belong to its module."""

    id: str
    type: str
    args: dict[str, Any] = Field(default_factory=dict)
