"""Lists: `{"items": [...], "next": CURSOR | null}`."""

import base64
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from pydantic import Field

from chalicelib.model import exact
from chalicelib.model.errors import Invalid
from chalicelib.model.spec import Spec

T = TypeVar("T")
V = TypeVar("V")

MAX_PAGE_BYTES = 3_000_000  # Lambda answers with 6 MB at most, after base64.
MAX_PASSED_OVER = 2000


class Page(Spec, Generic[V]):
    items: list[V]
    next: str | None = Field(None, description="Pass it as `cursor` for the next page. A page may be short.")


class PageQuery(Spec):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, max_length=4000)

    @property
    def after(self) -> str | None:
        return read_cursor(self.cursor) if self.cursor else None


def write_cursor(position: str) -> str:
    return base64.urlsafe_b64encode(f"1{position}".encode()).decode().rstrip("=")


def read_cursor(cursor: str) -> str:
    try:
        text = base64.urlsafe_b64decode(cursor + "==").decode()
    except ValueError:
        text = ""
    if not text.startswith("1") or not 1 < len(text.encode()) <= 1024:
        raise Invalid("cursor: not one that this list gave out")
    return text[1:]


def page_of(
    query: PageQuery,
    found: Iterable[T],
    position: Callable[[T], str],
    render: Callable[[T], V],
    keep: Callable[[T], bool] = lambda _: True,
) -> Page[V]:
    """One page of `found`, which starts past `query.after`. It ends early if it grows large or `keep` drops many."""
    items: list[V] = []
    size = passed_over = 0
    last = ""
    for record in found:
        wanted = keep(record)
        if (wanted and len(items) == query.limit) or size > MAX_PAGE_BYTES or passed_over == MAX_PASSED_OVER:
            return Page.model_construct(items=items, next=write_cursor(last))
        last = position(record)
        if wanted:
            items.append(view := render(record))
            size += len(exact.dumps(view.dump() if isinstance(view, Spec) else view))
        else:
            passed_over += 1
    return Page.model_construct(items=items, next=None)
