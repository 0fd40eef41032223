from collections import Counter

from tests.proof.furnished import routes
from tests.proof.fuzzing import fuzz


def test_no_generated_request_gets_a_500(world, tmp_path):
    statuses = fuzz(world, tmp_path, seed=1, examples=3, phases=["fuzzing"])
    assert len(statuses) == sum(not route.hidden for route in routes())
    counts = sum(statuses.values(), Counter())
    assert counts[200] > 50 and counts[400] > 20  # It reached the handlers, with good input and with bad.
