"""Periodic upkeep: renewing the lease, recovering dead processes' work, finishing imports and pruning."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from guida_cli.errors import UsageError
from guida_cli.operations import leases
from guida_cli.operations.leases import ProcessLease
from guida_cli.operations.work import enqueueing, tasks
from guida_cli.operations.workspace import Workspace
from guida_cli.store.database import StoreInterrupted

_ROUND_SECONDS = 0.25
_PRUNE_SECONDS = 3600
_FIRST_PRUNE_SECONDS = 1
_PRUNED_A_ROUND = 5000
_IMPORT_IDLE_SECONDS = 1


class Housekeeper(threading.Thread):
    """It has its own thread, so that a script which blocks the event loop cannot make the lease run out."""

    def __init__(
        self, workspace: Workspace, lease: ProcessLease, on_failure: Callable[[Exception], None]
    ) -> None:
        super().__init__(name="housekeeper", daemon=True)
        self.jobs: list[Callable[[], None]] = []
        """Further work for each round. It runs on this thread."""
        self._workspace = workspace
        self._lease = lease
        self._on_failure = on_failure
        self._closing = threading.Event()
        self._prune_at = time.monotonic() + _FIRST_PRUNE_SECONDS
        self._expired: list[int] = []
        self._prunes_records = False

    def run(self) -> None:
        try:
            importing = False
            while not self._closing.wait(0.005 if importing else _ROUND_SECONDS):
                with suppress(StoreInterrupted):
                    if self._lease.needs_renewal:
                        self._workspace.db.transact(self._lease.renew, quiet=True)
                    for job in list(self.jobs):
                        job()
                    if not self._lease.just_woke:
                        leases.recover(self._workspace)
                    importing = enqueueing.unpack_a_chunk(
                        self._workspace, 0 if importing else _IMPORT_IDLE_SECONDS
                    )
                    self._prune_some()
        except Exception as error:
            self._on_failure(error)

    def close(self) -> None:
        self._closing.set()
        self.join()

    def _prune_some(self) -> None:
        if time.monotonic() >= self._prune_at:
            self._prune_at = time.monotonic() + _PRUNE_SECONDS
            # A tick with a broken queues.json still runs, to tell of that.
            with suppress(UsageError):
                self._expired, self._prunes_records = tasks.expired(self._workspace), True
        if self._prunes_records:
            self._prunes_records = tasks.prune_records(self._workspace)
        if some := self._expired[-_PRUNED_A_ROUND:]:
            del self._expired[-_PRUNED_A_ROUND:]
            tasks.prune(self._workspace, some)
