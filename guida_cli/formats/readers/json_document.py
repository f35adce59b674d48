"""A JSON file: a list of records, or records one after another."""

import io
import json
import re
from collections.abc import Iterator
from itertools import count

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.wrapper import refuse_wrapper
from guida_cli.formats.record import Record, quote

_find_token = re.compile(r"[^ \t\n]").search
_decode_at = json.JSONDecoder(parse_constant=jsontext.refuse_constant).raw_decode
# A number, a word or an escape that ends this near the end of the buffer may go on in the next block.
_MARGIN = 16


def read(file: InputFile) -> Iterator[Record]:
    scanner = _Scanner(file)
    if scanner.take("["):
        yield from scanner.list_members()
    else:
        yield from refuse_wrapper(file, scanner.values(), as_one="put [ ] around it")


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
            if not self._peek():
                return
            yield self._value()

    def list_members(self) -> Iterator[Record]:
        if not self.take("]"):
            yield self._value()
            while self.take(","):
                self._number += 1
                yield self._value()
            if not self.take("]"):
                raise self._not_json("Expecting ',' or ']'")
        if self._peek():
            raise self._file.error(
                self._place(),
                "there is more after the end of the list. Join the lists into one, "
                "or add --format jsonl if each line is one record.",
            )

    def take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _peek(self) -> str:
        while not (token := _find_token(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._read_more():
                return ""
        self._at = token.start()
        return token[0]

    def _value(self) -> Record:
        self._peek()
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
