"""A queue's dead letters, one by one and by cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, Question, Step, View
from guida_cli.console.views import items
from guida_cli.operations.work import dead_letters, forgetting
from guida_cli.operations.work.dead_letters import Cause, DeadLetterFilter
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.rules.work.causes import on_one_line
from guida_cli.store.work.items import Item


@dataclass(frozen=True)
class DeadLetters(View[Item]):
    queue: str
    cause: str | None = None

    columns = ("Item", "Died", "Tries", "Error", "Payload")

    @property
    def title(self) -> str:
        return self.cause or f"{self.queue}: dead letters"

    def read(self, limit: int, offset: int) -> list[Item]:
        return dead_letters.page(
            self.workspace, self.queue, DeadLetterFilter(cause=self.cause), limit, offset
        )

    def cells(self, item: Item) -> Sequence[Any]:
        error = on_one_line(item.last_error or "")
        if item.state == "superseded":
            error = f"superseded: {error}"
        elif item.fate != "failed":
            error = f"{item.fate}: {error}"
        return f"#{item.id}", text.clock(item.dead_lettered_at), item.attempts, error, text.payload_of(item)

    def detail(self, item: Item, room: Size) -> RenderableType:
        return items.describe(item)

    def when_empty(self) -> str:
        return f"{self.queue} has no dead letters{' with this cause' if self.cause else ''}."

    def controls(self, item: Item) -> Iterator[Control]:
        yield Control("enter", "Open", items.OneItem(self.workspace, item.id))
        yield from items.controls(self.workspace, item)
        if self.cause is None:
            yield Control("c", "By cause", Causes(self.workspace, self.queue))
        yield Control("R", "Retry all", partial(_retry, self.workspace, self.queue, self.cause))
        yield Control("X", "Delete all", partial(_purge, self.workspace, self.queue, self.cause))


@dataclass(frozen=True)
class Causes(View[Cause]):
    queue: str

    title = "by cause"
    columns = ("Cause", "Dead letters")

    def read(self, limit: int, offset: int) -> list[Cause]:
        return dead_letters.causes(self.workspace, self.queue)[offset:][:limit]

    def cells(self, cause: Cause) -> Sequence[Any]:
        return cause.cause, cause.count

    def detail(self, cause: Cause, room: Size) -> RenderableType:
        return text.facts(
            {
                "Superseded": cause.superseded or None,
                "For example": f"#{cause.example_id}",
                "Error": cause.example_error,
            }
        )

    def when_empty(self) -> str:
        return f"{self.queue} has no dead letters."

    def controls(self, cause: Cause) -> Iterator[Control]:
        yield Control("enter", "Dead letters", DeadLetters(self.workspace, self.queue, cause.cause))
        yield Control("r", "Retry these", partial(_retry, self.workspace, self.queue, cause.cause))
        yield Control("x", "Delete these", partial(_purge, self.workspace, self.queue, cause.cause))


def _retry(workspace: Workspace, queue: str, cause: str | None) -> Step:
    ids = dead_letters.select(workspace, queue, (), DeadLetterFilter(cause=cause))
    superseded = set(
        dead_letters.select(workspace, queue, (), DeadLetterFilter(cause=cause, only_superseded=True))
    )
    if superseded and superseded.issuperset(ids):
        return "These are all superseded: their keys have been enqueued again."
    ids = [id for id in ids if id not in superseded]
    left = f" The {len(superseded):,} superseded will stay." if superseded else ""

    def retry() -> str:
        done = dead_letters.retry(workspace, ids, rejected=cause is not None)
        return (
            done.words(queue)
            if done.unknown or done.rejected
            else f"Retrying {count(done.retried, 'dead letter')}."
        )

    return Question(f"Put {_named(ids, queue, cause)} back in the queue?{left}", retry)


def _purge(workspace: Workspace, queue: str, cause: str | None) -> Step:
    ids = dead_letters.select(workspace, queue, (), DeadLetterFilter(cause=cause))
    return Question(
        f"Delete {_named(ids, queue, cause)} for good?{forgetting.warning(workspace, ids)}",
        lambda: f"Deleted {count(dead_letters.purge(workspace, ids), 'dead letter')}.",
    )


def _named(ids: Sequence[int], queue: str, cause: str | None) -> str:
    return f"{count(len(ids), 'dead letter')} of {queue}" + (
        "" if cause is None else f' with the cause "{cause}"'
    )
