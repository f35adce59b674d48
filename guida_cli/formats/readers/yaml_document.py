"""A YAML file: a list of records, or a document for each.

JSON text is built straight from the parser's events. That streams, keeps a number's digits, and leaves out
the YAML 1.1 rules that turn 01067 into 567, NO into false and 12:30 into 750.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from typing import Any

import yaml

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.path import RecordPath
from guida_cli.formats.readers.wrapper import refuse_wrapper
from guida_cli.formats.record import Record, quote

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"], "null"),
    **dict.fromkeys(["true", "True", "TRUE"], "true"),
    **dict.fromkeys(["false", "False", "FALSE"], "false"),
}
# As in JSON, except that 12e345 is more likely a code than a number.
_is_number = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+][0-9]+)?").fullmatch
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", _STANDARD + "str", _STANDARD + "timestamp"}
_TYPED_TAGS = {_STANDARD + name for name in ("int", "float", "bool", "null")}
_KNOWN_TAGS = {None, _STANDARD + "map", _STANDARD + "seq", *_TEXT_TAGS, *_TYPED_TAGS}
_MAX_ALIAS_GROWTH = 100

_Node = str | dict[str, str]
"""JSON text, or a mapping's members as JSON text, which `<<` can still merge."""


def read(file: InputFile) -> Iterator[Record]:
    reader = _Reader(file)
    with reader.explaining():
        yield from reader.along(RecordPath(file)) if file.records else reader.records()


def read_whole(file: InputFile) -> Record:
    reader = _Reader(file)
    with reader.explaining():
        documents = [reader.record(event) for event in islice(reader.documents(), 2)]
    if len(documents) != 1:
        raise file.error(None, f"this has {'several documents' if documents else 'no data'}. It needs one.")
    return documents[0]


