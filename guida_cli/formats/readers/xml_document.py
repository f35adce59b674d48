"""An XML file: a record for each repeated element.

An element becomes its text, or an object of its attributes and children. Namespaces are left out of names.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser, iterparse

from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.path import RecordPath
from guida_cli.formats.record import Record

_SCHEMA_HINTS = "{http://www.w3.org/2001/XMLSchema-instance}"


def read(file: InputFile) -> Iterator[Record]:
    file.unit = "record"
    if not file.records:
        _, root = next(_events(file))
        option = file.records_option(f"{_local(root.tag)}.NAME")
        raise file.error(
            None, f"name the repeated element with {option}. Only a sitemap or a feed needs no path."
        )
    for number, element in enumerate(_repeated(file, RecordPath(file)), 1):
        yield _record(file, element, number)


def read_whole(file: InputFile) -> Record:
    """What the root element holds."""
    file.unit = "record"
    (_, root), *_ = _events(file)
    return _record(file, root, 1)


def _repeated(file: InputFile, path: RecordPath) -> Iterator[Element]:
    events = _events(file)
    _, root = next(events)
    # The path may start at the root element or just inside it.
    first = int(path.steps[0] == _local(root.tag) and path.follows(0, path.steps[0]))
    last = len(path.steps)
    # Each open element, its depth along the path, and whether it lies on the path or in a record.
    opened = [(root, first, True)]
    others: Counter[str] = Counter()
    for event, element in events:
        if event == "start":
            _, depth, wanted = opened[-1]
            follows = wanted and (depth >= last or path.follows(depth, _local(element.tag)))
            if wanted and depth == last - 1 and not follows:
                others[element.tag] += 1
            elif not wanted and depth == last:
                others[opened[-1][0].tag] += 1
            opened.append((element, depth + 1, follows))
            continue
        _, depth, wanted = opened.pop()
        if wanted and depth == last:
            yield element
        if opened and not (wanted and depth > last):
            opened[-1][0].remove(element)
    # XML writes an empty list as a parent with no such children. One that has others which repeat, or which
    # have parts, is more likely a list under another name.
    if not path.lacks_only_the_last_step or path.nearest() or max(others.values(), default=0) > 1:
        path.check_found()


def _events(file: InputFile) -> Iterator[tuple[str, Element]]:
    depth = 0
    try:
        parser = XMLParser(target=TreeBuilder(), encoding=file.named_encoding)
        for event, element in iterparse(file.binary(), ("start", "end"), parser):
            depth += 1 if event == "start" else -1
            if depth > jsontext.MAX_DEPTH:
                raise file.error(None, f"{jsontext.too_deep()}.")
            yield event, element
    except ParseError as error:
        raise file.error(
            None, f"this is not XML ({error}). Check that the file is complete, and write & as &amp;."
        ) from None
    except DefusedXmlException:
        raise file.error(None, "XML entities and external DTDs are refused. Remove the DOCTYPE.") from None
    except (LookupError, ValueError) as error:
        raise file.error(None, f"its encoding cannot be read ({error}). Save it as UTF-8.") from None


def _record(file: InputFile, element: Element, number: int) -> Record:
    value = _value(element)
    return file.record(jsontext.dumps(value), value, number)


def _value(element: Element) -> Any:
    if element.get(f"{_SCHEMA_HINTS}nil") in ("true", "1"):
        return None
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(_local(child.tag), []).append(_value(child))
    members = {name: values if len(values) > 1 else values[0] for name, values in children.items()}
    for name, text in element.attrib.items():
        if not name.startswith(_SCHEMA_HINTS):
            members[f"@{_local(name)}" if _local(name) in members else _local(name)] = text
    mixed = (element.text or "").strip() or any((child.tail or "").strip() for child in element)
    text = "".join(element.itertext()).strip() if mixed else ""
    if not members:
        return text
    return members | {"#text": text} if text else members


def _local(name: str) -> str:
    return name.rpartition("}")[2]
