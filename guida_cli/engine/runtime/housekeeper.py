"""A process's housekeeping. It has its own thread, so that a script which holds the loop cannot starve it."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from guida_cli.engine.execution.deadlines import Deadlines
from guida_cli.operations import enqueueing, leases
from guida_cli.operations import tasks as task_operations
from guida_cli.operations.leases import ProcessLease
from guida_cli.operations.workspace import Workspace
from guida_cli.store import tasks
from guida_cli.store.database import StoreInterrupted

_ROUND_SECONDS = 0.25
_PRUNE_SECONDS = 3600
_FIRST_PRUNE_SECONDS = 1
_IMPORT_IDLE_SECONDS = 1


class Housekeeper(threading.Thread):
    def __init__(
        self,
        workspace: Workspace,
        me: ProcessLease,
        deadlines: Deadlines,
        on_failure: Callable[[Exception], None],
    ) -> None:
        super().__init__(name="keeper", daemon=True)
        self._workspace = workspace
        self._me = me
        self._deadlines = deadlines
        self._on_failure = on_failure
        self._closing = threading.Event()
        self._lines_saved: dict[int, int] = {}
        self._prune_at = time.monotonic() + _FIRST_PRUNE_SECONDS
        self._expired: list[int] = []

    def run(self) -> None:
        try:
            busy = False
            while not self._closing.wait(0.005 if busy else _ROUND_SECONDS):
                self._deadlines.show_life()
                with suppress(StoreInterrupted):
                    self._renew_lease()
                    self._obey_cancels()
                    self._save_logs()
                    if not self._me.just_woke:
                        leases.recover(self._workspace)
                    busy = enqueueing.unpack_a_chunk(self._workspace, 0 if busy else _IMPORT_IDLE_SECONDS)
                    self._prune_some()
        except Exception as error:
            self._on_failure(error)

    def close(self) -> None:
        self._closing.set()
        self.join()

    def _renew_lease(self) -> None:
        if self._me.needs_renewal:
            self._workspace.db.transact(self._me.renew, quiet=True)

    def _obey_cancels(self) -> None:
        if running := dict(self._deadlines.running):
            with self._workspace.db.read() as tx:
                for id in running.keys() & tasks.to_cancel(tx, self._me.id):
                    running[id].stop("cancelled")

    def _save_logs(self) -> None:
        """So that a running task can be read, and a killed one leaves its log."""
        logs = {id: list(one.context.log_lines) for id, one in dict(self._deadlines.running).items()}
        if new := [line for id, log in logs.items() for line in log[self._lines_saved.get(id, 0) :]]:
            self._workspace.db.transact(lambda tx: tasks.append_log(tx, new), quiet=True)
        self._lines_saved = {id: len(log) for id, log in logs.items()}

    def _prune_some(self) -> None:
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + _PRUNE_SECONDS
            self._expired = task_operations.expired(self._workspace)
        if some := self._expired[-5000:]:
            del self._expired[-5000:]
            task_operations.prune(self._workspace, some)
