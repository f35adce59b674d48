"""Starting declared work in a process of its own, for faces that must stay free and may end before it does.

Each call blocks until the work is under way, which takes as long as starting guida.
"""

import subprocess
import sys
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, convert

from guida_cli.config.dispatch import Rules
from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.operations import background, leases
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.schedules import orders, schedules
from guida_cli.operations.work import workers
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.dispatch.profiles import Forecast
from guida_cli.rules.times import span

_LOG_SHOWN = 1000
_POLL_SECONDS = 0.01
_starting_pools = threading.Lock()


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


class BackfillLaunched(Launched, frozen=True):
    times: list[str]


class DispatchLaunched(Launched, frozen=True):
    dispatch_id: str


def pools(workspace: Workspace, queues: Sequence[str] = (), *, drain: bool = False) -> PoolsLaunched:
    """With no queue named, every declared pool. One that is running is left out: a second would double its pace."""
    chosen = workers.pools_of(workspace, queues)
    with _starting_pools:
        leases.recover(workspace)
        running = {
            pool.queue for pool in workers.status(workspace) if pool.state not in ("stopped", "stopping")
        }
        if not (names := [pool.queue for pool in chosen if pool.queue not in running]):
            raise UsageError(f"already running: {', '.join(pool.queue for pool in chosen)}")
        child = _detach(workspace, ["workers", "start", *(["--drain"] if drain else [])], names)
        # A pool writes its row a moment after it starts, and until then would be shown as stopped.
        while child.reaper.is_alive() and child.pid not in _working(workspace):
            child.reaper.join(_POLL_SECONDS)
    return PoolsLaunched(child.pid, str(child.log), names)


def crawl(workspace: Workspace, name: str, *, accept: bool = False) -> PoolsLaunched:
    """Goes on with a declared crawl's pass, or begins a new one. If its pool is running, that does the work."""
    plan = CrawlPlan(passes.declared_crawl(workspace, name))
    leases.recover(workspace)
    workspace.db.transact(
        partial(passes.go_on_or_begin, plan=plan, start=passes.CrawlStart(accept=accept)), alone=True
    )
    for pool in workers.status(workspace):
        if pool.queue == name and pool.machines and pool.state != "stopping":
            return PoolsLaunched(pool.machines[0].pid, "", [name])
    return pools(workspace, [name], drain=True)


def one_item(workspace: Workspace, queue: str) -> ItemLaunched:
    """The next eligible item, even of a paused pool."""
    pid, log, (item_id, task_id) = _launch(
        workspace, ["workers", "run-one"], workers.pool_of(workspace, queue).queue
    )
    return ItemLaunched(pid, log, item_id, task_id)


def scheduled_task(
    workspace: Workspace,
    name: str,
    *,
    resume: bool = False,
    at: str | None = None,
    input: dict[str, Any] | None = None,
) -> RunLaunched:
    workspace.declared_schedules().check_declared(name)
    options = [*["--resume"] * resume, *[f"--at={at}"] * bool(at), *[f"--input={dumps(input)}"] * bool(input)]
    return RunLaunched(*_launch(workspace, ["schedule", "run", *options], name))


def backfill(workspace: Workspace, name: str, first: str, last: str | None) -> BackfillLaunched:
    job = schedules.job_named(workspace, name)
    if not (times := orders.owed(workspace, job, orders.times_between(workspace, job, first, last))):
        raise UsageError("no planned time of those days is left to run")
    pid, log, _ = _launch(
        workspace, ["schedule", "backfill", f"--from={first}", *[f"--to={last}"] * bool(last)], name
    )
    return BackfillLaunched(pid, log, times)


def forecast(workspace: Workspace, name: str, seconds: float) -> Forecast:
    """It runs the producer, to count the records."""
    return convert(answer_of(workspace, ["dispatch", "preview"], name, seconds), Forecast)


def answer_of(workspace: Workspace, command: Sequence[str], name: str | None, seconds: float) -> Any:
    """Runs a short command that needs a process of its own, and returns its JSON."""
    argv = [sys.executable, "-P", "-m", "guida_cli", *command, "--json", *(["--", name] if name else [])]
    try:
        ended = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, env=workspace.environment(), timeout=seconds
        )
        answer = loads(ended.stdout)
    except subprocess.TimeoutExpired:
        raise UsageError(f"`guida {' '.join(command[:2])}` has not ended within {span(seconds)}") from None
    except ValueError:
        raise UsageError(ended.stderr.decode(errors="replace").strip()[-_LOG_SHOWN:]) from None
    if isinstance(answer, dict) and "exitCode" in answer:
        raise UsageError(answer["error"])
    return answer


def dispatch(
    workspace: Workspace,
    name: str,
    rules: Rules | None = None,
    file: Path | None = None,
    *,
    again: bool = False,
) -> DispatchLaunched:
    """Over `file`, or else the dispatcher's own producer or source."""
    dispatches.declared(workspace, name)
    options = [*(["--rules", rules] if rules else []), *(["--file", str(file.absolute())] if file else [])]
    return DispatchLaunched(*_launch(workspace, ["dispatch", "start", *options, *["--again"] * again], name))


def redo_dispatch(workspace: Workspace, id: str, *, unknown: bool = False) -> DispatchLaunched:
    options = ["--unknown"] if unknown else []
    earlier = dispatches.status(workspace, id)
    return DispatchLaunched(*_launch(workspace, ["dispatch", "redo", *options], earlier.id))


def resume_dispatch(workspace: Workspace, id: str) -> dispatches.DispatchStatus:
    """In the process that has it, else in a new one."""
    resumed = dispatch_control.resume(workspace, id)
    if resumed.state == "interrupted":
        _launch(workspace, ["dispatch", "resume"], resumed.id)
    return dispatches.status(workspace, resumed.id)


def _working(workspace: Workspace) -> set[int]:
    return {machine.pid for pool in workers.status(workspace) for machine in pool.machines}


def _launch(workspace: Workspace, command: Sequence[str], name: str) -> tuple[int, str, Any]:
    """Returns the process's id, its log, and what it answered."""
    child = _detach(workspace, command, [name])
    assert child.ready
    return child.pid, str(child.log), child.ready.result


def _detach(workspace: Workspace, command: Sequence[str], names: Sequence[str]) -> background.Detached:
    written: list[str] = []
    # After the two dashes, a name such as `--headed` is only a name.
    child = background.detach(workspace, [*command, "--", *names], written.append)
    if child.ready is None:
        raise UsageError(
            child.error
            or "".join(written).strip()[-_LOG_SHOWN:]
            or f"the process ended with code {child.exit_code} before it started the work"
        )
    return child
