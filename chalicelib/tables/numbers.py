"""Numbers as people write them, turned into the stored spelling without passing through a float."""

import re

from chalicelib.model.errors import Invalid
from chalicelib.model.profile import ProfileField
from chalicelib.tables import sql

INTEGER = "0|-?[1-9][0-9]*"
NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"

_ODD, _PLAIN = "０１２３４５６７８９．，－＋−–\u00a0\u202f\u2009’", "0123456789.,-+--   '"
_OTHER = {".": ",", ",": "."}
_EITHER = r"[-+]?[1-9][0-9]{0,2}%s[0-9]{3}"  # 6,718 is six thousand, or six and a bit.


class Numbers:
    """One field's numbers. Which mark is the decimal one is settled by the field's keys, or by the whole column."""

    def __init__(self, spec: ProfileField, text: str, floats: bool) -> None:
        self._spec, self._text, self._floats = spec, text, floats
        self._mark = spec.decimal_char or _OTHER.get(spec.group_char or "")
        self._counts = {".": 0, ",": 0}
        self._doubts: dict[str, tuple[int, str]] = {}

    @property
    def uses_commas(self) -> bool:
        return self._counts[","] > self._counts["."]

    def survey(self, db: sql.Connection) -> None:
        if self._mark or self._spec.group_char == "":
            return
        sure = [
            f"count_if({sql.matches('n', self._pattern(m))} AND NOT {sql.matches('n', self._pattern(_OTHER[m]))})"
            for m in ".,"
        ]
        doubts = [
            f"count_if({sql.matches('n', _EITHER % re.escape(m))}), min(n) FILTER ({sql.matches('n', _EITHER % re.escape(m))})"
            for m in ".,"
        ]
        tidy = f"CASE WHEN {sql.matches('t', '-?[0-9.,]+')} THEN t ELSE {self._tidy('t')} END"
        found = sql.row(
            db,
            f"SELECT {', '.join(sure + doubts)} FROM (SELECT {tidy} AS n FROM (SELECT {self._text} AS t FROM cells))",
        )
        self._counts = {".": found[0] or 0, ",": found[1] or 0}
        self._doubts = {
            mark: (count, example) for mark, count, example in ((".", *found[2:4]), (",", *found[4:6])) if count
        }
        if self._floats:
            self._doubts.pop(".", None)

    def value(self, commas_elsewhere: bool) -> str:
        """SQL for the stored spelling, or NULL where the text is not such a number."""
        marks = [self._mark] if self._mark else self._settle(commas_elsewhere)
        stored = INTEGER if self._spec.type == "integer" else NUMBER
        as_it_is = stored if marks[0] == "." or self._floats else INTEGER

        def parse(text: str) -> str:
            cases = (
                f"WHEN {sql.matches(text, self._pattern(mark))} THEN {self._pointed(text, mark)}" for mark in marks
            )
            return f"CASE {' '.join(cases)} END"

        slow = sql.let(sql.let(self._tidy(self._text), parse), _spelled_out)
        if self._spec.type == "integer":
            slow = sql.let(
                slow,
                lambda n: (
                    f"CASE WHEN NOT regexp_matches({n}, '\\.0*[1-9]') THEN regexp_replace(split_part({n}, '.', 1), '^-0$', '0') END"
                ),
            )
        elif "," in marks[:1] and self._spec.group_char != ",":  # The usual case needs none of the above.
            slow = f"CASE WHEN {sql.matches(self._text, NUMBER.replace(chr(92) + '.', ','))} THEN replace({self._text}, ',', '.') ELSE {slow} END"
        return f"CASE WHEN {sql.matches(self._text, as_it_is)} THEN {self._text} WHEN {self._text} IS NOT NULL THEN {slow} END"

    def _settle(self, commas_elsewhere: bool) -> list[str]:
        """Both marks are tried, since a value such as 0,5 settles itself. The first decides the doubtful values."""
        first = "," if self.uses_commas else "."
        proof, against = self._counts[first], self._counts[_OTHER[first]]
        for mark, (count, example) in self._doubts.items():
            if mark == first:
                settled = not against and (proof or (self._spec.type == "number" and not commas_elsewhere))
            else:  # One slip of the hand must not multiply a whole column by 1,000.
                settled = not against and proof * 20 >= count
            if not settled:
                raise Invalid(
                    f"Field '{self._spec.name}': '{example}' could be a whole number with grouped digits or a decimal "
                    f'fraction. Set the field\'s decimalChar ("." or ",") or its groupChar'
                )
        return [first, _OTHER[first]]

    def _tidy(self, text: str) -> str:
        """Plain digits and marks, with the sign in front."""
        text = f"translate({text}, {sql.quote(_ODD)}, {sql.quote(_PLAIN)})"
        if self._spec.bare_number is False:
            text = rf"regexp_replace({text}, '^([-+(]?)[^-+(0-9]*?([-+(]?)([.,]?[0-9](?:.*[0-9])?)[^-)0-9]*([-)]?)[^0-9]*$', '\1\2\3\4')"
        return rf"regexp_replace({text}, '^(?:\( ?(.*?) ?\)|(.*[0-9]) ?-|- (.*))$', '-\1\2\3')"

    def _groups(self, mark: str) -> list[str]:
        given = self._spec.group_char
        if given is None:
            return [" ", "'", *_OTHER.get(mark, "")]
        return list(given.translate(str.maketrans(_ODD, _PLAIN)))

    def _pattern(self, mark: str) -> str:
        groups = [f"\\x{{{ord(group):x}}}" for group in self._groups(mark)]
        wholes = [
            "[0-9]+",
            *(
                f"[1-9][0-9]{{0,2}}(?:{g}[0-9]{{3}})+|[1-9][0-9]?(?:{g}[0-9]{{2}})+{g}[0-9]{{3}}"
                for g in groups
                if g != r"\x{2e}"
            ),
        ]
        wholes += [r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+"] * (r"\x{2e}" in groups)
        point = f"\\x{{{ord(mark):x}}}"
        return f"[-+]?(?:(?:{'|'.join(wholes)})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?0*[0-9]{{1,3}})?"

    def _pointed(self, text: str, mark: str) -> str:
        return f"translate({text}, {sql.quote(mark + 'E' + '+' + ''.join(self._groups(mark)))}, '.e')"


def _spelled_out(number: str) -> str:
    """`-012.5e3` as `-12500`: the point is moved, and needless zeros are dropped from the front."""
    mantissa = f"ltrim(split_part({number}, 'e', 1), '-')"
    digits = f"replace({mantissa}, '.', '')"
    point = f"(strpos({mantissa} || '.', '.') - 1 + split_part({number}, 'e', 2)::INTEGER)"
    moved = (
        f"CASE WHEN NOT contains({number}, 'e') THEN {mantissa} WHEN {point} <= 0 THEN '.' || repeat('0', -{point}) || {digits} "
        f"ELSE rpad({digits}, {point}::INTEGER, '0') || '.' || substr({digits}, {point} + 1) END"
    )
    sign = f"CASE WHEN starts_with({number}, '-') THEN '-' ELSE '' END"
    return rf"{sign} || regexp_replace('0' || rtrim({moved}, '.'), '^0+([0-9])', '\1')"
