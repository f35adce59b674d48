"""Workflow runs, their items, each item's history, and where the ledger and the queues disagree."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import structs
from rich.console import RenderableType
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Ask, Control, Question, ReplaceView, Step, View, next_choice
from guida_cli.console.views import items, tasks
from guida_cli.operations.ledger import ledger
from guida_cli.operations.work.queues import DEFAULT_HOLD_REASON
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.store.ledger.ledger import LedgerFilter, LedgerItem, State
from guida_cli.store.ledger.ledger_audit import Difference
from guida_cli.store.ledger.ledger_runs import Run
from guida_cli.store.work.tasks import TaskFilter

_STATES: list[State | None] = [None, "dead", "failed", "pending", "running", "retry_ready", "completed"]


class LedgerRunsView(View[Run]):
    title = "Ledger"
    columns = ("Run", "Workflow", "Status", "Items", "Open", "Failed", "Started")

    def read(self, limit: int, offset: int) -> list[Run]:
        return ledger.runs(self.workspace, None, None, offset + limit)[offset:]

    def cells(self, run: Run) -> Sequence[Any]:
        status, started = "held" if run.held else run.status, text.clock(run.started_at)
        return (
            run.id,
            run.workflow_name,
            status,
            run.total,
            run.unfinished,
            text.alarming(_failed(run)),
            started,
        )

    def detail(self, run: Run, room: Size) -> RenderableType:
        return text.stack(
            text.progress(
                run.total - run.unfinished - _failed(run), _failed(run), run.unfinished, room.width
            ),
            text.facts(
                {
                    "Items": ", ".join(f"{number:,} {state}" for state, number in run.counts.items()) or None,
                    "Held": run.hold_reason,
                    "Error": run.error,
                    "Source": run.source,
                    "Finished": text.clock(run.finished_at),
                    "Metadata": run.metadata,
                }
            ),
        )

    def when_empty(self) -> str:
        return "The ledger has no runs. `guida enqueue QUEUE --workflow NAME --key FIELD` starts one."

    def controls(self, run: Run) -> Iterator[Control]:
        here = self.workspace
        yield Control("enter", "Items", LedgerItemsView(here, LedgerFilter(run_id=run.id)))
        yield Control(
            "/", "Find", Ask(f"The key of an item of {run.workflow_name}:", partial(self._find, run))
        )
        yield Control("t", "Tasks", tasks.Tasks(here, TaskFilter(correlation_id=run.id)))
        if run.held:
            yield Control("l", "Release", partial(self._set_hold, run, None))
        else:
            yield Control("h", "Hold", partial(self._set_hold, run, DEFAULT_HOLD_REASON))
        yield Control("c", "Reconcile", Differences(here, run.id))

    def _find(self, run: Run, key: str) -> Step:
        return OneLedgerItem(self.workspace, ledger.history(self.workspace, run.workflow_name, key).id)

    def _set_hold(self, run: Run, reason: str | None) -> str:
        waiting = ledger.set_hold(self.workspace, run.id, reason)
        return f"{'Holding' if reason else 'Released'} {run.id}, which has {count(waiting, 'waiting item')}."


@dataclass(frozen=True)
class LedgerItemsView(View[LedgerItem]):
    wanted: LedgerFilter

    columns = ("Key", "Stage", "State", "Tries", "Last error")

    @property
    def title(self) -> str:
        return f"{self.wanted.run_id}: {self.wanted.state or 'items'}"

    def read(self, limit: int, offset: int) -> list[LedgerItem]:
        return ledger.items(self.workspace, self.wanted, limit, offset)

    def cells(self, item: LedgerItem) -> Sequence[Any]:
        return item.item_key, item.stage, item.state, item.attempts, item.last_error

    def detail(self, item: LedgerItem, room: Size) -> RenderableType:
        return _describe(ledger.history(self.workspace, item.id))

    def when_empty(self) -> str:
        return (
            f"No item of this run is {self.wanted.state}." if self.wanted.state else "This run has no items."
        )

    def controls(self, item: LedgerItem) -> Iterator[Control]:
        yield Control("enter", "History", OneLedgerItem(self.workspace, item.id))
        yield from _to_queue_item(self.workspace, item.queue_item_id)

    def general_controls(self) -> Iterator[Control]:
        state = next_choice(_STATES, self.wanted.state)
        narrowed = replace(self, wanted=structs.replace(self.wanted, state=state))
        yield Control("f", f"Show {state or 'all'}", ReplaceView(narrowed))


@dataclass(frozen=True)
class OneLedgerItem(View[ledger.ItemHistory]):
    id: str

    title = "ledger history"

    def read(self, limit: int, offset: int) -> list[ledger.ItemHistory]:
        return [ledger.history(self.workspace, self.id)]

    def detail(self, item: ledger.ItemHistory, room: Size) -> RenderableType:
        return _describe(item)

    def controls(self, item: ledger.ItemHistory) -> Iterator[Control]:
        yield from _to_queue_item(self.workspace, item.queue_item_id)
        if item.run_id:
            yield Control("g", "Its run", LedgerItemsView(self.workspace, LedgerFilter(run_id=item.run_id)))


@dataclass(frozen=True)
class Differences(View[Difference]):
    run_id: str

    columns = ("Key", "Problem", "Repair")

    @property
    def title(self) -> str:
        return f"{self.run_id}: differences"

    def read(self, limit: int, offset: int) -> list[Difference]:
        return ledger.reconcile(self.workspace, None, self.run_id, fix=False).differences[offset:][:limit]

    def cells(self, found: Difference) -> Sequence[Any]:
        return found.item_key or found.item_id, found.problem, found.repair

    def identity(self, found: Difference) -> Hashable:
        return found.item_id, found.queue_item_id

    def detail(self, found: Difference, room: Size) -> RenderableType:
        return text.facts(
            {
                "Problem": found.problem,
                "Ledger": found.ledger_state,
                "Queue": found.queue and f"{found.queue_state} in {found.queue}, as #{found.queue_item_id}",
                "Repair": found.repair or "none is safe, so it is left to you",
            }
        )

    def when_empty(self) -> str:
        return "The ledger and the queues agree."

    def controls(self, found: Difference) -> Iterator[Control]:
        if found.ledger_state:
            yield Control("enter", "History", OneLedgerItem(self.workspace, found.item_id))
        yield from _to_queue_item(self.workspace, found.queue_item_id)
        yield Control("F", "Repair all", Question("Make every repair that is listed?", self._repair))

    def _repair(self) -> str:
        done = ledger.reconcile(self.workspace, None, self.run_id, fix=True)
        return f"Repaired {count(done.fixed, 'difference')}; {done.remaining:,} left."


def _describe(item: ledger.ItemHistory) -> RenderableType:
    return text.stack(
        text.facts(
            {
                "Item": f"{item.item_key}, of {item.workflow_name}",
                "State": item.state + (f", at the stage {item.stage}" if item.stage else ""),
                "Latest run": item.run_id if item.earlier_runs else None,
                "Metadata": item.metadata,
            }
        ),
        text.section("Earlier runs", [(one.run_id, one.state, one.last_error) for one in item.earlier_runs]),
        text.section("Events", [(text.clock(e.created_at), e.event_type, e.message) for e in item.events]),
        text.section("Artifacts", [(artifact.kind, artifact.ref) for artifact in item.artifacts]),
    )


def _to_queue_item(workspace: Workspace, id: int | None) -> Iterator[Control]:
    if id is not None:
        yield Control("i", "Queue item", items.OneItem(workspace, id))


def _failed(run: Run) -> int:
    return run.counts.get("dead", 0) + run.counts.get("failed", 0)
