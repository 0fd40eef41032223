"""Seeded inputs for the conversion benchmark: one table of ten columns, in each format."""

import csv
import json
import random
from datetime import date, timedelta
from pathlib import Path
from xml.sax.saxutils import escape

import xlsxwriter

TYPES = {
    "id": "integer",
    "code": "string",
    "name": "string",
    "city": "string",
    "price": "number",
    "quantity": "integer",
    "since": "date",
    "active": "boolean",
    "rate": "number",
    "note": "string",
}
PATTERN = r"\d{8}"
RULES = {"id": {"required": True}, "code": {"required": True, "pattern": PATTERN}, "price": {"minimum": 0}}
PROFILE = {
    "fields": [{"name": name, "type": type, "constraints": RULES.get(name, {})} for name, type in TYPES.items()],
    "primaryKey": ["id"],
    "maxRejects": 10,
}

WORDS = ("valve", "pipe", "steel", "труба", "насос", "кабель", "medium", "белый", "adapter", "ring", "сталь", "bolt")
CITIES = ("Москва", "Berlin", "Казань", "Lisbon", "Новосибирск", "Oslo", "Washington, D.C.")


def rows(count):
    pick = random.Random(count)
    for number in range(1, count + 1):
        yield [
            number,
            f"{pick.randrange(10**8):08}",
            " ".join(pick.choices(WORDS, k=3)),
            pick.choice(CITIES),
            f"{pick.randrange(10**7) / 100:.2f}",
            pick.randrange(5000) if number % 17 else None,
            date(2000, 1, 1) + timedelta(days=pick.randrange(9000)),
            pick.random() < 0.8,
            f"{pick.random() * 100:.4f}",
            " ".join(pick.choices(WORDS, k=pick.randrange(6))) or None,
        ]


def text(value):
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def write_csv(path, count, encoding="utf-8", title=False, bad_row=None):
    with path.open("w", encoding=encoding, newline="") as file:
        if title:
            file.write("Price list\n\n")
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(TYPES)
        for row in rows(count):
            if bad_row and row[0] == count // 2:
                if bad_row == "quote":
                    file.write(f'{row[0]},{row[1]},"Smith" & sons,Oslo,1.00,1,2020-01-01,true,1.0,\n')
                    continue
                row = [*row, "one", "too many"] if bad_row == "wide" else [*row[:4], "n/a", *row[5:]]
            writer.writerow(map(text, row))


def write_json(path, count):
    def member(name, value):
        return f'"{name}": ' + (
            value if TYPES[name] == "number" else json.dumps(value, ensure_ascii=False, default=str)
        )

    records = ("{" + ", ".join(map(member, TYPES, row)) + "}" for row in rows(count))
    path.write_text("[\n" + ",\n".join(records) + "\n]\n", "utf-8")


def write_xml(path, count):
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n<items>\n')
        for row in rows(count):
            cells = (f"<{name}>{escape(text(value))}</{name}>" for name, value in zip(TYPES, row, strict=True))
            file.write(f"<item>{''.join(cells)}</item>\n")
        file.write("</items>\n")


def write_xlsx(path, count):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, TYPES)
        for row in rows(count):
            sheet.write_row(row[0], 0, [*row[:4], float(row[4]), *row[5:8], float(row[8]), row[9]])


def write_repeated(path, source, times):
    """The rows of `source` again and again under new keys, which is far quicker than drawing them."""
    header, *lines = source.read_bytes().splitlines(keepends=True)
    with path.open("wb") as file:
        file.write(header)
        for turn in range(times):
            file.writelines(
                b"%d%s" % (turn * len(lines) + n, line[line.index(b",") :]) for n, line in enumerate(lines, 1)
            )


def make(folder: Path, name: str) -> Path:
    """The named input, written on first use."""
    million = 1_000_000
    makers = {
        "100.csv": lambda path: write_csv(path, 100),
        "1m.csv": lambda path: write_csv(path, million),
        "1m-cp1251.csv": lambda path: write_csv(path, million, encoding="cp1251"),
        "1m-title.csv": lambda path: write_csv(path, million, title=True),
        "1m-bad-value.csv": lambda path: write_csv(path, million, bad_row="value"),
        "1m-wide-row.csv": lambda path: write_csv(path, million, bad_row="wide"),
        "1m-stray-quote.csv": lambda path: write_csv(path, million, bad_row="quote"),
        "10m.csv": lambda path: write_repeated(path, make(folder, "1m.csv"), 10),
        "100k.xlsx": lambda path: write_xlsx(path, 100_000),
        "300k.json": lambda path: write_json(path, 300_000),
        "300k.xml": lambda path: write_xml(path, 300_000),
    }
    path = folder / name
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = folder / f"unfinished-{name}"
        makers[name](unfinished)
        unfinished.rename(path)
    return path
