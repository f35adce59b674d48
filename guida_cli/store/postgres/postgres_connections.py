"""Connections to PostgreSQL: opening them, keeping a few, and waiting for a server that is away."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import BoundedSemaphore
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import Int8BinaryDumper, IntLoader

from guida_cli.errors import UsageError
from guida_cli.store import write_gate
from guida_cli.store.database import StoreError, StoreInterrupted

Connection = psycopg.Connection[Any]

PATIENCE_SECONDS = 15 * 60
_MOST_CONNECTIONS = 6
_MOST_IDLE = 2
_SPARE_SECONDS = 1
"""More are kept while they are in demand, since a new one costs as much as ten reads."""
_RETRY_SECONDS = 0.2
# The user's URL may set any of these otherwise. They turn a dead peer into an error within a minute.
_DEFAULTS = {
    "application_name": "guida",
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 45_000,
}
# A queue's statistics are always out of date, and every statement here has an index made for it.
_SETTINGS = """SET search_path = guida; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
    SET client_min_messages = warning; SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'"""


class Connections:
    def __init__(self, url: str) -> None:
        self._parameters = _DEFAULTS | _parsed(url)
        self.name = _name(self._parameters)
        self.patient = False
        self.reconnected_at = float("-inf")
        self._away_since: float | None = None
        self._idle: list[Connection] = []
        self._spare_until = 0.0
        self._keeps_sessions = False
        self._room = BoundedSemaphore(_MOST_CONNECTIONS)

    @contextmanager
    def borrow(self, *, wait: bool = True) -> Iterator[list[Connection]]:
        """Gives a list of one, in which the borrower may put a new connection for one that broke."""
        if not self._room.acquire(timeout=None if wait else _RETRY_SECONDS):
            raise StoreInterrupted(f"every connection to {self.name} is in use")
        try:
            try:
                held = [self._idle.pop()]
            except IndexError:
                held = [self.open(wait=wait)]
                self._spare_until = time.monotonic() + _SPARE_SECONDS
            try:
                yield held
            finally:
                self._take_back(held[0])
        finally:
            self._room.release()

    def open(self, *, wait: bool) -> Connection:
        while True:
            try:
                connection = self._connect()
                break
            except psycopg.Error as error:
                problem = f"cannot connect to {self.name}: {self.reason(error)}"
            away_since = self._away_since = self._away_since or time.monotonic()
            if not self.patient or time.monotonic() - away_since > PATIENCE_SECONDS:
                raise StoreError(problem)
            if not wait:
                raise StoreInterrupted(problem)
            with write_gate.holding_nothing():
                time.sleep(_RETRY_SECONDS)
        if self._away_since:
            self._away_since, self.reconnected_at = None, time.monotonic()
        return connection

    def replace(self, held: list[Connection], *, wait: bool) -> None:
        held[0].close()
        held[0] = self.open(wait=wait)
        self.reconnected_at = time.monotonic()

    def reason(self, error: Exception) -> str:
        words = str(error).strip().partition("\n")[0].removeprefix("connection failed: ")
        password = self._parameters.get("password") or os.environ.get("PGPASSWORD")
        return words.replace(str(password), "***") if password else words

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect(self) -> Connection:
        parameters: dict[str, Any] = self._parameters | {"client_encoding": "UTF8"}
        connection = psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **parameters)
        try:
            if not self._keeps_sessions:
                self._refuse_shared_sessions(connection, parameters)
            connection.execute(_SETTINGS)
        except (psycopg.Error, UsageError):
            connection.close()
            raise
        connection.prepared_max = 500
        # One type for every integer, or each size would need a prepared statement of its own.
        connection.adapters.register_dumper(int, Int8BinaryDumper)
        # A SUM of integers is the only numeric that guida reads.
        connection.adapters.register_loader("numeric", IntLoader)
        return connection

    def _refuse_shared_sessions(self, connection: Connection, parameters: dict[str, Any]) -> None:
        """Behind a pooler, two clients must each keep a server process to themselves."""

        def backend_of(client: Connection) -> int:
            pid: int = client.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0]
            return pid

        if (own := backend_of(connection)) != connection.info.backend_pid:
            with psycopg.connect(autocommit=True, **parameters) as other:
                # A pooler may give out its latest server process, or each in turn, or any.
                pids = [backend_of(client) for client in (connection, other, other, connection) * 3]
                if pids != [own, pids[1], pids[1], own] * 3 or pids[1] == own:
                    raise UsageError(
                        f"{self.name} is a pooler in transaction mode, and guida needs a session to itself. Connect to "
                        "PostgreSQL directly, or give guida's database pool_mode = session"
                    )
        self._keeps_sessions = True

    def _take_back(self, connection: Connection) -> None:
        try:
            if connection.info.transaction_status:
                # Not `rollback()`, after which psycopg forgets its prepared statements.
                connection.pgconn.exec_(b"ROLLBACK")
        except psycopg.Error:
            connection.close()
        is_spare = len(self._idle) >= _MOST_IDLE and time.monotonic() > self._spare_until
        if connection.closed or connection.info.transaction_status or is_spare:
            connection.close()
        else:
            self._idle.append(connection)


def is_broken(connection: Connection, error: psycopg.Error) -> bool:
    """Whether the error means that the connection is lost. If so, it is closed.

    A server that shuts down in mid-pipeline leaves one that looks open, but will never finish that pipeline.
    """
    if connection.closed or error.diag.severity_nonlocalized == "FATAL" or connection.pgconn.pipeline_status:
        connection.close()
    return connection.closed


def _parsed(url: str) -> dict[str, Any]:
    # libpq's own messages quote the URL, and with a stray @ or / it takes part of the password for the host.
    malformed = UsageError(
        "the database URL is malformed. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with any @ : / ? or % in the password percent-encoded"
    )
    scheme, _, rest = url.partition("://")
    authority, _, tail = rest.partition("/")
    if scheme not in ("postgresql", "postgres") or authority.count("@") > 1 or "@" in tail.partition("?")[0]:
        raise malformed
    try:
        parameters = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        raise malformed from None
    if str(parameters.get("port", "")).strip("0123456789,"):
        raise malformed
    return parameters


def _name(parameters: dict[str, Any]) -> str:
    user = f"{parameters['user']}{':***' * ('password' in parameters)}@" if "user" in parameters else ""
    port = f":{parameters['port']}" if "port" in parameters else ""
    return f"postgresql://{user}{parameters.get('host', '')}{port}/{parameters.get('dbname', '')}"
