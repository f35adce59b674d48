"""A JSON file: a list of records, or records one after another."""

import io
import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import count

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.path import RecordPath
from guida_cli.formats.readers.wrapper import refuse_wrapper
from guida_cli.formats.record import Record, quote

_find_token = re.compile(r"[^ \t\n]").search
_decode_at = json.JSONDecoder(parse_constant=jsontext.refuse_constant).raw_decode
# A number, a word or an escape that ends this near the end of the buffer may go on in the next block.
_MARGIN = 16


def read(file: InputFile) -> Iterator[Record]:
    scanner = _Scanner(file)
    if file.records:
        path = RecordPath(file)
        while scanner.peek():
            yield from scanner.along(path)
        path.check_found()
    elif scanner.peek() == "[":
        yield from scanner.list_members()
        if scanner.peek():
            raise scanner.error(
                "there is more after the end of the list. Join the lists into one, "
                "or add --format jsonl if each line is one record.",
            )
    else:
        yield from refuse_wrapper(file, scanner.values(), as_one="put [ ] around it")


def read_whole(file: InputFile) -> Record:
    scanner = _Scanner(file)
    record = scanner.value()
    if scanner.peek():
        raise scanner.error("there is more after the end of the value. Keep one.")
    return record


class _Scanner:
    """Cuts values out of the text one at a time, so that each keeps its spelling."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self._minified = file.head().strip().count("\n") == 0
        if self._minified:
            file.unit = "record"
        self._blocks = file.blocks()
        self._buffer = ""
        self._at = 0
        self._counted_to = 0
        self._line = 1
        self._number = 1

    def values(self) -> Iterator[Record]:
        for self._number in count(1):
            if not self.peek():
                return
            yield self.value()

    def list_members(self) -> Iterator[Record]:
        for number in self._members("[", "]"):
            self._number = number
            yield self.value()

    def along(self, path: RecordPath, depth: int = 0) -> Iterator[Record]:
        """The records in the next value, which lies `depth` steps along the path."""
        if depth == len(path.steps):
            yield from self._records_here(path)
        elif self.peek() == "[":
            members = 0
            for _ in self._members("[", "]"):
                members += 1
                yield from self._along_object(path, depth)
            if not members:
                path.ends_in_empty_list()
        else:
            yield from self._along_object(path, depth)

    def error(self, problem: str) -> UsageError:
        return self._file.error(self._place(), problem)

    def _along_object(self, path: RecordPath, depth: int) -> Iterator[Record]:
        if self.peek() != "{":
            self.value()
            return
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._not_json("Expecting property name enclosed in double quotes")
            name = self.value().value
            if not self._take(":"):
                raise self._not_json("Expecting ':' delimiter")
            if path.follows(depth, name):
                yield from self.along(path, depth + 1)
            elif self.peek() == "[":
                # A member at a time, since another list may be longer than one value is allowed to be.
                deque(self.list_members(), maxlen=0)
            else:
                self.value()

    def _records_here(self, path: RecordPath) -> Iterator[Record]:
        if self.peek() == "[":
            yield from self.list_members()
        else:
            yield from path.lone(self.value())

    def _members(self, opening: str, closing: str) -> Iterator[int]:
        """Stops before each member, for the caller to read it."""
        self._take(opening)
        if self._take(closing):
            return
        for number in count(1):
            yield number
            if not self._take(","):
                break
        if not self._take(closing):
            raise self._not_json(f"Expecting ',' or '{closing}'")

    def _take(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def peek(self) -> str:
        while not (token := _find_token(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = token.start()
        return token[0]

    def value(self) -> Record:
        self.peek()
        place = self._place()
        while True:
            try:
                value, end = _decode_at(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - _MARGIN
                if not (cut_off and self._read_more()):
                    self._at = error.pos
                    raise self._not_json(error.msg) from None
            except ValueError as error:
                raise self._not_json(str(error)) from None
            except RecursionError:
                raise self._file.past_limit(place, jsontext.too_deep()) from None
            else:
                if end <= len(self._buffer) - _MARGIN or not self._read_more():
                    text, self._at = self._buffer[self._at : end], end
                    return self._file.record(jsontext.one_line(text), value, place)

    def _read_more(self) -> bool:
        """Doubles the unread text, so that a long value is parsed a few times and not once a block."""
        unread = len(self._buffer) - self._at
        if unread > jsontext.MAX_BYTES + _MARGIN:
            raise self._file.error(
                self._place(),
                f"{jsontext.too_large()}. If it holds many records, save them as a plain list.",
            )
        more = io.StringIO(newline=None)
        for block in self._blocks:
            more.write(block)
            if more.tell() >= unread:
                break
        if not more.tell():
            return False
        self._place()
        self._buffer = self._buffer[self._at :] + more.getvalue()
        self._at = self._counted_to = 0
        return True

    def _place(self) -> int:
        if self._minified:
            return self._number
        self._line += self._buffer.count("\n", self._counted_to, self._at)
        self._counted_to = self._at
        return self._line

    def _not_json(self, cause: str) -> UsageError:
        rest = self._buffer[self._at : self._at + 30].partition("\n")[0]
        if self._at == len(self._buffer):
            return self._file.error(self._place(), "the JSON stops short. Check that the file is complete.")
        return self._file.error(
            self._place(),
            f"this is not JSON, at {quote(rest)} ({cause.removesuffix(' at')}). "
            "JSON has double quotes, no comments and no comma after a last member.",
        )
