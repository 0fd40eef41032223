"""XML, a record at a time. No entity is resolved, and nothing outside the file is read."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from lxml import etree

from chalicelib.model.errors import Invalid
from chalicelib.model.schema import listed
from chalicelib.tables import limits
from chalicelib.tables.cells import Column, Reading, Table, loose
from chalicelib.tables.readers import text
from chalicelib.tables.spool import Spool

Element = Any
Steps = tuple[str, ...]

_ITEM_SEPARATOR = "\x1f"  # XML cannot hold it.
_BLOCK = 64 * 1024
_SAMPLE_BLOCKS = 16
_NAMED_CELLS = ("field", "column")  # <field name="code">, as database dumps write a cell.
_SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
_SCHEMA = "{http://www.w3.org/2001/XMLSchema}"


def read(path: Path, reading: Reading) -> Table:
    try:
        sample = _sample(path)
        given = reading.source.record_path
        steps = _resolve(given, sample) if given else _guess(sample)
        reading.source.record_path = "/".join(steps)
        return _load(path, steps, reading)
    except etree.XMLSyntaxError as error:
        text.check_utf8(path)
        if "depth" in error.msg:
            raise limits.too_deep() from error
        if "XML_PARSE_HUGE" in error.msg:
            raise limits.long_cell("The file") from error
        if "ntit" in error.msg and "expecting" not in error.msg:
            raise Invalid(f"The XML file uses an entity, and entities are never resolved: {error.msg}") from error
        raise Invalid(f"The file is not valid XML, or is cut short: {error.msg}") from error


def _parser(events: Steps, tag: str | None) -> Any:
    # collect_ids=False must stay out of this list: libxml2 takes it for leave to read an external DTD.
    return etree.XMLPullParser(
        events, tag=tag, encoding="utf-8", resolve_entities=False, no_network=True, load_dtd=False,
        remove_comments=True, remove_pis=True,
    )  # fmt: skip


def _feed(parser: Any, block: bytes) -> None:
    """At an entity that it does not know, the parser stops without a word and starts afresh at the next block."""
    parser.feed(block)
    for fault in parser.feed_error_log.filter_from_fatals():
        raise etree.XMLSyntaxError(f"{fault.message}, line {fault.line}", fault.type, fault.line, fault.column)


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield file.read(_BLOCK).removeprefix(b"\xef\xbb\xbf").lstrip()
        while block := file.read(_BLOCK):
            yield block


def _sample(path: Path) -> Element:
    """The tree of the file's first megabyte."""
    parser, root = _parser(("start",), None), None
    for _, block in zip(range(_SAMPLE_BLOCKS), _blocks(path), strict=False):
        _feed(parser, block)
        for _, element in parser.read_events():
            root = element if root is None else root
    if root is None:
        raise Invalid("The file is not valid XML: it has no element")
    declarations = root.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise Invalid("The XML file declares entities, which are never resolved; save it with their text written out")
    if root.tag == "{urn:schemas-microsoft-com:office:spreadsheet}Workbook":
        raise Invalid("The file is an Excel 2003 XML spreadsheet; save it as xlsx")
    return root


@lru_cache(4096)
def _local(tag: object) -> str:
    if not isinstance(tag, str):
        raise Invalid("The XML file uses an entity, and entities are never resolved; write its text out")
    return tag.rpartition("}")[2]


def _steps(path: str) -> Steps:
    return tuple(step.rpartition(":")[2] for step in path.split("/") if step not in ("", "."))


def _place(element: Element) -> Steps:
    return tuple(_local(e.tag) for e in (*reversed(list(element.iterancestors())), element))


