"""The services that running work shares, opened and closed together."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from guida_cli import masking
from guida_cli.engine.runtime.committer import Committer
from guida_cli.engine.runtime.housekeeper import Housekeeper
from guida_cli.engine.runtime.lifecycle import Lifecycle
from guida_cli.engine.runtime.store_watcher import StoreWatcher
from guida_cli.operations import leases
from guida_cli.operations.leases import ProcessLease
from guida_cli.operations.workspace import Workspace


class Reporter(Protocol):
    """Where a face shows log lines and warnings. Any thread may call it."""

    def log(self, source: str, text: str) -> None: ...
    def warn(self, text: str) -> None: ...


class _Masked:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def log(self, source: str, text: str) -> None:
        self._reporter.log(masking.mask(source), masking.mask(text))

    def warn(self, text: str) -> None:
        self._reporter.warn(masking.mask(text))


@dataclass(frozen=True)
class Runtime:
    workspace: Workspace
    reporter: Reporter
    lease: ProcessLease
    lifecycle: Lifecycle
    committer: Committer
    watcher: StoreWatcher
    housekeeper: Housekeeper


@asynccontextmanager
async def open_runtime(workspace: Workspace, reporter: Reporter) -> AsyncIterator[Runtime]:
    """Takes a lease in the store, and gives it back at the end. It then raises whatever stopped it, as a full disk."""
    lifecycle = Lifecycle()
    masking.add_url(workspace.database_url)
    masking.add(os.environ.get("PGPASSWORD", ""))
    masking.add_environment(os.environ)
    async with AsyncExitStack() as stack:
        lease = await asyncio.to_thread(_join, workspace)
        stack.push_async_callback(asyncio.to_thread, lease.leave)
        workspace.db.waits_for_lock = True
        stack.callback(setattr, workspace.db, "waits_for_lock", False)
        committer = Committer(workspace.db)
        stack.push_async_callback(committer.close)
        stack.push_async_callback(lifecycle.cancel_tasks)
        housekeeper = Housekeeper(workspace, lease, lifecycle.fail)
        housekeeper.start()
        stack.push_async_callback(asyncio.to_thread, housekeeper.close)
        watcher = StoreWatcher(workspace.db)
        lifecycle.spawn(watcher.run())
        yield Runtime(workspace, _Masked(reporter), lease, lifecycle, committer, watcher, housekeeper)
    if lifecycle.failure:
        raise lifecycle.failure


def _join(workspace: Workspace) -> ProcessLease:
    """Takes this process's lease, and returns the items of dead processes to their queues."""
    db, lease = workspace.db, ProcessLease(workspace)
    db.transact(lease.renew, alone=True)
    leases.recover(workspace)
    return lease
