"""Dotted names, such as `customer.address.city`, as filters and templates read them."""

from collections.abc import Mapping
from typing import Any


def lookup(value: Any, name: str, default: Any = None) -> Any:
    """A key of that very name wins over the path that its dots spell. A number picks a list's item, from 0."""
    while True:
        if isinstance(value, Mapping):
            head = name
            while head not in value:
                head, dot, _ = head.rpartition(".")
                if not dot:
                    return default
            value = value[head]
        elif isinstance(value, list):
            head = name.partition(".")[0]
            if not (head.isascii() and head.isdigit() and len(head) < 10 and int(head) < len(value)):
                return default
            value = value[int(head)]
        else:
            return default
        if head == name:
            return value
        name = name[len(head) + 1 :]
