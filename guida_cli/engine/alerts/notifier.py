"""Sends stored alerts from any process that runs work, and never holds that work up."""

import asyncio
from contextlib import suppress
from functools import partial

from guida_cli.config.notify import NotifierConfig
from guida_cli.engine.runtime.file_watch import FileWatch
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.operations.alerts import notifying
from guida_cli.operations.workspace import SCHEDULES_FILE
from guida_cli.store.alerts import deliveries
from guida_cli.store.alerts.alerts import Alert
from guida_cli.store.alerts.deliveries import Delivery
from guida_cli.store.transaction import Tx

_ROUND_SECONDS = 0.5
_SECONDS_AT_THE_END = 15


class Notifier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._file = FileWatch(lambda: [runtime.workspace.root / SCHEDULES_FILE])
        self._declared = notifying.declared(runtime.workspace)
        self._sending: set[asyncio.Task[None]] = set()
        self._warned_of: set[tuple[str, int]] = set()
        self._wake = asyncio.Event()
        self._at_once = self._is_closing = False
        self._working = runtime.lifecycle.spawn(self._work())

    def retry_now(self) -> None:
        """For a process that is about to end, and will not be there when the wait after a failure is over."""
        self._at_once = True
        self._wake.set()

    async def close(self) -> None:
        """Gives what is due one try. The rest waits in the store for the next process."""
        self._is_closing = True
        self._wake.set()
        if not self._runtime.lifecycle.failure:
            timeouts = [
                one.timeout for one in self._declared.notifiers.values() if isinstance(one, NotifierConfig)
            ]
            await asyncio.wait([self._working], timeout=max([_SECONDS_AT_THE_END, *timeouts]))

    async def _work(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _ROUND_SECONDS)
            self._wake.clear()
            is_last = self._is_closing and not self._sending
            await self._take_work()
            if is_last and not (self._sending or self._wake.is_set()):
                return

    async def _take_work(self) -> None:
        runtime, at_once, self._at_once = self._runtime, self._at_once, False
        if self._file.has_changed():
            self._declared = notifying.declared(runtime.workspace)

        def take(tx: Tx) -> list[tuple[Delivery, Alert]]:
            runtime.lease.renew(tx)
            return notifying.take_work(tx, self._declared, runtime.lease.id, at_once=at_once)

        if await runtime.watcher.read(partial(notifying.has_work, declared=self._declared, at_once=at_once)):
            for delivery, alert in await runtime.committer.write(take):
                self._sending.add(runtime.lifecycle.spawn(self._send(delivery, alert)))

    async def _send(self, delivery: Delivery, alert: Alert) -> None:
        from guida_cli.engine.alerts import messages, sending

        runtime, name = self._runtime, delivery.notifier
        notifier = self._declared.notifiers.get(name, "it is no longer declared")
        error = await sending.send(
            runtime.workspace, name, notifier, messages.of(alert, runtime.workspace.root)
        )
        # Each process says so once, so that no tick is silent while an alert waits.
        if error and (name, alert.id) not in self._warned_of:
            self._warned_of.add((name, alert.id))
            runtime.reporter.warn(
                f"notify.{name} has not got alert {alert.id}, and will be tried again: {error}"
            )
        await runtime.committer.write(
            lambda tx: (
                deliveries.note_failure(tx, delivery, error) if error else deliveries.note_sent(tx, delivery)
            )
        )
        self._sending.discard(asyncio.current_task())
        self._wake.set()
