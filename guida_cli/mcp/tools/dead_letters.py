"""Tools for dead letters."""

from typing import Annotated, Any

from msgspec import Meta

from guida_cli.errors import UsageError
from guida_cli.mcp.replies import Page
from guida_cli.mcp.tool import (
    DESTROYS,
    RUNS,
    RUNS_AT_A_RISK,
    Changed,
    Id,
    Paged,
    Queue,
    Tool,
    Yes,
    confirming,
)
from guida_cli.operations.work import dead_letters, forgetting
from guida_cli.operations.work.dead_letters import Cause, DeadLetterFilter, queue_of
from guida_cli.operations.workspace import Workspace
from guida_cli.store.work.items import Item
from guida_cli.store.work.states import Resolution

Match = Annotated[str | None, Meta(description="Only those whose error or its cause holds this text.")]
WholeCause = Annotated[
    str | None, Meta(description="Only those with exactly this cause, as list_dead_letter_causes gives it.")
]


class RetriedAndLeft(Changed, frozen=True, omit_defaults=True):
    """The other counts are of those that were left."""

    superseded: int = 0
    unknown: int = 0
    rejected: int = 0


class ListDeadLetters(Paged, frozen=True):
    """A queue's items that failed for good, each with its last error. get_item has the earlier errors.

    One whose key has been enqueued again has the state `superseded`, and cannot be retried. One whose
    `fate` is `unknown` may have had its effect, and `sent` says what it had sent.
    """

    queue: Queue
    match: Match = None
    cause: WholeCause = None

    def run(self, workspace: Workspace) -> Page[Item]:
        return self.page(
            lambda *bounds: dead_letters.page(
                workspace, queue_of(self.queue), DeadLetterFilter(self.match, self.cause), *bounds
            )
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
    cause: WholeCause = None
    all: Annotated[bool, Meta(description="Every dead letter of the queue.")] = False

    @property
    def wanted(self) -> DeadLetterFilter:
        if not (self.ids or self.match or self.cause is not None or self.all):
            raise UsageError("say which dead letters: their ids, a cause, a text to match, or all")
        return DeadLetterFilter(self.match, self.cause)


class RetryDeadLetters(_Choosing, frozen=True):
    """Put dead letters back in their queue with a fresh count of attempts: by ids, cause or match, or all.

    Unknown ones, which may have had their effect, are left alone. So are rejected ones, under `all`.
    """

    effect = RUNS
    set: Annotated[
        dict[str, Any] | None,
        Meta(description="Fields to mend first, by path. The old data stays in the history."),
    ] = None

    def run(self, workspace: Workspace) -> RetriedAndLeft:
        done = dead_letters.retry_named(workspace, queue_of(self.queue), self.ids, self.wanted, self.set)
        return RetriedAndLeft(done.retried, done.superseded, done.unknown, done.rejected)


class ResolveDeadLetters(Tool, frozen=True):
    """Record what a person found out about unknown dead letters. Those marked failed can then be retried."""

    effect = RUNS_AT_A_RISK
    queue: Queue
    ids: Annotated[list[Id], Meta(min_length=1)]
    result: Resolution

    def run(self, workspace: Workspace) -> Changed:
        return Changed(dead_letters.resolve(workspace, queue_of(self.queue), self.ids, (), self.result))


class PurgeDeadLetters(_Choosing, frozen=True):
    """Delete dead letters for good: by ids, cause or match, or all. That frees their keys."""

    effect = DESTROYS
    yes: Yes = False

    def run(self, workspace: Workspace) -> Changed:
        chosen = dead_letters.select(workspace, queue_of(self.queue), self.ids, self.wanted)
        forgetting.check(workspace, chosen, confirming(self.yes))
        return Changed(dead_letters.purge(workspace, chosen))
