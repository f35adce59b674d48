"""Pools, running or not, and their controls."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from rich.console import RenderableType
from rich.text import Text
from textual.geometry import Size

from guida_cli.console import text
from guida_cli.console.view import Control, Question, View
from guida_cli.console.views import dead_letters, items, tasks
from guida_cli.operations import launch
from guida_cli.operations.crawls import passes
from guida_cli.operations.crawls.pass_reports import PassReport
from guida_cli.operations.work import workers
from guida_cli.operations.work.workers import Machine, PoolStatus
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.store.work.tasks import TaskFilter

_IN_FLIGHT_SHOWN = 50


class Pools(View[PoolStatus]):
    title = "Pools"
    columns = ("Queue", "State", "Busy", "Pending", "Done", "Dead", "Per min", "Time left")

    def read(self, limit: int, offset: int) -> list[PoolStatus]:
        return workers.status(self.workspace)[offset:][:limit]

    def cells(self, pool: PoolStatus) -> Sequence[Any]:
        pending = pool.remaining if pool.remaining_known else Text(f"~{pool.remaining:,}", justify="right")
        busy = f"{pool.active_workers}/{pool.concurrency}"
        dead = text.alarming(pool.failed)
        return (
            pool.queue,
            pool.state,
            busy,
            pending,
            pool.processed,
            dead,
            round(pool.throughput),
            _left(pool),
        )

    def detail(self, pool: PoolStatus, room: Size) -> RenderableType:
        return text.stack(
            summary(pool), _pass(passes.latest_report(self.workspace, pool.queue)), in_flight(pool)
        )

    def when_empty(self) -> str:
        return 'No pool is declared or running. Add one under "pools" in queues.json.'

    def controls(self, pool: PoolStatus) -> Iterator[Control]:
        here = self.workspace
        yield Control("enter", "Items", items.Items(here, pool.queue))
        yield Control("d", "Dead letters", dead_letters.DeadLetters(here, pool.queue))
        yield Control("t", "Tasks", tasks.Tasks(here, TaskFilter(name=pool.queue)))
        yield from run_controls(here, pool)
        if pool.state == "stopped":
            yield Control("D", "Drain", partial(_start, here, [pool.queue], drain=True))
        if any(one.queue == pool.queue and one.crawl for one in here.config.pools):
            yield Control("c", "Crawl", partial(_crawl, here, pool.queue))
            if (report := passes.latest_report(here, pool.queue)) and (report.withheld or report.doubted):
                question = f"Let what pass {report.number} doubted replace the records of {pool.queue}?"
                yield Control(
                    "a", "Accept", Question(question, partial(_crawl, here, pool.queue, accept=True))
                )
        yield Control("S", "Start all", self._start_all)
        yield Control("P", "Pause all", partial(_set_paused, here, None, True))
        yield Control("R", "Resume all", partial(_set_paused, here, None, False))
        yield Control("X", "Stop all", partial(_stop, here, None))

    def _start_all(self) -> str:
        running = {pool.queue for pool in workers.status(self.workspace) if pool.state != "stopped"}
        stopped = [pool.queue for pool in self.workspace.declared_pools() if pool.queue not in running]
        return _start(self.workspace, stopped) if stopped else "Every declared pool is running."


def run_controls(workspace: Workspace, pool: PoolStatus) -> Iterator[Control]:
    queue = pool.queue
    if pool.state == "stopped":
        yield Control("s", "Start", partial(_start, workspace, [queue]))
    else:
        yield Control("x", "Stop", partial(_stop, workspace, queue))
    if pool.paused:
        yield Control("r", "Resume", partial(_set_paused, workspace, queue, False))
    elif pool.state != "stopped":
        yield Control("p", "Pause", partial(_set_paused, workspace, queue, True))
    yield Control("o", "Run one", lambda: tasks.OneTask(workspace, launch.one_item(workspace, queue).task_id))


def summary(pool: PoolStatus) -> RenderableType:
    pace = f"each at most {pool.throttle:g} items a minute" if pool.throttle else "no throttle"
    so_far = f"{pool.processed:,} done, {pool.failed:,} dead, {count(pool.retried, 'attempt')} retried"
    return text.facts(
        {
            "Status": text.words(pool.waiting_reason, "yellow") if pool.waiting_reason else None,
            "Pool": f"{pool.script}, {count(pool.concurrency, 'worker')}, {pace}",
            "Last run" if pool.state == "stopped" else "This run": (
                so_far if pool.processed or pool.failed or pool.retried else None
            ),
            "Pace": f"{pool.throughput:,.0f} a minute, about {_left(pool)} left" if _left(pool) else None,
            "Pages": "\n".join(pool.rendering.lines(3)) if pool.rendering else None,
            "Process": "\n".join(_process(one, pool) for one in pool.machines) or None,
        }
    )


def in_flight(pool: PoolStatus) -> RenderableType | None:
    rows = [
        (f"#{one.item_id}", span(one.seconds), f"attempt {one.attempts}", one.key)
        for one in pool.in_flight[:_IN_FLIGHT_SHOWN]
    ]
    return text.section("In flight", rows)


def _pass(report: PassReport | None) -> RenderableType | None:
    if not report:
        return None
    head, *rest = report.lines()
    return text.stack(
        text.words(head, "red" if report.problem or report.withheld else "bold"),
        text.words("\n".join(rest if report.withheld else rest + report.alerts)),
    )


def _crawl(workspace: Workspace, queue: str, *, accept: bool = False) -> str:
    return f"Process {launch.crawl(workspace, queue, accept=accept).pid} crawls {queue}."


def _process(machine: Machine, pool: PoolStatus) -> str:
    if len(pool.machines) == 1:
        return str(machine.pid)
    return f"{machine.pid} on {machine.host}, with {machine.active_workers} of {machine.concurrency} busy"


def _left(pool: PoolStatus) -> str | None:
    return None if pool.seconds_left is None else span(max(round(pool.seconds_left), 1))


def _start(workspace: Workspace, queues: list[str], *, drain: bool = False) -> str:
    started = launch.pools(workspace, queues, drain=drain)
    until = "until nothing is left" if drain else "and goes on after you quit"
    return f"Process {started.pid} works {', '.join(queues)} {until}."


def _stop(workspace: Workspace, queue: str | None) -> str:
    stopping = workers.stop(workspace, queue)
    return (
        f"Stopping {', '.join(stopping)}. Running items finish first." if stopping else "No pool is running."
    )


def _set_paused(workspace: Workspace, queue: str | None, paused: bool) -> str:
    return f"{'Paused' if paused else 'Resumed'} {', '.join(workers.set_paused(workspace, queue, paused))}."
