"""DynamoDB's conditions and filters, by moto. It would parse the same few texts again for each call's values."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from moto.dynamodb.comparisons import AttributeValue, ConditionExpressionParser, Operand
from moto.dynamodb.models.dynamo_type import DynamoType

from chalicelib.local.service import Json


class _Subject(NamedTuple):
    """In place of moto's Item, which takes longer to make than the rest of a write."""

    attrs: dict[str, DynamoType]
    values: Json


class _LateValue(Operand):
    def __init__(self, name: str) -> None:
        self._name = name

    def expr(self, item: Any) -> Any:
        return AttributeValue(item.values[self._name]).expr(item)

    def get_type(self, item: Any) -> str:
        return AttributeValue(item.values[self._name]).get_type(item)


class _Parser(ConditionExpressionParser):
    def _lookup_expression_attribute_value(self, name: str) -> dict[str, str]:
        return {"S": name}

    def _make_operand(self, node: Any) -> Operand:
        is_value = node.kind == self.Kind.EXPRESSION_ATTRIBUTE_VALUE
        return _LateValue(node.value["S"]) if is_value else super()._make_operand(node)


def condition(text: str, names: dict[str, str], values: Json) -> Callable[[Json | None], bool]:
    parsed = _parse(text, tuple(names.items()))

    def holds(item: Json | None) -> bool:
        named = {key: DynamoType(value) for key, value in (item or {}).items() if key in text or key in names.values()}
        return bool(parsed.expr(_Subject(named, values)))

    return holds


@lru_cache(maxsize=256)
def _parse(text: str, names: tuple[tuple[str, str], ...]) -> Any:
    return _Parser(text, dict(names), {}).parse()
