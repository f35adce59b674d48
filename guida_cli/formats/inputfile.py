"""An input file for the readers: its bytes or decoded text, and errors that name a place in it."""

import codecs
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.record import Record, quote

BLOCK = 64 * 1024
_SCANNED_BLOCKS = 4096

# Decoding marks a bad byte and goes on, so that the error can name its line.
_BAD_BYTE = "\udcff"
codecs.register_error("guida.mark", lambda error: (_BAD_BYTE, error.end))
# UTF-32's come first, since its little-endian mark begins as UTF-16's does.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
# Nearly any bytes decode as Windows-1252. These are the marks of text that was something else.
_GARBLED = re.compile(
    "[ÂÃ][\xa0-\xbf]|â€"  # UTF-8
    "|[^\0-\x7f\xa0äöüÄÖÜß•€…—]{4}"  # Cyrillic, Greek, Japanese and other scripts
    "|[a-z][³¹¿][a-z]"  # Central European
    "|[a-z][ŠŽŸ]|[A-Z][ŠŽŸ][a-z]"  # Mac Roman
)


class InputFile:
    def __init__(
        self,
        name: str,
        binary: IO[bytes],
        encoding: str | None,
        sheet: str | None,
        records: str | None,
        columns: Sequence[str] | None,
        header_row: int | None = None,
        skip_rows: Collection[int] = (),
        in_config: bool = False,
    ) -> None:
        self.header_row = header_row
        self.skip_rows = frozenset(skip_rows)
        self.name = name
        self.records = records
        """The path to the repeated node."""
        self.in_config = in_config
        self.url: str | None = None
        """Where it was fetched from."""
        self.sheet = sheet
        self.columns = columns
        self.guesses: dict[str, str] = {}
        """Warnings, by topic, about guesses that could be wrong without causing an error."""
        self.unit = "line"
        """The unit of a record's position, such as "line". Readers that count something else set it."""
        self._binary = binary
        self.named_encoding = encoding
        self._encoding = encoding

    def takes_row(self, place: int) -> bool:
        """Whether the user has not left that row of a table out."""
        return place >= (self.header_row or 0) and place not in self.skip_rows

    def records_option(self, path: str) -> str:
        """As the user would write it."""
        return f"records = {quote(path)}" if self.in_config else f"--records {quote(path)}"

    def where(self, place: int | None) -> str:
        return self.name if place is None else f"{self.name}, {self.unit} {place}"

    def error(self, place: int | None, problem: str) -> UsageError:
        return UsageError(f"{self.where(place)}: {problem}")

    def guessed(self, topic: str, place: int | None, words: str) -> None:
        self.guesses.setdefault(topic, f"{self.where(place)}: {words}")

    def past_limit(self, place: int, limit: UsageError) -> UsageError:
        return self.error(place, f"{limit}. Split the record, or keep its bulk in a file that it names.")

    def record(self, text: str, value: Any, place: int) -> Record:
        """Builds a record that is known to be within the limits."""
        try:
            jsontext.check_limits(text)
        except UsageError as limit:
            raise self.past_limit(place, limit) from None
        return Record(text, value, place)

    def binary(self) -> IO[bytes]:
        self._binary.seek(0)
        return self._binary

    def head(self) -> str:
        """The first block of text, with plain line ends."""
        return io.StringIO(next(self.blocks(), ""), newline=None).read()

    def lines(self) -> Iterator[str]:
        """Each line, with its line end."""
        return chain.from_iterable(self._whole_lines())

    def blocks(self) -> Iterator[str]:
        """The text in pieces, none of which ends inside a CRLF."""
        encoding = self._encoding = self._encoding or self._guess_encoding()
        guessed_code_page = encoding == "cp1252" and not self.named_encoding
        if guessed_code_page:
            self.guessed("encoding", None, "read as Windows-1252. If letters are wrong, give --encoding.")
        decode = codecs.getincrementaldecoder(encoding)("guida.mark")
        decoder = io.IncrementalNewlineDecoder(decode, translate=False)
        binary, line, at_start = self.binary(), 1, True
        while True:
            data = binary.read(BLOCK)
            block = decoder.decode(data, final=not data)
            if at_start:
                block, at_start = block.removeprefix("\ufeff"), False
                if "\0" in block[:4]:
                    raise self.error(
                        None, "this is not text, or it is UTF-16 that needs --encoding utf-16-le."
                    )
            if (bad := block.find(_BAD_BYTE)) >= 0:
                raise self._not_decoded(line + _count_lines(block[:bad]), f"this is not {encoding} text")
            if guessed_code_page and (garbled := _GARBLED.search(block)):
                problem = (
                    f"the file is not UTF-8, and as cp1252 it has {quote(garbled[0])}, which looks garbled"
                )
                raise self._not_decoded(line + _count_lines(block[: garbled.start()]), problem)
            if block:
                yield block
            if not data:
                return
            line += _count_lines(block)

    def _not_decoded(self, line: int, problem: str) -> UsageError:
        return UsageError(
            f"{self.name}, line {line}: {problem}. "
            "Save the file as UTF-8, or name its encoding, as in --encoding cp1250."
        )

    def _whole_lines(self) -> Iterator[list[str]]:
        unfinished: list[str] = []
        count = 0
        for block in self.blocks():
            lines = io.StringIO(block, newline="").readlines()
            rest = "" if block.endswith(("\n", "\r")) else lines.pop()
            if lines:
                lines[0] = "".join([*unfinished, lines[0]])
                unfinished.clear()
                count += len(lines)
                yield lines
            unfinished.append(rest)
            if sum(map(len, unfinished)) > jsontext.MAX_BYTES:
                raise self.past_limit(count + 1, jsontext.too_large())
        if last := "".join(unfinished):
            yield [last]

    def _guess_encoding(self) -> str:
        """Text with no byte order mark is UTF-8 if it can be, and otherwise Windows-1252."""
        start = self.binary().read(4)
        for marks, encoding in _BYTE_ORDER_MARKS.items():
            if start.startswith(marks):
                return encoding
        # ASCII reads the same in both, so only the first block with other bytes can tell.
        binary = self.binary()
        for block in islice(iter(lambda: binary.read(BLOCK), b""), _SCANNED_BLOCKS):
            if not block.isascii():
                try:
                    codecs.getincrementaldecoder("utf-8")().decode(
                        block + binary.read(BLOCK), not binary.read(1)
                    )
                except UnicodeDecodeError:
                    return "cp1252"
                break
        return "utf-8"


def _count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
