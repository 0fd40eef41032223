"""Take out of `cells` what is layout and not data: padding, blank rows, repeated headers and a closing total."""

import re
from collections.abc import Mapping

from chalicelib.model.schema import FieldType
from chalicelib.tables import casting, limits, sql
from chalicelib.tables.cells import Reading, Table

_SPACES = " \t\r\n\v\f\0\u00a0\u1680\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
_SPACE = "[" + "".join(f"\\x{{{ord(space):x}}}" for space in _SPACES) + "]"
_ACCENT = r"[\x{300}-\x{36f}\x{1160}-\x{11ff}\x{3099}\x{309a}]"  # Written apart from its letter, as macOS does.
_UNTIDY = f"^{_SPACE}|{_SPACE}$|^$|{_ACCENT}"
_TOTAL = re.compile(r"((grand )?totals?|sum|итого|всего|合计|总计|gesamt|summe)\s*[:：]?", re.I)


def trimmed(text: str) -> str:
    return f"nullif(trim({text}, {sql.quote(_SPACES)}), '')"


def drop_layout(table: Table, reading: Reading) -> int:
    """Returns how many rows of totals it left out, which count as filtered."""
    db, source = reading.db, reading.source
    first, last = source.first_row or 1, source.last_row or 2**62
    if source.first_row or source.last_row:
        db.execute(f"DELETE FROM cells WHERE rowid + {table.first_row} NOT BETWEEN {first} AND {last}")
        db.execute(f"DELETE FROM faults WHERE row NOT BETWEEN {first} AND {last}")
    if not table.grid:
        return 0
    empty = [
        f"(c{n} IS NULL OR {sql.matches(f'c{n}', _SPACE + '*' + '|```' * (not n))})" for n in range(len(table.columns))
    ]
    kinds = [empty]
    for level in table.header:
        labels = {n: r"\s+".join(map(_escaped, label.split())) for n, label in enumerate(level) if label}
        if len(labels) > 1:
            kinds.append([sql.matches(f"c{n}", rf"\x{{feff}}?\s*{label}\s*") for n, label in labels.items()])
    for tests in kinds:
        # One column rules out nearly every row, and is far cheaper to ask than all of them.
        if sql.row(db, f"SELECT 1 FROM cells WHERE {tests[0]} LIMIT 1"):
            faulty = f"rowid + {table.first_row} IN (SELECT row FROM faults)"
            db.execute(f"DELETE FROM cells WHERE {' AND '.join(tests)} AND NOT {faulty}")
    return 0 if source.last_row else _drop_total(db)


def _escaped(word: str) -> str:
    return "".join(letter if letter.isalnum() else f"\\x{{{ord(letter):x}}}" for letter in word)


def _drop_total(db: sql.Connection) -> int:
    """A last row is a total only if it says so and its figures are the sums of their columns."""
    rowid, *cells = sql.row(db, "SELECT rowid, * FROM cells WHERE rowid = (SELECT max(rowid) FROM cells)") or [None]
    filled = [(n, cell.strip()) for n, cell in enumerate(cells) if cell and cell.strip()]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0][1]):
        return 0
    if any(re.search(r"[^\W\d]", cell) for _, cell in filled[1:]):
        return 0
    for n, _ in filled[1:]:
        for groups, point in ((",", "."), (".", ",")):
            amount = f"TRY_CAST(translate(c{n}, '{point}{groups} \u00a0', '.') AS DOUBLE)"
            above, total, count = sql.row(
                db,
                f"SELECT sum({amount}) FILTER (rowid < {rowid}), sum({amount}) FILTER (rowid = {rowid}), count(*) FROM cells",
            )
            if above and total and count > 2 and abs(above - total) <= abs(total) * 1e-6:
                db.execute(f"DELETE FROM cells WHERE rowid = {rowid}")
                return 1
    return 0


def tidy(table: Table, reading: Reading, expected: Mapping[int, FieldType]) -> set[tuple[str, str]]:
    """Trim the columns in use. Returns those whose every cell is already in the spelling of its expected type.

    Most columns need no tidying. Finding that out once is cheaper than trimming every cell at every use.
    """
    db = reading.db
    typed = {n: kind for n, kind in expected.items() if kind not in ("string", "object", "array")}
    fitting = casting.all_hold(
        db,
        [f"{casting.is_stored(kind, f'c{n}')}" for n, kind in typed.items()]
        + [f"strlen(c{n}) <= {limits.CELL_CHARACTERS}" for n in expected],
    )
    stored = {n for n, fits in zip(typed, fitting, strict=False) if fits}
    for n, short in zip(expected, fitting[len(typed) :], strict=True):
        if not short and (
            long := sql.row(db, f"SELECT rowid FROM cells WHERE length(c{n}) > {limits.CELL_CHARACTERS}")
        ):
            raise limits.long_cell(f"Row {long[0] + table.first_row}")
    rest = [] if table.schema else [n for n in expected if n not in stored]
    for n, is_tidy in zip(
        rest, casting.all_hold(db, [f"NOT regexp_matches(c{n}, '{_UNTIDY}')" for n in rest]), strict=True
    ):
        if not is_tidy:
            composed = f"CASE WHEN regexp_matches(c{n}, '{_ACCENT}') THEN nfc_normalize(c{n}) ELSE c{n} END"
            untidy = f"regexp_matches(c{n}, '{_UNTIDY}')"
            db.execute(f"UPDATE cells SET c{n} = {trimmed(composed)} WHERE {untidy}")
    return {(f"c{n}", expected[n]) for n in stored}
