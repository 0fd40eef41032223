"""The local disk: folders that last one call, and a bounded cache of the bucket's immutable files.

A Lambda's /tmp is small and outlives a call that was killed, so each process clears away what dead ones left.
A call gets cached files as hard links in its own folder, which lets the cache drop them at any time.
"""

import atexit
import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from chalicelib.model.record import derive_id, new_id
from chalicelib.store import bucket

_PREFIX = "almanac-scratch-"
_MAX_CACHE = 2**30

_lock = threading.RLock()
_root: Path | None = None
_sizes: OrderedDict[str, int] = OrderedDict()  # By bucket key, the longest unused first.


def root() -> Path:
    global _root
    with _lock:
        if _root is None:
            _clear_abandoned()
            _root = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
            fcntl.flock(os.open(_root, os.O_RDONLY), fcntl.LOCK_EX)  # Held until the process ends.
            atexit.register(shutil.rmtree, _root, ignore_errors=True)
        _root.mkdir(mode=0o700, exist_ok=True)  # The system's cleaner may have taken it from an idle server.
        return _root


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=root(), ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def fetch(keys: Sequence[str], folder: Path) -> list[Path]:
    """The files, in `folder`. Only those that the cache lacks are downloaded."""
    paths = {key: folder / f"{derive_id(key)}.parquet" for key in keys}

    def download(key: str) -> None:
        paths[key].write_bytes(bucket.get(key))
        remember(key, paths[key])

    if missing := [key for key, path in paths.items() if not (path.exists() or _recall(key, path))]:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(download, missing))
    return list(paths.values())


def remember(key: str, path: Path) -> None:
    with _lock:
        link = root() / new_id()
        os.link(path, link)
        link.replace(_cached(key))
        _sizes[key] = path.stat().st_size
        room = min(_MAX_CACHE, shutil.disk_usage(root()).total // 4) - sum(_sizes.values())
        while room < 0:
            oldest, size = _sizes.popitem(last=False)
            _cached(oldest).unlink(missing_ok=True)
            room += size


def forget() -> None:
    """Empty the cache, as in a new process."""
    with _lock:
        while _sizes:
            _cached(_sizes.popitem()[0]).unlink(missing_ok=True)


def _recall(key: str, path: Path) -> bool:
    with _lock, suppress(KeyError, FileNotFoundError):
        _sizes.move_to_end(key)
        os.link(_cached(key), path)
        return True
    return False


def _cached(key: str) -> Path:
    return root() / derive_id(key)


def _clear_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is another user's, or its process is alive.
            if time.time() - folder.stat().st_mtime < 1 and not any(folder.iterdir()):
                continue  # Made this instant, and about to be locked.
            handle = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)
            finally:
                os.close(handle)
