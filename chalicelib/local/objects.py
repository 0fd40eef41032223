"""A disk behind moto's bucket: each version's bytes in a file of their own, and a row for it in SQLite."""

import copy
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from io import RawIOBase
from pathlib import Path
from typing import IO

from moto.s3.models import FakeDeleteMarker, FakeKey
from moto.s3.utils import _VersionedKeyStore

from chalicelib.local.folder import LAST_CHARACTER, open_database
from chalicelib.local.resources import ACCOUNT, REGION
from chalicelib.model.clock import Clock, to_datetime

_SCHEMA = """CREATE TABLE IF NOT EXISTS versions (
    number INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, version TEXT NOT NULL, modified INTEGER NOT NULL,
    size INTEGER, etag TEXT, headers TEXT);
    CREATE INDEX IF NOT EXISTS by_key ON versions (key, size)"""  # A delete marker has no size.


class StoredKey(FakeKey):
    """A version that is on disk, and is read only when moto asks for its bytes."""

    number: int  # It grows with each version that the bucket takes.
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
    """moto's map from a key to its versions. moto walks all of it for a list, so it holds only what one call names.

    Whoever uses it as a map holds `lock`, and calls `save` afterwards.
    """

    def __init__(self, folder: Path, bucket: str, clock: Clock) -> None:
        super().__init__()
        self.lock = threading.RLock()
        self.on_created: Callable[[StoredKey], None] = lambda version: None
        self.files = folder / "objects"
        self.files.mkdir(exist_ok=True)
        self._bucket, self._clock = bucket, clock
        self._database = open_database(folder / "bucket.sqlite", _SCHEMA)
        self._saved: dict[str, set[str]] = {}  # For each key that this call has named, the versions that it had.
        known = {id for (id,) in self._database.execute("SELECT version FROM versions")}
        for name in set(os.listdir(self.files)) - known:  # A write that was cut short, and never acknowledged.
            (self.files / name).unlink()

    def __sgetitem__(self, key: str) -> list[Version]:
        self._fetch(key)
        return super().__sgetitem__(key)

    def __contains__(self, key: object) -> bool:
        self._fetch(str(key))
        return super().__contains__(key)

    def versions(self, key: str) -> list[Version]:
        """The oldest first."""
        with self.lock:
            rows = self._database.execute("SELECT * FROM versions WHERE key = ? ORDER BY number", (key,)).fetchall()
        return [self._version(*row) for row in rows]

    def names(self, prefix: str, *, with_history: bool = False) -> list[str]:
        """The keys under `prefix`; or only those that have an old version or a delete marker."""
        select = "SELECT key FROM versions WHERE key BETWEEN ? AND ? GROUP BY key"
        select += " HAVING count(*) > 1 OR count(size) = 0" if with_history else ""
        with self.lock:
            return [key for (key,) in self._database.execute(select, (prefix, prefix + LAST_CHARACTER))]

    def show(self, prefix: str) -> None:
        """Let moto see the keys under `prefix`, to list them."""
        for key in self.names(prefix):
            self._fetch(key)

    def add(self, key: str, id: str, etag: str, headers: dict[str, str]) -> StoredKey:
        """Take the file named `id` as the newest version of `key`."""
        with self.lock:
            version = self._insert(key, id, (self.files / id).stat().st_size, etag, json.dumps(headers))
        assert isinstance(version, StoredKey)
        return version

    def save(self) -> None:
        """Write what moto has changed, and forget the rest."""
        try:
            for key, saved in self._saved.items():
                versions: list[Version] = dict.get(self, key, [])
                for gone in saved - {version.version_id for version in versions}:
                    self._database.execute("DELETE FROM versions WHERE key = ? AND version = ?", (key, gone))
                    (self.files / gone).unlink(missing_ok=True)
                for version in versions:
                    if version.version_id not in saved:
                        self._take(version)
        finally:
            self._saved.clear()
            self.clear()

    def close(self) -> None:
        with self.lock:
            self._database.close()

    def _fetch(self, key: str) -> None:
        if key not in self._saved:
            versions = self.versions(key)
            self._saved[key] = {version.version_id for version in versions}
            if versions:
                dict.__setitem__(self, key, versions)

    def _take(self, version: Version) -> None:
        if isinstance(version, FakeDeleteMarker):
            self._insert(version.name, version.version_id, None, None, None)
        else:
            etag = write_file(self.files / version.version_id, [version.value])
            version.dispose()
            self.add(version.name, version.version_id, etag, dict(version.metadata))

    def _insert(self, key: str, id: str, size: int | None, etag: str | None, headers: str | None) -> Version:
        (latest,) = self._database.execute("SELECT max(modified) FROM versions WHERE key = ?", (key,)).fetchone()
        modified = max(self._clock.now(), (latest or 0) + 1)  # moto lists a key's versions by their times.
        row = (key, id, modified, size, etag, headers)
        inserted = self._database.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
        version = self._version(inserted.lastrowid or 0, *row)
        if isinstance(version, StoredKey):
            self.on_created(version)
        return version

    def _version(
        self, number: int, key: str, id: str, modified: int, size: int | None, etag: str | None, headers: str | None
    ) -> Version:
        stored = StoredKey(key, b"", ACCOUNT, REGION, "STANDARD", etag, True, id, bucket_name=self._bucket)
        stored.number, stored.path, stored.contentsize = number, self.files / id, size or 0
        stored.set_metadata(json.loads(headers or "{}"))
        version: Version = stored
        if size is None:
            version = FakeDeleteMarker(stored)
            version._version_id = id
        version.last_modified = to_datetime(modified).replace(tzinfo=None)
        return version


def chunks(file: IO[bytes] | RawIOBase) -> Iterator[bytes]:
    while chunk := file.read(1024 * 1024):
        yield chunk


def write_file(path: Path, content: Iterable[bytes]) -> str:
    """Gives its ETag."""
    digest = hashlib.md5(usedforsecurity=False)
    try:
        with path.open("wb") as file:
            for chunk in content:
                digest.update(chunk)
                file.write(chunk)
    except BaseException:
        path.unlink(missing_ok=True)
        raise
    return digest.hexdigest()
