"""Moving every row from one store to another, and proving that they arrived."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

from msgspec import Struct, msgpack

from guida_cli.errors import GuidaError
from guida_cli.store import schema
from guida_cli.store.transaction import Row, Tx

Watch = Callable[[str, Iterator[Row], int], Iterable[Row]]
"""Is handed a label, rows and their count, and passes the rows on."""


class CopiedTable(Struct):
    table: str
    rows: int = 0
    checksum: int = 0
    """The same whatever the rows' order."""

    def add_up(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            # SQLite has no booleans.
            plain = msgpack.encode([int(value) if type(value) is bool else value for value in row])
            self.checksum ^= int.from_bytes(blake2b(plain, digest_size=6).digest())
            self.rows += 1
            yield row


def is_empty(tx: Tx) -> bool:
    return not any(tx.value(f"SELECT 1 FROM {table} LIMIT 1") for table in schema.data_tables(tx))


def copy(source: Tx, target: Tx, watch: Watch) -> list[CopiedTable]:
    copied = []
    # Both are in the same format, so a table that only one of them has is not guida's.
    shared = [name for name in schema.data_tables(source) if name in target.tables()]
    for name in shared:
        sent, arrived = CopiedTable(name), CopiedTable(name)
        total = source.value(f"SELECT COUNT(*) FROM {name}")
        target.load(name, sent.add_up(watch(f"Copying {name}", source.dump(name), total)))
        for _ in arrived.add_up(watch(f"Verifying {name}", target.dump(name), total)):
            pass
        if sent != arrived:
            raise GuidaError(f"the table {name} differs from its copy, so nothing was copied")
        # Ids are never used twice, not even those of rows that were deleted.
        if last_id := source.last_id(name):
            target.set_last_id(name, last_id)
        copied.append(sent)
    for setting in source.rows("SELECT name, value FROM meta WHERE name NOT IN ('version', 'id')"):
        target.run("INSERT INTO meta (name, value) VALUES (?, ?) ON CONFLICT DO NOTHING", *setting)
    return copied
