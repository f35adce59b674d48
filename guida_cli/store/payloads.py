"""Checking stored JSON. SQLite keeps no checksums, so it does not notice damage inside a value."""

import msgspec

from guida_cli.formats.jsontext import loads
from guida_cli.store.database import StoreError
from guida_cli.store.transaction import Tx

_scan = msgspec.json.Decoder(msgspec.Raw).decode
_TABLES = {"items": "id", "results": "key"}


def checked(text: str, owner: str, id: object) -> str:
    """Returns the text, or raises StoreError if it is not JSON."""
    if not _is_json(text):
        raise StoreError(
            f"the store is damaged: the data of the {owner} {id!r} is not JSON. "
            "`guida doctor` checks the whole store, and says how to restore it"
        )
    return text


def find_damaged(tx: Tx) -> list[str]:
    """Reads every payload of a SQLite store."""
    return [
        f"the data in {table} with the {column} {id!r} is not JSON"
        for table, column in _TABLES.items()
        for id, text in tx.rows(f"SELECT {column}, data FROM {table} WHERE NOT json_valid(data)")
        if not _is_json(text)
    ]


def _is_json(text: str) -> bool:
    try:
        _scan(text)
    except msgspec.DecodeError:
        try:
            # It also takes half a surrogate pair.
            loads(text)
        except ValueError:
            return False
    return True
