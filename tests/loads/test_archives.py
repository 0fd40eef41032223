import io
import zipfile

import pytest

from tests.loading import Loads, Receiver, records
from tests.world import World

RATES = {"009": "17.7250", "006": "1"}


@pytest.mark.parametrize("type", ["FILES", "SERVER"])
def test_an_archive_loads_into_another_installation_with_identical_records(type, loads, tmp_path):
    loads.receiver(headers={"Authorization": "Bearer hunter2"})
    run = loads.load(RATES, type=type, profileId="rates")
    assert bool(loads.listed("/dictionaries")) == (type == "SERVER")
    archive = loads.download(f"/now/{run['id']}/zip")
    descriptor = zipfile.ZipFile(io.BytesIO(archive)).read("datapackage.json")
    assert b"hunter2" not in descriptor
    assert b"target" not in descriptor
    loads.world.close()

    second = Loads(World(tmp_path), loads.server)
    try:
        receiver = Receiver(loads.server, "/second")
        run = second.load(archive, path="/now/zip", type="SERVER", target={"url": receiver.url})
        assert (run["outcome"], run["code"]) == ("published", "rates")
        assert b'{"code":"009","rate":17.7250}' in second.api.get("/dictionaries/rates/items/009").content
        assert second.items() == receiver.records == records(RATES)
        by_upload = second.start("/now/zip", type="SERVER", code="copy", uploadId=second.upload(archive)["uploadId"])
        assert second.items(by_upload["code"]) == records(RATES)
        second.world.check()
    finally:
        second.world.close()
