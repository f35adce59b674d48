"""Every queue, with its counts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.config.durations import parse_duration
from guida_cli.console import text
from guida_cli.console.view import Ask, Control, Question, Step, View
from guida_cli.console.views import dead_letters, items, outcomes, pools, reviews, tasks
from guida_cli.errors import UsageError
from guida_cli.formats.record import record_from_argument
from guida_cli.operations.work import enqueueing, forgetting, queues, workers
from guida_cli.operations.work.workers import PoolStatus
from guida_cli.rules.text import count
from guida_cli.store.work.items import Selection
from guida_cli.store.work.queues import Counts
from guida_cli.store.work.states import WAITING
from guida_cli.store.work.tasks import TaskFilter

_GROUPS_SHOWN = 50


class QueueRow(Struct, frozen=True):
    counts: Counts
    pool: PoolStatus | None
    reviewed: bool


class Queues(View[QueueRow]):
    title = "Queues"
    columns = ("Queue", "Pool", "Eligible", "Delayed", "Held", "In flight", "Done", "Dead")

    def read(self, limit: int, offset: int) -> list[QueueRow]:
        working = {pool.queue: pool for pool in workers.status(self.workspace)}
        reviewed = {review.queue for review in self.workspace.config.reviews}
        found = queues.counts(self.workspace)[offset:][:limit]
        return [QueueRow(counts, working.get(counts.queue), counts.queue in reviewed) for counts in found]

    def cells(self, row: QueueRow) -> Sequence[Any]:
        c = row.counts
        state = row.pool.state if row.pool else "review" if row.reviewed else None
        return c.queue, state, c.eligible, c.delayed, c.held, c.in_flight, c.done, text.alarming(c.dead)

    def detail(self, row: QueueRow, room: Size) -> RenderableType:
        found = queues.detail(self.workspace, row.counts.queue)
        unworked = (
            {"Review": f"`guida review {found.queue}` decides these items"}
            if row.reviewed
            else {"Pool": "none in queues.json works this queue"}
        )
        shares = found.done, found.dead, found.pending + found.in_flight
        unused = f"Empty. Press a to add an item, or run `guida enqueue {found.queue} --file FILE`."
        return text.stack(
            text.progress(*shares, room.width) if any(shares) else text.words(unused, "dim"),
            pools.summary(row.pool) if row.pool else text.facts(unworked),
            text.facts({"Superseded": count(found.superseded, "dead letter")}) if found.superseded else None,
            text.section(
                "Held groups", [(one.group, one.reason) for one in found.held_groups[:_GROUPS_SHOWN]]
            ),
            text.section(
                "Cooling groups",
                [
                    (one.group, f"{count(one.items, 'item')}, until {text.clock(one.until)}")
                    for one in found.cooling_groups
                ],
            ),
            pools.in_flight(row.pool) if row.pool else None,
        )

    def when_empty(self) -> str:
        return "There are no queues yet. Declare a pool in queues.json, or run `guida enqueue QUEUE URL`."

    def controls(self, row: QueueRow) -> Iterator[Control]:
        here, queue = self.workspace, row.counts.queue
        yield Control("enter", "Items", items.Items(here, queue))
        yield Control("d", "Dead letters", dead_letters.DeadLetters(here, queue))
        yield Control("t", "Tasks", tasks.Tasks(here, TaskFilter(name=queue)))
        yield outcomes.control(here, queue)
        if row.reviewed:
            yield Control("v", "Decisions", reviews.Decisions(here, queue))
        if row.pool:
            yield from pools.run_controls(here, row.pool)
        yield Control(
            "a", "Add", Ask(f"An item for {queue}, as a URL or as JSON:", partial(self._add, queue))
        )
        yield Control("h", "Hold group", Ask(f"Which group of {queue}?", partial(self._hold, queue)))
        yield Control(
            "l",
            "Release",
            Question(f"Release every held item and group of {queue}?", partial(self._release, queue)),
        )
        yield Control("c", "Cool group", Ask(f"Which group of {queue}?", partial(self._ask_cooldown, queue)))
        yield Control("X", "Clear", partial(self._clear, queue))

    def _add(self, queue: str, item: str) -> str:
        records = [record_from_argument(item)]
        enqueueing.enqueue_records(self.workspace, queue, records, enqueueing.Plan(), lambda _: "the item")
        return f"Added 1 item to {queue}."

    def _hold(self, queue: str, group: str) -> str:
        held = queues.set_hold(self.workspace, Selection(queue, group=group), queues.DEFAULT_HOLD_REASON)
        return f"Holding the group {group}, which has {count(held, 'waiting item')}."

    def _release(self, queue: str) -> str:
        queues.release_all(self.workspace, queue)
        return f"Released the items and groups of {queue}. A workflow run's hold is lifted in the ledger."

    def _ask_cooldown(self, queue: str, group: str) -> Ask:
        return Ask(
            f"Keep {group} back for how long? 0 ends a cooldown.", partial(self._cool, queue, group), "5m"
        )

    def _cool(self, queue: str, group: str, duration: str) -> str:
        try:
            seconds = parse_duration(duration)
        except ValueError as error:
            raise UsageError(str(error)) from None
        queues.cool(self.workspace, queue, group, seconds)
        return f"The group {group} cools for {duration}." if seconds else f"Ended the cooldown of {group}."

    def _clear(self, queue: str) -> Step:
        chosen = queues.clearable(self.workspace, queue, (*WAITING, "done"))
        if not chosen.count:
            return f"{queue} has no pending or done items."
        return Question(
            f"Delete {count(chosen.count, 'item')} of {queue}, pending and done? Dead letters and results stay."
            + forgetting.warning(self.workspace, chosen.ids),
            lambda: f"Deleted {count(queues.clear(self.workspace, chosen), 'item')}.",
        )
