"""Reviews as declared, and the decisions made in them."""

from contextlib import suppress
from typing import Any

from guida_cli.config.queues import FILE_NAME
from guida_cli.config.reviews import ReviewConfig
from guida_cli.config.validation import suggest
from guida_cli.errors import UsageError
from guida_cli.operations.work import queues
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.envelopes import missing_fields
from guida_cli.rules.fields import field
from guida_cli.store.reviews import reviews

_EXAMPLE = '"reviews": [{"queue": "%s", "actions": [{"key": "a", "label": "Approve", "then": "commit"}]}]'


def declared(workspace: Workspace, queue: str) -> ReviewConfig:
    known = {review.queue: review for review in workspace.config.reviews}
    if queue not in known:
        hint = suggest(queue, known) or f"; add one, such as\n{_EXAMPLE % queue}"
        raise UsageError(f'{FILE_NAME} has no review for the queue "{queue}"{hint}')
    return known[queue]


def decisions(workspace: Workspace, queue: str, limit: int | None, offset: int = 0) -> list[reviews.Decision]:
    """Lists a queue's decisions, newest first, including those that were undone."""
    queues.known(workspace, queue)
    with workspace.db.read() as tx:
        return reviews.latest(tx, queue, limit, offset)


def payload_of(data: Any) -> Any:
    """An item's data without its workflow envelope."""
    return data if missing_fields(data) else data.get("payload")


def key_of(queue_key: str | None, data: Any) -> str | None:
    """Returns an item's key as the user gave it, without the workflow and stage that an envelope adds."""
    return queue_key if missing_fields(data) else str(data["itemKey"])


def page_of(review: ReviewConfig, data: Any) -> str | None:
    with suppress(UsageError):
        if isinstance(url := field(payload_of(data), review.url_field), str) and url:
            return url
    return None
