"""Rows as a table with a column for every field. They wait in a temporary file until all are known."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import msgspec

from guida_cli.formats import jsontext
from guida_cli.formats.writers.row import AnyRow, Row


class Number(str):
    """A JSON number, with the digits that it was stored with."""


Cell = str | Number | bool | None


class _SpooledRow(msgspec.Struct, rename="camel"):
    key: str
    data: msgspec.Raw
    created_at: str
    updated_at: str
    seen_at: str
    gone_at: str | None = None


_decode_row = msgspec.json.Decoder(_SpooledRow).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_WORDS: dict[bytes, Cell] = {b"true": True, b"false": False, b"null": None}


class Table:
    def __init__(self, rows: Iterable[AnyRow], spool: IO[bytes], columns: Sequence[str]) -> None:
        self.count = 0
        self.is_ascii = True
        self._times = ["createdAt", "updatedAt", "seenAt"]
        self._is_plain = bool(columns)
        self._spool = spool
        self._fields = dict.fromkeys(columns)
        for row in rows:
            self._add(row)

    @property
    def header(self) -> list[Cell]:
        if self._is_plain:
            return [*self._fields]
        return [self._free_name("key"), *self._fields, *map(self._free_name, self._times)]

    def __iter__(self) -> Iterator[list[Cell]]:
        self._spool.seek(0)
        for line in self._spool:
            if self._is_plain:
                yield self._cells(_decode_fields(line))
            else:
                row = _decode_row(line)
                times = row.created_at, row.updated_at, row.seen_at, row.gone_at
                yield [row.key, *self._cells(_fields(row.data)), *times[: len(self._times)]]

    def _cells(self, fields: dict[str, msgspec.Raw]) -> list[Cell]:
        return [_cell(bytes(fields[name])) if name in fields else None for name in self._fields]

    def _add(self, row: AnyRow) -> None:
        line = jsontext.spell_out_surrogates(row.as_json()).encode()
        self._is_plain = not isinstance(row, Row)
        self._fields.update(
            dict.fromkeys(_decode_fields(line) if self._is_plain else _fields(_decode_row(line).data))
        )
        self.is_ascii = self.is_ascii and line.isascii() and b"\\u" not in line
        if isinstance(row, Row) and row.gone_at and "goneAt" not in self._times:
            self._times.append("goneAt")
        self.count += 1
        self._spool.write(line + b"\n")

    def _free_name(self, name: str) -> str:
        """Returns a name for one of guida's own columns that no field of the user's has."""
        while name in self._fields:
            name = "_" + name
        return name


@contextmanager
def tabulate(rows: Iterable[AnyRow], columns: Sequence[str] = ()) -> Iterator[Table]:
    """`columns` are for plain rows, and give the table its header even if there are none."""
    with tempfile.TemporaryFile() as spool:
        yield Table(rows, spool, columns)


def _fields(data: msgspec.Raw) -> dict[str, msgspec.Raw]:
    return _decode_fields(data) if bytes(data).startswith(b"{") else {"data": data}


def _cell(json: bytes) -> Cell:
    if json.startswith(b'"'):
        text: str = msgspec.json.decode(json)
        return text
    if json.startswith((b"{", b"[")):
        return msgspec.json.format(json, indent=-1).decode()
    return _WORDS[json] if json in _WORDS else Number(json.decode())
