"""The commands that run scheduled work, kept apart so that the others need not load the engine."""

import asyncio
import shlex
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, NoReturn

from typer import Exit

from guida_cli.cli import output, progress
from guida_cli.cli.work import running
from guida_cli.cli.work.records import show_left_out
from guida_cli.engine.alerts.notifier import Notifier
from guida_cli.engine.engine import Engine
from guida_cli.engine.pools.reloader import Reloader
from guida_cli.engine.runtime.runtime import open_runtime
from guida_cli.engine.schedules.scheduler import Scheduler
from guida_cli.engine.schedules.task_runner import RunReport, TaskRunner
from guida_cli.operations import background
from guida_cli.operations.alerts import notifying
from guida_cli.operations.schedules import orders, schedules
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules import zones
from guida_cli.rules.schedules.jobs import PLAIN, Job, Order
from guida_cli.rules.text import count
from guida_cli.store.schedules.schedule_runs import ScheduleRun

_RECENT_ALERTS = 20
_BAR_SECONDS = 0.2
_WORST_FIRST = (2, 1, 3, 0)


def run_now(
    workspace: Workspace,
    job: Job,
    as_json: Callable[[ScheduleRun], Any] | None,
    *,
    strict: bool,
    headed: bool,
    detach: bool,
    grace: float,
    order: Order = PLAIN,
) -> NoReturn:
    caller = _caller(workspace, f"Running {job.name}", detach=detach, json=bool(as_json))
    process = running.new_process(workspace, headed=headed, grace=grace)

    async def work(engine: Engine) -> int:
        run = await _runner(engine).request(job, order)
        if caller and run.status != "skipped":
            caller.release(background.Ready(result=run.id))
        result = RunReport(run) if run.status == "skipped" else await _with_bar(engine, job, run, order)
        if as_json:
            output.as_json(as_json(result.run))
        elif job.task.batch:
            _show_batch(workspace, result.run)
        if not as_json:
            _advise(workspace, result.run)
        if run.status == "skipped":
            why = f"{job.name} was skipped, since {run.reason}: `guida schedule history {job.name}`"
            output.error(why)
            background.report_failure(why)
        return _worst([result.exit_code(strict=strict), await _finish_what_scripts_started(engine)])

    process.exit(process.run(work))


def backfill(
    workspace: Workspace,
    job: Job,
    times: list[float],
    *,
    headed: bool,
    detach: bool,
    grace: float,
    json: bool,
) -> NoReturn:
    """Stops at the first run that does not succeed, since a later day may build on it."""
    caller = _caller(workspace, f"Backfilling {job.name}", detach=detach, json=json)
    process, runs = running.new_process(workspace, headed=headed, grace=grace), list[ScheduleRun]()

    async def work(engine: Engine) -> int:
        runtime, code = engine.runtime, 0
        if caller:
            caller.release(background.Ready())
        for time in times:
            if order := await runtime.watcher.read(partial(orders.to_make_up, job=job, planned=time)):
                runtime.reporter.log(job.name, f"making up for {zones.with_offset(time, job.zone)}")
                result = await _with_bar(engine, job, await _runner(engine).request(job, order), order)
                runs.append(result.run)
                if result.run.status != "succeeded" or runtime.lifecycle.is_stopping:
                    code = result.exit_code() or 1
                    break
        else:
            await runtime.committer.write(lambda tx: orders.note_made_up(tx, job, times))
        return _worst([code, await _finish_what_scripts_started(engine)])

    code, done = process.run(work), sum(run.status == "succeeded" for run in runs)
    words = f"{job.name}: made up for {done:,} of {count(len(times), 'planned time')}"
    rest = (
        "The same command goes on from the one that failed."
        if done < len(runs)
        else "The others had succeeded."
    )
    output.result(runs, f"{words}. {rest}" if done < len(times) else f"{words}.", json=json)
    if runs and not json:
        _advise(workspace, runs[-1])
    process.exit(code)


def send_alerts(workspace: Workspace) -> None:
    """For a tick that can run nothing, since a config file is broken."""

    async def send() -> None:
        async with open_runtime(workspace, running.Log()) as runtime:
            notifier = Notifier(runtime)
            notifier.retry_now()
            await notifier.close()

    asyncio.run(send())


