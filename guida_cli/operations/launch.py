"""Starting declared work in a process of its own, for faces that must stay free and may end before it does.

Each call blocks until the work is under way, which takes as long as starting guida.
"""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from guida_cli.config.dispatch import Rules
from guida_cli.errors import UsageError
from guida_cli.operations import background, dispatches
from guida_cli.operations.workspace import Workspace

_ERROR = re.compile(r"^guida: (.*(?:\n  .*)*)", re.MULTILINE)
_LAST_WORDS = 1000


class Launched(Struct, frozen=True, rename="camel"):
    pid: int
    log: str
    """The file that the process writes to."""


class PoolsLaunched(Launched, frozen=True):
    queues: list[str]


class ItemLaunched(Launched, frozen=True):
    item_id: int
    task_id: int


class RunLaunched(Launched, frozen=True):
    run_id: int


class DispatchLaunched(Launched, frozen=True):
    dispatch_id: str


def pools(workspace: Workspace, queues: Sequence[str] = (), *, drain: bool = False) -> PoolsLaunched:
    """With no queue named, every declared pool."""
    chosen = [workspace.pool(queue) for queue in dict.fromkeys(queues)] or workspace.declared_pools()
    names = [pool.queue for pool in chosen]
    pid, log, _ = _launch(workspace, ["workers", "start", *(["--drain"] if drain else [])], names)
    return PoolsLaunched(pid, log, names)


def one_item(workspace: Workspace, queue: str) -> ItemLaunched:
    """The next eligible item, even of a paused pool."""
    pid, log, (item_id, task_id) = _launch(workspace, ["workers", "run-one"], [workspace.pool(queue).queue])
    return ItemLaunched(pid, log, item_id, task_id)


def scheduled_task(workspace: Workspace, name: str) -> RunLaunched:
    workspace.declared_schedules().check_declared(name)
    return RunLaunched(*_launch(workspace, ["schedule", "run"], [name]))


def dispatch(workspace: Workspace, name: str, rules: Rules | None = None) -> DispatchLaunched:
    """Over the dispatcher's own producer or source."""
    dispatches.declared(workspace, name)
    options = ["--rules", rules] if rules else []
    return DispatchLaunched(*_launch(workspace, ["dispatch", "start", *options], [name]))


def _launch(workspace: Workspace, command: Sequence[str], names: Sequence[str]) -> tuple[int, str, Any]:
    """Returns the process's id, its log, and what it answered."""
    written: list[str] = []
    # After the two dashes, a name such as `--headed` is only a name.
    detached = background.detach(workspace, [*command, "--", *names], written.append)
    if detached.ready is None:
        raise UsageError(_refusal("".join(written), detached.exit_code))
    return detached.pid, str(detached.log), detached.ready.result


def _refusal(log: str, exit_code: int) -> str:
    if errors := _ERROR.findall(log):
        return str(errors[-1]).replace("\n  ", "\n")
    return log.strip()[-_LAST_WORDS:] or f"the process ended with code {exit_code} before it started the work"
