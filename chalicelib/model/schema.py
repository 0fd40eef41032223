"""The shape of typed records, as a Frictionless Table Schema."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    model_serializer,
    model_validator,
)

from chalicelib.model.errors import Invalid
from chalicelib.model.spec import Spec

MAX_COLUMNS = 1000

FieldType = Literal["string", "integer", "number", "boolean", "date", "datetime", "time", "object", "array"]
FieldName = Annotated[str, StringConstraints(min_length=1, max_length=500, pattern=r"^[^\x00]*$")]
FieldNames = Annotated[list[FieldName], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Sparse(Spec):
    """A spec whose dump leaves out what is not set, as Table Schema demands."""

    @model_serializer(mode="wrap")
    def _drop_nulls(self, handler: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        # A return annotation would replace the model's own schema in the OpenAPI document.
        dumped: dict[str, Any] = handler(self)
        return {key: value for key, value in dumped.items() if value is not None}


class SchemaField(Sparse):
    name: FieldName
    type: FieldType = "string"
    title: str | None = None
    description: str | None = None


class Schema(Spec):
    fields: list[SchemaField] = Field(default_factory=list, max_length=MAX_COLUMNS)
    primary_key: FieldNames = Field(default_factory=list)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        check_distinct(self.names)
        check_known("primaryKey", self.primary_key, self.names)
        return self

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @property
    def key_fields(self) -> list[SchemaField]:
        return [self.field(name) for name in self.primary_key]

    def field(self, name: str) -> SchemaField:
        for field in self.fields:
            if field.name == name:
                return field
        raise Invalid(f"There is no field '{name}'; the fields are {listed(self.names)}")


def fold(name: str) -> bytes:
    """A name as Parquet readers and SQL compare it: Latin letters without regard to case."""
    return name.encode().lower()


def listed(names: Iterable[str], most: int = 30) -> str:
    quoted = [f"'{name}'" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def check_distinct(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise Invalid(f"two fields are named '{name}'; names must differ by more than case")
        seen.add(fold(name))


def check_known(place: str, used: list[str], names: list[str]) -> None:
    for name in used:
        if name not in names:
            raise Invalid(f"{place} names '{name}', which is not a field; the fields are {listed(names)}")
        if used.count(name) > 1:
            raise Invalid(f"{place} names '{name}' twice")
