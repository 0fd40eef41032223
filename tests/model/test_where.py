import random
from decimal import Decimal

import pytest

from chalicelib.model import exact
from chalicelib.model.errors import Invalid
from chalicelib.model.filters import matches
from chalicelib.model.schema import Schema
from chalicelib.tables import sql
from chalicelib.tables.where import where

MOMENTS = ["2024-02-01T10:30:00+03:00", "2024-02-01T07:30:00Z", "2024-02-01T07:30:00.25", "2024-02-01T00:00:00Z"]
TEXTS = ["a", "A", "ab", "aab", "a%b", "a_b", "a\\b", "it's", 'q"1', "Ёж", "ёж", "😀", "x\ny", "\0", "7", "007", "true"]
TEXTS += ["2024-02-01", "2024-02-30T00:00:00", *MOMENTS]
INTEGERS = [0, 7, -7, 9, 10, -10, 100, 12345678901234567890123, 12345678901234567890124]
NUMBERS = [*INTEGERS, *map(Decimal, ["1.5", "1.50", "-1.5", "-1.55", "0.05", "0.0", "-0.0", "0.10000000000000000001"])]
NUMBERS += [Decimal("0.1"), 10**350, 10**350 + 1, -(10**350)]
VALUES = {
    'it\'s "text"': ("string", TEXTS),
    "v": ("integer", INTEGERS),
    "o.rate": ("number", NUMBERS),
    "flag": ("boolean", [True, False]),
    "day": ("date", ["2024-02-01", "2023-12-31", "2024-10-05"]),
    "at": ("datetime", MOMENTS),
    "time": ("time", ["00:00:00", "10:30:00", "10:30:00.5", "23:59:59"]),
}
ANYTHING = [*TEXTS, *NUMBERS, True, False]
SCHEMA = Schema.parse(
    {"fields": [*({"name": name, "type": type} for name, (type, _) in VALUES.items()), {"name": "o", "type": "object"}]}
)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    chance = random.Random(1)
    records = []
    for _ in range(150):
        record = {name: chance.choice([*values, None]) for name, (_, values) in VALUES.items()}
        inner = {"x": chance.choice([*ANYTHING, None, {}]), "list": [chance.choice(ANYTHING)], "last": "a 1"}
        records.append({**record, "o": chance.choice([inner, inner, inner, {}, None])})

    def stored(value):
        return exact.dumps(value).decode() if isinstance(value, dict) else value

    rows = ", ".join(f"({n}, {sql.literals(map(stored, record.values()))})" for n, record in enumerate(records))
    with sql.connect(tmp_path_factory.mktemp("where")) as db:
        db.execute(f"CREATE TABLE t AS FROM (VALUES {rows}) AS r(n, {', '.join(map(sql.name, SCHEMA.names))})")
        yield db, records


def some_filter(chance, depth=0):
    if depth < 2 and chance.random() < 0.25:
        return {chance.choice(["$and", "$or"]): [some_filter(chance, depth + 1) for _ in range(chance.randint(1, 3))]}
    name = chance.choice([*VALUES, "o.x", "o.list.0"])
    type, values = VALUES.get(name, ("any", ANYTHING))
    if type in ("integer", "number"):
        values = [*NUMBERS, "1.50", "7"]
    if type == "datetime":
        values = [*values, "2024-02-01"]
    several = chance.choices([*values, None], k=chance.choice([0, 1, 2, 4, 14]))
    pattern = "".join(
        chance.choices(["%", "%", "_", "a", "b", "0", "1", ".", "ж", "\\%", "\\", "'"], k=chance.randint(0, 4))
    )
    value = chance.choice(values)
    conditions = [value, several, {"$in": several}, {"$ne": value}, {"$ne": several}, {"$null": chance.random() < 0.5}]
    conditions += [{"$like": pattern}, {"$notlike": pattern}]
    if not isinstance(value, bool):
        conditions += [{sign: value} for sign in ("$gt", "$gte", "$lt", "$lte")]
    return {name: chance.choice(conditions)}


def test_sql_and_python_keep_the_same_records(table):
    db, records = table
    chance = random.Random(2)
    partial = 0
    for _ in range(500):
        filter = some_filter(chance)
        answers = [answer for (answer,) in db.execute(f"SELECT {where(filter, SCHEMA)} FROM t ORDER BY n").fetchall()]
        assert answers == [matches(filter, record) for record in records], filter
        partial += any(answers) and not all(answers)
    assert partial > 300


def test_the_longest_list_and_the_worst_pattern_are_answered(table):
    db, records = table
    filter = {"v": list(range(10_000)), "day": {"$notlike": "%_" * 200 + "x"}}
    expected = sum(record["v"] in (0, 7, 9, 10, 100) for record in records)
    assert sql.row(db, f"SELECT count(*) FROM t WHERE {where(filter, SCHEMA)}") == (expected,)


@pytest.mark.parametrize(
    ("filter", "words"),
    [
        ({"nope": 1}, "no field 'nope'"),
        ({"v.part": 1}, "no field 'v.part'"),
        ({"v": "seven"}, "integer field 'v' with \"seven\""),
        ({"v": True}, "takes a number"),
        ({"v": Decimal("1e999999")}, "takes a number"),
        ({'it\'s "text"': 6}, "text, in quotes"),
        ({"day": {"$gt": "01.02.2024"}}, "a date such as"),
        ({"day": "2024-02-30"}, "a date such as"),
        ({"at": "noon"}, "a date and time"),
        ({"time": "25:00:00"}, "a time such as"),
        ({"flag": {"$gt": "true"}}, "true or false"),
        ({"o": "x"}, "filter on a part"),
    ],
)
def test_a_field_or_value_that_does_not_fit_is_refused(filter, words):
    with pytest.raises(Invalid) as caught:
        where(filter, SCHEMA)
    assert words in caught.value.message
