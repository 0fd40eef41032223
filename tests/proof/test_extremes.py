"""Values that no schema suggests to a fuzzer."""

import pytest

from tests.jobs import cause, ok


@pytest.mark.parametrize("number", ["1e999999999", "1e-999999999", "1." + "0" * 100_000], ids=["huge", "tiny", "long"])
def test_a_number_too_long_to_write_out_is_refused_at_once(world, number):
    assert "1,000 digits" in cause(world.api.post("/jobs", data=f'{{"name": "A", "priority": {number}}}'))
    form = {"type": "DEMO", "retry": f'{{"attempts": {number}}}'}
    assert "1,000 digits" in cause(world.api.post("/now/profile", data=form, files={"file": b"a\n1\n"}))


@pytest.mark.parametrize("bound", [{"start": "1970-01-01T00:00:00+03:00"}, {"end": "9998-12-31T23:59:59-05:00"}])
def test_an_instant_that_is_out_of_range_only_in_utc_is_refused_and_breaks_no_list(world, bound):
    assert "1970 to 9998" in cause(world.api.post("/jobs", json={"name": "A", "schedule": {"every": 60, **bound}}))
    assert ok(world.api.get("/jobs"))["items"] == []
