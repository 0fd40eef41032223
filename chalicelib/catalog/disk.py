"""The local disk: folders that last one call, and a bounded cache of the bucket's immutable files.

A Lambda's /tmp is small and outlives a call that was killed, so each process clears away what dead ones left.
A call gets cached files as hard links in its own folder, which lets the cache drop them at any time.
"""

import atexit
import os
import shutil
import tempfile
import threading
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
        _root = _root or _new_root()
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


def _new_root() -> Path:
    """A folder whose lock can be taken has no living owner."""
    from filelock import FileLock

    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/owned"):
        with suppress(OSError), FileLock(mark.with_name("lock"), timeout=0):
            shutil.rmtree(mark.parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    lock = FileLock(folder / "lock", thread_local=False)
    lock.acquire()
    (folder / "owned").touch()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    atexit.register(lock.release)
    return folder
