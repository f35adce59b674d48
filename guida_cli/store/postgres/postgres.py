"""The store in PostgreSQL, which any number of machines may share.

Every writer holds one advisory lock. `write` holds it alone, and so behaves as on SQLite. `transact` shares
it: checkouts then skip each other's rows, and only the last few statements, which update counts, take turns.
"""

import random
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from typing import TypeVar

import psycopg
from psycopg import errors

from guida_cli.errors import UsageError
from guida_cli.store import schema, write_gate
from guida_cli.store.clock import ClockGuard
from guida_cli.store.database import Database, StoreError, StoreInterrupted
from guida_cli.store.postgres import postgres_schema
from guida_cli.store.postgres.postgres_connections import Connection, Connections, is_broken
from guida_cli.store.postgres.postgres_tx import LOCK_CLASS, NeedsToBeAlone, PostgresTx
from guida_cli.store.transaction import Tx

T = TypeVar("T")

_CLOCK = "SELECT EXTRACT(EPOCH FROM clock_timestamp())::float8"
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# The server ends the transaction of a process that froze in mid-write, which would hold everyone up.
_WRITE = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '20s'; SELECT pg_advisory_xact_lock"
_ALONE = f"{_WRITE}({LOCK_CLASS}, 0)"
_SHARED = f"{_WRITE}_shared({LOCK_CLASS}, 0)"
_AT_ONCE = _ALONE.replace("BEGIN;", "BEGIN; SET LOCAL lock_timeout = '1ms';")
_CHANNEL = "guida"
_RECEIPTS_A_SWEEP = 500


class Postgres(Database):
    def __init__(self, url: str, store_id: str | None = None) -> None:
        """With a `store_id`, any other store is refused untouched, and so is an empty database."""
        self._connections = Connections(url)
        self.name = self._connections.name
        self._listener: Connection | None = None
        self._marks = count(1)
        self._mark = 0
        self._clock: ClockGuard | None = None
        try:
            postgres_schema.prepare(self, store_id)
        except BaseException as error:
            self.close()
            if isinstance(error, StoreError):
                raise UsageError(str(error)) from None
            raise
        self._clock = ClockGuard()
        self._connections.patient = True

    @contextmanager
    def write(self, *, keep: bool = True) -> Iterator[Tx]:
        with self._writing(_ALONE, keep=keep, quiet=False) as tx:
            yield tx

    def write_at_once(self) -> AbstractContextManager[Tx]:
        return self._writing(_AT_ONCE, keep=True, quiet=False)

    def transact(
        self, change: Callable[[Tx], T], *, keep: bool = True, quiet: bool = False, alone: bool = False
    ) -> T:
        begin = _ALONE if alone else _SHARED
        while True:
            try:
                with self._writing(begin, keep=keep, quiet=quiet) as tx:
                    return change(tx)
            except (NeedsToBeAlone, errors.DeadlockDetected):
                begin = _ALONE
            except StoreInterrupted:
                continue

    @contextmanager
    def read(self, *, wait: bool = True) -> Iterator[Tx]:
        with self._connections.borrow(wait=wait) as held, self._explained(held):

            def restart() -> Connection:
                self._begin(held, _READ)
                return held[0]

            now = self._begin(held, _READ, wait=wait)
            tx = PostgresTx(held[0], now, self._connections, concurrent=False)
            tx.restart = restart if wait else None
            yield tx

    def change_mark(self) -> int:
        try:
            if self._listener:
                self._listener.pgconn.consume_input()
                while self._listener.pgconn.notifies():
                    self._mark = next(self._marks)
        except psycopg.Error:
            self._close_listener()
        if self._listener is None:
            self._listen()
        return self._mark

    def verify(self) -> list[str]:
        with self.read() as tx:
            unsafe = tx.value("SELECT current_setting('fsync')") == "off"
        return ["the server runs with fsync off, so a power cut can lose committed work"] if unsafe else []

    def stop_waiting(self) -> None:
        super().stop_waiting()
        self._connections.patient = False

    def close(self) -> None:
        self._close_listener()
        self._connections.close()

    @contextmanager
    def _writing(self, begin: str, *, keep: bool, quiet: bool) -> Iterator[Tx]:
        with write_gate.writing(), self._connections.borrow() as held, self._explained(held):
            began, now = time.monotonic(), self._begin(held, begin)
            tx = PostgresTx(held[0], now, self._connections, concurrent=begin == _SHARED)
            if keep and self._clock:
                self._clock.check(tx, began)
            yield tx
            if keep:
                tx.counters.save()
                if tx.will_change():
                    self._commit(tx, held, announce=not (quiet or tx.counters.only_used_work_up))
                tx.committed()
            else:
                tx.flush()

    def _begin(self, held: list[Connection], begin: str, *, wait: bool = True) -> float:
        while True:
            try:
                cursor = held[0].execute(f"{begin}; {_CLOCK}", prepare=False)
                while cursor.nextset():
                    pass
                now: float = cursor.fetchall()[0][0]
                return now
            except psycopg.Error as error:
                if not is_broken(held[0], error):
                    raise
            self._connections.replace(held, wait=wait)

    def _commit(self, tx: PostgresTx, held: list[Connection], *, announce: bool) -> None:
        """If the connection breaks here, only the receipt can tell whether the commit went through."""
        receipt = secrets.token_hex(12)
        statements: list[tuple[str, list[str]]] = [
            (f"INSERT INTO receipts VALUES (?, now(), {schema.VERSION})", [receipt])
        ]
        if not random.randrange(_RECEIPTS_A_SWEEP):
            old = "SELECT id FROM receipts WHERE at < now() - INTERVAL '1 hour' FOR UPDATE SKIP LOCKED"
            statements.append((f"DELETE FROM receipts WHERE id IN ({old})", []))
        if announce:
            statements.append((f"NOTIFY {_CHANNEL}", []))
        try:
            tx.commit_after(statements)
        except psycopg.Error as error:
            if not (is_broken(held[0], error) and self._was_committed(held, receipt)):
                raise
        self._mark = next(self._marks)

    def _was_committed(self, held: list[Connection], receipt: str) -> bool:
        while True:
            # Alone, so as to wait for the old session if the server has yet to notice that it is cut off.
            self._begin(held, _ALONE)
            with suppress(psycopg.OperationalError):
                if held[0].execute("SELECT 1 FROM receipts WHERE id = $1", [receipt]).fetchone():
                    return True
                raise self._interrupted()

    @contextmanager
    def _explained(self, held: list[Connection]) -> Iterator[None]:
        try:
            yield
        except errors.DeadlockDetected:
            raise
        except psycopg.Error as error:
            if is_broken(held[0], error):
                raise self._interrupted() from None
            refusals = (psycopg.OperationalError, errors.InsufficientPrivilege, errors.ReadOnlySqlTransaction)
            if isinstance(error, refusals) and not isinstance(error, errors.ProgramLimitExceeded):
                raise StoreError(f"the store {self.name} failed: {self._connections.reason(error)}") from None
            raise

    def _interrupted(self) -> StoreInterrupted:
        return StoreInterrupted(
            f"the connection to {self.name} broke, so this change was not made; try again"
        )

    def _listen(self) -> None:
        try:
            self._listener = self._connections.open(wait=False)
            self._listener.execute(f"LISTEN {_CHANNEL}")
            self._mark = next(self._marks)
        except (psycopg.Error, StoreInterrupted):
            self._close_listener()

    def _close_listener(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
