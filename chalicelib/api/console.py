"""The web console's page and static files. They need no key, and hold no data."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from chalicelib.api.router import Request, Response, route
from chalicelib.model.errors import NotFound
from chalicelib.store import bucket

_FOLDER = Path(__file__).parent.parent / "console"
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FOR_GOOD = "public, max-age=31536000, immutable"


@route("GET", "/", "public", hidden=True)
def page(request: Request) -> Response:
    # The first script is inline: where a stage's address has no trailing slash, no relative address would find it.
    boot = _files()["boot.js"].replace(b"{edition}", _edition().encode())
    html = (_FOLDER / "index.html").read_bytes().replace(b"{boot}", boot)
    headers = {"Content-Security-Policy": _policy(boot), "Referrer-Policy": "no-referrer"}
    return Response(html, content_type="text/html; charset=utf-8", headers=headers)


@route("GET", "/console/{edition}/{name+}", "public", hidden=True)
def static_file(request: Request, edition: str, name: str) -> Response:
    if edition != _edition() or name not in _files():
        raise NotFound(f"There is no file {request.path}; reload the console")
    media_type = f"{_MEDIA_TYPES[Path(name).suffix]}; charset=utf-8"
    return Response(_files()[name], content_type=media_type, headers={"Cache-Control": _FOR_GOOD})


@cache
def _files() -> dict[str, bytes]:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES)
    # A browser hashes an inline script after turning CRLF into LF, which reading as text does too.
    return {path.relative_to(_FOLDER).as_posix(): path.read_text("utf-8").encode() for path in paths}


@cache
def _edition() -> str:
    """Part of each file's address, so that browsers keep the files for good and never mix two releases."""
    return hashlib.sha256(b"\0".join(_files().values())).hexdigest()[:12]


def _policy(boot: bytes) -> str:
    digest = base64.b64encode(hashlib.sha256(boot).digest()).decode()
    key = "uploads/none"  # Signing calls nothing, and only the addresses' origins are used.
    presigned = (bucket.link(key, "none"), bucket.upload_form(key, 1)[0])
    origins = sorted({f"{parts.scheme}://{parts.netloc}" for parts in map(urlsplit, presigned)})
    return "; ".join(
        (
            "default-src 'none'",
            f"script-src 'self' 'sha256-{digest}'",
            "style-src 'self'",
            "img-src 'self' data:",
            f"connect-src 'self' {' '.join(origins)}",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
            "require-trusted-types-for 'script'",
            "trusted-types 'none'",
        )
    )
