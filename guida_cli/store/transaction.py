"""A transaction, as the table modules see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import chain
from typing import Any, Protocol, TypeVar

from msgspec import json

from guida_cli.errors import UsageError
from guida_cli.masking import excerpt
from guida_cli.store.work.counters import Counters

T = TypeVar("T")
Row = tuple[Any, ...]

NO_LIMIT = 2**62
# With six columns a row, a statement stays under SQLite's limit of 32,766 parameters.
ROWS_PER_STATEMENT = 2000
_KEY_BYTES = 1800


class SqlConnection(Protocol):
    def execute(self, sql: str, parameters: Any, /) -> Any: ...
    def executemany(self, sql: str, rows: Any, /) -> Any: ...


class Tx(ABC):
    concurrent = False
    """Whether other writers may be running beside this one."""
    skip_locked = ""
    """Ends a SELECT of rows to take, so that two writers never choose the same ones."""
    in_ids = "IN (SELECT value FROM json_each(?))"
    """Follows a column that is to be among the ids of one parameter, which `id_list` makes."""

    def __init__(self, connection: SqlConnection, now: float) -> None:
        self._connection = connection
        self.now = now
        """The store's clock when the transaction began, in seconds since 1970."""
        self.counters = Counters(self)
        self.on_commit: list[Callable[[], object]] = []
        """Called once the transaction is durable, and not if it is undone or run again."""

    def lock(self, name: str) -> None:  # noqa: B027
        """Keeps out other writers that ask for this name, until the end."""

    def alone(self) -> None:  # noqa: B027
        """Keeps out all other writers. For rare changes that must see every item."""

    def take_long(self) -> None:  # noqa: B027
        """Asks not to be taken for frozen, however long this transaction pauses."""

    def in_touch_for(self) -> float:
        """The seconds since the store was last out of reach."""
        return float("inf")

    def committed(self) -> None:
        for then in self.on_commit:
            then()

    def run(self, sql: str, *parameters: Any) -> int:
        """Returns how many rows changed."""
        changed: int = self._execute(sql, parameters).rowcount
        return changed

    def send(self, sql: str, *parameters: Any) -> None:
        """As `run`, for a statement whose count is not needed. It may travel with the next one that is waited for."""
        self._execute(sql, parameters)

    def ask(self, sql: str, *parameters: Any) -> Callable[[], list[Row]]:
        """As `send`, for a query. Call the result for its rows. Those asked by then share a round trip."""
        rows = self.rows(sql, *parameters)
        return lambda: rows

    def presume(self, usual: list[Row], sql: str, *parameters: Any) -> list[Row]:
        """As `rows`, for a query that nearly always gives the `usual` rows, in some order.

        Beside other writers it returns those without waiting. If they prove wrong, the transaction runs again alone.
        """
        return self.rows(sql, *parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        rows: list[Row] = self._execute(sql, parameters).fetchall()
        return rows

    def rows_among(self, sql: str, texts: Sequence[str], *parameters: Any) -> list[Row]:
        """Runs a statement that ends with a column, for the rows in which that has one of the texts."""
        return [
            row
            for chunk in chunks(texts)
            for row in self.rows(f"{sql} IN ({marks(chunk)})", *parameters, *chunk)
        ]

    def table(self, rows: Sequence[Row]) -> tuple[str, list[Any]]:
        """A subquery that gives these rows, in `column1`, `column2` and so on, and its parameters.

        A column's values must all have one type, and there may be `ROWS_PER_STATEMENT` rows at most.
        """
        return f"(VALUES {','.join([f'({marks(rows[0])})'] * len(rows))})", [*chain.from_iterable(rows)]

    def row(self, sql: str, *parameters: Any) -> Row | None:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self._execute(sql, parameters)]

    def _execute(self, sql: str, parameters: Sequence[Any]) -> Any:
        try:
            return self._connection.execute(sql, parameters)
        except UnicodeEncodeError as error:
            raise not_utf8(error) from None

    @abstractmethod
    def tables(self) -> list[str]:
        """This and the methods below are for copying and upgrading a store."""

    @abstractmethod
    def parents(self, table: str) -> list[str]:
        """The tables that its foreign keys refer to."""

    @abstractmethod
    def columns(self, table: str) -> list[str]:
        """In name order, which `dump` and `load` follow: the databases' own orders may differ."""

    @abstractmethod
    def dump(self, table: str) -> Iterator[Row]: ...

    @abstractmethod
    def load(self, table: str, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def last_id(self, table: str) -> int | None: ...

    @abstractmethod
    def set_last_id(self, table: str, id: int) -> None: ...


def not_utf8(error: UnicodeEncodeError) -> UsageError:
    return UsageError(f"{excerpt(error.object)} has bytes that are not UTF-8; type it again")


def marks(values: Sequence[object]) -> str:
    """The placeholders of an `IN (…)` list."""
    return ",".join("?" * len(values))


def id_list(ids: Sequence[int]) -> str:
    """The parameter of `Tx.in_ids`. With it a statement has one text for any number of ids, and is prepared once."""
    return json.encode(ids).decode()


def indexable(key: str) -> str:
    """PostgreSQL indexes up to 2,704 bytes, so a longer key stands as its start and its hash."""
    if len(key) <= _KEY_BYTES // 4 or len(encoded := key.encode()) <= _KEY_BYTES:
        return key
    return f"{key[: _KEY_BYTES // 5]}…{blake2b(encoded, digest_size=16).hexdigest()}"


def chunks(values: Sequence[T], size: int = ROWS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def conditions(filters: dict[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause and its parameters, from those filters that have a value."""
    given = {sql: value for sql, value in filters.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())


def page(limit: int | None, offset: int = 0) -> str:
    return f"LIMIT {NO_LIMIT if limit is None else min(int(limit), NO_LIMIT)} OFFSET {min(int(offset), NO_LIMIT)}"
