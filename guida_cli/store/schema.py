"""The tables, as a list of migrations. Times are seconds since 1970, and payloads are JSON text."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guida_cli.errors import UsageError
from guida_cli.store.transaction import Tx

VERSION = 1


class OtherStore(UsageError):
    """The database does not hold the store that was expected."""


def supported_version(tx: Tx, store: str) -> int:
    version = int(tx.value("SELECT value FROM meta WHERE name = 'version'"))
    if version > VERSION:
        raise UsageError(
            f"the store {store} was written by a newer guida (format {version}; this one reads up to "
            f"{VERSION}). It was left untouched: upgrade guida to open it"
        )
    return version


def store_id(tx: Tx) -> str:
    id: str = tx.value("SELECT value FROM meta WHERE name = 'id'")
    return id


def migrate(tx: Tx, version: int, column_types: Mapping[str, str]) -> None:
    for statement in _statements(after=version):
        for neutral, own in column_types.items():
            statement = statement.replace(neutral, own)
        tx.run(statement)
    tx.run("UPDATE meta SET value = ? WHERE name = 'version'", str(VERSION))
    tx.run("INSERT INTO meta (name, value) VALUES ('id', ?) ON CONFLICT DO NOTHING", os.urandom(8).hex())


def data_tables() -> list[str]:
    """In the order that they are made, which puts each after those that it refers to."""
    made = (re.match(r"CREATE TABLE (\w+)", statement) for statement in _statements(after=0))
    return [found[1] for found in made if found and found[1] != "meta"]


def _statements(after: int) -> Iterator[str]:
    """Those in every file of each later folder under `migrations`, in name order."""
    for step in range(after + 1, VERSION + 1):
        for script in sorted((Path(__file__).parent / "migrations" / str(step)).glob("*.sql")):
            statements = re.sub("--.*", "", script.read_text("utf-8")).split(";")
            yield from filter(None, map(str.strip, statements))
