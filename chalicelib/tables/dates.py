"""Dates and times as people write them, turned into ISO 8601."""

import re

from chalicelib.model.errors import Invalid
from chalicelib.model.profile import ProfileField
from chalicelib.tables import sql

DATE = r"(?:[1-9][0-9]{3}|0[0-9]{2}[1-9]|0[0-9][1-9]0|0[1-9]00)-[0-9]{2}-[0-9]{2}"
TIME = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{0,8}[1-9])?"
DATETIME = rf"{DATE}T{TIME}(?:Z|[+-](?:(?:0[1-9]|1[0-9]):[0-5][0-9]|00:[1-5][0-9]))?"

# English and Russian, by how each name starts.
_MONTHS = (
    *("jan(?:uary)?|янв[а-я]*", "feb(?:ruary)?|фев[а-я]*", "mar(?:ch)?|мар[а-я]*", "apr(?:il)?|апр[а-я]*"),
    *("may|ма[йя]", "june?|июн[а-я]*", "july?|июл[а-я]*", "aug(?:ust)?|авг[а-я]*"),
    *("sep(?:t|tember)?|сен[а-я]*", "oct(?:ober)?|окт[а-я]*", "nov(?:ember)?|ноя[а-я]*", "dec(?:ember)?|дек[а-я]*"),
)
_TWO_WAYS = r"^([0-9]{1,2})[-/. ]+([0-9]{1,2})[-/. ]+([0-9]{4})\b"
_CLOCK = r"^([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)? ?(?:([ap])\.?m\.?)? ?(?:(z|utc|gmt)|([+-][0-9]{2}):?([0-9]{2})?)?$"
_LETTERS = {
    "yyyy": "%Y",
    "uuuu": "%Y",
    "YYYY": "%Y",
    "y": "%Y",
    "yy": "%y",
    "uu": "%y",
    "YY": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "DD": "%d",
    "DDD": "%j",
    "EEEE": "%A",
    "EEE": "%a",
    "E": "%a",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "a": "%p",
    "mm": "%M",
    "m": "%M",
    "ss": "%S",
    "s": "%S",
    "SSS": "%g",
    "SSSSSS": "%f",
    "T": "T",
    **dict.fromkeys(("X", "XX", "XXX", "x", "xx", "xxx", "Z"), "%z"),
}


def is_stored(kind: str, text: str) -> str:
    if kind == "time":
        return sql.matches(text, TIME)
    day = text if kind == "date" else f"{text}[:10]"
    return f"({sql.matches(text, DATE if kind == 'date' else DATETIME)} AND ({text} IS NULL OR TRY_CAST({day} AS DATE) IS NOT NULL))"


def has_format(spec: ProfileField) -> bool:
    return spec.format not in (None, "", "default", "any")


def value(db: sql.Connection, spec: ProfileField, text: str) -> str:
    """SQL for the stored spelling, or NULL where the text is not such a value."""
    kind = spec.type
    if has_format(spec):
        # A sheet's true dates arrive as ISO, whatever the format says of its text.
        iso = _assemble(
            kind, text if kind == "time" else f"CASE WHEN regexp_matches({text}, '^{DATE}') THEN lower({text}) END"
        )
        parsed = f"coalesce({_by_format(db, spec, text)}, {iso})"
        return sql.let(parsed, lambda v: f"CASE WHEN {is_stored(kind, v)} THEN {v} END")
    ordered = f"lower({text})" if kind == "time" else _year_first(db, spec, text)
    checked = sql.let(_assemble(kind, ordered), lambda v: f"CASE WHEN {is_stored(kind, v)} THEN {v} END")
    return f"CASE WHEN {is_stored(kind, text)} THEN {text} WHEN {text} IS NOT NULL THEN {checked} END"


def _by_format(db: sql.Connection, spec: ProfileField, text: str) -> str:
    pattern = str(spec.format).removeprefix("fmt:")
    if "%" not in pattern:
        pattern = re.sub(r"'([^']*)'|([A-Za-z])\2*", lambda found: _directive(found, spec), pattern)
    if spec.type != "time" and "%M" in pattern and not re.search("%[HI]", pattern):
        raise Invalid(f"Field '{spec.name}': in the format '{spec.format}', mm means minutes; the month is MM")
    try:
        db.execute(f"SELECT try_strptime('', {sql.literal(pattern)})")
    except sql.Error as error:
        raise Invalid(f"Field '{spec.name}': '{spec.format}' is not a date format, such as dd.MM.yyyy") from error
    moment = f"try_strptime({text}, {sql.literal(pattern)})::TIMESTAMP"
    clock = "%H:%M:%S.%f"
    shape = {"date": "%Y-%m-%d", "time": clock, "datetime": f"%Y-%m-%dT{clock}"}[spec.type]
    written = f"strftime({moment}, '{shape}')"
    if spec.type != "date":
        written = f"rtrim(rtrim({written}, '0'), '.')" + " || 'Z'" * ("%z" in pattern and spec.type == "datetime")
    # yyyy would read 24 as the year 24, and strptime takes words such as "epoch".
    return f"CASE WHEN year({moment}) >= 100 AND regexp_matches({text}, '[0-9]') THEN {written} END"


