"""A field's text as its type, and the type of a column that has none declared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chalicelib.model.profile import ProfileField
from chalicelib.model.schema import FieldType, SchemaField
from chalicelib.tables import dates, numbers, records, sql
from chalicelib.tables.cells import Column

_TRUE = ("true", "1", "yes", "y", "t", "да", "истина")
_FALSE = ("false", "0", "no", "n", "f", "нет", "ложь")
_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
# What a value must look like for its type to be inferred: it prints back as it is, and a double would hold it.
_INFERRED: dict[FieldType, str] = {
    "integer": "0|-?[1-9][0-9]{0,14}",
    "number": r"0|-?[1-9][0-9]{0,14}|-?(?:0|[1-9][0-9]{0,14})\.[0-9]+",
    "boolean": "true|false",
    "date": dates.DATE,
    "datetime": dates.DATETIME,
    "time": dates.TIME,
}
_SAMPLE_ROWS = 1000


@dataclass
class Mapped:
    """A field on its way: SQL over `cells` for its text, and for its value, which is NULL where the text does not fit."""

    spec: ProfileField
    text: str
    column: Column | None = None  # Its one source column, if it takes that column's text unchanged.
    value: str = ""
    unmatched: str | None = None  # The text that a look-up did not find.

    @property
    def field(self) -> SchemaField:
        spec = self.spec
        return SchemaField(name=spec.name, type=spec.type, title=spec.title, description=spec.description)


def is_stored(kind: FieldType, text: str) -> str:
    """Whether the text is already in the stored spelling; NULL for a null."""
    if kind in ("date", "datetime", "time"):
        return dates.is_stored(kind, text)
    if kind in ("object", "array"):
        return f"{text} = coalesce({_json(kind, text)}, '')"
    if kind == "boolean":
        return f"({text} = 'true' OR {text} = 'false')"
    return sql.matches(text, numbers.INTEGER if kind == "integer" else numbers.NUMBER) if kind != "string" else "true"


def all_hold(db: sql.Connection, conditions: Sequence[str], relation: str = "cells") -> list[bool]:
    """Whether each condition holds wherever it is not NULL, in one pass."""
    if not conditions:
        return []
    found = sql.row(db, f"SELECT {', '.join(f'bool_and({condition})' for condition in conditions)} FROM {relation}")
    return [holds is not False for holds in found]


def cast(db: sql.Connection, fields: list[Mapped], stored: set[tuple[str, str]]) -> None:
    """Give each field its value. `stored` has the pairs of text and type already known to need no work."""
    unknown = [
        f for f in fields if f.spec.type != "string" and (f.text, f.spec.type) not in stored and _is_plain(f.spec)
    ]
    fitting = all_hold(db, [is_stored(f.spec.type, f.text) for f in unknown])
    stored = stored | {(f.text, f.spec.type) for f, fits in zip(unknown, fitting, strict=True) if fits}
    done = [f.spec.type == "string" or ((f.text, f.spec.type) in stored and _is_plain(f.spec)) for f in fields]
    numeric = {
        n: numbers.Numbers(f.spec, f.text, floats=bool(f.column and f.column.floats) or f.spec.value is not None)
        for n, f in enumerate(fields)
        if f.spec.type in ("integer", "number")
    }
    for n, column in numeric.items():
        if not done[n]:
            column.survey(db)
    commas = any(column.uses_commas for column in numeric.values())
    for n, field in enumerate(fields):
        if done[n] and commas and field.spec.type == "number":  # Beside decimal commas, 1.234 is in doubt.
            numeric[n].survey(db)
        elif done[n]:
            field.value = field.text
            continue
        field.value = numeric[n].value(commas) if n in numeric else _value(db, field.spec, field.text)


def _is_plain(spec: ProfileField) -> bool:
    """Whether text in the stored spelling means for this field what it means when stored."""
    if spec.type == "number":
        return spec.decimal_char in (None, ".") and spec.group_char != "."
    if spec.type == "boolean":
        return spec.true_values is None and spec.false_values is None
    return not (dates.has_format(spec) and re.match(r"(yyyy|%Y)-(dd|%d)", str(spec.format)))


def _value(db: sql.Connection, spec: ProfileField, text: str) -> str:
    if spec.type in ("object", "array"):
        return _json(spec.type, text)
    if spec.type != "boolean":
        return dates.value(db, spec, text)
    given = {"true": spec.true_values, "false": spec.false_values}
    usual = {"true": _TRUE, "false": _FALSE}
    # The field's own words come first, so that they can overrule the usual ones.
    words = [(truth, words) for truth, words in given.items() if words]
    words += [(truth, [truth] if given[truth] else list(usual[truth])) for truth in given]
    cases = (
        f"WHEN list_contains([{sql.literals(w.lower() for w in ws)}], lower({text})) THEN '{truth}'"
        for truth, ws in words
    )
    return f"CASE {' '.join(cases)} END"


def _json(kind: FieldType, text: str) -> str:
    """Minified as text, since DuckDB's own JSON rounds digits. It also lets NaN and trailing commas pass."""
    lax = rf"regexp_matches(regexp_replace({text}, '{_JSON_STRING}', '0', 'g'), '(?i)nan|inf|/|,\s*[\]}}]')"
    minified = rf"regexp_replace({text}, '({_JSON_STRING})|\s+', '\1', 'g')"
    opener = "{" if kind == "object" else "["
    return f"CASE WHEN starts_with({text}, '{opener}') AND json_valid({text}) AND NOT {lax} THEN {minified} END"


