from contextlib import closing

from chalicelib.model.clock import Clock
from tests.proof.kills import Kills
from tests.served import Served
from tests.world import World


def test_nothing_acknowledged_is_lost_to_kill_9(tmp_path, receiver):
    served = Served(tmp_path)
    World(served.data_dir).close()  # The folder gets the key that a world uses.
    try:
        kills = Kills(served.start(), receiver, kills=3)
        kills.run(seed=1)
    finally:
        served.kill()
    # The dead workers' leases last a minute or two, so the rest is played on a controlled clock.
    with closing(World(served.data_dir)) as world:
        world.set_time(Clock().now())
        world.advance(15 * 60)
        kills.check(world.api)
        world.check()
