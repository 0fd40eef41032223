"""S3's uploads in parts, on disk. moto would hold the whole object in memory, about three times over."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from chalicelib.local.objects import chunks, write_file
from chalicelib.local.service import Refusal

MIN_PART = 5 * 1024 * 1024  # But for the last.


@dataclass
class Upload:
    key: str
    content_type: str | None
    folder: Path
    parts: dict[int, tuple[str, Path]] = field(default_factory=dict)  # By number: the ETag and the file.

    def put(self, number: int, content: Iterable[bytes]) -> str:
        path = self.folder / uuid.uuid4().hex
        etag = write_file(path, content)
        self.parts[number] = etag, path
        return f'"{etag}"'

    def joined(self, listed: list[tuple[int, str]]) -> Iterator[bytes]:
        if not listed or any(self.parts.get(number, [None])[0] != etag.strip('"') for number, etag in listed):
            raise Refusal("InvalidPart", "A listed part was not uploaded, or has another ETag")
        if [number for number, _ in listed] != sorted({number for number, _ in listed}):
            raise Refusal("InvalidPartOrder", "The parts must be listed in ascending order")
        paths = [self.parts[number][1] for number, _ in listed]
        if any(path.stat().st_size < MIN_PART for path in paths[:-1]):
            raise Refusal("EntityTooSmall", f"Each part but the last needs {MIN_PART:,} bytes")
        return (chunk for path in paths for chunk in _read(path))


class Uploads:
    """Those under way. None has been acknowledged as an object, so none need outlive the server."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "parts"
        self._open: dict[str, Upload] = {}
        shutil.rmtree(self._folder, ignore_errors=True)

    def begin(self, key: str, content_type: str | None) -> str:
        id = uuid.uuid4().hex
        (self._folder / id).mkdir(parents=True)
        self._open[id] = Upload(key, content_type, self._folder / id)
        return id

    def get(self, key: str, id: str) -> Upload:
        upload = self._open.get(id)
        if upload is None or upload.key != key:
            raise Refusal("NoSuchUpload", "The upload does not exist; it may have been aborted or completed", 404)
        return upload

    def end(self, key: str, id: str) -> None:
        shutil.rmtree(self.get(key, id).folder, ignore_errors=True)
        self._open.pop(id, None)


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from chunks(file)