def _resolve(given: str, root: Element) -> Steps:
    """The path as the file spells it. Its first steps may be left out."""
    wanted = _steps(given)
    if not wanted:
        return (_local(root.tag),)
    ends = (_place(e) for e in root.iter(etree.Element) if loose(_local(e.tag)) == loose(wanted[-1]))
    places = {place for place in ends if [*map(loose, place[-len(wanted) :])] == [*map(loose, wanted)]}
    if places and (len(places) == 1 or min(map(len, places)) <= len(wanted) + 1):
        return min(places, key=len)
    if places:
        raise Invalid(f"source.recordPath '{given}' could be {listed(sorted(map('/'.join, places)))}; give it in full")
    return wanted if wanted[0] == _local(root.tag) else (_local(root.tag), *wanted)


def _lists(root: Element) -> list[Steps]:
    """The outermost elements that repeat: those with parts, or failing that, those with only text."""
    found: dict[bool, dict[Steps, None]] = {True: {}, False: {}}
    pending = [root]
    for element in pending:
        children = [child for child in element if not str(child.tag).startswith(_SCHEMA)]
        counts = Counter(child.tag for child in children)
        for child in children:
            if counts[child.tag] == 1:
                pending.append(child)
            elif counts[child.tag]:
                counts[child.tag] = 0
                has_parts = any(len(e) or e.attrib for e in element.iterchildren(child.tag))
                found[has_parts][_place(child)] = None
    return list(found[True] or (found[False] if len(pending) < min(map(len, found[False]), default=0) else ()))


def _guess(root: Element) -> Steps:
    lists = _lists(root)
    if len(lists) > 1:
        raise _several(lists)
    if lists:
        return lists[0]
    if not (len(root) or root.attrib or (root.text or "").strip()):
        return (_local(root.tag), "*")  # A list of nothing.
    # Nothing repeats, so there is one record: the innermost element that wraps all the rest.
    while len(root) == 1 and (len(root[0]) or root[0].attrib):
        root = root[0]
    return _place(root)


def _several(lists: list[Steps]) -> Invalid:
    return Invalid(
        f"The file holds several lists of records: {listed(map('/'.join, lists))}. Name one in source.recordPath"
    )


class _Flattener:
    """Turns records into rows, with a column for each path inside them. A path that repeats becomes a list."""

    def __init__(self, outer: list[str]) -> None:
        self.outer = outer
        self.positions = {path: n for n, path in enumerate(outer)}
        self.lists: set[int] = set()
        self._by_tag: dict[object, int] = {}

    def row(self, record: Element) -> list[str | None]:
        row: list[str | None] = [None] * len(self.positions)
        by_tag = self._by_tag
        self._own(record, "", row, text=not len(record))
        for child in record:
            n = by_tag.get(child.tag)
            if n is not None and row[n] is None and not len(child) and not child.keys():
                row[n] = child.text or ""
            elif _local(child.tag) in _NAMED_CELLS and child.get("name") and not len(child):
                self._put(child.get("name"), child.text or "", row)
            else:
                self._add(child, _local(child.tag), row, 1)
                if _local(child.tag) in self.positions:
                    by_tag[child.tag] = self.positions[_local(child.tag)]
        return row

    def _add(self, element: Element, path: str, row: list[str | None], depth: int) -> None:
        if depth > limits.NESTING:
            raise limits.too_deep()
        self._own(element, path, row, text=not len(element))
        for child in element:
            self._add(child, f"{path}/{_local(child.tag)}", row, depth + 1)

    def _own(self, element: Element, path: str, row: list[str | None], text: bool) -> None:
        for name, value in element.items():
            if not name.startswith(_SCHEMA_INSTANCE):
                self._put(f"{path}/@{_local(name)}".lstrip("/"), value, row)
        if text:
            if (element.text or "").strip() or (path and not element.keys()):
                self._put(path or _local(element.tag), element.text or "", row)
        elif (element.text and not element.text.isspace()) or (path and any((c.tail or "").strip() for c in element)):
            self._put(path or _local(element.tag), "".join(element.itertext()), row)

    def _put(self, path: str, value: str, row: list[str | None]) -> None:
        n = self.positions.setdefault(path, len(self.positions))
        if n == len(row):
            limits.check_columns(n + 1)
            row.append(None)
        if row[n] is not None:
            self.lists.add(n)
            value = f"{(row[n] or '').strip()}{_ITEM_SEPARATOR}{value.strip()}"
            if len(value) > limits.CELL_CHARACTERS:
                raise limits.long_cell(f"The list '{path}' (see source.recordPath)")
        row[n] = value


