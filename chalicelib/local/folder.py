"""The data folder: three SQLite files, the objects' bytes and the key. docs/local.md describes its format."""

import os
import secrets
import sqlite3
from pathlib import Path

from chalicelib.model.errors import AlmanacError, Conflict

FORMAT = 1
KEY_BYTES = 32
LAST_CHARACTER = "\U0010ffff"  # After a prefix, it bounds all that begins with it.


def open_database(path: Path, schema: str) -> sqlite3.Connection:
    """A connection that holds the file against every other, until it is closed or its process dies."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA synchronous = OFF")  # Until the schema stands, there is nothing to lose.
        database.execute("PRAGMA journal_mode = WAL")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise AlmanacError(f"{path} has format {found}, which a newer release wrote; upgrade Almanac")
        database.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {FORMAT}; COMMIT")
        database.execute("PRAGMA synchronous = NORMAL")  # A commit reaches the operating system before it returns.
    except BaseException as error:
        database.close()
        if not isinstance(error, sqlite3.DatabaseError):
            raise
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise Conflict(f"Another server is using {path.parent}; stop it, or choose another --data-dir") from error
        raise AlmanacError(f"{path} cannot be opened: {error}") from error
    return database


def read_key(folder: Path, *, is_new: bool) -> bytes:
    """The key behind secrets and presigned addresses. Only a folder with no data yet may get a new one."""
    path = folder / "secret.key"
    if not path.exists():
        if not is_new:
            raise AlmanacError(f"{path} is missing, and the stored secrets cannot be read without it; put it back")
        draft = path.with_suffix(".new")
        with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_hex(KEY_BYTES) + "\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return bytes.fromhex(path.read_text())
