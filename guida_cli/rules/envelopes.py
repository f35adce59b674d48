"""The envelope that ties a queue item to its ledger item."""

from hashlib import blake2b
from typing import Any

from guida_cli.formats.jsontext import dumps

FIELDS = ("workflowName", "runId", "itemId", "itemKey")


def ledger_id(workflow: str, item_key: str) -> str:
    """Derives a ledger item's id from its key, so that a script knows the id before its transaction commits."""
    return "wi_" + blake2b(f"{workflow}\0{item_key}".encode(), digest_size=12).hexdigest()


def queue_key(workflow: str, stage: str, item_key: str) -> str:
    """Returns a queue key that lets a ledger item through each stage once, however many pages lead to it."""
    return f"{workflow}/{stage}/{item_key}"


def wrap(workflow: str, run_id: str, item_id: str, item_key: str, payload: str) -> str:
    """Puts a payload in an envelope. `payload` is JSON text, and goes in untouched."""
    head = dumps({"workflowName": workflow, "runId": run_id, "itemId": item_id, "itemKey": item_key})
    return f'{head[:-1]},"payload":{payload}}}'


def missing_fields(data: Any) -> list[str]:
    if not isinstance(data, dict):
        return list(FIELDS)
    return [name for name in FIELDS if data.get(name) in (None, "")]


def payload_of(data: Any) -> Any:
    """The data itself, if it is no envelope."""
    return data if missing_fields(data) else data.get("payload")