def _directive(found: re.Match[str], spec: ProfileField) -> str:
    if found[1] is not None:
        return found[1] or "'"
    if found[0] not in _LETTERS:
        raise Invalid(
            f"Field '{spec.name}': the format '{spec.format}' has '{found[0]}'; write it like dd.MM.yyyy HH:mm:ss"
        )
    return _LETTERS[found[0]]


def _year_first(db: sql.Connection, spec: ProfileField, text: str) -> str:
    """The text with its date as year-month-day. Only the spellings that the column has are tried."""
    first, second = (f"TRY_CAST(regexp_extract(t, '{_TWO_WAYS}', {n}) AS INTEGER)" for n in (1, 2))
    day_first, month_first, doubtful, dotted, words = sql.row(
        db,
        f"""SELECT bool_or(a > 12 AND a < 32 AND b <= 12), bool_or(b > 12 AND b < 32 AND a <= 12),
            min(t) FILTER (a <= 12 AND b <= 12 AND a <> b), bool_and(regexp_matches(t, '^[0-9]+\\.')) FILTER (a IS NOT NULL),
            bool_or(regexp_matches(t, '\\pL{{3}}'))
        FROM (SELECT t, {first} AS a, {second} AS b FROM (SELECT DISTINCT {text} AS t FROM cells WHERE NOT starts_with({text}[5:], '-') OR {text}[2] = '-'))""",
    )
    # No country writes the month first with dots.
    if doubtful and bool(day_first) == bool(month_first) and (day_first or not dotted):
        raise Invalid(
            f"Field '{spec.name}': '{doubtful}' could have the day or the month first, and the column does not settle it. "
            "Set the field's format, such as dd/MM/yyyy or MM/dd/yyyy"
        )
    text = f"lower({text})"
    if words:
        text = rf"regexp_replace({text}, '^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ', '')"
        for number, names in enumerate(_MONTHS, 1):
            text = rf"regexp_replace({text}, '(^|[-/. 0-9])(?:{names})\.?([-/, 0-9])', '\1<{number}>\2')"
        day, month, year = "([0-9]{1,2})(?:st|nd|rd|th)?", "<([0-9]+)>", "([0-9]{4})"
        text = rf"regexp_replace({text}, '^{day}[-/. ]*{month}[-/, ]*{year}', '\3-\2-\1')"
        text = rf"regexp_replace({text}, '^{month}[-/ ]*{day}[-/, ]+{year}', '\3-\1-\2')"
        text = rf"regexp_replace({text}, '^{year}[-/ ]*{month}[-/ ]*{day}', '\1-\2-\3')"
    order = r"\3-\1-\2" if month_first and not day_first else r"\3-\2-\1"
    text = f"regexp_replace({text}, '{_TWO_WAYS}', '{order}')"
    return rf"regexp_replace({text}, '^([12][0-9]{{3}})([0-9]{{2}})([0-9]{{2}})\b', '\1-\2-\3')"


def _assemble(kind: str, text: str) -> str:
    if kind == "time":
        return _clock(f"lower({text})")
    pattern = r"^([0-9]{4})[-/.年] ?([0-9]{1,2})[-/.月] ?([0-9]{1,2})(?:日| ?г\.?| года|\.)?(?:(?:t|,? +)(.+))?$"

    def join(parts: str) -> str:
        day = f"{parts}['y'] || '-' || lpad({parts}['m'], 2, '0') || '-' || lpad({parts}['d'], 2, '0')"
        clock = _clock(f"{parts}['rest']")
        if kind == "date":  # A time of day would be lost, so only midnight may be dropped.
            return f"CASE WHEN {parts}['rest'] = '' THEN {day} WHEN regexp_matches({clock}, '^00:00:00([^.]|$)') THEN {day} END"
        return f"{day} || 'T' || CASE WHEN {parts}['rest'] = '' THEN '00:00:00' ELSE {clock} END"

    return sql.let(f"regexp_extract({text}, '{pattern}', ['y', 'm', 'd', 'rest'])", join)


def _clock(text: str) -> str:
    def join(parts: str) -> str:
        hour, minute, second, fraction, half, utc, hours, minutes = (f"{parts}['{key}']" for key in "abcdefgh")
        number = f"TRY_CAST({hour} AS INTEGER)"
        hour = f"CASE WHEN {half} = '' THEN {number} WHEN {number} <= 12 THEN {number} % 12 + 12 * ({half} = 'p')::INTEGER END"
        offset = f"regexp_replace({hours} || ':' || lpad({minutes}, 2, '0'), '.00:00', 'Z')"
        return (
            f"lpad(({hour})::VARCHAR, 2, '0') || ':' || {minute} || ':' || lpad({second}, 2, '0') "
            f"|| rtrim('.' || rtrim({fraction}, '0'), '.') "
            f"|| CASE WHEN {utc} <> '' THEN 'Z' WHEN {hours} <> '' THEN {offset} ELSE '' END"
        )

    return sql.let(f"regexp_extract({text}, '{_CLOCK}', {list('abcdefgh')})", join)
