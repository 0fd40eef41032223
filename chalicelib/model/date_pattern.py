"""Dates written by Java's pattern letters. Babel speaks most of them; this module settles where the two differ."""

import re
from datetime import datetime
from functools import lru_cache

from chalicelib.model.errors import Invalid

# Each letter that is understood, and the most times that it may be repeated.
_LETTERS = {
    **dict.fromkeys("aWF", 1),
    **dict.fromkeys("dHhKkmswV", 2),
    "D": 3,
    **dict.fromkeys("GzZ", 3),
    **dict.fromkeys("MLQqEeXxZ", 5),
    **dict.fromkeys("yuYS", 9),
}
_TOKEN = re.compile(r"'(?:[^']|'')*+'|([A-Za-z])\1*|.", re.DOTALL)


def write(moment: datetime, pattern: str) -> str:
    return "".join(_field(moment, text) if is_field else text for text, is_field in read(pattern))


@lru_cache(maxsize=512)
def read(pattern: str) -> list[tuple[str, bool]]:
    """Its fields and the text between them, each with whether it is a field."""
    if not pattern.strip() or len(pattern) > 200:
        raise Invalid("a date pattern has 1 to 200 characters, as in {date:yyyy-MM-dd}")
    tokens = []
    for match in _TOKEN.finditer(pattern):
        text, letter = match[0], match[1]
        if text == "'":
            raise Invalid(f"the date pattern '{pattern}' has a quote that is never closed")
        if text == "%" and pattern[match.end() :][:1].isalpha():
            raise Invalid(f"the date pattern '{pattern}' must be in Java's letters, such as yyyy-MM-dd, with no %")
        if letter and len(text) > _LETTERS.get(letter, 0):
            raise Invalid(
                f"the date pattern '{pattern}' has the unknown field '{text}'; "
                "use Java's letters, such as yyyy-MM-dd, and put other letters in single quotes"
            )
        if text[0] == "'":
            text = text[1:-1].replace("''", "'") or "'"
        tokens.append((text, bool(letter)))
    return tokens


def _field(moment: datetime, field: str) -> str:
    letter, width = field[0], len(field)
    if letter == "S":  # Java cuts the fraction, and Babel rounds it.
        return f"{moment.microsecond:06}000"[:width]
    if letter == "V":
        return str(moment.tzinfo)
    if letter == "z":
        return moment.tzname() or ""
    if letter in "Yw" or field in ("e", "ee"):  # Weeks are ISO 8601's, not those of Babel's English.
        number = moment.isocalendar()["Ywe".index(letter)]
        return f"{number % 100 if field == 'YY' else number:0{width}}"

    from babel.dates import DateTimeFormat

    return DateTimeFormat(moment, "en")[field.replace("u", "y")]
