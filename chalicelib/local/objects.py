"""A disk behind moto's bucket: each version's bytes in a file of their own, and a row for it in SQLite."""

import copy
import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from moto.s3.models import FakeDeleteMarker, FakeKey
from moto.s3.utils import _VersionedKeyStore

from chalicelib.local.folder import open_database
from chalicelib.local.resources import ACCOUNT, REGION
from chalicelib.model.clock import Clock, to_datetime

_SCHEMA = """CREATE TABLE IF NOT EXISTS versions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, version TEXT NOT NULL, modified INTEGER NOT NULL,
    size INTEGER, etag TEXT, headers TEXT)"""  # A delete marker has no size.


class StoredKey(FakeKey):
    """A version that is on disk, and is read only when moto asks for its bytes."""

    path: Path

    @property
    def value(self) -> bytes:
        return self.path.read_bytes()

    @value.setter
    def value(self, value: bytes) -> None:
        self.dispose()  # moto's constructor has just made a buffer.

    def __copy__(self) -> "StoredKey":
        twin = object.__new__(StoredKey)
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> "StoredKey":
        return copy.copy(self)  # moto copies every version that it lists, with its bytes.


Version = FakeKey | FakeDeleteMarker


class Objects(_VersionedKeyStore):
    """moto's map from a key to its versions, which notes what moto changes so that `save` can write it."""

    def __init__(self, folder: Path, bucket: str, clock: Clock) -> None:
        super().__init__()
        self.lock = threading.RLock()
        self.on_created: Callable[[StoredKey], None] = lambda version: None
        self.files = folder / "objects"
        self.files.mkdir(exist_ok=True)
        self._bucket, self._clock = bucket, clock
        self._database = open_database(folder / "bucket.sqlite", _SCHEMA)
        self._saved: dict[str, dict[str, int]] = {}  # By key and version, the row's number.
        self._changed: set[str] = set()
        for number, *row in self._database.execute("SELECT * FROM versions ORDER BY number"):
            super().__setitem__(row[0], self._version(*row))
            self._saved.setdefault(row[0], {})[row[1]] = number
        known = {version for versions in self._saved.values() for version in versions}
        for path in self.files.iterdir():
            if path.name not in known:  # A write that was cut short, and never acknowledged.
                path.unlink()

    def __setitem__(self, key: str, value: Version) -> None:
        self._changed.add(key)
        super().__setitem__(key, value)

    def setlist(self, key: str, list_: list[Version]) -> None:
        self._changed.add(key)
        super().setlist(key, list_)

    def add(self, key: str, id: str, etag: str, headers: dict[str, str]) -> StoredKey:
        """Take the file named `id` as the newest version of `key`."""
        version = self._version(key, id, self._clock.now(), (self.files / id).stat().st_size, etag, json.dumps(headers))
        assert isinstance(version, StoredKey)
        with self.lock:
            self[key] = version
            self.save()
        return version

    def number(self, version: Version) -> int:
        return self._saved[version.name][version.version_id]

    def save(self) -> None:
        while self._changed:
            key = self._changed.pop()
            versions, saved = self.getlist(key, []), self._saved.setdefault(key, {})
            for gone in saved.keys() - {version.version_id for version in versions}:
                self._database.execute("DELETE FROM versions WHERE number = ?", (saved.pop(gone),))
                (self.files / gone).unlink(missing_ok=True)
            for place, version in enumerate(versions):
                if version.version_id not in saved:
                    versions[place] = self._insert(version)
            if not versions:
                del self._saved[key]
                dict.pop(self, key, None)

    def close(self) -> None:
        with self.lock:
            self._database.close()

    def _insert(self, version: Version) -> Version:
        row: tuple[Any, ...] = (version.name, version.version_id, self._clock.now(), None, None, None)
        if isinstance(version, FakeKey):
            row = (*row[:3], version.size, version.etag.strip('"'), json.dumps(dict(version.metadata)))
            if not isinstance(version, StoredKey):
                (self.files / version.version_id).write_bytes(version.value)
                version.dispose()
        inserted = self._database.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        self._saved[version.name][version.version_id] = inserted.lastrowid or 0
        stored = self._version(*row)
        if isinstance(stored, StoredKey):
            self.on_created(stored)
        return stored

    def _version(self, key: str, id: str, modified: int, size: int | None, etag: str, headers: str) -> Version:
        stored = StoredKey(key, b"", ACCOUNT, REGION, "STANDARD", etag, True, id, bucket_name=self._bucket)
        stored.path, stored.contentsize = self.files / id, size or 0
        stored.set_metadata(json.loads(headers or "{}"))
        version: Version = stored
        if size is None:
            version = FakeDeleteMarker(stored)
            version._version_id = id
        version.last_modified = to_datetime(modified).replace(tzinfo=None)
        return version
