"""Find the header among a grid's first rows, and name the columns from it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from chalicelib.model.errors import Invalid
from chalicelib.tables.cells import Column, Reading, Table, loose

SAMPLE_ROWS = 200
_MAX_HEADER_ROWS = 6
_VALUE = re.compile(r"[-+(]?\d[\d\s.,:/T-]*[)%]?")
_YEAR = re.compile(r"(19|20)\d\d")

Row = Sequence[str]
Merge = tuple[tuple[int, int], tuple[int, int]]  # Top left and bottom right, as (row, column) from 0.


@dataclass
class Layout:
    header: list[int]  # Rows, from 0.
    start: int  # The first row of data.
    rows: list[list[str]]

    @property
    def width(self) -> int:
        """Cells of the header, or with none, of the usual row."""
        if self.header:
            return max(len(self.rows[n]) for n in self.header)
        return max((len(row) for row in self.rows[self.start :] if any(row)), default=0)


def rows_needed(reading: Reading) -> int:
    header = reading.source.header
    return SAMPLE_ROWS + max(header if isinstance(header, list) else [header or 0])


def find(sample: Sequence[Row], reading: Reading, merges: Sequence[Merge] = ()) -> Layout:
    rows = [[_tidy(cell) for cell in row] for row in sample]
    given = reading.source.header
    if given is False:
        return Layout([], 0, rows)
    if given is None or given is True:
        header = _guess(rows, merges, {loose(name) for name in reading.wanted})
    else:
        header = sorted({n - 1 for n in (given if isinstance(given, list) else [given])})
        if header[-1] >= len(rows) or not any(any(rows[n]) for n in header):
            raise Invalid(f"source.header names row {header[-1] + 1}, which is empty or past the end of the table")
    return Layout(header, header[-1] + 1, rows)


def table(layout: Layout, width: int, reading: Reading, merges: Sequence[Merge] = ()) -> Table:
    """Name the columns, and note the header's rows in the source facts."""
    numbers = [n + 1 for n in layout.header]
    reading.source.header = numbers[0] if len(numbers) == 1 else numbers or False
    written = [(layout.rows[n] + [""] * width)[:width] for n in layout.header]
    levels = [list(row) for row in written]
    for (top, left), (bottom, right) in merges:
        for level, n in zip(levels, layout.header, strict=True):
            if top <= n <= bottom and left < min(width, len(layout.rows[top])):
                level[left : right + 1] = [layout.rows[top][left]] * (min(right + 1, width) - left)
    if not merges:  # A merged cell saved as text is its label followed by blanks.
        for level, below in zip(levels, written[1:], strict=False):
            for n in range(1, width):
                level[n] = level[n] or (level[n - 1] if below[n] and below[n - 1] else "")
    parts = [list(dict.fromkeys(filter(None, (level[n] for level in levels)))) for n in range(width)]
    columns = [Column(" ".join(labels), tuple(labels[1:][-1:])) for labels in parts]
    return Table(columns, first_row=layout.start + 1, grid=True, header=written)


def matches(row: Row, wanted: set[str]) -> int:
    return len(wanted.intersection(map(loose, row)))


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFC", " ".join(cell.replace("\ufeff", "").replace("\0", "").split()))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _holds_values(row: Row) -> bool:
    return any(_VALUE.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in row)


def _guess(rows: list[list[str]], merges: Sequence[Merge], wanted: set[str]) -> list[int]:
    used = [n for n, row in enumerate(rows) if any(row)]
    if not used:
        raise Invalid(
            "The table is empty" + (f" in its first {len(rows)} rows; set source.header" * (len(rows) >= SAMPLE_ROWS))
        )
    top = _first_after_titles(rows, used)
    header = _with_lower_levels(rows, top, merges)
    if wanted:  # The profile's own names are better evidence than any shape.
        best = max(used, key=lambda n: matches(rows[n], wanted))
        if best not in header and matches(rows[best], wanted) > max(matches(rows[n], wanted) for n in header):
            enough = best < top or matches(rows[best], wanted) * 2 > len(wanted)
            return [best] if enough else header
    return header


def _first_after_titles(rows: list[list[str]], used: list[int]) -> int:
    lengths = Counter(len(rows[n]) for n in used)
    usual = max(lengths, key=lambda length: (lengths[length], -length if length > 1 else -len(rows[0]) - 1e9))
    # A row with cells to spare is a fault, and must not make a whole header look like half of one.
    full = max(_filled(rows[n]) for n in used if len(rows[n]) <= max(usual, len(rows[used[0]])) or usual == 1)
    left = min(next(c for c, cell in enumerate(rows[n]) if cell) for n in used)
    top = next((n for n in used if not _is_title(rows, n, full, left)), used[0])
    # Skipping must not make a record the header: if what is left starts with values, the row above was the header.
    above = rows[top - 1] if top else []
    if _holds_values(rows[top]) and _filled(above) and not _holds_values(above) and not above[0].startswith("#"):
        years = sum(bool(_VALUE.fullmatch(cell)) for cell in rows[top]) * 2 > _filled(rows[top]) > 3
        return top if years and _filled(above) == 1 else top - 1
    return top


def _is_title(rows: list[list[str]], n: int, full: int, left: int) -> bool:
    row, filled = rows[n], _filled(rows[n])
    first = next(cell for cell in row if cell)
    below = rows[n + 1] if n + 1 < len(rows) else row
    if first.startswith(("# ", "```")) and any(_filled(later) >= filled for later in rows[n + 1 :]):
        return filled < full or (full > 1 and not _holds_values(below)) or not any(below)
    if filled >= full:
        return first.endswith(":") and _holds_values(row) and not any(below)
    if filled == 1:
        return full > 2 or first == row[min(left, len(row) - 1)] or not any(below)
    if first.endswith(":") or (not any(below) and (_holds_values(row) or filled * 2 <= full)):
        return True
    # Group names stand over a complete row of distinct words, which stands over values.
    words = _filled(below) == full == len(set(below) - {""}) and not _holds_values(below)
    over_values = any(map(_holds_values, rows[n + 2 : n + 5]))
    return (filled * 2 <= full and (_holds_values(row) or not row[-1] or len(row) < full)) or (
        words and over_values and bool(row[left])
    )


def _with_lower_levels(rows: list[list[str]], top: int, merges: Sequence[Merge]) -> list[int]:
    """Merged cells tie rows into one header: those that span rows, and labels over columns that the next row names."""
    first = last = top
    for _ in range(_MAX_HEADER_ROWS):
        for (upper, left), (lower, right) in merges:
            if upper > last or lower < first or lower - upper >= _MAX_HEADER_ROWS:
                continue
            first, last = min(first, upper), max(last, min(lower, len(rows) - 1))
            below = rows[lower + 1] if lower + 1 < len(rows) else []
            if _filled(below[left : right + 1]) > 1 and not _holds_values(below):
                last = max(last, lower + 1)
        # Repeated labels (Min, Max, Min, Max) are told apart by the groups merged above them.
        labels = [cell for cell in rows[last] if cell]
        if first == last and len(set(labels)) < len(labels):
            first -= sum(lower == first - 1 and right > left for (_, left), (lower, right) in merges) > 1
    return list(range(first, last + 1))
