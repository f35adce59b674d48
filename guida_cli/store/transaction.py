"""A transaction, as the table modules see it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from guida_cli.store.tally import Tally

T = TypeVar("T")
Row = tuple[Any, ...]

NO_LIMIT = 2**62
# With five columns a row, a statement stays under SQLite's limit of 32,766 parameters.
ROWS_PER_STATEMENT = 2000


class Connection(Protocol):
    def execute(self, sql: str, parameters: Any, /) -> Any: ...
    def executemany(self, sql: str, rows: Any, /) -> Any: ...


class Tx:
    def __init__(self, connection: Connection, now: float) -> None:
        self._connection = connection
        self.now = now
        """The store's clock when the transaction began, in seconds since 1970."""
        self.tally = Tally(self)

    def lock(self, name: str) -> None:
        """Keeps out other writers that ask for this name, until the end. SQLite has one writer anyway."""

    def run(self, sql: str, *parameters: Any) -> int:
        """Returns how many rows changed."""
        changed: int = self._connection.execute(sql, parameters).rowcount
        return changed

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def rows(self, sql: str, *parameters: Any) -> list[Row]:
        rows: list[Row] = self._connection.execute(sql, parameters).fetchall()
        return rows

    def row(self, sql: str, *parameters: Any) -> Row | None:
        rows = self.rows(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self._connection.execute(sql, parameters)]


def marks(values: Sequence[object]) -> str:
    """The placeholders of an `IN (…)` list."""
    return ",".join("?" * len(values))


def chunks(values: Sequence[T], size: int = ROWS_PER_STATEMENT) -> Iterator[Sequence[T]]:
    return (values[start : start + size] for start in range(0, len(values), size))


def conditions(filters: dict[str, Any]) -> tuple[str, list[Any]]:
    """A WHERE clause and its parameters, from those filters that have a value."""
    given = {sql: value for sql, value in filters.items() if value is not None}
    return " AND ".join(given) or "TRUE", list(given.values())


def page(limit: int | None, offset: int = 0) -> str:
    return f"LIMIT {NO_LIMIT if limit is None else min(int(limit), NO_LIMIT)} OFFSET {min(int(offset), NO_LIMIT)}"
