"""One guida process that runs scripts: what its pools and other work share, and how it all stops."""

import asyncio
import os
import resource
import signal
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Any, Protocol, TypeVar

import uvloop

from guida_cli.config.durations import parse_duration
from guida_cli.config.queues import PoolConfig
from guida_cli.engine.dispatch.manager import Dispatches
from guida_cli.engine.execution.deadlines import Deadlines
from guida_cli.engine.limits.hosts import HostLimiters
from guida_cli.engine.limits.servers import Servers
from guida_cli.engine.pools.manager import Pools
from guida_cli.engine.runtime.committer import Committer
from guida_cli.engine.runtime.housekeeper import Housekeeper
from guida_cli.engine.runtime.store_watcher import StoreWatcher
from guida_cli.errors import UsageError
from guida_cli.operations import leases, sessions
from guida_cli.operations.workspace import Workspace
from guida_cli.pages.chromium.browser import Chromium
from guida_cli.rules.times import span
from guida_cli.scripting import scripts
from guida_cli.scripting.errors import Stopped
from guida_cli.scripting.python import printing
from guida_cli.scripting.secrets import Secrets

T = TypeVar("T")

GRACE_SECONDS = 30.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Reporter(Protocol):
    """Where a face shows what happens. Any thread may call it."""

    def log(self, source: str, text: str) -> None: ...
    def warn(self, text: str) -> None: ...


class Engine:
    def __init__(
        self, workspace: Workspace, reporter: Reporter, *, headed: bool = False, grace: float = GRACE_SECONDS
    ) -> None:
        self.workspace = workspace
        self.reporter = reporter
        self.secrets = Secrets()
        self.secrets.add_password_of(workspace.database_url)
        self.secrets.add(os.environ.get("PGPASSWORD", ""))
        self.signal: int | None = None
        """The signal that asked guida to stop."""
        self.outage_limit = _outage_limit()
        self.stopping = asyncio.Event()
        """Once set, no new work starts."""
        self._headed = headed
        self._grace = grace
        self._failure: BaseException | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Call it from the main thread. It raises whatever stopped the engine, such as a full disk."""
        _allow_many_files()
        self.loop = uvloop.new_event_loop()
        self.loop.set_exception_handler(self._on_stray_error)
        try:
            with printing.captured():
                result = self.loop.run_until_complete(self._run(work))
        finally:
            self.loop.close()
        if self._failure:
            raise self._failure
        return result

    @property
    def interrupted(self) -> bool:
        return self.signal is not None

    def load(self, script: str) -> scripts.Script:
        return scripts.load(self.workspace.root, script)

    def start_pools(self, pools: Sequence[PoolConfig]) -> None:
        self.pools.start(pools, drain=True)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs part of guida in the background. If it fails, the engine stops."""
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def fail(self, error: BaseException) -> None:
        """Safe from any thread."""
        self._failure = self._failure or error
        self._stop(grace=0)

    async def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        db = self.workspace.db
        async with AsyncExitStack() as stack:
            self.lease = leases.ProcessLease(self.workspace)
            stack.callback(self.lease.leave)
            db.transact(self.lease.renew, alone=True)
            leases.recover(self.workspace)
            self.committer = Committer(db)
            stack.push_async_callback(self.committer.close)
            self.deadlines = Deadlines()
            stack.callback(self.deadlines.close)
            stack.enter_context(self._handling_signals())
            stack.push_async_callback(_end_other_tasks)
            self.chromium = Chromium(
                headed=self._headed,
                session_folder=sessions.folder(self.workspace),
                patience=self.outage_limit,
                warn=self.reporter.warn,
            )
            stack.push_async_callback(self.chromium.close)
            keeper = Housekeeper(self.workspace, self.lease, self.deadlines, self.fail)
            keeper.start()
            stack.callback(keeper.close)
            self.watcher = StoreWatcher(db)
            self.spawn(self.watcher.run())
            self.gates, self.servers = HostLimiters(self), Servers(self)
            self.pools = Pools(self)
            stack.push_async_callback(self.pools.close)
            self.dispatches = Dispatches(self)
            stack.push_async_callback(self.dispatches.close)
            return await work()

    @contextmanager
    def _handling_signals(self) -> Iterator[None]:
        # Not the loop's own handlers, which cannot run while a script holds the loop. Under nohup or a
        # shell's `&`, a signal comes ignored, and a hang-up stays so.
        wanted = [s for s in _STOP_SIGNALS if s != signal.SIGHUP or signal.getsignal(s) != signal.SIG_IGN]
        earlier = {number: signal.signal(number, self._on_signal) for number in wanted}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, _: object) -> None:
        if self.interrupted:
            return self._stop(grace=0)
        self.signal = number
        self.workspace.db.stop_waiting()
        if self.deadlines.running:
            words = f"stopping: running work has {span(self._grace)} to finish; Ctrl-C again cuts it off now"
            self.loop.call_soon_threadsafe(self.reporter.warn, words)
        return self._stop(self._grace)

    def _stop(self, grace: float) -> None:
        self.deadlines.stop_all(after=grace)
        self.loop.call_soon_threadsafe(self.stopping.set)

    def _on_task_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)

    def _on_stray_error(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """From a task or callback that a script left behind."""
        error = context.get("exception")
        if error and not isinstance(error, Stopped):
            self.reporter.warn(self.secrets.mask(f"{context['message']}: {error!r}"))


async def _end_other_tasks() -> None:
    """A script can ignore cancellation, so the wait is short."""
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=1)


def _outage_limit() -> float:
    """How long a drain or a child waits for a host."""
    try:
        return parse_duration(os.environ.get("GUIDA_OUTAGE_LIMIT", "15m"))
    except ValueError as error:
        raise UsageError(f"GUIDA_OUTAGE_LIMIT: {error}") from None


def _allow_many_files() -> None:
    """Each JavaScript worker takes five descriptors, and macOS starts a process with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(10240, hard % 2**63)), hard))
