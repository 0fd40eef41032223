"""xlsx, xls, xlsb and ods, through calamine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import python_calamine as calamine

from chalicelib.model.errors import Invalid, TooLarge
from chalicelib.model.schema import listed
from chalicelib.tables import limits
from chalicelib.tables.cells import Reading, Spool, Table, loose
from chalicelib.tables.readers import layout, styles

_BATCH = 2000
_NOISE_FREE_LENGTH = 13


def read(path: Path, reading: Reading) -> Table:
    kind = str(reading.source.format)
    try:
        # Opened as a stream, or calamine would go by the name's ending.
        with (
            path.open("rb") as file,
            calamine.CalamineWorkbook.from_filelike(file) as book,
            ThreadPoolExecutor(1) as pool,
        ):
            names = _candidates(book, reading)
            looks = pool.submit(styles.read, path, kind, names[0]) if len(names) == 1 else None
            sheet = _choose([book.get_sheet_by_name(name, load_merged_cells=kind != "ods") for name in names], reading)
            found = looks.result() if looks else styles.read(path, kind, sheet.name)
    except calamine.PasswordError as error:
        raise Invalid("The workbook is protected by a password; send it without one") from error
    except BaseException as error:  # A panic in calamine is not an Exception.
        if not isinstance(error, (calamine.CalamineError, *styles.DAMAGE)) and type(error).__name__ != "PanicException":
            raise
        if isinstance(error, Invalid):
            raise
        if "Cell limit" in str(error):
            raise TooLarge(
                "The sheet spans more than the limit of 100 million cells; clear any far from the table"
            ) from error
        raise Invalid(f"The {kind} workbook is damaged or cut short ({error})") from error
    reading.source.sheet = sheet.name
    return _load(sheet, found.zeros, found.merges if kind == "ods" else sheet.merged_cell_ranges, reading)


def _candidates(book: calamine.CalamineWorkbook, reading: Reading) -> list[str]:
    names, wanted = book.sheet_names, reading.source.sheet
    if wanted is None:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        visible = [sheet for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        if not sheets:
            raise Invalid("The workbook has no sheet")
        return [sheet.name for sheet in visible or sheets]
    chosen = names[wanted - 1 : wanted] if isinstance(wanted, int) else [n for n in names if loose(n) == loose(wanted)]
    if not chosen:
        raise Invalid(f"The workbook has no sheet '{wanted}' (source.sheet); its sheets are {listed(names)}")
    return [wanted] if wanted in chosen and isinstance(wanted, str) else chosen[:1]


def _choose(sheets: list[calamine.CalamineSheet], reading: Reading) -> calamine.CalamineSheet:
    """The one sheet with a table on it, or the one that has every column that the profile asks for."""
    filled = [sheet for sheet in sheets if sheet.height] or sheets[:1]
    if len(filled) == 1:
        return filled[0]
    wanted = {loose(name) for name in reading.wanted}
    heads = [(sheet, [[_text(cell) for cell in row] for row in sheet.to_python(nrows=50)]) for sheet in filled]
    matching = [
        sheet for sheet, head in heads if wanted and any(layout.matches(row, wanted) == len(wanted) for row in head)
    ]
    tables = [sheet for sheet, head in heads if sum(sum(map(bool, row)) > 1 for row in head) > 1 or sheet.height > 30]
    chosen = matching or tables or filled
    if len(chosen) > 1:
        names = listed(sheet.name for sheet in chosen)
        raise Invalid(f"The workbook has several sheets with data: {names}. Name one in source.sheet")
    return chosen[0]


def _number(value: float) -> str:
    if value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    text = repr(value)
    # 0.1 + 0.2 is stored as 0.30000000000000004, and shown and saved to CSV as 0.3.
    if len(text) > 16 and len(rounded := f"{value:.15g}") <= _NOISE_FREE_LENGTH:
        text = rounded
    if "e" in text:
        return format(Decimal(text), "f")
    return text


def _clock(value: datetime | time) -> str:
    return value.isoformat().rstrip("0") if value.microsecond else value.isoformat()


def _duration(value: timedelta) -> str:
    minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
    return f"{'-' * (value < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


_TEXTS: dict[type, Callable[[Any], str]] = {
    str: str,
    int: str,
    float: _number,
    bool: lambda value: "true" if value else "false",
    date: date.isoformat,
    datetime: _clock,
    time: _clock,
    timedelta: _duration,
    calamine.CellError: lambda error: error.value,
    type(None): lambda _: "",
}
_SPOOLED_AS_THEY_ARE = {str, int, bool, date, type(None)}


def _text(cell: object) -> str:
    return _TEXTS[type(cell)](cell)


def _load(
    sheet: calamine.CalamineSheet, zeros: styles.Zeros, merges: Sequence[layout.Merge], reading: Reading
) -> Table:
    if sheet.start is None or sheet.end is None:
        raise Invalid(f"The sheet '{sheet.name}' is empty")
    width = sheet.end[1] + 1
    limits.check_columns(width)
    rows = _rows(sheet, zeros, width)
    head = list(islice(rows, layout.rows_needed(reading) + sheet.start[0]))
    found = layout.find([[_text(cell) for cell in row] for row in head], reading, merges)
    table = layout.table(found, width, reading, merges)
    spans = [merge for merge in merges if found.start <= merge[0][0] < merge[1][0] and merge[0][1] < width]
    body = (
        _with_merged_values(chain(head[found.start :], rows), found.start, spans)
        if spans
        else chain(head[found.start :], rows)
    )
    kinds: list[set[type]] = [set() for _ in range(width)]
    with Spool(reading) as spool:
        while batch := list(islice(body, _BATCH)):
            columns: list[Sequence[Any]] = list(zip(*batch, strict=True))
            for n, column in enumerate(columns):
                present = set(map(type, column))
                kinds[n] |= present
                if not present <= _SPOOLED_AS_THEY_ARE:
                    columns[n] = list(map(_number if present == {float} else _text, column))
            spool.add(zip(*columns, strict=True))
        spool.load_cells(width)
    for n, present in enumerate(kinds):
        table.columns[n].floats = float in present
        if {date, datetime} <= present:  # calamine gives midnight as a date.
            reading.db.execute(
                rf"UPDATE cells SET c{n} = c{n} || 'T00:00:00' WHERE regexp_full_match(c{n}, '\d{{4}}-\d\d-\d\d')"
            )
    return table


def _rows(sheet: calamine.CalamineSheet, zeros: styles.Zeros, width: int) -> Iterator[list[Any]]:
    """From A1, with the zeros that the cells' formats show."""
    for n, row in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True)):
        cells: list[Any] = row if len(row) == width else [None] * (width - len(row)) + row
        for column, pad in zeros.get(n, ()):
            if column < width and type(cells[column]) in (float, int):
                cells[column] = pad(_text(cells[column]))
        yield cells


def _with_merged_values(rows: Iterable[list[Any]], start: int, merges: list[layout.Merge]) -> Iterator[list[Any]]:
    """A cell merged down over several rows is the value of each."""
    opening: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, _) in merges:
        opening.setdefault(top, []).append((left, bottom))
    held: dict[int, tuple[Any, int]] = {}
    for n, row in zip(count(start), rows):
        if any(cell is not None for cell in row):
            for column, (value, bottom) in held.items():
                if n <= bottom:
                    row[column] = value
        held |= {left: (row[left], bottom) for left, bottom in opening.get(n, ())}
        yield row
