"""Tools for dead letters."""

from typing import Annotated

from msgspec import Meta

from guida_cli.errors import UsageError
from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import DESTROYS, RUNS, Changed, Id, Paged, Queue, Tool
from guida_cli.operations import dead_letters, queues
from guida_cli.operations.dead_letters import Cause, queue_of
from guida_cli.operations.workspace import Workspace
from guida_cli.store.items import Item

Match = Annotated[str | None, Meta(description="Only those whose error or its cause holds this text.")]


class ListDeadLetters(Paged, frozen=True):
    """A queue's items that failed for good, each with its last error. get_item has the earlier errors."""

    queue: Queue
    match: Match = None

    def run(self, workspace: Workspace) -> Page[Item]:
        return self.page(
            lambda *bounds: dead_letters.page(workspace, queue_of(self.queue), self.match, *bounds)
        )


class ListDeadLetterCauses(Paged, frozen=True):
    """A queue's dead letters counted by cause, the commonest first. The place to start when there are many."""

    queue: Queue

    def run(self, workspace: Workspace) -> Page[Cause]:
        return self.page_of_all(dead_letters.causes(workspace, queue_of(self.queue)))


class _Choosing(Tool, frozen=True):
    queue: Queue
    ids: tuple[Id, ...] = ()
    match: Match = None
    all: Annotated[bool, Meta(description="Every dead letter of the queue.")] = False

    def chosen(self, workspace: Workspace) -> list[int]:
        if not (self.ids or self.match or self.all):
            raise UsageError("say which dead letters: their ids, a text to match, or all")
        return dead_letters.select(workspace, queue_of(self.queue), self.ids, self.match)


class RetryDeadLetters(_Choosing, frozen=True):
    """Put dead letters back in their queue with a fresh count of attempts: by ids, by match, or all."""

    effect = RUNS

    def run(self, workspace: Workspace) -> Changed:
        return Changed(dead_letters.retry(workspace, self.chosen(workspace)))


class PurgeDeadLetters(_Choosing, frozen=True):
    """Delete dead letters for good: by ids, by match, or all. That frees their keys."""

    effect = DESTROYS

    def run(self, workspace: Workspace) -> Changed:
        return Changed(queues.remove(workspace, self.chosen(workspace), ["dead"]))
