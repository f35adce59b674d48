"""What all executions of a process share: deadlines, request limits, the browser and the scripts' resources."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.execution.deadlines import Deadlines, Execution
from guida_cli.engine.execution.identities import Identities
from guida_cli.engine.execution.task_sync import TaskSync
from guida_cli.engine.limits.request_limiter import Limits
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.rules.text import message
from guida_cli.scripting import scripts
from guida_cli.scripting.context import ProcessResources
from guida_cli.scripting.effects import Effect
from guida_cli.scripting.errors import Stopped
from guida_cli.scripting.runner import Script
from guida_cli.store.transaction import Tx
from guida_cli.store.work import checkouts, tasks

if TYPE_CHECKING:
    from guida_cli.pages.plain.readers import Readers

StartPools = Callable[[Sequence[PoolConfig]], None]


class Executor:
    """A `WorkerGroup` is made from this, and its workers run the scripts."""

    def __init__(self, runtime: Runtime, start_pools: StartPools, *, headed: bool) -> None:
        workspace = runtime.workspace
        self.reporter = runtime.reporter
        self.resources = ProcessResources(
            workspace, runtime.lease.id, runtime.committer, self.load, start_pools
        )
        self.deadlines = Deadlines(runtime.lifecycle)
        self.limits = Limits.of(runtime)
        self.identities = Identities(workspace, runtime.reporter.warn)
        self.chromium = Chromium(
            headed=headed,
            patience=self.limits.outage_limit,
            warn=runtime.reporter.warn,
        )
        self.may_enqueue = 0
        """How many scripts and dispatches outside the pools could still add items. No drain ends before them."""
        self.closing = AsyncExitStack()
        self._root = workspace.root
        self.runtime = runtime

    @cached_property
    def readers(self) -> "Readers":
        from guida_cli.pages.plain.readers import Readers

        self.closing.push_async_callback((readers := Readers()).close)
        return readers

    @cached_property
    def readers_of_huge_pages(self) -> "Readers":
        from guida_cli.pages.plain.readers import Readers

        self.closing.push_async_callback((readers := Readers(only_for_huge_pages=True)).close)
        return readers

    def load(self, script: str) -> Script:
        """Reads and checks a script. A Python module is made anew, so that no run inherits another's globals."""
        return scripts.load(self._root, script)

    async def load_soon(self, script: str) -> Script:
        """As `load`. Checking JavaScript starts Node, so that is done off the loop, and once for each version."""
        if not (script.lower().endswith(".js") and (self._root / script).is_file()):
            return self.load(script)
        stat = (self._root / script).stat()
        return await asyncio.to_thread(_load_version, self._root, script, (stat.st_ctime_ns, stat.st_size))

    async def stop_if_taken_back(self, execution: Execution) -> None:
        """Keeps a process that wakes from a freeze from acting on work that others have since taken back."""
        lease = self.runtime.lease

        def is_still_running(tx: Tx) -> bool:
            lease.renew(tx)
            task = tasks.get(tx, execution.context.task_id)
            return task is not None and task.status == "running"

        if lease.may_have_lapsed(execution.started):
            if not await self.runtime.committer.write(is_still_running):
                execution.stop("interrupted")
            # It may also have ended by itself meanwhile, and been recorded as having had no effect.
            if execution.context.closed:
                raise Stopped

    async def mark_sent(self, execution: Execution, effect: Effect) -> None:
        """Puts on disk that an effect is about to leave, so that a crash makes its item unknown."""
        context = execution.context
        if unmarked := [one.checkout for one in context.held if one.needs_mark(effect)]:
            what = message(effect.what)
            if not await self.runtime.committer.submit(checkouts.mark_sent, (unmarked, what)):
                execution.stop("interrupted")
            if context.closed:
                raise Stopped
            for checkout in unmarked:
                checkout.sent = what

    @contextmanager
    def keeping_drains_open(self) -> Iterator[None]:
        self.may_enqueue += 1
        try:
            yield
        finally:
            self.may_enqueue -= 1
            self.runtime.watcher.refresh_within()


@asynccontextmanager
async def open_executor(
    runtime: Runtime, start_pools: StartPools, *, headed: bool
) -> AsyncIterator[Executor]:
    executor = Executor(runtime, start_pools, headed=headed)
    runtime.housekeeper.jobs.append(
        TaskSync(runtime.workspace.db, runtime.lease.id, executor.deadlines.running)
    )
    try:
        yield executor
    finally:
        await executor.closing.aclose()
        await executor.chromium.close()
        await executor.identities.close()
        executor.deadlines.close()


@lru_cache(maxsize=1024)
def _load_version(root: Path, script: str, version: tuple[int, int]) -> Script:
    return scripts.load(root, script)
