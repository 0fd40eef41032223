import json
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from chalicelib.model.clock import to_instant
from chalicelib.model.errors import Invalid
from chalicelib.model.template import (
    Scope,
    check,
    check_url,
    names,
    render_header,
    render_json,
    render_text,
    render_url,
)


def scope(at="2027-01-02T03:04:05.999Z", timezone="UTC", **values):
    return Scope(to_instant(datetime.fromisoformat(at)), timezone, values)


def test_every_date_vector_is_written_as_java_writes_it():
    text = (Path(__file__).parent.parent / "vectors" / "date-patterns.jsonl").read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert len(lines) == 60
    for line in lines:
        assert render_text(f"{{date:{line['pattern']}}}", scope(line["at"], line["tz"])) == line["text"], line


@pytest.mark.parametrize(
    ("template", "at", "expected"),
    [
        ("{date-1d:yyyy-MM-dd}", "2027-03-28T22:30Z", "2027-03-28"),  # The day before had 23 hours.
        ("{date+1d:yyyy-MM-dd}", "2027-10-30T22:30Z", "2027-11-01"),
        ("{date-1M:yyyy-MM-dd}", "2027-03-31T12:00Z", "2027-02-28"),
        ("{date+1y:yyyy-MM-dd}", "2028-02-29T12:00Z", "2029-02-28"),
        ("{date-2w:dd.MM}", "2027-01-02T12:00Z", "19.12"),
        ("{date-1h:HH:mmXXX}", "2027-03-28T01:30Z", "01:30+01:00"),
        ("{date:HH:mmZ z VV}", "2027-10-31T01:30Z", "02:30+0100 CET Europe/Berlin"),
        ("{date:YYYY-'W'ww-e}", "2027-01-02T12:00Z", "2026-W53-6"),
        ("{date:ss.S uu}", "2027-01-02T12:00:05.999Z", "05.9 27"),
        ("{date:yyyy年M月 'o''clock'}", "2027-01-02T12:00Z", "2027年1月 o'clock"),
    ],
)
def test_shifts_zones_and_weeks(template, at, expected):
    assert render_text(template, scope(at, "Europe/Berlin")) == expected


def test_a_whole_placeholder_keeps_its_type_and_a_part_becomes_text():
    values = scope(n=Decimal("1.50"), ok=True, none=None, steps={"call": {"body": {"ids": [7]}}}, **{"Код ОКЕИ": "006"})
    body = {"a": ["{{n}}", "{{ ok }}", "{{none}}", 1], "{{Код ОКЕИ}}": "{{steps.call.body.ids.0}}"}
    assert render_json(body, values) == {"a": [Decimal("1.50"), True, None, 1], "006": 7}
    assert render_json("{{n}} {{ok}} [{{none}}] {{steps.call.body}}", values) == '1.50 true [] {"ids":[7]}'


def test_a_value_is_never_rendered_again():
    values = scope(a="{{secret}} {date:yyyy}", b={"c": "{{secret}}"}, secret="x")
    assert render_json(["{{a}}!", "{{b}}"], values) == ["{{secret}} {date:yyyy}!", {"c": "{{secret}}"}]


def test_other_braces_are_left_alone():
    text = '{"a": {"b": 1}} {date} {x} {{}}'
    assert render_text(text, scope()) == text


def test_an_unknown_name_is_refused_with_the_nearest():
    with pytest.raises(Invalid, match=r"'order\.idd'.*'order\.id'"):
        render_text("{{order.idd}}", scope(order={"id": 1}))


def test_an_address_escapes_values_and_keeps_a_dates_slashes():
    url = render_url("https://h.example/{date:yyyy/MM dd}/{{v}}?q={{v}}&e={{e}}", scope(v="../я?a&b#", e=""))
    value = "..%2F%D1%8F%3Fa%26b%23"
    assert url == f"https://h.example/2027/01%2002/{value}?q={value}&e="


@pytest.mark.parametrize(("path", "value"), [("{{v}}/x", ".."), ("{{v}}", "."), ("{{v}}{{v}}?a", "."), ("{{v}}", "")])
def test_a_value_cannot_climb_the_path(path, value):
    with pytest.raises(Invalid, match="another path"):
        render_url(f"https://h.example/orders/{path}", scope(v=value))


@pytest.mark.parametrize("url", ["https://{{v}}/a", "https://h.example{{v}}", "https://h.example:{{v}}/", "{{v}}"])
def test_a_value_cannot_choose_the_host(url):
    with pytest.raises(Invalid, match="not in its host"):
        check_url(url)
    with pytest.raises(Invalid, match="not in its host"):
        render_url(url, scope(v="1"))


def test_a_value_cannot_start_another_header():
    assert render_header("id {{v}}", scope(v="1\r\nX-Admin: да")) == "id 1%0D%0AX-Admin: да"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{date:yyyy-MM-ddTHH}", "unknown field 'T'"),
        ("{date:ddd}", "unknown field 'ddd'"),
        ("{date:%Y%m%d}", "Java's letters"),
        ("{date:'day}", "never closed"),
        ("{date:yyyy", "never closed"),
        ("{date:}", "1 to 200"),
        ("{date-1:yyyy}", "not a date shift"),
    ],
)
def test_a_bad_date_is_refused_when_it_is_saved(text, words):
    with pytest.raises(Invalid, match=words):
        check({"a": [{"b": text}]})


def test_names_are_the_roots_used():
    assert names({"{{k}}": ["{{a.b}} {date:yy}", {"c": "{{ d }}"}, 1]}) == {"k", "a", "d"}


def test_a_template_that_repeats_a_large_value_is_refused():
    with pytest.raises(Invalid, match="more than 5,000,000 characters"):
        render_json(["{{big}}"] * 100, Scope(0, "UTC", {"big": "x" * 100_000}))
