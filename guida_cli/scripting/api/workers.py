"""`g.workers`: starting and steering pools."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import structs

from guida_cli.config.browser import Layout
from guida_cli.config.queues import PoolConfig, QueuesConfig
from guida_cli.config.validation import convert
from guida_cli.operations.work import workers as operations
from guida_cli.operations.work.workers import PoolStatus
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does

T = TypeVar("T")


class Workers:
    """Pools, wherever they run. With no queue named, a call applies to all. Each takes effect at once."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.WRITE_AT_ONCE)
    def start(
        self,
        *,
        workers: list[dict[str, Any] | str] | None = None,
        clear_tabs: bool = False,
        layout: Layout | None = None,
    ) -> None:
        """Starts pools that go on after this script ends, until their queues have drained.

        Each is written as in queues.json, or is the name of a declared pool's queue. With none, all
        declared pools start. A queue that this process is working already is left as it is.
        """
        self._context.check_open()
        workspace = self._context.workspace
        pools = [
            workspace.pool(one)
            if isinstance(one, str)
            else convert(one, PoolConfig, "g.workers.start", f"workers[{index}]")
            for index, one in enumerate(workers or ())
        ]
        chosen = QueuesConfig(pools=workspace.declared_pools() if workers is None else tuple(pools)).pools
        self._context.process.start_pools(
            [
                structs.replace(p, clear_tabs=p.clear_tabs or clear_tabs, layout=p.layout or layout)
                for p in chosen
            ]
        )
        for pool in chosen:
            self._context.report_start("pool", pool.queue)

    @does(Does.WRITE_AT_ONCE)
    def stop(self, queue: str | None = None) -> None:
        """Stops pools once their running items have finished."""
        self._run(operations.stop, queue)

    @does(Does.WRITE_AT_ONCE)
    def pause(self, queue: str | None = None) -> None:
        """Stops checkouts. Running items finish."""
        self._run(operations.set_paused, queue, True)

    @does(Does.WRITE_AT_ONCE)
    def resume(self, queue: str | None = None) -> None:
        """Ends a pause."""
        self._run(operations.set_paused, queue, False)

    @does(Does.READ)
    def status(self) -> list[PoolStatus]:
        """One object for each pool that is declared, running, or was the last to work its queue."""
        return self._run(operations.status)

    def _run(self, operation: Callable[..., T], *arguments: Any) -> T:
        self._context.check_open()
        return self._context.store.run(lambda: operation(self._context.workspace, *arguments))
