"""Where a transaction on PostgreSQL differs: placeholders, locks, and moving whole tables."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from msgspec import Struct, json

from guida_cli.store.postgres.postgres_connections import Connection, Connections, is_broken
from guida_cli.store.transaction import Row, Tx, not_utf8

LOCK_CLASS = 0x67756964
"""The first half of each advisory lock's key, which keeps guida's apart from other programs'."""
_MOST_SENT_ONE_BY_ONE = 16
_TYPES = {int: "bigint", float: "float8"}


class NeedsToBeAlone(Exception):
    """Has a transaction run again with no other writer beside it."""


class _Unsent(Struct):
    """A statement that waits to travel with others."""

    sql: str
    parameters: Sequence[Any]
    presumed: list[Row] | None = None
    rows: list[Row] | None = None


class PostgresTx(Tx):
    in_ids = "= ANY(translate(?, '[]', '{}')::bigint[])"

    def __init__(self, connection: Connection, now: float, owner: Connections, *, concurrent: bool) -> None:
        super().__init__(connection.cursor(), now)
        self.concurrent = concurrent
        self.skip_locked = "FOR UPDATE SKIP LOCKED" if concurrent else ""
        self.changed = False
        self.restart: Callable[[], Connection] | None = None
        """For a reader, which can go on with a new snapshot if its connection breaks."""
        self._server = connection
        self._owner = owner
        self._locks: set[str] = set()
        self._unsent: list[_Unsent] = []

    def lock(self, name: str) -> None:
        if self.concurrent and name not in self._locks:
            self.send(f"SELECT pg_advisory_xact_lock({LOCK_CLASS + 1}, hashtext(?))", name)
            self._locks.add(name)

    def alone(self) -> None:
        if self.concurrent:
            raise NeedsToBeAlone

    def take_long(self) -> None:
        self.rows("SELECT set_config('idle_in_transaction_session_timeout', '0', TRUE)")

    def in_touch_for(self) -> float:
        up: float = self.value(
            "SELECT EXTRACT(EPOCH FROM clock_timestamp() - pg_postmaster_start_time())::float8"
        )
        connected = time.monotonic() - self._owner.reconnected_at
        # The uptime is negative if the server's clock was set back to before its start.
        return connected if up < 0 else min(up, connected)

    def send(self, sql: str, *parameters: Any) -> None:
        self.ask(sql, *parameters)

    def ask(self, sql: str, *parameters: Any) -> Callable[[], list[Row]]:
        if not self.concurrent:
            cursor = self._execute(sql, parameters)
            rows = cursor.fetchall() if cursor.description else []
            return lambda: rows
        self._unsent.append(statement := _Unsent(sql, parameters))

        def answer() -> list[Row]:
            if statement.rows is None:
                self.flush()
            return statement.rows or []

        return answer

    def presume(self, usual: list[Row], sql: str, *parameters: Any) -> list[Row]:
        if not self.concurrent:
            return self.rows(sql, *parameters)
        self._unsent.append(_Unsent(sql, parameters, usual))
        return usual

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        rows = list(rows)
        if len(rows) <= _MOST_SENT_ONE_BY_ONE:
            for row in rows:
                self.send(sql, *row)
        else:
            self.flush()
            self._connection.executemany(_numbered(sql), rows)
            self.changed = True

    def will_change(self) -> bool:
        """Whether it has anything to commit. This also checks what it has presumed."""
        if any(one.presumed is not None for one in self._unsent) or not self.changed:
            self.flush()
        return self.changed

    def commit_after(self, statements: Sequence[tuple[str, Sequence[Any]]]) -> None:
        self._unsent += [_Unsent(sql, parameters) for sql, parameters in [*statements, ("COMMIT", ())]]
        self.flush()

    def flush(self) -> None:
        """Sends the statements that are waiting, in one round trip."""
        if self._unsent:
            self._send_all()

    def _send_all(self, last: _Unsent | None = None) -> Any:
        """Returns the cursor of `last`, whose rows it leaves unread."""
        statements, self._unsent = [*self._unsent, *filter(None, [last])], []
        try:
            with self._server.pipeline():
                cursors = [self._server.execute(_numbered(one.sql), one.parameters) for one in statements]
        except UnicodeEncodeError as error:
            raise not_utf8(error) from None
        for one, cursor in zip(statements, cursors, strict=True):
            self._note_change(one.sql, cursor)
            if one is not last:
                one.rows = cursor.fetchall() if cursor.rownumber is not None else []
            if one.presumed is not None and set(one.rows or ()) != set(one.presumed):
                raise NeedsToBeAlone
        return cursors[-1]

    def _note_change(self, sql: str, cursor: Any) -> None:
        if not self.changed and cursor.rowcount:
            self.changed = not sql.lstrip().startswith("SELECT")

    def rows_among(self, sql: str, texts: Sequence[str], *parameters: Any) -> list[Row]:
        among = "= ANY(ARRAY(SELECT json_array_elements_text(?::json)))"
        return self.rows(f"{sql} {among}", *parameters, _array(texts)) if texts else []

    def table(self, rows: Sequence[Row]) -> tuple[str, list[Any]]:
        """Each column travels as one JSON array, which is far quicker to send and to plan than its values."""
        return _table_of(tuple(map(type, rows[0]))), [*map(_array, zip(*rows, strict=True))]

    def tables(self) -> list[str]:
        return self.column("SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1")

    def parents(self, table: str) -> list[str]:
        return self.column(
            "SELECT confrelid::regclass::text FROM pg_constraint "
            "WHERE contype = 'f' AND conrelid = quote_ident(?)::regclass",
            table,
        )

    def columns(self, table: str) -> list[str]:
        return sorted(
            column.name for column in self._execute(f"SELECT * FROM {table} LIMIT 0", ()).description
        )

    def dump(self, table: str) -> Iterator[Row]:
        with psycopg.ServerCursor(self._server, "dump") as cursor:
            cursor.itersize = 500
            yield from cursor.execute(f"SELECT {', '.join(self.columns(table))} FROM {table}")

    def load(self, table: str, rows: Iterable[Row]) -> None:
        self.changed = True
        with self._server.cursor().copy(
            f"COPY {table} ({', '.join(self.columns(table))}) FROM STDIN"
        ) as copy:
            for row in rows:
                copy.write_row(row)

    def last_id(self, table: str) -> int | None:
        last: int | None = self.value("SELECT pg_sequence_last_value(?::regclass)", self._sequence(table))
        return last

    def set_last_id(self, table: str, id: int) -> None:
        self.rows("SELECT setval(?::regclass, ?)", self._sequence(table), id)

    def _sequence(self, table: str) -> str | None:
        name: str | None = self.value(
            "SELECT pg_get_serial_sequence(quote_ident(table_name), column_name) FROM information_schema.columns "
            "WHERE table_schema = current_schema() AND table_name = ? AND is_identity = 'YES'",
            table,
        )
        return name

    def _execute(self, sql: str, parameters: Sequence[Any]) -> Any:
        if self._unsent:
            return self._send_all(_Unsent(sql, parameters))
        try:
            cursor = super()._execute(_numbered(sql), parameters)
        except psycopg.Error as error:
            if not (self.restart and is_broken(self._server, error)):
                raise
            self._server = self.restart()
            self._connection = self._server.cursor()
            return self._execute(sql, parameters)
        self._note_change(sql, cursor)
        return cursor


def _array(values: Sequence[object]) -> str:
    try:
        return json.encode(values).decode()
    except UnicodeEncodeError as error:
        raise not_utf8(error) from None


@lru_cache
def _table_of(types: tuple[type, ...]) -> str:
    names = [f"column{number}" for number in range(1, len(types) + 1)]
    columns = [f"{name}::{_TYPES.get(kind, 'text')}" for name, kind in zip(names, types, strict=True)]
    arrays = ", ".join(["json_array_elements_text(?::json)"] * len(types))
    return f"(SELECT {', '.join(columns)} FROM ROWS FROM ({arrays}) AS arrays ({', '.join(names)}))"


@lru_cache(1024)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)