def tick(
    workspace: Workspace, jobs: Mapping[str, Job], *, broken: bool, strict: bool, grace: float, json: bool
) -> NoReturn:
    process = running.new_process(workspace, headed=False, grace=grace)

    async def work(engine: Engine) -> int:
        engine.notifier.retry_now()
        results = await _scheduler(engine).tick(jobs)
        if json:
            output.as_json([result.run for result in results])
        # A time that its task's own policy skips is no failure of the tick.
        codes = [result.exit_code(strict=strict) for result in results if result.run.started_at]
        return _worst([2 if broken else 0, *codes, await _finish_what_scripts_started(engine)])

    process.exit(process.run(work))


def serve(
    workspace: Workspace, *, everything: bool, headed: bool, detach: bool, grace: float, json: bool
) -> NoReturn:
    """The scheduler, and with `everything` the declared pools and unfinished dispatches too."""
    caller = _caller(workspace, "guida is up" if everything else "Scheduling", detach=detach, json=json)
    process = running.new_process(workspace, headed=headed, grace=grace)

    def ready() -> None:
        if caller:
            caller.release(background.Ready())

    async def work(engine: Engine) -> None:
        engine.pools.unattended = True
        if everything:
            await engine.pools.start(workspace.config.pools, drain=False)
            engine.dispatches.adopt_all()
        engine.runtime.lifecycle.spawn(Reloader(engine.runtime, engine.pools if everything else None).run())
        with running.showing(engine) if everything else nullcontext():
            await _scheduler(engine).serve(ready)
        summary = await running.watch_pools(engine)
        if json:
            output.as_json(summary)
        else:
            running.show_summary(summary)

    process.run(work)
    process.exit(0)


def _runner(engine: Engine) -> TaskRunner:
    return TaskRunner(engine.runtime, engine.executor, engine.pools, engine.dispatches)


def _scheduler(engine: Engine) -> Scheduler:
    return Scheduler(engine.runtime, engine.executor, engine.pools, engine.dispatches)


def _caller(workspace: Workspace, doing: str, *, detach: bool, json: bool) -> background.Caller | None:
    """With `detach`, only the background process comes back from here."""
    caller = background.caller()
    if detach and not caller:
        detached = running.go_to_background(workspace)
        words = f"{doing} in process {detached.pid}, which logs to {detached.log}."
        output.result({"pid": detached.pid, "log": str(detached.log)}, words, json=json)
        raise Exit
    return caller


async def _with_bar(engine: Engine, job: Job, run: ScheduleRun, order: Order) -> RunReport:
    working = engine.runtime.lifecycle.spawn(_runner(engine).execute_in_turn(job, run, order))
    with progress.Bar() as bar:
        while job.task.batch and (await asyncio.wait([working], timeout=_BAR_SECONDS))[1]:
            run = schedules.run_with_id(engine.runtime.workspace, run.id)
            bar.show(output.safe(job.name), (run.total or 0) - run.left, run.total)
        return await working


def _advise(workspace: Workspace, run: ScheduleRun) -> None:
    for alert in notifying.latest(workspace, _RECENT_ALERTS) if run.status != "succeeded" else ():
        for step in alert.advice if alert.run_id == run.id else ():
            output.note(f"  {step}")


def _show_batch(workspace: Workspace, run: ScheduleRun) -> None:
    if run.total is None:
        return
    name, left_out = shlex.quote(run.name), schedules.left_out(workspace, run)
    words = f"{run.name}: {count(run.total, 'record')}, {run.succeeded:,} succeeded, {run.results}"
    is_clean = not (run.left or run.unsuccessful or run.reason)
    output.say(words + (f", {run.left:,} not started" if run.left else ""), "green" if is_clean else "yellow")
    if run.unsuccessful:
        output.say(f"  Each failed record, and why: `guida batch failures {name} --run {run.id}`")
    if run.skipped:
        show_left_out(left_out, f"guida batch skipped {name} --run {run.id}")


async def _finish_what_scripts_started(engine: Engine) -> int:
    if not (engine.pools.started or engine.dispatches.statuses()):
        return 0
    summary = await running.watch_pools(engine)
    running.show_summary(summary, output.stderr())
    return summary.exit_code


def _worst(codes: list[int]) -> int:
    return min(codes, key=_WORST_FIRST.index)
