"""The tables, as a list of migrations. Times are seconds since 1970, and payloads are JSON text."""

from collections.abc import Mapping
from importlib.resources import files

from guida_cli.errors import UsageError
from guida_cli.store.transaction import Tx

VERSION = 1


def supported_version(tx: Tx, store: str) -> int:
    version = int(tx.value("SELECT value FROM meta WHERE name = 'version'"))
    if version > VERSION:
        raise UsageError(
            f"the store {store} was written by a newer guida (format {version}; this one reads up to "
            f"{VERSION}). It was left untouched: upgrade guida to open it"
        )
    return version


def migrate(tx: Tx, version: int, column_types: Mapping[str, str]) -> None:
    """Runs every file of each later folder under `migrations`, in name order."""
    for step in range(version + 1, VERSION + 1):
        folder = files("guida_cli.store") / "migrations" / str(step)
        for script in sorted(folder.iterdir(), key=lambda script: script.name):
            for statement in script.read_text("utf-8").format_map(column_types).split(";\n"):
                if statement.strip():
                    tx.run(statement)
    tx.run("UPDATE meta SET value = ? WHERE name = 'version'", str(VERSION))