def infer(db: sql.Connection, fields: list[Mapped], published: dict[str, FieldType]) -> set[tuple[str, str]]:
    """Set each field's type from every value in its column. Returns the pairs of text and type found to be stored."""
    options = [(f, kind, test) for f in fields for kind, test in _options(f, published.get(f.spec.name))]
    # The first rows rule out nearly every type, and the whole file then has few to prove.
    for relation in (f"(FROM cells LIMIT {_SAMPLE_ROWS})", "cells"):
        holding = all_hold(db, [test for _, _, test in options], relation)
        options = [option for option, holds in zip(options, holding, strict=True) if holds]
    filled = sql.row(db, f"SELECT {', '.join(f'count({f.text})' for f in fields)} FROM cells") if fields else ()
    stored = set()
    for field, count in zip(fields, filled, strict=True):
        before, native = published.get(field.spec.name), field.column.type if field.column else None
        kind, test = next(((kind, test) for f, kind, test in options if f is field), ("string", ""))
        if not count:
            kind = before or native or "string"
        elif (
            kind == "number"
            and before != kind
            and not (field.column and field.column.floats)
            and _are_codes(db, field.text)
        ):
            kind = "string"
        field.spec.type = kind
        if test != "true" and kind != native:
            stored.add((field.text, str(kind)))
    return stored


def _options(field: Mapped, published: FieldType | None) -> list[tuple[FieldType, str]]:
    """The types that the field may take, best first, each with the test that every value must pass."""
    text, column = field.text, field.column or Column("")
    options = [(published, is_stored(published, text))] if published else []
    if column.type == "number":
        long_integer = sql.matches(text, "-?[0-9]{16,}")
        return [*options, ("integer", sql.matches(text, _INFERRED["integer"])), ("number", f"NOT {long_integer}")]
    if column.type not in (None, "string"):
        return [*options, (column.type, "true")]
    for kind, pattern in _INFERRED.items():
        if kind in ("date", "datetime", "time"):
            options.append((kind, is_stored(kind, text)))
        elif column.type is None:
            short = f" AND (strlen({text}) < 17 OR strlen(ltrim(replace({text}, '.', ''), '-0')) < 16)"
            options.append((kind, sql.matches(text, pattern) + short * (kind == "number" and not column.floats)))
    return options


def _are_codes(db: sql.Connection, text: str) -> bool:
    """41.2 beside 41.20: two spellings of one number are two codes."""
    scale = f"strlen({text}) - strpos({text}, '.')"
    (varied,) = sql.row(db, f"SELECT min({scale}) <> max({scale}) OR bool_or(NOT contains({text}, '.')) FROM cells")
    if not varied:
        return False
    value = records.comparable(SchemaField(name="n", type="number"), "n")
    padded = f"SELECT DISTINCT {text} AS n FROM cells WHERE contains({text}, '.') AND ends_with({text}, '0')"
    if not sql.row(db, f"{padded} LIMIT 1"):
        return False
    query = f"SELECT count(*) > count(DISTINCT {value}) FROM (SELECT DISTINCT {text} AS n FROM cells WHERE {text} IS NOT NULL)"
    return bool(sql.row(db, query)[0])
