"""Takes a pass further when its queues have run out of work."""

from functools import partial

from guida_cli.config.queues import PoolConfig
from guida_cli.engine.runtime.alerts import log_alert
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.operations.crawls import passes
from guida_cli.store.transaction import Tx


class PassKeeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._advancing: set[str] = set()

    def is_settled(self, tx: Tx, pool: PoolConfig) -> bool:
        """For a pool at rest. False while its pass may yet queue more, or has yet to be ended."""
        if pool.queue not in self._advancing and passes.is_due(tx, pool.queue):
            self._advancing.add(pool.queue)
            self._runtime.lifecycle.spawn(self._advance(pool))
        return pool.queue not in self._advancing

    async def _advance(self, pool: PoolConfig) -> None:
        runtime = self._runtime
        for alert in await runtime.committer.write(
            partial(passes.advance, pool=pool, process_id=runtime.lease.id)
        ):
            await log_alert(runtime, alert, alert.kind)
        self._advancing.discard(pool.queue)
        runtime.watcher.refresh_within()
