"""Records from a file, a pipe or the command line."""

import gzip
import os
import pkgutil
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Self, cast

from guida_cli.errors import UsageError
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.readers.delimited import SEPARATORS
from guida_cli.formats.record import Record, is_url, quote, record_from_argument

__all__ = ["READ_FORMATS", "Record", "RecordSource", "record_from_argument"]

# Imported when needed, since openpyxl and yaml are slow to load.
_READERS = {
    "csv": "delimited:read_csv",
    "tsv": "delimited:read_tsv",
    "xlsx": "workbook:read",
    "json": "json_document:read",
    "jsonl": "lines:read_json",
    "yaml": "yaml_document:read",
    "sitemap": "sitemap:read",
    "xml": "xml_document:read",
    "urls": "lines:read_urls",
}
_DOCUMENTS = {
    "json": "json_document",
    "jsonl": "json_document",
    "yaml": "yaml_document",
    "xml": "xml_document",
}
READ_FORMATS = tuple(name for name in _READERS if name != "xml")
_OTHER_NAMES = {"tab": "tsv", "xlsm": "xlsx", "ndjson": "jsonl", "yml": "yaml"}
_URL_COLUMN = re.compile(r"\w*(url|link|page|address|site)s?", re.IGNORECASE)
_YAML_START = re.compile(r"---|%YAML|-(\s|$)|[\w-]+:(\s|$)")


class RecordSource:
    """The records of a file, streamed. A path of None is standard input.

    `records` is the path to the repeated node, or empty for the top level. Without it, XML is a sitemap.

    Every problem is a UsageError, and can come at any point of the iteration.
    """

    size: int
    """The file's length in bytes, once it is open."""

    def __init__(
        self,
        path: Path | IO[bytes] | None,
        *,
        name: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        records: str | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        self._path = path
        self._name = name or ("standard input" if path is None else str(path))
        self._record_path = records
        self._format = _known_format(format) if format else None
        self._encoding = _known_encoding(encoding) if encoding else None
        self._sheet = sheet
        self._columns = None if columns is None else _column_names(columns)

    def __enter__(self) -> Self:
        with ExitStack() as stack, self._explaining():
            self._raw = self._open(stack)
            self.size = os.fstat(self._raw.fileno()).st_size
            self._file = InputFile(
                self._name, self._unpack(stack), self._encoding, self._sheet, self._record_path, self._columns
            )
            self._chosen_format = self._choose_format()
            self._records = self._read(self._chosen_format)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[Record]:
        return self._records

    @property
    def position(self) -> int:
        """How many of the file's bytes have been read."""
        return self.size if self._raw.closed else self._raw.tell()

    @property
    def guesses(self) -> list[str]:
        """Warnings for the user about what was guessed while reading."""
        return list(self._file.guesses.values())

    def where(self, record: Record) -> str:
        """Names a record's position, such as "orders.csv, line 12"."""
        return self._file.where(record.place)

    def whole(self) -> Any:
        """Reads a JSON, YAML or XML file as one value."""
        with self._explaining():
            return self._document_reader("read_whole", "this must be")(self._file).value

    def _read(self, format: str) -> Iterator[Record]:
        with self._explaining():
            if self._record_path:
                yield from self._document_reader("read", "a records path is for")(self._file)
            else:
                yield from _reader(_READERS[format])(self._file)

    def _document_reader(self, function: str, need: str) -> Any:
        if self._chosen_format not in _DOCUMENTS:
            raise self._file.error(None, f"{need} JSON, YAML or XML, and it is {self._chosen_format}.")
        return _reader(f"{_DOCUMENTS[self._chosen_format]}:{function}")

    def _open(self, stack: ExitStack) -> IO[bytes]:
        """Opens the file. A pipe is copied first, since readers seek back to the start."""
        if self._path is None:
            stream: IO[bytes] = sys.stdin.buffer
        elif not isinstance(self._path, Path):
            self._path.seek(0)
            return self._path
        else:
            stream = stack.enter_context(self._path.open("rb"))
            if stat.S_ISREG(os.fstat(stream.fileno()).st_mode):
                return stream
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        return copy

    def _unpack(self, stack: ExitStack) -> IO[bytes]:
        packed = self._raw.read(2) == b"\x1f\x8b"
        self._raw.seek(0)
        if not packed:
            return self._raw
        return cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=self._raw, mode="rb")))

    def _choose_format(self) -> str:
        signature = self._file.binary().read(4)
        if signature == b"\xd0\xcf\x11\xe0":
            raise self._file.error(
                None, "this is an old .xls workbook, or one with a password. Save it as plain .xlsx or CSV."
            )
        by_signature = "xlsx" if signature == b"PK\x03\x04" else None
        extension = Path(self._name.lower().removesuffix(".gz")).suffix
        format = self._format or by_signature or _format_named(extension[1:])
        format = format or ("csv" if self._columns else _format_of(self._file.head()))
        if self._columns and format not in ("csv", "tsv", "xlsx"):
            raise self._file.error(None, f"--columns is for tables, and this is {format}. Leave it out.")
        if self._sheet is not None and format != "xlsx":
            raise self._file.error(
                None, f"--sheet is for xlsx workbooks, and this is {format}. Leave it out."
            )
        return "sitemap" if format == "xml" and self._record_path is None else format

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise UsageError(f"{self._name}: the file is damaged ({error}). Get a fresh copy.") from None
        except UnicodeError as error:
            raise UsageError(f"{self._name}: {error}. Check --encoding.") from None
        except OSError as error:
            raise UsageError(
                f"cannot read {self._name}: {error.strerror or error}. Check the path."
            ) from None


def _reader(name: str) -> Any:
    return pkgutil.resolve_name(f"guida_cli.formats.readers.{name}")


def _format_named(name: str) -> str | None:
    return name if name in _READERS else _OTHER_NAMES.get(name)


def _format_of(head: str) -> str:
    """The format that a text's first lines suggest."""
    content = (line for line in map(str.strip, head.split("\n")) if line and not line.startswith("# "))
    first, second = next(content, ""), next(content, "")
    if first.startswith("<"):
        return "xml"
    if first.startswith("{") and first.endswith("}"):
        return "jsonl"
    if first.startswith(("{", "[")):
        return "json"
    if _YAML_START.match(first):
        return "yaml"
    if is_url(first):
        return "urls"
    if second and any(mark in first for mark in SEPARATORS):
        return "csv"
    if is_url(second):
        return "csv" if _URL_COLUMN.fullmatch(first) else "urls"
    if first[:1].isalpha() and any(mark in second for mark in SEPARATORS):
        return "csv"
    # Here each line may be any JSON value or a URL, and one that is neither gets an error.
    return "jsonl"


def _known_format(name: str) -> str:
    format = _format_named(name.lower())
    if format is None:
        raise UsageError(f"guida cannot read the format {quote(name)}. Use one of {', '.join(READ_FORMATS)}.")
    return format


def _column_names(given: Sequence[str]) -> list[str]:
    names = [name.strip() for name in given]
    if not (names and all(names)) or len(set(names)) < len(names) or not "".join(names).isprintable():
        raise UsageError("--columns needs a different name for each column, such as name and town.")
    return names


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise UsageError(f"{quote(name)} is not an encoding. Try utf-8, utf-16 or cp1252.") from None
    return name
