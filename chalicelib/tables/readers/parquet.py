"""Parquet, whose columns come with their types."""

import re
from pathlib import Path

import duckdb

from chalicelib.model.errors import Invalid
from chalicelib.model.schema import FieldType
from chalicelib.tables import limits, records, sql
from chalicelib.tables.cells import Column, Reading, Table, create_cells

_TEXT = "{}::VARCHAR"
_KINDS: list[tuple[str, FieldType, str]] = [
    (r".*\]", "array", "to_json({})::VARCHAR"),
    (r"(STRUCT|MAP)\(.*", "object", "to_json({})::VARCHAR"),
    (r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(\d+,0\)", "integer", _TEXT),
    (r"DECIMAL.*", "number", _TEXT),
    (r"FLOAT|DOUBLE", "number", "CASE WHEN NOT isnan({0}) THEN {0}::VARCHAR END"),
    (r"BOOLEAN", "boolean", _TEXT),
    (r"DATE", "date", _TEXT),
    (r"TIME", "time", _TEXT),
    (r"TIMESTAMP.*", "datetime", "replace(replace({}::VARCHAR, ' ', 'T'), '+00', 'Z')"),
    (r"BLOB", "string", "coalesce(try(decode({0})), to_base64({0}))"),
    (r".*", "string", _TEXT),
]


def read(path: Path, reading: Reading) -> Table:
    file = sql.literal(path)
    try:
        described = reading.db.execute(f"DESCRIBE FROM {records.parquet([path])}").fetchall()
        limits.check_columns(len(described))
        # Runs of one value pack into almost nothing, so the cells are counted as well as the bytes.
        (size,) = sql.row(
            reading.db, f"SELECT sum(greatest(total_uncompressed_size, num_values)) FROM parquet_metadata({file})"
        )
        limits.check_unpacked(size or 0, limits.FILE_BYTES)
        columns, texts = [], []
        for name, stored, *_ in described:
            kind, text = next((kind, text) for pattern, kind, text in _KINDS if re.fullmatch(pattern, stored, re.S))
            columns.append(Column(name, type=kind, floats=kind == "number", hidden=name.startswith("__index_level_")))
            texts.append(text.format(sql.name(name)))
        create_cells(reading, texts, records.parquet([path]))
    except (duckdb.InterruptException, duckdb.OutOfMemoryException):
        raise
    except (duckdb.Error, UnicodeError) as error:
        cause = str(error).replace(str(path.resolve()), "").partition("\n")[0][:200]
        raise Invalid(f"The Parquet file is damaged or cut short ({cause})") from error
    return Table(columns)
