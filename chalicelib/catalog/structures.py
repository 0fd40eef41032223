"""A structure is a dictionary or a set of objects. This reads either."""

from typing import Any

from chalicelib.catalog import dictionaries, objects
from chalicelib.model.record import Lane


def lane(tenant: str, structure: str) -> Lane:
    """Where its records can be read: a dictionary's are in files."""
    return "converter" if dictionaries.exists(tenant, structure) else "worker"


def record(tenant: str, structure: str, id: str) -> dict[str, Any] | None:
    if dictionaries.exists(tenant, structure):
        from chalicelib.catalog import records

        return records.record(tenant, structure, id)
    stored = objects.get(tenant, structure, id)
    return stored.fields if stored else None
