"""Asking before a queue forgets the keys of items that had effects, after which they could be sent again."""

from collections.abc import Callable, Iterator, Sequence

from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.store.work import items
from guida_cli.store.work.states import NewItem

Confirm = Callable[[str], None]
"""Takes a question, and raises UsageError unless the answer is yes."""


def unless(yes: bool, how: str) -> Confirm:
    """For a caller that cannot ask. `how` tells the user how to say yes."""

    def confirm(question: str) -> None:
        if not yes:
            raise UsageError(f"{question} Nothing was changed; {how}")

    return confirm


def warning(workspace: Workspace, ids: Sequence[int]) -> str:
    """A sentence to add to the question whether to delete these items. It is empty if none had an effect."""
    with workspace.db.read() as tx:
        return _warning(items.with_effects(tx, ids))


def check(workspace: Workspace, ids: Sequence[int], confirm: Confirm) -> None:
    """Asks only if deleting these items would forget such keys."""
    if words := warning(workspace, ids):
        confirm(f"Delete {count(len(ids), 'item')}?{words}")


def checked_import(
    workspace: Workspace,
    queue: str,
    chunks: Iterator[list[NewItem]],
    new_pass: Sequence[str],
    confirm: Confirm,
    *,
    again: bool,
) -> Iterator[list[NewItem]]:
    """Passes an import's entries on. After the last, it asks if a new pass or `again` would free such keys."""
    forgotten = 0
    for chunk in chunks:
        if again and not new_pass:
            with workspace.db.read() as tx:
                forgotten += items.keys_with_effects(tx, queue, [entry.key for entry in chunk if entry.key])
        yield chunk
    with workspace.db.read() as tx:
        forgotten += sum(items.keys_with_effects(tx, name, None) for name in new_pass)
    if forgotten:
        confirm(f"{'Begin a new pass' if new_pass else 'Add finished keys again'}?{_warning(forgotten)}")


def _warning(number: int) -> str:
    words = (
        f" That forgets the keys of {count(number, 'item')} that had an effect, which could then be repeated."
    )
    return words if number else ""