def _outer_value(record: Element, path: str) -> str | None:
    element = record
    for step in _steps(path):
        name = loose(step.removeprefix("@"))
        if step == "..":
            found = element.getparent()
        else:
            found = None if step.startswith("@") else next((c for c in element if loose(_local(c.tag)) == name), None)
            if found is None:
                return next((value for key, value in element.items() if loose(_local(key)) == name), None)
        if (element := found) is None:
            return None
    return "".join(element.itertext())


def _load(path: Path, steps: Steps, reading: Reading) -> Table:
    flat = _Flattener([name for name in dict.fromkeys(reading.wanted) if name.startswith("..")])
    try:
        parser = _parser(("end",), "{*}" + steps[-1])
    except ValueError as error:
        raise Invalid(f"source.recordPath '{'/'.join(steps)}' is not a path of element names") from error
    waiting: list[tuple[Element, list[str | None]]] = []  # Rows that take values from a parent that is still open.
    parent: Element = False
    count = 0

    def settle() -> list[list[str | None]]:
        values = [_outer_value(waiting[0][0], outer) for outer in flat.outer] if waiting else []
        rows = [values + row[len(values) :] for _, row in waiting]
        waiting.clear()
        return rows

    with Spool(reading) as spool:
        for block in _blocks(path):
            _feed(parser, block)
            rows, done = [], []
            for _, record in parser.read_events():
                if record.getparent() is not parent:
                    if _place(record) != steps:
                        continue
                    rows += settle()
                    parent = record.getparent()
                elif waiting:
                    done.append(record)
                count += 1
                if flat.outer:
                    waiting.append((record, flat.row(record)))
                else:
                    rows.append(flat.row(record))
                    done.append(record)
            spool.add(rows, len(flat.positions))
            for record in done:  # The parser still writes to the tail of the last, so each is emptied, not cut out.
                record.clear(keep_tail=True)
            for record in done[:-1]:
                record.getparent().remove(record)
        root = parser.close()
        spool.add(settle(), len(flat.positions))
        _check_nothing_missed(root, steps, count, reading)
    for n in flat.lists:
        reading.db.execute(f"UPDATE cells SET c{n} = to_json(string_split(c{n}, '{_ITEM_SEPARATOR}'))::VARCHAR")
    return Table([_column(path, n, flat) for path, n in flat.positions.items()], keyed=True)


def _check_nothing_missed(root: Element, steps: Steps, count: int, reading: Reading) -> None:
    others = [place for place in _lists(root) if place != steps[: len(place)]]
    if not count and others:
        raise Invalid(
            f"source.recordPath '{'/'.join(steps)}' is not in the file; it has {listed(map('/'.join, others))}"
        )
    if not count and not any(_place(e) == steps[:-1] and not len(e) for e in root.iter(etree.Element)):
        raise Invalid(f"source.recordPath '{'/'.join(steps)}' is not in the file, whose root is '{_local(root.tag)}'")
    if (
        others
        and not reading.profile.source.record_path
        and any(len(e) or e.attrib for e in root.iter("{*}" + others[0][-1]))
    ):
        raise _several([steps, *others])


def _column(path: str, position: int, flat: _Flattener) -> Column:
    """An attribute's column goes without its `@`, unless an element has that name."""
    plain = path.replace("@", "")
    return Column(
        path if plain in flat.positions else plain,
        aliases=(path,),
        type="array" if position in flat.lists else None,
        hidden=path in flat.outer,
    )
