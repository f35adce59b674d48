"""Where a transaction on SQLite differs: reading the catalogue, and moving whole tables."""

from collections.abc import Iterable, Iterator

from guida_cli.store.transaction import Row, Tx, marks


class SqliteTx(Tx):
    def tables(self) -> list[str]:
        return self.column(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name"
        )

    def parents(self, table: str) -> list[str]:
        return self.column('SELECT "table" FROM pragma_foreign_key_list(?)', table)

    def columns(self, table: str) -> list[str]:
        return self.column("SELECT name FROM pragma_table_info(?) ORDER BY name", table)

    def dump(self, table: str) -> Iterator[Row]:
        yield from self._execute(f"SELECT {', '.join(self.columns(table))} FROM {table}", ())

    def load(self, table: str, rows: Iterable[Row]) -> None:
        columns = self.columns(table)
        self.run_many(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks(columns)})", rows)

    def last_id(self, table: str) -> int | None:
        last: int | None = self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table)
        return last

    def set_last_id(self, table: str, id: int) -> None:
        self.run("DELETE FROM sqlite_sequence WHERE name = ?", table)
        self.run("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", table, id)
