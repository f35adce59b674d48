"""The services that running work shares, opened and closed together."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from guida_cli.engine.runtime.committer import Committer
from guida_cli.engine.runtime.housekeeper import Housekeeper
from guida_cli.engine.runtime.lifecycle import Lifecycle
from guida_cli.engine.runtime.store_watcher import StoreWatcher
from guida_cli.operations import leases
from guida_cli.operations.leases import ProcessLease
from guida_cli.operations.workspace import Workspace
from guida_cli.scripting.secrets import Secrets


class Reporter(Protocol):
    """Where a face shows log lines and warnings. Any thread may call it."""

    def log(self, source: str, text: str) -> None: ...
    def warn(self, text: str) -> None: ...


@dataclass(frozen=True)
class Runtime:
    workspace: Workspace
    reporter: Reporter
    secrets: Secrets
    lease: ProcessLease
    lifecycle: Lifecycle
    committer: Committer
    watcher: StoreWatcher
    housekeeper: Housekeeper


@asynccontextmanager
async def open_runtime(workspace: Workspace, reporter: Reporter) -> AsyncIterator[Runtime]:
    """Takes a lease in the store, and gives it back at the end. It then raises whatever stopped it, as a full disk."""
    secrets, lifecycle = Secrets(), Lifecycle()
    secrets.add_password_of(workspace.database_url)
    secrets.add(os.environ.get("PGPASSWORD", ""))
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
        yield Runtime(workspace, reporter, secrets, lease, lifecycle, committer, watcher, housekeeper)
    if lifecycle.failure:
        raise lifecycle.failure


def _join(workspace: Workspace) -> ProcessLease:
    """Takes this process's lease, and returns the items of dead processes to their queues."""
    db, lease = workspace.db, ProcessLease(workspace)
    db.transact(lease.renew, alone=True)
    leases.recover(workspace)
    return lease
