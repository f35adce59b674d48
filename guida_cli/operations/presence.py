"""Knowing which guida processes are alive, and taking back the work of those that are not.

A process renews a lease in the store and holds a lock on a file. The lease tells of a process that is frozen
or elsewhere. The lock tells at once of one that died on this machine, whoever has its pid now.
"""

import fcntl
import os
import secrets
import time
from pathlib import Path

from guida_cli.config.durations import parse_duration
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.store import pools, processes
from guida_cli.store.transaction import Tx

_LEASE = "30s"
_LOCKS = "processes"


class Presence:
    """This process, as the others see it."""

    def __init__(self, workspace: Workspace) -> None:
        self.id = secrets.token_hex(8)
        self.lease = _lease()
        self._workspace = workspace
        self._process = processes.Process(self.id, os.uname().nodename, os.getpid())
        self._renewed_at = 0.0
        self._lock = (workspace.private_folder(_LOCKS) / self.id).open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    @property
    def needs_renewal(self) -> bool:
        return not 0 <= time.time() - self._renewed_at < self.lease / 4

    def renew(self, tx: Tx) -> None:
        if self.needs_renewal:
            processes.renew(tx, self._process, self.lease)
            self._renewed_at = time.time()

    def leave(self) -> None:
        self._lock.close()
        with self._workspace.db.write() as tx:
            _retire(self._workspace, tx, [self.id])


def recover(workspace: Workspace) -> int:
    """Returns how many items went back to their queues."""
    with workspace.db.read() as tx:
        if not _gone(workspace, tx):
            return 0
    with workspace.db.write() as tx:
        return _retire(workspace, tx, _gone(workspace, tx))


def _gone(workspace: Workspace, tx: Tx) -> list[str]:
    locks = workspace.state_dir / _LOCKS
    return [id for id, leased in processes.leases(tx).items() if not leased or _is_unlocked(locks / id)]


def _retire(workspace: Workspace, tx: Tx, ids: list[str]) -> int:
    for id in ids:
        lock = workspace.state_dir / _LOCKS / id
        # A process that is only frozen keeps its file and its pools, since it may yet wake.
        if _is_unlocked(lock):
            pools.process_died(tx, id)
            lock.unlink(missing_ok=True)
    return processes.retire(tx, ids) if ids else 0


def _is_unlocked(path: Path) -> bool:
    try:
        with path.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _lease() -> float:
    try:
        return max(parse_duration(os.environ.get("GUIDA_LEASE", _LEASE)), 1)
    except ValueError as error:
        raise UsageError(f"GUIDA_LEASE: {error}") from None
