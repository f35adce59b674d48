"""Reads the list of a batch or a dispatch: from its producer script or its source file, and through its `map`."""

import asyncio
import re
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from guida_cli.config.dispatch import DispatcherConfig
from guida_cli.config.feeds import ListSource
from guida_cli.config.schedules import DEFAULT_TIMEOUT, FILE_NAME
from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import GuidaError, UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.records import RecordSource
from guida_cli.masking import excerpt
from guida_cli.operations import downloads
from guida_cli.operations.workspace import Workspace
from guida_cli.rules import fields
from guida_cli.rules.work.failures import FailureCause
from guida_cli.store.work import tasks
from guida_cli.store.work.states import NewRecord

if TYPE_CHECKING:
    from guida_cli.scripting.dry_run import DryRun

_OPTION = re.compile(r"--(format|encoding|sheet|columns|header-row|skip-rows)\b")


class ProducerFailed(GuidaError):
    def __init__(self, cause: FailureCause) -> None:
        super().__init__(cause.reason)
        self.cause = cause


class Spool:
    """A list that was read to its end and set aside on disk, so that its source is free to change."""

    def __init__(self, feed: ListSource, spool: IO[bytes], total: int) -> None:
        self.total = total
        self._feed = feed
        self._spool = spool

    def __iter__(self) -> Iterator[NewRecord]:
        """Raises UsageError at a record that lacks a field."""
        return mapped(self._feed, self.unmapped())

    def unmapped(self) -> Iterator[Any]:
        return map(jsontext.loads, self.lines())

    def lines(self) -> Iterator[bytes]:
        """Each record's JSON text."""
        self._spool.seek(0)
        return iter(self._spool)


def mapped(feed: ListSource, records: Iterable[Any]) -> Iterator[NewRecord]:
    keys = fields.UniqueKeys()
    for number, record in enumerate(records, 1):
        try:
            text, key, whole = fields.for_dispatch(record, feed)
        except UsageError as error:
            raise UsageError(f"record {number:,} cannot be mapped: {error}") from None
        if isinstance(feed, DispatcherConfig):
            keys.add(key, number)
        yield NewRecord(number, text, key, whole)


@asynccontextmanager
async def read_list(
    runtime: Runtime,
    executor: Executor,
    feed: ListSource,
    name: str,
    channel: tasks.Channel,
    *,
    file: Path | None = None,
    input: Any = None,
    correlation_id: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    dry_run: "DryRun | None" = None,
) -> AsyncIterator[Spool]:
    """Reads the whole list. `file` stands in for the feed's own producer or source.

    Raises ProducerFailed, or UsageError for a bad file or a producer that cannot run at all.
    """
    folder = runtime.workspace.private_folder()
    with tempfile.TemporaryFile(dir=folder) as spool:
        if file or feed.source:
            source = _source(feed, file, runtime.workspace)
            total = await _spool(source, spool)
            for guess in source.guesses(is_keyed=bool(feed.key)):
                runtime.reporter.log(name, _with_config_keys(guess))
        elif feed.producer:
            start = tasks.Start(channel, name, feed.producer, runtime.lease.id, correlation_id)
            value = await _produce(runtime, executor, start, {} if input is None else input, timeout, dry_run)
            try:
                with tempfile.TemporaryFile(dir=folder) as text:
                    source = _source_of_value(feed, value, text)
                    del value
                    total = await _spool(source, spool)
            except UsageError as error:
                raise ProducerFailed(FailureCause("failed", str(error))) from None
        else:
            raise UsageError(
                f'"{name}" has no producer and no source in {FILE_NAME}; add one, or give a file'
            )
        yield Spool(feed, spool, total)


def count_source(
    feed: ListSource, file: Path | None, workspace: Workspace, say: Callable[[str], None]
) -> int:
    """Counts a file's records and checks that each can be mapped, without writing anything."""
    try:
        with _source(feed, file, workspace) as source:
            total = sum(1 for _ in mapped(feed, (jsontext.loads(record.text) for record in source)))
    except UsageError as error:
        raise UsageError(_with_config_keys(str(error))) from None
    for guess in source.guesses(is_keyed=bool(feed.key)):
        say(_with_config_keys(guess))
    return total


def _source(feed: ListSource, file: Path | None, workspace: Workspace) -> RecordSource:
    path = file or workspace.root / str(feed.source)
    return RecordSource(
        path,
        name=workspace.shown(path),
        format=None if file and feed.source else feed.format,
        encoding=feed.encoding,
        sheet=feed.sheet,
        columns=feed.columns,
        records=feed.records,
        header_row=feed.header_row,
        skip_rows=feed.skip_rows,
        in_config=True,
        fetch=downloads.fetch,
    )


async def _produce(
    runtime: Runtime,
    executor: Executor,
    start: tasks.Start,
    input: Any,
    timeout: float,
    dry_run: "DryRun | None",
) -> Any:
    script = await single_run.load(executor, start.script)
    started: list[int] = []

    async def run() -> Outcome:
        started.append(await runtime.committer.submit(tasks.start, start))
        return await single_run.run(
            executor,
            runtime.committer,
            script,
            started[0],
            start.name,
            input,
            timeout,
            origin=start.correlation_id,
            dry_run=dry_run,
        )

    outcome = await single_run.finish_despite_cancel(executor.deadlines, run(), started)
    if outcome.setup_error:
        raise outcome.setup_error
    if failure := outcome.failure:
        reason = f"the producer failed (task {outcome.task.id}): {failure.reason}"
        raise ProducerFailed(FailureCause(failure.status, reason, permanent=failure.status == "cancelled"))
    return outcome.value


def _source_of_value(feed: ListSource, value: Any, file: IO[bytes]) -> RecordSource:
    """Writes what a producer returned to a file, so that the file readers can read it. Text is taken as a document."""
    name = f"what {feed.producer} returned"
    if isinstance(value, str) and (feed.records or feed.format or value.lstrip().startswith(("[", "<"))):
        text, format = value, feed.format
    elif isinstance(value, list | tuple) or (isinstance(value, dict) and feed.records):
        try:
            text, format = jsontext.dumps(value), "json"
        except (TypeError, RecursionError) as error:
            raise UsageError(f"{name} is not JSON: {error}") from None
    elif isinstance(value, dict):
        raise UsageError(f'{name} is an object. Return the list, or name its path with records = "…"')
    else:
        what = "nothing" if value is None else f"{excerpt(value, 60)}"
        raise UsageError(f"{feed.producer} returned {what}. Return a list, an empty one if there is no work")
    file.write(text.encode(errors="backslashreplace"))
    file.flush()
    return RecordSource(
        file, name=name, format=format, encoding="utf-8", records=feed.records, in_config=True
    )


def _with_config_keys(advice: str) -> str:
    """Rewords a reader's message, which names options of `guida enqueue`, to name config keys."""
    return _OPTION.sub(lambda option: f"the setting `{option[1].replace('-', '_')}`", advice)


async def _spool(source: RecordSource, spool: IO[bytes]) -> int:
    """Copies the records to a file, and returns their number. It uses a thread, so as not to block other work."""
    given_up = threading.Event()

    def copy() -> int:
        total = 0
        with source:
            for record in source:
                if given_up.is_set():
                    break
                spool.write(f"{record.text}\n".encode())
                total += 1
        return total

    try:
        return await asyncio.to_thread(copy)
    except UsageError as error:
        raise UsageError(_with_config_keys(str(error))) from None
    except OSError as error:
        raise GuidaError(f"cannot set the records aside: {error.strerror}. Check the disk") from None
    finally:
        given_up.set()
