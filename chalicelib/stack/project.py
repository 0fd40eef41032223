"""The files that the stack is made from, in a checkout or in an installed package."""

from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

CODE = Path(__file__).resolve().parents[2]  # Holds app.py and chalicelib/.


def file(name: str) -> Path:
    """A file by its path in the checkout. A wheel installs these under share/almanac."""
    if (CODE / ".chalice" / "resources.yaml").exists():
        return CODE / name
    installed = (path for path in metadata.files("almanac") or () if path.match(f"share/almanac/{name}"))
    return Path(str(next(installed).locate())).resolve()


def read_yaml(name: str) -> dict[str, Any]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    document: dict[str, Any] = yaml.load(file(f".chalice/{name}").read_bytes(), loader)
    return document
