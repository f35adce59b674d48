"""Knowing which guida processes are alive, and taking back the work of those that are not.

A process renews a lease in the store and holds a lock on a file. The lease tells of a process that is frozen
or elsewhere. The lock tells at once of one that died on this machine, whoever has its pid now.
"""

import fcntl
import os
import secrets
import time
from functools import partial
from pathlib import Path

from guida_cli.config.durations import parse_duration
from guida_cli.errors import UsageError
from guida_cli.operations.workspace import Workspace
from guida_cli.store import processes
from guida_cli.store.transaction import Tx
from guida_cli.store.work import pools

_LEASE = "30s"
_LOCKS = "processes"


class ProcessLease:
    """This process, as the others see it."""

    def __init__(self, workspace: Workspace) -> None:
        self.id = secrets.token_hex(8)
        self.seconds = _lease()
        self.joined_at = 0.0
        """By the store's clock."""
        self._workspace = workspace
        self._process = processes.ProcessRow(self.id, os.uname().nodename, os.getpid())
        self._renewed_at = 0.0
        self._woke_at = float("-inf")
        self._lock = (workspace.private_folder(_LOCKS) / self.id).open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)

    @property
    def needs_renewal(self) -> bool:
        return not 0 <= time.time() - self._renewed_at < self.seconds / 4

    @property
    def just_woke(self) -> bool:
        """The machine slept or its clock jumped, so the others' leases prove nothing yet."""
        self._notice_sleep()
        return time.monotonic() - self._woke_at < self.seconds / 2

    def may_have_lapsed(self, since: float) -> bool:
        """Whether others may have taken back work that this process began at that `time.monotonic()`."""
        self._notice_sleep()
        return self._woke_at > since - self.seconds

    def renew(self, tx: Tx) -> None:
        if self.needs_renewal:
            self._notice_sleep()
            self.joined_at = self.joined_at or tx.now
            processes.renew(tx, self._process, self.seconds)
            tx.on_commit.append(partial(setattr, self, "_renewed_at", time.time()))

    def leave(self) -> None:
        self._lock.close()
        self._workspace.db.transact(lambda tx: _retire(self._workspace, tx, [self.id]), alone=True)

    def _notice_sleep(self) -> None:
        if self._renewed_at and time.time() - self._renewed_at > self.seconds * 3 / 4:
            self._woke_at = time.monotonic()


def recover(workspace: Workspace) -> int:
    """Takes back the work of processes that are gone. Returns how many items went back to their queues."""
    if not _any_gone(workspace):
        return 0
    return workspace.db.transact(partial(_retire_gone, workspace), alone=True)


def tidy(workspace: Workspace) -> None:
    """Does `recover` for those who only look: it is left for later if the store cannot be written at once."""
    if _any_gone(workspace):
        workspace.db.tidy(partial(_retire_gone, workspace))


def _any_gone(workspace: Workspace) -> bool:
    with workspace.db.read() as tx:
        return bool(_gone(workspace, tx))


def _retire_gone(workspace: Workspace, tx: Tx) -> int:
    return _retire(workspace, tx, _gone(workspace, tx))


def _gone(workspace: Workspace, tx: Tx) -> list[str]:
    locks, leases = workspace.state_dir / _LOCKS, processes.leases(tx)
    # While the server was away nobody could renew a lease, so everyone gets time to do that.
    excused = all(leases.values()) or tx.in_touch_for() < _lease() / 2
    return [id for id, leased in leases.items() if not (leased or excused) or _is_unlocked(locks / id)]


def _retire(workspace: Workspace, tx: Tx, ids: list[str]) -> int:
    for id in ids:
        lock = workspace.state_dir / _LOCKS / id
        # A process that is only frozen keeps its file and its pools, since it may yet wake.
        if _is_unlocked(lock):
            pools.process_died(tx, id)
            tx.on_commit.append(partial(lock.unlink, missing_ok=True))
    return processes.remove(tx, ids) if ids else 0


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
