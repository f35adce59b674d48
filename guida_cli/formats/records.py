"""Records from a file, a pipe or the command line."""

import errno
import gzip
import os
import pkgutil
import re
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Self, cast

from guida_cli.errors import UsageError
from guida_cli.formats.inputfile import BLOCK, InputFile
from guida_cli.formats.readers.delimited import SEPARATORS
from guida_cli.formats.record import Record, is_url, quote, record_from_argument, without_secrets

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
    "feed": "feed:read",
    "xml": "xml_document:read",
    "urls": "lines:read_urls",
}
_DOCUMENTS = {
    "json": "json_document",
    "jsonl": "json_document",
    "yaml": "yaml_document",
    "xml": "xml_document",
    "sitemap": "xml_document",
    "feed": "xml_document",
}
READ_FORMATS = tuple(_READERS)
_OTHER_NAMES = {"tab": "tsv", "xlsm": "xlsx", "ods": "xlsx", "ndjson": "jsonl", "yml": "yaml"}
_OTHER_NAMES |= {"rss": "feed", "atom": "feed"}
_BY_ROOT = {"urlset": "sitemap", "sitemapindex": "sitemap", "rss": "feed", "feed": "feed", "RDF": "feed"}
_ROOT = re.compile(r"<!--.*?-->|<(?:[\w.-]+:)?([A-Za-z][\w.-]*)", re.DOTALL)
_MOST_SITEMAPS, _DEEPEST_INDEX = 50_000, 3

Fetch = Callable[[str, IO[bytes]], None]
"""Writes a URL's content to a file. Raises UsageError."""
_URL_COLUMN = re.compile(r"\w*(url|link|page|address|site)s?", re.IGNORECASE)
_YAML_START = re.compile(r"---|%YAML|-(\s|$)|[\w-]+:(\s|$)")


class RecordSource:
    """The records of a file, streamed. A path of None is standard input, and text is a URL, which `fetch` gets.

    `records` is the path to the repeated node. Without it, XML is a sitemap or a feed.

    Every problem is a UsageError, and can come at any point of the iteration.
    """

    size: int
    """The file's length in bytes, once it is open."""

    def __init__(
        self,
        path: Path | IO[bytes] | str | None,
        *,
        name: str | None = None,
        format: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        records: str | None = None,
        columns: Sequence[str] | None = None,
        header_row: int | None = None,
        skip_rows: Collection[int] = (),
        in_config: bool = False,
        fetch: Fetch | None = None,
    ) -> None:
        """`in_config` has messages name keys, and not options."""
        self._header_row, self._skip_rows, self._in_config = header_row, skip_rows, in_config
        self._fetch = fetch
        self._inner: RecordSource | None = None
        """The sitemap of an index that is being read."""
        self._fetched: set[str] = set()
        self._depth = 0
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
                self._name,
                self._unpack(stack),
                self._encoding,
                self._sheet,
                self._record_path,
                self._columns,
                self._header_row,
                self._skip_rows,
                self._in_config,
            )
            self._file.url = self._path if isinstance(self._path, str) else None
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

    def guesses(self, *, is_keyed: bool = False) -> list[str]:
        """Warnings for the user about what was guessed while reading. Whoever names a key has confirmed the header."""
        return [words for topic, words in self._file.guesses.items() if not (is_keyed and topic == "header")]

    def where(self, record: Record) -> str:
        """Names a record's position, such as "orders.csv, line 12"."""
        return self._inner.where(record) if self._inner else self._file.where(record.place)

    def whole(self) -> Any:
        """Reads a JSON, YAML or XML file as one value."""
        with self._explaining():
            return self._document_reader("read_whole", "this must be")(self._file).value

    def _read(self, format: str) -> Iterator[Record]:
        with self._explaining():
            if self._record_path:
                yield from self._document_reader("read", "a records path is for")(self._file)
            elif format == "sitemap" and _root_of(self._file) == "sitemapindex":
                yield from self._pages_of_index()
            else:
                yield from _reader(_READERS[format])(self._file)

    def _pages_of_index(self) -> Iterator[Record]:
        if not self._fetch:
            raise self._file.error(
                None, "this is a sitemap index, and its sitemaps cannot be fetched from here."
            )
        for url in [entry.value["url"] for entry in _reader(_READERS["sitemap"])(self._file)]:
            if url in self._fetched:
                continue
            if len(self._fetched) == _MOST_SITEMAPS or self._depth == _DEEPEST_INDEX:
                raise self._file.error(
                    None,
                    f"an index may lead to {_MOST_SITEMAPS:,} sitemaps, through {_DEEPEST_INDEX} levels.",
                )
            self._fetched.add(url)
            inner = self._inner = RecordSource(
                url, name=without_secrets(url), format="sitemap", fetch=self._fetch
            )
            inner._fetched, inner._depth = self._fetched, self._depth + 1
            with inner:
                yield from inner

    def _document_reader(self, function: str, need: str) -> Any:
        if self._chosen_format not in _DOCUMENTS:
            raise self._file.error(None, f"{need} JSON, YAML or XML, and it is {self._chosen_format}.")
        return _reader(f"{_DOCUMENTS[self._chosen_format]}:{function}")

    def _open(self, stack: ExitStack) -> IO[bytes]:
        """Opens the file. A pipe is copied first, since readers seek back to the start."""
        if isinstance(self._path, str):
            assert self._fetch
            self._fetch(self._path, fetched := stack.enter_context(tempfile.TemporaryFile()))  # noqa: SIM115
            fetched.seek(0)
            return fetched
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
        format = format or ("csv" if self._columns or self._header_row else _format_of(self._file.head()))
        for_tables = {
            "--columns": self._columns,
            "--header-row": self._header_row,
            "--skip-rows": self._skip_rows,
        }
        if format not in ("csv", "tsv", "xlsx") and (
            option := next(filter(for_tables.get, for_tables), None)
        ):
            raise self._file.error(None, f"{option} is for tables, and this is {format}. Leave it out.")
        if self._sheet is not None and format != "xlsx":
            raise self._file.error(
                None, f"--sheet is for xlsx workbooks, and this is {format}. Leave it out."
            )
        return _BY_ROOT.get(_root_of(self._file), format) if format == "xml" else format

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise UsageError(f"{self._name}: the file is damaged ({error}). Get a fresh copy.") from None
        except UnicodeError as error:
            raise UsageError(f"{self._name}: {error}. Check --encoding.") from None
        except OSError as error:
            fix = "Make room for a copy of it in TMPDIR" if error.errno == errno.ENOSPC else "Check the path"
            raise UsageError(f"cannot read {self._name}: {error.strerror or error}. {fix}.") from None


def _root_of(file: InputFile) -> str:
    """An XML file's first element. Its encoding is not known yet, but the names that matter are ASCII."""
    head = file.binary().read(BLOCK).replace(b"\0", b"").decode("latin-1")
    return next(filter(None, _ROOT.findall(head)), "")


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
