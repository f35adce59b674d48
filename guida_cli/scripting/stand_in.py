"""The item that `guida run` makes of its input, for a per-item script."""

import time
from typing import Any

from guida_cli.config.queues import PoolConfig
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.workspace import Workspace
from guida_cli.scripting.errors import Source
from guida_cli.store.work.checkouts import Checkout

ID = 0


def for_input(workspace: Workspace, source: Source, task_id: int, input: Any) -> tuple[Checkout, PoolConfig]:
    """It names the queue of the script's pool, if there is one, since scripts enqueue to their own."""
    own = (pool for pool in workspace.config.pools if (workspace.root / pool.script).resolve() == source.path)
    pool, data, now = next(own, None) or PoolConfig("run", source.name), dumps(input), time.time()
    return Checkout(ID, pool.queue, "running", None, data, 0, "", 1, None, now, now, now, token=task_id), pool
