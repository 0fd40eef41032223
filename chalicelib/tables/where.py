"""A filter as SQL over stored records. It keeps the same records as `model.filters.matches`."""

import re
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any

from chalicelib.model import exact, filters
from chalicelib.model.errors import Invalid
from chalicelib.model.filters import And, Compare, IsNull, Like, Not, OneOf, Or, Scalar, Tree
from chalicelib.model.schema import Schema, SchemaField
from chalicelib.tables import records, sql

_NUMBER = SchemaField(name="number", type="number")
_DATETIME = SchemaField(name="datetime", type="datetime")
_INLINE_NUMBERS = 10
_CONTAINERS = ("object", "array")
_EXAMPLES = {
    "integer": "a number",
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as 2024-02-01",
    "datetime": "a date and time such as 2024-02-01T10:30:00Z",
    "time": "a time such as 10:30:00",
    "string": "text, in quotes",
}
_JSON_TYPES = {"string": "'VARCHAR'", "boolean": "'BOOLEAN'", "number": "'BIGINT', 'UBIGINT', 'DOUBLE'"}
_UP_TO_A_NUMBER = r'((?:"(?:[^"\\]|\\.)*"|[^"0-9-])*)(-?[0-9][0-9.eE+-]*)'


def where(filter: Mapping[str, Any], schema: Schema) -> str:
    """A condition that is never NULL, on columns named as the schema's fields."""
    return _condition(filters.parse(filter), schema)


def _condition(tree: Tree, schema: Schema) -> str:
    match tree:
        case And(parts):
            return "(" + (" AND ".join(_condition(part, schema) for part in parts) or "true") + ")"
        case Or(parts):
            return "(" + " OR ".join(_condition(part, schema) for part in parts) + ")"
        case Not(part):
            return f"(NOT {_condition(part, schema)})"
    holders = [
        field for field in schema.fields if field.type in _CONTAINERS and tree.field.startswith(field.name + ".")
    ]
    if holders and tree.field not in schema.names:
        return _nested(tree, max(holders, key=lambda field: len(field.name)))
    field = schema.field(tree.field)
    column = sql.name(field.name)
    if isinstance(tree, IsNull):
        return f"({column} IS NULL)"
    if field.type in _CONTAINERS:
        raise Invalid(f"The field '{field.name}' is an {field.type}; filter on a part of it, as in '{field.name}.id'")
    for value in _values(tree):
        if _stored(field.type, value) is None or (field.type == "boolean" and isinstance(tree, Compare)):
            raise Invalid(
                f"The filter compares the {field.type} field '{field.name}' with {exact.dumps(value).decode()[:100]}, "
                f"but it takes {_EXAMPLES[field.type]}"
            )
    return f"({column} IS NOT NULL AND {_test(tree, field.type, column)})"


def _nested(tree: filters.Test, holder: SchemaField) -> str:
    """A part of an object has no declared type, so each record's own value decides."""
    column = sql.name(holder.name)
    path = tree.field[len(holder.name) :].replace("~", "~0").replace("/", "~1").replace(".", "/")
    kind = f"coalesce(json_type({column}, {sql.literal(path)}), 'NULL')"
    if isinstance(tree, IsNull):
        return f"({kind} = 'NULL')"
    # DuckDB would read fractions as doubles, so numbers are put in quotes first. The added 0 keeps the last match
    # from starting inside a string.
    quoted = f"""regexp_replace('[' || {column} || ',0]', {sql.literal(_UP_TO_A_NUMBER)}, '\\1"\\2"', 'g')"""
    digits = f"json_extract_string({quoted}, {sql.literal('/0' + path)})"
    plain = f"CASE WHEN {digits} ILIKE '%e%' THEN TRY_CAST({digits} AS DECIMAL(38, 18))::VARCHAR ELSE {digits} END"
    text = f"json_extract_string({column}, {sql.literal(path)})"
    cases = [
        f"WHEN {kind} IN ({names}) THEN {_test(tree, type, f'({plain})' if type == 'number' else text)}"
        for type, names in _JSON_TYPES.items()
    ]
    return f"coalesce(CASE {' '.join(cases)} END, false)"


def _test(tree: OneOf | Compare | Like, type: str, text: str) -> str:
    """The test on `text`, which is not null. Values that do not fit the type match nothing."""
    if isinstance(tree, Like):  # RE2 takes linear time, and SQL's own LIKE does not.
        pieces = ("".join("." if char is None else f"\\x{{{ord(char):x}}}" for char in p) for p in tree.pieces)
        return f"regexp_full_match({text}, {sql.literal('(?s)' + '.*'.join(pieces))})"
    sign = tree.sign if isinstance(tree, Compare) else "IN"
    values = [stored for value in _values(tree) if (stored := _stored(type, value)) is not None]
    if not values or (type == "boolean" and sign != "IN"):
        return "false"
    if type in ("integer", "number"):
        return _compare_numbers(text, sign, values)
    moments = [moment for value in values if (moment := filters.moment(value))]
    as_text = _compare(text, sign, values)
    if type not in ("string", "datetime") or not moments:
        return as_text
    as_moment = _compare(records.comparable(_DATETIME, text), sign, moments)
    if type == "datetime":
        return as_moment
    is_moment = f"regexp_full_match({text}, {sql.literal(filters.DATE_AND_TIME)})"
    return f"coalesce(CASE WHEN {is_moment} THEN {as_moment} END, {as_text})"


def _compare(text: str, sign: str, values: list[str]) -> str:
    return f"({text} {sign} ({sql.literals(values)}))"


def _compare_numbers(text: str, sign: str, values: list[str]) -> str:
    """Rounding keeps order, so doubles settle most records cheaply, and exact digits only those where they tie."""
    exactly = records.comparable(_NUMBER, text)
    if len(values) > _INLINE_NUMBERS:
        each = records.comparable(_NUMBER, "v")
        return f"({exactly} IN (SELECT {each} FROM unnest([{sql.literals(values)}]) AS listed(v)))"
    literals = list(map(sql.literal, values))
    digits = ", ".join(records.comparable(_NUMBER, value) for value in literals)
    rough, doubles = f"TRY_CAST({text} AS DOUBLE)", ", ".join(f"TRY_CAST({value} AS DOUBLE)" for value in literals)
    return (
        f"(CASE WHEN {rough} NOT IN ({doubles}) THEN {rough} {sign} ({doubles}) ELSE {exactly} {sign} ({digits}) END)"
    )


def _values(tree: OneOf | Compare | Like) -> tuple[Scalar, ...]:
    return tree.values if isinstance(tree, OneOf) else (tree.value,) if isinstance(tree, Compare) else ()


def _stored(type: str, value: Scalar) -> str | None:
    """The value as a field of this type would hold it, or None if it could not."""
    if type in ("integer", "number"):
        number = filters.read_as(Decimal, value)
        return format(number, "f") if isinstance(number, Decimal) and abs(number.adjusted()) < 1000 else None
    if type == "boolean":
        truth = filters.read_as(bool, value)
        return None if truth is None else str(truth).lower()
    if not isinstance(value, str):
        return None
    try:
        if type == "date":
            return value if date.fromisoformat(value).isoformat() == value else None
        if type == "time":
            return value if re.fullmatch(r"\d\d:\d\d:\d\d(\.\d*[1-9])?", value) and time.fromisoformat(value) else None
    except ValueError:
        return None
    return value if type == "string" or filters.moment(value) else None
