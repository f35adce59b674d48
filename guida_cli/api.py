"""guida from Python: `connect` opens a workspace. docs/python.md has examples."""

import asyncio
import logging
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from msgspec import structs

from guida_cli.config.durations import parse_duration
from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.formats.record import Record
from guida_cli.operations import launch
from guida_cli.operations.crawls.changes import Changes, LastPass
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.dispatch.dispatches import DispatchStatus, FailedRecord
from guida_cli.operations.forms import outcomes
from guida_cli.operations.reports import stories
from guida_cli.operations.reports.stories import StoryEvent
from guida_cli.operations.results import results
from guida_cli.operations.schedules import schedules
from guida_cli.operations.schedules.schedules import BatchFailure
from guida_cli.operations.work import dead_letters, enqueueing, forgetting, queues
from guida_cli.operations.work.enqueueing import Enqueued
from guida_cli.operations.work.queues import QueueDetail
from guida_cli.operations.work.records import SkippedRecord
from guida_cli.operations.work.summary import Summary
from guida_cli.operations.worker_process import Crawl, Drain, RunTask, WorkerProcess, logger
from guida_cli.operations.worker_starter import Starters
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.forms.outcomes import Status
from guida_cli.store.results.results import Result
from guida_cli.store.schedules.schedule_runs import ScheduleRun
from guida_cli.store.work.items import Item
from guida_cli.store.work.states import Resolution

_FOLLOW_SECONDS = 0.1


def connect(path: str | os.PathLike[str] | None = None) -> "Connection":
    """Opens the workspace in that folder. By default it is the one that the `guida` command would use."""
    given = path or os.environ.get("GUIDA_WORKSPACE")
    return Connection(Workspace.find(Path(given) if given else None).existing())


