from decimal import Decimal

import pytest

from chalicelib.model.errors import Invalid
from chalicelib.model.filters import Filter, fields, matches, parse
from chalicelib.model.spec import Spec

RECORD = {
    "code": "006",
    "name": "Метр 100%_\n",
    "rate": Decimal("17.7250"),
    "count": 1,
    "big": 12345678901234567890123,
    "active": True,
    "since": "2024-02-01",
    "at": "2024-02-01T10:30:00+03:00",
    "note": None,
    "owner": {"city": "Omsk", "tags": ["a", "b"]},
    "a.b": 1,
    "a": {"b": 2},
}


@pytest.mark.parametrize(
    ("filter", "expected"),
    [
        ({}, True),
        ({"code": "006"}, True),
        ({"code": "6"}, False),
        ({"code": 6}, False),
        ({"code": ["005", "006"]}, True),
        ({"code": []}, False),
        ({"code": "006", "count": 2}, False),
        ({"rate": Decimal("17.725")}, True),
        ({"rate": 17.725}, True),
        ({"rate": "17.725"}, True),
        ({"rate": {"$gt": 9, "$lt": 100}}, True),
        ({"rate": {"$gt": Decimal("17.725")}}, False),
        ({"rate": {"$gte": Decimal("17.725")}}, True),
        ({"rate": {"$like": "%.7250"}}, True),
        ({"big": 12345678901234567890124}, False),
        ({"count": True}, False),
        ({"active": 1}, False),
        ({"active": "true"}, True),
        ({"since": {"$lte": "2024-02-01"}}, True),
        ({"at": "2024-02-01T07:30:00Z"}, True),
        ({"at": {"$lt": "2024-02-01T08:00:00Z", "$gt": "2024-02-01"}}, True),
        ({"name": {"$like": "Ме_р%"}}, True),
        ({"name": {"$like": "ме%"}}, False),
        ({"name": {"$like": r"%0\%\__"}}, True),
        ({"name": {"$like": "М.*"}}, False),
        ({"code": {"$like": "00%06"}}, False),
        ({"owner.city": "Omsk", "owner.tags.1": "b"}, True),
        ({"a.b": 1}, True),
        ({"owner": {"$null": False}}, True),
        ({"$or": [{"code": "x"}, {"$and": [{"count": 1}, {"active": True}]}]}, True),
    ],
)
def test_matching(filter, expected):
    assert matches(filter, RECORD) is expected


@pytest.mark.parametrize("field", ["note", "missing", "owner.city.part"])
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (None, True),
        (["x", None], True),
        ({"$null": True}, True),
        ({"$ne": "x"}, True),
        ({"$notlike": "%"}, True),
        ("x", False),
        ({"$ne": None}, False),
        ({"$like": "%"}, False),
        ({"$lt": 1}, False),
        ({"$gte": 1}, False),
    ],
)
def test_null_is_only_ever_different(field, condition, expected):
    assert matches({field: condition}, RECORD) is expected


def test_a_pattern_of_many_wildcards_ends():
    assert not matches({"text": {"$like": "%a" * 200 + "%b"}}, {"text": "a" * 20_000})


def test_fields_are_found_at_any_depth():
    assert fields({"a": 1, "$or": [{"b.c": {"$ne": 1}}, {"d": None}]}) == {"a", "b.c", "d"}


def nested(depth):
    return {"$and": [nested(depth - 1)]} if depth else {"a": 1}


@pytest.mark.parametrize(
    ("filter", "words"),
    [
        ({"a": {"$lik": "x"}}, "nearest known one is '$like'"),
        ({"a": {"b": 1}}, "write 'a.b'"),
        ({"a": {}}, "is empty"),
        ({"a": {"$in": 1}}, "takes a list"),
        ({"a": {"$null": "yes"}}, "true or false"),
        ({"a": {"$gt": None}}, "takes a number"),
        ({"a": {"$like": 5}}, "takes text"),
        ({"a": [[1]]}, "can only be compared"),
        ({"a": float("nan")}, "can only be compared"),
        ({"$or": []}, "takes a list"),
        ({"$or": [1]}, "must be a JSON object"),
        ({"$not": {}}, "only $and and $or"),
        ({"a." * 501: 1}, "at most 1000 characters"),
        (nested(10), "at most 10 deep"),
        ({f"f{n}": 1 for n in range(201)}, "at most 200 conditions"),
        ({"a": list(range(10_001))}, "at most 10000 values"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(filter, words):
    with pytest.raises(Invalid) as caught:
        parse(filter)
    assert words in caught.value.message


def test_a_spec_keeps_its_filter_as_written_and_names_a_bad_one():
    class Watch(Spec):
        filter: Filter

    assert Watch.parse({"filter": {"a": [1]}}).dump() == {"filter": {"a": [1]}}
    with pytest.raises(Invalid, match="filter: unknown operator"):
        Watch.parse({"filter": {"a": {"$x": 1}}})
