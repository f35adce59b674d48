"""A queue's items, and one item with its payload."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, Form, PromptField, Question, ReplaceView, View, next_choice
from guida_cli.console.views import ledger, tasks
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.formats.terminal import safe
from guida_cli.operations.work import dead_letters, forgetting, queues
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.work.edits import Typed
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.states import WAITING, Resolution, State
from guida_cli.store.work.tasks import TaskFilter

_MOST_FIELDS = 100
_KINDS: dict[str, Sequence[State]] = {
    "pending": WAITING,
    "in flight": ["running"],
    "delayed": ["delayed"],
    "held": ["held"],
}


@dataclass(frozen=True)
class Items(View[Item]):
    queue: str
    kind: str = "pending"

    columns = ("Item", "State", "Tries", "Payload")

    @property
    def title(self) -> str:
        return f"{self.queue}: {self.kind}"

    def read(self, limit: int, offset: int) -> list[Item]:
        return queues.peek(self.workspace, self.queue, _KINDS[self.kind], limit, offset)

    def cells(self, item: Item) -> Sequence[Any]:
        return f"#{item.id}", item.state, item.attempts, text.payload_of(item)

    def detail(self, item: Item, room: Size) -> RenderableType:
        return describe(item)

    def when_empty(self) -> str:
        return f"No item of {self.queue} is {self.kind}."

    def controls(self, item: Item) -> Iterator[Control]:
        yield Control("enter", "Open", OneItem(self.workspace, item.id))
        yield from controls(self.workspace, item)

    def general_controls(self) -> Iterator[Control]:
        kind = next_choice(list(_KINDS), self.kind)
        yield Control("f", f"Show {kind}", ReplaceView(replace(self, kind=kind)))


@dataclass(frozen=True)
class OneItem(View[dead_letters.History]):
    id: int

    @property
    def title(self) -> str:
        return f"item #{self.id}"

    def read(self, limit: int, offset: int) -> list[dead_letters.History]:
        return [dead_letters.history(self.workspace, self.id)]

    def detail(self, item: dead_letters.History, room: Size) -> RenderableType:
        errors = [(text.clock(task.started_at), task.status, task.error) for task in item.errors]
        return text.stack(
            describe(item),
            text.section("Attempts that went wrong", errors),
            text.section(
                "Its data before it was edited", [(text.clock(one.at), one.before) for one in item.edits]
            ),
            tasks.saved_page(self.workspace, item.snapshot),
        )

    def controls(self, item: dead_letters.History) -> Iterator[Control]:
        return controls(self.workspace, item)


def describe(item: Item) -> RenderableType:
    return text.stack(
        text.words(item.last_error, "red") if item.last_error else None,
        text.payload(text.payload_of(item)),
        text.facts(
            {
                "State": f"{item.state} in {item.queue}",
                "Superseded by": item.superseded_by and f"#{item.superseded_by}",
                "It had sent": item.sent,
                "Held": item.hold_reason,
                "Due": text.clock(item.due_at),
                "Key": item.key,
                "Group": item.group_key,
                "Priority": item.priority or None,
                "Attempts": item.attempts or None,
                "Enqueued": text.clock(item.enqueued_at),
                "Last attempt": text.clock(item.last_attempt_at),
                "Ledger item": item.ledger_item_id,
            }
        ),
    )


def controls(workspace: Workspace, item: Item) -> Iterator[Control]:
    if item.ledger_item_id:
        yield Control("g", "Ledger", ledger.OneLedgerItem(workspace, item.ledger_item_id))
    yield Control("t", "Tasks", tasks.Tasks(workspace, TaskFilter(item_id=item.id)))
    if item.state == "dead" and item.fate == "unknown":
        had = f"Did #{item.id} have its effect? It will never run again."
        yield Control("s", "It succeeded", Question(had, partial(_resolve, workspace, item, "succeeded")))
        had_not = f"Did #{item.id} have no effect? A retry will run it again."
        yield Control("f", "It failed", Question(had_not, partial(_resolve, workspace, item, "failed")))
    elif item.state == "dead":
        yield Control("r", "Retry", partial(_retry, workspace, item))
        yield Control("e", "Edit", partial(_edit_form, workspace, item))
    elif item.hold_reason:
        yield Control("l", "Release", partial(_set_hold, workspace, item, None))
    elif item.state not in ("done", "superseded"):
        yield Control("h", "Hold", partial(_set_hold, workspace, item, queues.DEFAULT_HOLD_REASON))
    if item.state != "running":
        yield Control("x", "Delete", partial(_ask_delete, workspace, item))


def _ask_delete(workspace: Workspace, item: Item) -> Question:
    question = f"Delete item #{item.id} of {item.queue}, which is {item.state}?"
    return Question(question + forgetting.warning(workspace, [item.id]), partial(_delete, workspace, item))


def _edit_form(workspace: Workspace, item: Item) -> Form:
    payload = loads(dumps(text.payload_of(item)))
    values = payload if isinstance(payload, dict) and 0 < len(payload) <= _MOST_FIELDS else {".": payload}
    shown = {
        name: value if isinstance(value, str) and value.isprintable() else safe(dumps(value))
        for name, value in values.items()
    }

    def mend(answers: Mapping[str, str]) -> str:
        return _retry(
            workspace, item, {name: Typed(new) for name, new in answers.items() if new != shown[name]}
        )

    fields = [PromptField(name, "Its data" if name == "." else name, value) for name, value in shown.items()]
    return Form(f"Mend #{item.id} and retry it. Its old data stays in its history.", lambda _: fields, mend)


def _retry(workspace: Workspace, item: Item, changes: Mapping[str, Typed] | None = None) -> str:
    done = dead_letters.retry(workspace, [item.id], changes, rejected=True)
    if done.superseded:
        return f"#{item.id} is superseded: its key has been enqueued again."
    return f"#{item.id} is {f'back in {item.queue}' if done.retried else 'no longer a dead letter'}."


def _resolve(workspace: Workspace, item: Item, result: Resolution) -> str:
    dead_letters.resolve(workspace, item.queue, [item.id], (), result)
    return f"Marked #{item.id} as {result}."


def _set_hold(workspace: Workspace, item: Item, reason: str | None) -> str:
    queues.set_hold(workspace, Selection(item.queue, [item.id]), reason)
    return f"{'Holding' if reason else 'Released'} #{item.id}."


def _delete(workspace: Workspace, item: Item) -> str:
    deleted = queues.remove(workspace, [item.id], WAITING if item.state in WAITING else [item.state])
    return f"Deleted #{item.id}." if deleted else f"#{item.id} has moved on meanwhile, and was not deleted."