class Connection:
    """An open workspace. Threads may share it. Its methods raise GuidaError, or UsageError for bad input."""

    def __init__(self, workspace: Workspace) -> None:
        self._enqueued_to: set[str] = set()
        self._opened: Workspace | None = workspace
        self._starters = Starters()
        _ = workspace.config, workspace.db

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the store. Dispatches that were started go on."""
        workspace, self._opened = self._opened, None
        self._starters.close()
        if workspace:
            workspace.close()

    def enqueue(
        self,
        queue: str,
        items: Iterable[Any],
        *,
        key: str | None = None,
        again: bool = False,
        mend: bool = False,
        new_pass: bool = False,
        also: Iterable[str] = (),
        priority: int = 0,
        delay: float | str = 0,
        max_retries: int | None = None,
        group: str | None = None,
        group_by: str | None = None,
        workflow: str | None = None,
        stage: str | None = None,
        yes: bool = False,
    ) -> Enqueued:
        """Adds all the items, or none if one is bad. The options are those of `guida enqueue`."""
        try:
            options = enqueueing.options(priority, parse_duration(delay), max_retries, again)
        except ValueError as error:
            raise UsageError(f"delay: {error}") from None
        plan = enqueueing.Plan(
            options, key, group, group_by, workflow, stage, "Python", (queue, *also) if new_pass else (), mend
        )
        done = enqueueing.enqueue_records(
            self._workspace,
            queue,
            _records(items),
            plan,
            lambda record: f"item {record.place}",
            confirm=forgetting.unless(yes, "pass yes=True"),
        )
        if queue not in self._enqueued_to and (why := queues.unattended(self._workspace, queue)):
            logging.getLogger("guida").warning(why)
        self._enqueued_to.add(queue)
        return done

    def drain(self, *queues: str) -> Summary:
        """Works those queues, or all that have a pool, until nothing is left to do.

        Items that die raise nothing: `summary.dead` counts them.
        """
        return WorkerProcess(self._workspace, self._starters, Drain(list(queues)), Summary).wait()

    async def adrain(self, *queues: str) -> Summary:
        """As `drain`. If it is cancelled, the running items finish and no more start."""
        return await WorkerProcess(self._workspace, self._starters, Drain(list(queues)), Summary).wait_async()

    def crawl(self, name: str, *, accept: bool = False) -> Summary:
        """Goes on with a declared crawl's pass, or begins a new one. `summary.passes[0]` is its account.

        With `accept`, it takes what the last pass doubted, and begins no new one.
        """
        return WorkerProcess(self._workspace, self._starters, Crawl(name, accept), Summary).wait()

    async def acrawl(self, name: str, *, accept: bool = False) -> Summary:
        """As `crawl`."""
        return await WorkerProcess(self._workspace, self._starters, Crawl(name, accept), Summary).wait_async()

    def changes(self, collection: str) -> Changes:
        """What the last pass found `new`, `changed` and `gone`."""
        return LastPass(self._workspace, collection).whole()

    def status(self, queue: str) -> QueueDetail:
        """The queue's counts, and what holds it up."""
        return queues.detail(self._workspace, queue)

    def results(self, collection: str) -> Iterator[Result]:
        """Streams a collection's results, oldest first, without those that are gone."""
        return results.stream(self._workspace, collection)

    def outcomes(self, name: str, statuses: Iterable[Status] = ()) -> Iterator[dict[str, Any]]:
        """The rows that `guida outcomes` writes, for a queue, a batch or a dispatcher."""
        with outcomes.sheet_of(self._workspace, name, list(statuses)) as sheet:
            yield from sheet.rows()

    def dead_letters(self, queue: str) -> Iterator[Item]:
        """Streams the queue's dead letters. Each has its `data` and its `last_error`.

        One whose key has been enqueued again has the `state` "superseded".
        """
        return dead_letters.stream(self._workspace, queues.known(self._workspace, queue))

    def retry(self, queue: str, ids: Iterable[int] | None = None, *, unknown: bool = False) -> int:
        """Puts those dead letters, or all of the queue's that have simply failed, back in the queue. Returns how many.

        Superseded ones stay. So do those that may have had their effect, unless `unknown` is set.
        """
        if ids is not None and not (ids := list(ids)):
            return 0
        workspace = self._workspace
        chosen = dead_letters.select(workspace, queue, list(ids or ()), dead_letters.EVERY)
        return dead_letters.retry(workspace, chosen, unknown=unknown, rejected=bool(ids)).retried

    def resolve_dead_letters(self, queue: str, ids: Iterable[int], result: Resolution) -> int:
        """Records whether those unknown dead letters had their effect, as `guida dead-letter resolve` does."""
        chosen = list(ids)
        return dead_letters.resolve(self._workspace, queue, chosen, (), result) if chosen else 0

    def find(self, key: str | int) -> list[StoryEvent]:
        """What has happened to one key, oldest first: in queues, the ledger, results, batches and dispatches."""
        events = stories.of(self._workspace, str(key)).events
        return [structs.replace(one, value=loads(dumps(one.value))) for one in events]

    def run_task(self, name: str) -> ScheduleRun:
        """Runs a task of schedules.toml now. A run that fails raises nothing: see its `status` and `reason`."""
        return WorkerProcess(self._workspace, self._starters, RunTask(name), ScheduleRun).wait()

    async def arun_task(self, name: str) -> ScheduleRun:
        """As `run_task`."""
        return await WorkerProcess(self._workspace, self._starters, RunTask(name), ScheduleRun).wait_async()

    def batch_failures(self, name: str) -> list[BatchFailure]:
        """The failed, rejected and unknown records of the batch's latest run."""
        workspace = self._workspace
        return schedules.failed_records(workspace, schedules.last_run(workspace, name), None)

    def resolve_batch(self, name: str, keys: Iterable[str], result: Resolution) -> int:
        """Records whether the unknown records with those keys had their effect, as `guida batch resolve` does."""
        chosen = list(keys)
        return schedules.resolve(self._workspace, name, (), result, chosen) if chosen else 0

    def start_dispatch(
        self, name: str, records: Iterable[Any] | None = None, *, again: bool = False
    ) -> DispatchStatus:
        """Starts a dispatch over `records`, or else over the dispatcher's own producer or source.

        It returns once the list is in the store. The dispatch goes on after this program ends.
        Keys that the dispatcher has sent are left out, unless `again` is set.
        """
        workspace = self._workspace
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", dir=workspace.private_folder(), suffix=".jsonl"
        ) as file:
            file.writelines(f"{record.text}\n" for record in _records(() if records is None else records))
            file.flush()
            started = launch.dispatch(
                workspace, name, file=None if records is None else Path(file.name), again=again
            )
        logger.info(
            "%s goes on in process %s, which logs to %s", started.dispatch_id, started.pid, started.log
        )
        return self.dispatch_status(started.dispatch_id)

    def dispatch_status(self, id: str) -> DispatchStatus:
        """A dispatcher's name stands for its latest dispatch."""
        return dispatches.status(self._workspace, id)

    def follow_dispatch(self, id: str) -> Iterator[DispatchStatus]:
        """Yields the dispatch's status each time that it changes, until no process works on it."""
        yield (last := self.dispatch_status(id))
        while last.is_live:
            time.sleep(_FOLLOW_SECONDS)
            if (status := self.dispatch_status(last.id)) != last:
                yield (last := status)

    async def afollow_dispatch(self, id: str) -> AsyncIterator[DispatchStatus]:
        """As `follow_dispatch`."""
        yield (last := await asyncio.to_thread(self.dispatch_status, id))
        while last.is_live:
            await asyncio.sleep(_FOLLOW_SECONDS)
            if (status := await asyncio.to_thread(self.dispatch_status, last.id)) != last:
                yield (last := status)

    def dispatch_failures(self, id: str) -> list[FailedRecord]:
        """The failed and unknown records, as `guida dispatch failures` lists them."""
        return dispatches.failed_records(self._workspace, id, None)

    def dispatch_skipped(self, id: str) -> list[SkippedRecord]:
        """The records that were left out, as `guida dispatch skipped` lists them."""
        return dispatches.skipped_records(self._workspace, id, None)

    def resolve(self, id: str, numbers: Iterable[int], result: Resolution) -> int:
        """Records whether those unknown records had their effect, as `guida dispatch resolve` does."""
        chosen = list(numbers)
        resolved = dispatch_control.resolve(self._workspace, id, chosen, result) if chosen else []
        return sum(one.records for one in resolved)

    @property
    def _workspace(self) -> Workspace:
        """With its config read afresh, since a connection may outlive many edits."""
        if not (workspace := self._opened):
            raise UsageError("this connection is closed; call `connect` again")
        workspace.forget_config()
        return workspace


def _records(items: Iterable[Any]) -> Iterator[Record]:
    # These can be iterated, and would give their letters, keys or column names.
    if isinstance(items, str | bytes | Mapping) or hasattr(items, "columns"):
        raise UsageError(
            f"give a list or another iterable of items, not one {type(items).__name__}. "
            'Put a single item in a list, and turn a DataFrame into one with to_dict("records")'
        )
    for place, item in enumerate(items, 1):
        try:
            text = jsontext.payload(item)
        except UsageError as error:
            raise UsageError(f"item {place}: {error}") from None
        yield Record(text, jsontext.loads(text), place)