class _Reader:
    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._blocks = file.blocks()
        self._events = yaml.parse(self, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, _Node] = {}
        self._place = 1
        self._characters_read = 0
        self._lines_read = 0
        self._record_start = 0
        self._record_aliases = 0
        self._all_aliases = 0
        self._has_list = False

    def read(self, size: int = -1) -> str:
        """Feeds the parser, which would hold a value of any length in memory."""
        block = next(self._blocks, "")
        if self._characters_read - self._record_start > jsontext.MAX_BYTES:
            raise self._file.past_limit(self._lines_read + 1, jsontext.too_large())
        self._lines_read += block.count("\n")
        self._characters_read += len(block)
        return block

    def records(self) -> Iterator[Record]:
        records = self._top_level()
        if first := next(records, None):
            records = chain([first], records)
            if not self._has_list:
                records = refuse_wrapper(self._file, records, as_one="make it a list of one")
            yield from records

    def documents(self) -> Iterator[Any]:
        """Yields the first event of each document. The caller reads the rest."""
        return (event for event in self._events if isinstance(event, yaml.NodeEvent))

    def along(self, path: RecordPath) -> Iterator[Record]:
        for event in self.documents():
            yield from self._along(event, path, 0)
        path.check_found()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except yaml.MarkedYAMLError as error:
            raise self._not_yaml(error) from None
        except yaml.reader.ReaderError as error:
            lines = enumerate(self._file.lines(), 1)
            raise self._file.error(
                next((place for place, line in lines if yaml.reader.Reader.NON_PRINTABLE.search(line)), None),
                f"{error.reason}. Remove the character, or write it as an escape in double quotes.",
            ) from None

    def _not_yaml(self, error: yaml.MarkedYAMLError) -> UsageError:
        line = error.problem_mark.line + 1 if error.problem_mark else self._place
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and can meet its own limit first.
            return self._file.past_limit(line, jsontext.too_deep())
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        return self._file.error(
            line,
            f"this is not YAML ({error.problem}{context}). "
            "Indent with spaces, and put quotes around text that has punctuation.",
        )

    def _top_level(self) -> Iterator[Record]:
        for event in self._events:
            if isinstance(event, yaml.SequenceStartEvent):
                self._has_list = True
                yield from map(self.record, self._until(yaml.SequenceEndEvent))
            elif isinstance(event, yaml.MappingStartEvent):
                yield self.record(event)
            elif isinstance(event, yaml.ScalarEvent) and event.value:
                raise self._error(event, f"{quote(event.value)} is not a list. Start each record with '- '.")

    def _along(self, event: Any, path: RecordPath, depth: int) -> Iterator[Record]:
        is_list = type(event) is yaml.SequenceStartEvent
        if type(event) is yaml.AliasEvent:
            raise self._error(event, "the records path cannot follow an alias. Point it at the anchor.")
        if depth == len(path.steps):
            if is_list:
                yield from map(self.record, self._until(yaml.SequenceEndEvent))
            elif type(event) is not yaml.ScalarEvent or _scalar(event) != "null":
                yield from path.lone(self.record(event))
            return
        empty = True
        for member in self._until(yaml.SequenceEndEvent) if is_list else [event]:
            empty = False
            if type(member) is not yaml.MappingStartEvent:
                self._skip(member, depth)
                continue
            for key in self._until(yaml.MappingEndEvent):
                if path.follows(depth, self._name(key)):
                    yield from self._along(next(self._events), path, depth + 1)
                else:
                    self._skip(next(self._events), depth)
        if empty:
            path.ends_in_empty_list()

    def _skip(self, event: Any, depth: int) -> None:
        """Skips a node, but still records its anchors."""
        self._record_start, self._record_aliases = self._characters_read, 0
        self._node(event, depth)

    def _name(self, key: Any) -> str:
        if type(key) is not yaml.ScalarEvent:
            raise self._error(key, "a key must be plain text. Put it in quotes.")
        return str(key.value)

    def _until(self, end: type) -> Iterator[Any]:
        return takewhile(lambda event: type(event) is not end, self._events)

    def record(self, event: Any) -> Record:
        self._place = event.start_mark.line + 1
        self._record_start, self._record_aliases = self._characters_read, 0
        text = _as_text(self._node(event, depth=0))
        if text == "null":
            raise self._error(event, "this entry of the list is empty. Fill it in or remove it.")
        try:
            return self._file.record(text, jsontext.loads(text), self._place)
        except RecursionError:
            raise self._file.past_limit(self._place, jsontext.too_deep()) from None
        except ValueError:
            raise self._error(event, "a number has too many digits. Put it in quotes.") from None

    def _node(self, event: Any, depth: int) -> _Node:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event)
        if event.tag not in _KNOWN_TAGS:
            raise self._error(event, f"the tag {quote(event.tag)} has no meaning in JSON. Remove it.")
        node: _Node
        if kind is yaml.ScalarEvent:
            node = _scalar(event)
        elif depth >= jsontext.MAX_DEPTH:
            raise self._file.past_limit(self._place, jsontext.too_deep())
        elif kind is yaml.MappingStartEvent:
            node = self._mapping(depth + 1)
        else:
            members = [
                _as_text(self._node(member, depth + 1)) for member in self._until(yaml.SequenceEndEvent)
            ]
            node = f"[{','.join(members)}]"
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _mapping(self, depth: int) -> dict[str, str]:
        merged: dict[str, str] = {}
        members: dict[str, str] = {}
        for key in self._until(yaml.MappingEndEvent):
            if self._name(key) in members:
                raise self._error(
                    key, f"the key {quote(key.value)} comes twice. Is a '- ' missing before it?"
                )
            if key.value == "<<" and not key.style:
                self._merge(next(self._events), depth, into=merged)
            else:
                members[key.value] = _as_text(self._node(next(self._events), depth))
        return merged | members

    def _merge(self, event: Any, depth: int, into: dict[str, str]) -> None:
        many = type(event) is yaml.SequenceStartEvent
        for source in self._until(yaml.SequenceEndEvent) if many else [event]:
            node = self._node(source, depth)
            if not isinstance(node, dict):
                raise self._error(source, "'<<' merges mappings only. Point it at one.")
            for name, text in node.items():
                into.setdefault(name, text)

    def _alias(self, event: Any) -> _Node:
        node = self._anchors.get(event.anchor)
        if node is None:
            raise self._error(event, f"*{event.anchor} needs a complete &{event.anchor} above it. Add one.")
        size = len(_as_text(node))
        self._record_aliases += size
        self._all_aliases += size
        allowance = jsontext.MAX_BYTES + _MAX_ALIAS_GROWTH * self._characters_read
        if self._record_aliases > jsontext.MAX_BYTES or self._all_aliases > allowance:
            raise self._error(event, "aliases expand the data past the limit. Repeat less with them.")
        return node

    def _error(self, event: Any, problem: str) -> UsageError:
        return self._file.error(event.start_mark.line + 1, problem)


def _scalar(event: Any) -> str:
    text: str = event.value
    if event.tag in _TYPED_TAGS or not (event.style or event.tag):
        if text in _WORDS:
            return _WORDS[text]
        if _is_number(text):
            return text
    return jsontext.dumps(text)


def _as_text(node: _Node) -> str:
    if isinstance(node, str):
        return node
    return "{" + ",".join([f"{jsontext.dumps(name)}:{text}" for name, text in node.items()]) + "}"
