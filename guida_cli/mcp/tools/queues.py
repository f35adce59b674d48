"""Tools for queues and their items."""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, structs

from guida_cli.config.durations import MAX_SECONDS
from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.record import Record, parse_item
from guida_cli.mcp.replies import Excerpt, Page
from guida_cli.mcp.tool import (
    CONTROLS,
    DESTROYS,
    READS,
    RUNS,
    Changed,
    Id,
    Offset,
    Paged,
    Queue,
    Tool,
    Yes,
    confirming,
)
from guida_cli.operations.work import dead_letters, enqueueing, forgetting, queues
from guida_cli.operations.workspace import Workspace
from guida_cli.store.work.items import Item, Selection
from guida_cli.store.work.queues import Counts
from guida_cli.store.work.states import WAITING, State

_REMOVABLE: tuple[State, ...] = (*WAITING, "done")


class ListQueues(Paged, frozen=True):
    """Count each queue's items. `pending` is the sum of `eligible`, `delayed` and `held`."""

    def run(self, workspace: Workspace) -> Page[Counts]:
        return self.page_of_all(queues.counts(workspace))


class GetQueue(Tool, frozen=True):
    """One queue's counts, whether it is paused, and its groups that are held or cooling down."""

    effect = READS
    queue: Queue

    def run(self, workspace: Workspace) -> queues.QueueDetail:
        return queues.detail(workspace, self.queue)


class ListItems(Paged, frozen=True):
    """A queue's pending items in the order that they will be worked, or its items in one state. It takes none."""

    queue: Queue
    state: State | None = None

    def run(self, workspace: Workspace) -> Page[Item]:
        states = [self.state] if self.state else WAITING
        return self.page(lambda limit, offset: queues.peek(workspace, self.queue, states, limit, offset))


class GetItem(Tool, frozen=True):
    """An item or a dead letter, with every attempt that went wrong and the files of the page that it failed on."""

    effect = READS
    id: Id

    def run(self, workspace: Workspace) -> dead_letters.History:
        return dead_letters.history(workspace, self.id)


class ReadItemData(Tool, frozen=True):
    """An item's data as JSON text, a stretch at a time. For data that came cut."""

    effect = READS
    id: Id
    offset: Offset = 0

    def run(self, workspace: Workspace) -> Excerpt:
        return Excerpt.of(dead_letters.history(workspace, self.id).data, self.offset)


class EnqueuedWithWarning(enqueueing.Enqueued, frozen=True):
    warning: str | None = None


class Enqueue(Tool, frozen=True):
    """Add items to a queue that is declared or exists: all of them, or none if one is bad.

    A running pool takes them at once. Otherwise they wait for start_pools.
    """

    effect = RUNS
    queue: Queue
    items: Annotated[
        list[dict[str, Any] | str],
        Meta(
            min_length=1,
            description='Each is an object, a URL (which becomes {"url": …}) or JSON text. '
            "Use JSON text for an item that holds an integer past 2^53, to keep its digits.",
        ),
    ]
    key: Annotated[
        str | None,
        Meta(description="A field. An item is skipped if the queue has its key, even done or dead."),
    ] = None
    again: Annotated[bool, Meta(description="Skip a key only while its twin is unfinished.")] = False
    mend: Annotated[
        bool, Meta(description="Replace and queue the rejected and failed items with these keys.")
    ] = False
    group: Annotated[str | None, Meta(description="One group for all.")] = None
    group_by: Annotated[str | None, Meta(description="A field, or `host` for the URL's.")] = None
    priority: Annotated[int, Meta(description="Higher goes first.")] = 0
    delay_seconds: Annotated[float, Meta(ge=0, le=MAX_SECONDS)] = 0
    max_retries: Annotated[int | None, Meta(description="In place of the pool's.")] = None
    workflow: Annotated[str | None, Meta(description="Start a ledger run of this name. Needs `key`.")] = None
    yes: Yes = False

    def run(self, workspace: Workspace) -> EnqueuedWithWarning:
        options = enqueueing.options(self.priority, self.delay_seconds, self.max_retries, self.again)
        plan = enqueueing.Plan(
            options, self.key, self.group, self.group_by, self.workflow, source="mcp", mend=self.mend
        )
        queue = queues.known(workspace, self.queue)
        done = enqueueing.enqueue_records(
            workspace,
            queue,
            self._records(),
            plan,
            lambda r: f"items[{r.place}]",
            confirm=confirming(self.yes),
        )
        return EnqueuedWithWarning(**structs.asdict(done), warning=queues.unattended(workspace, queue))

    def _records(self) -> Iterator[Record]:
        for place, item in enumerate(self.items):
            try:
                yield parse_item(item.strip() if isinstance(item, str) else jsontext.dumps(item), place)
            except ValueError as error:
                raise UsageError(f"items[{place}] is neither JSON nor an http(s) URL: {error}") from None
            except UsageError as error:
                raise UsageError(f"items[{place}]: {error}") from None


class _Selecting(Tool, frozen=True):
    queue: Queue
    ids: tuple[Id, ...] = ()
    key: str | None = None
    group: str | None = None

    @property
    def selection(self) -> Selection:
        if not self.ids and self.key is None and self.group is None:
            raise UsageError("say which items: their ids, a key or a group")
        return Selection(self.queue, self.ids, self.key, self.group)


class HoldItems(_Selecting, frozen=True):
    """Keep items back until release_items, by ids, key or group. A hold on a group covers its later items too."""

    effect = CONTROLS
    reason: str = "held through MCP"

    def run(self, workspace: Workspace) -> Changed:
        return Changed(queues.set_hold(workspace, self.selection, self.reason))


class ReleaseItems(_Selecting, frozen=True):
    """Lift a hold, by ids, key or group. An item stays back while any other hold covers it."""

    effect = RUNS

    def run(self, workspace: Workspace) -> Changed:
        return Changed(queues.set_hold(workspace, self.selection, None))


class RemoveItems(_Selecting, frozen=True):
    """Delete pending or done items for good, by ids, key or group. That frees their keys."""

    effect = DESTROYS
    yes: Yes = False

    def run(self, workspace: Workspace) -> Changed:
        ids = queues.select(workspace, self.selection, _REMOVABLE)
        forgetting.check(workspace, ids, confirming(self.yes))
        return Changed(queues.remove(workspace, ids, _REMOVABLE))


class ClearQueue(Tool, frozen=True):
    """Delete all of a queue's pending and done items for good. Dead letters and results stay."""

    effect = DESTROYS
    queue: Queue
    yes: Yes = False

    def run(self, workspace: Workspace) -> Changed:
        chosen = queues.clearable(workspace, self.queue, _REMOVABLE)
        forgetting.check(workspace, chosen.ids, confirming(self.yes))
        return Changed(queues.clear(workspace, chosen))
