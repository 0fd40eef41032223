"""xlsx, xls, xlsb and ods, through calamine."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import msgspec
import python_calamine as calamine

from chalicelib.model.errors import AlmanacError, Invalid, TooLarge
from chalicelib.model.schema import listed
from chalicelib.tables import limits
from chalicelib.tables.cells import Reading, Table, loose
from chalicelib.tables.readers import headers, layout, styles
from chalicelib.tables.spool import Spool

_BATCH = 2000
_NOISE_FREE_LENGTH = 13
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789.", b"0" * 10)


def read(path: Path, reading: Reading) -> Table:
    kind = str(reading.source.format)
    is_binary = kind in ("xls", "xlsb")
    # Opened as a stream, or calamine would go by the name's ending.
    with (
        _explained(kind),
        path.open("rb") as file,
        calamine.CalamineWorkbook.from_filelike(file) as book,
        ThreadPoolExecutor(1) as pool,
    ):
        names = _candidates(book, reading)
        looking = pool.submit(styles.read, path, kind, names[0]) if len(names) == 1 else None
        sheet = _choose([book.get_sheet_by_name(name, load_merged_cells=is_binary) for name in names], reading)
        looks = looking.result() if looking else styles.read(path, kind, sheet.name)
    reading.source.sheet = sheet.name
    table = _load(sheet, looks.zeros, sheet.merged_cell_ranges if is_binary else looks.merges, reading)
    last = reading.source.last_row or 2**31
    for row, column in looks.uncalculated:
        if table.first_row <= row + 1 <= last and column < len(table.columns):
            cause = f"has a formula with no saved result in row {row + 1}. Open and save the file in a spreadsheet"
            table.columns[column].unreadable = table.columns[column].unreadable or cause
    return table


@contextmanager
def _explained(kind: str) -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError as error:
        raise Invalid("The workbook is protected by a password; send it without one") from error
    except AlmanacError:
        raise
    except BaseException as error:  # A panic in calamine is not an Exception.
        if not isinstance(error, (calamine.CalamineError, *styles.DAMAGE)) and type(error).__name__ != "PanicException":
            raise
        if "Cell limit" in str(error):
            advice = "clear any far from the table"
            raise TooLarge(f"The sheet spans more than the limit of 100 million cells; {advice}") from error
        raise Invalid(f"The {kind} workbook is damaged or cut short ({error})") from error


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
        sheet for sheet, head in heads if wanted and any(headers.matches(row, wanted) == len(wanted) for row in head)
    ]
    tables = [sheet for sheet, head in heads if sheet.height > 30 or not _is_prose(head)]
    chosen = matching or tables or filled
    if len(chosen) > 1:
        names = listed(sheet.name for sheet in chosen)
        raise Invalid(f"The workbook has several sheets with data: {names}. Name one in source.sheet")
    return chosen[0]


def _is_prose(rows: list[list[str]]) -> bool:
    """A cover or a page of notes: lone lines of several words, and at most one row of more cells."""
    filled = [cells for row in rows if (cells := list(filter(None, row)))]
    words = sum(" " not in cells[0] and len(cells[0]) < 20 for cells in filled)
    return sum(len(cells) > 1 for cells in filled) < 2 and (words < 3 or words * 2 < len(filled))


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


def _numbers(column: Sequence[float | None]) -> list[str | None]:
    """`_number` of each. Short ones need only their `.0` taken off, which is done to the whole column at once."""
    written = msgspec.json.encode(column)[1:-1] + b","
    if b"e" in written or b"-0.0," in written or b"0" * 16 in written.translate(_DIGITS_AS_ZEROS):
        return [None if value is None else _number(value) for value in column]
    quoted = written.replace(b".0,", b",")[:-1].replace(b",", b'","')
    return msgspec.json.decode((b'["%b"]' % quoted).replace(b'"null"', b"null"), type=list[str | None])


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
    sheet: calamine.CalamineSheet, zeros: styles.Zeros, merges: Sequence[headers.Merge], reading: Reading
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
    body: Iterator[list[Any]] = chain(head[found.start :], rows)
    if spans:
        body = _with_merged_values(body, found.start, spans)
    kinds: list[set[type]] = [set() for _ in range(width)]
    with Spool(reading, width) as spool:
        while batch := list(islice(body, _BATCH)):
            columns: list[Sequence[Any]] = list(zip(*batch, strict=True))
            for n, column in enumerate(columns):
                present = set(map(type, column))
                kinds[n] |= present
                if not present <= _SPOOLED_AS_THEY_ARE:
                    columns[n] = _numbers(column) if present <= {float, type(None)} else list(map(_text, column))
            spool.add(zip(*columns, strict=True))
    for n, present in enumerate(kinds):
        table.columns[n].floats = float in present
        if {date, datetime} <= present:  # calamine gives midnight as a date.
            reading.db.execute(
                rf"UPDATE cells SET c{n} = c{n} || 'T00:00:00' WHERE regexp_full_match(c{n}, '\d{{4}}-\d\d-\d\d')"
            )
    return table


def _rows(sheet: calamine.CalamineSheet, zeros: styles.Zeros, width: int) -> Iterator[list[Any]]:
    """From A1, with the zeros that the cells' formats show."""
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True, empty_as_none=True)

    def padded(n: int, row: list[Any]) -> list[Any]:
        cells = [None] * (width - len(row)) + row
        for column, pad in zeros.get(n, ()):
            if column < width and type(cells[column]) in (float, int):
                cells[column] = pad(_text(cells[column]))
        return cells

    return map(padded, count(), rows) if zeros or sheet.start != (0, 0) else rows


def _with_merged_values(rows: Iterable[list[Any]], start: int, merges: list[headers.Merge]) -> Iterator[list[Any]]:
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
