"""Builds the engine: the runtime, the executor, and the pools and dispatches that feed it.

Only the faces import this module. Each part is given what it uses, and none can reach the whole.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from msgspec import structs

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.alerts.notifier import Notifier
from guida_cli.engine.dispatch.manager import DispatchManager
from guida_cli.engine.execution.executor import Executor, open_executor
from guida_cli.engine.pools.manager import PoolManager
from guida_cli.engine.runtime.runtime import Reporter, Runtime, open_runtime
from guida_cli.operations.work.summary import Summary
from guida_cli.operations.workspace import Workspace


@dataclass(frozen=True)
class Engine:
    runtime: Runtime
    executor: Executor
    pools: PoolManager
    dispatches: DispatchManager
    notifier: Notifier

    async def finish(self) -> Summary:
        """Waits for all pools and dispatches. A script of either kind may start the other."""
        while True:
            await self.dispatches.finish()
            summary = await self.pools.finish()
            if not self.dispatches.busy:
                late = self.dispatches.failed_after_commit.total()
                return structs.replace(
                    summary, dispatches=self.dispatches.statuses(), failed_after_commit=late
                )


@asynccontextmanager
async def open_engine(
    workspace: Workspace, reporter: Reporter, *, headed: bool = False
) -> AsyncIterator[Engine]:
    """Works on any event loop, in any thread. Leaving the block lets running work finish, and starts no more.

    It leaves signals, limits and standard output alone; `cli/process.py` adds those for a process of guida's own.
    """

    def start_pools(configs: Sequence[PoolConfig]) -> None:
        pools.start_from_script(configs)

    async with AsyncExitStack() as stack:
        runtime = await stack.enter_async_context(open_runtime(workspace, reporter))
        notifier = Notifier(runtime)
        stack.push_async_callback(notifier.close)
        executor = await stack.enter_async_context(open_executor(runtime, start_pools, headed=headed))
        pools, dispatches = PoolManager(runtime, executor), DispatchManager(runtime, executor)
        stack.push_async_callback(pools.finish_running)
        stack.push_async_callback(dispatches.finish)
        stack.callback(runtime.lifecycle.stop)
        yield Engine(runtime, executor, pools, dispatches, notifier)
