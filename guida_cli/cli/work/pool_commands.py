"""`guida workers start` and `run-one`, kept apart so that the other commands need not load the engine."""

from collections.abc import Sequence
from typing import NoReturn

from guida_cli.cli import output
from guida_cli.cli.process import Process
from guida_cli.cli.work import running
from guida_cli.cli.work.more_processes import MoreProcesses, share_of
from guida_cli.config.queues import PoolConfig
from guida_cli.engine.engine import Engine
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.engine.pools import item_attempt
from guida_cli.engine.pools import run_one as one_item
from guida_cli.operations import background
from guida_cli.operations.work import workers
from guida_cli.operations.work.summary import Summary
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.times import span
from guida_cli.store.work.checkouts import Checkout


def start(
    workspace: Workspace,
    pools: Sequence[PoolConfig],
    *,
    drain: bool,
    headed: bool,
    detach: bool,
    grace: float,
    json: bool,
    processes: int = 1,
    share: int = 0,
    arguments: Sequence[str] = (),
) -> None:
    """With several `processes`, this one has the given `share`, and the first starts the others with `arguments`."""
    caller = background.caller()
    if detach and not caller:
        detached = running.go_to_background(workspace)
        names = [pool.queue for pool in pools]
        words = f"Working {', '.join(names)} in process {detached.pid}, which logs to {detached.log}."
        output.result({"queues": names, "pid": detached.pid, "log": str(detached.log)}, words, json=json)
        return
    process, others_code = running.new_process(workspace, headed=headed, grace=grace), 0

    async def work(engine: Engine) -> Summary:
        nonlocal others_code
        await engine.pools.start(share_of(pools, share, processes) if processes > 1 else pools, drain=drain)
        if caller:
            caller.release(background.Ready())
        if share or processes == 1:
            return await (engine.finish() if share else running.watch_pools(engine))
        for pool in pools:
            if pool.browser.robots:
                engine.runtime.reporter.warn(
                    f"{pool.queue} obeys robots.txt, so it stays in one process, whatever --processes says"
                )
        others = MoreProcesses(arguments, [n for n in range(1, processes) if share_of(pools, n, processes)])
        engine.runtime.lifecycle.spawn(others.watch(engine))
        with running.showing(engine):
            await engine.finish()
            engine.pools.worked_elsewhere = await others.finish(engine)
        others_code = others.exit_code
        return await engine.finish()

    summary = process.run(work)
    if json:
        output.as_json(summary, process.pool_error)
    elif summary.done or summary.dead or not process.pool_error:
        running.show_summary(summary)
    process.exit(others_code or summary.exit_code)


def run_one(workspace: Workspace, pool: PoolConfig, *, headed: bool, grace: float, json: bool) -> None:
    caller = background.caller()
    process = running.new_process(workspace, headed=headed, grace=grace)

    def on_start(checkout: Checkout) -> None:
        if caller:
            caller.release(background.Ready(result=[checkout.id, checkout.token]))

    async def work(engine: Engine) -> tuple[tuple[Checkout, Outcome, bool] | None, Summary]:
        attempt = await one_item.run_one(engine.runtime, engine.executor, pool, on_start)
        return attempt, await running.watch_pools(engine)

    attempt, started = process.run(work)
    if attempt is None:
        leave_without_an_item(process, pool, json=json)
    checkout, outcome, accepted = attempt
    if outcome.setup_error:
        raise outcome.setup_error
    item_attempt.report(process.reporter, checkout, outcome, accepted=accepted)
    task, transition = outcome.task, outcome.transition
    assert transition
    state = transition.state if accepted else "waiting"
    report = {
        "itemId": checkout.id,
        "taskId": task.id,
        "status": task.status,
        "state": state,
        "error": task.error,
    }
    became = {
        "done": "done",
        "dead": "a dead letter",
        "waiting": f"back in the queue, due in {span(transition.delay)}",
    }
    output.result(report, f"Item {checkout.id} is {became[state]} (task {task.id}).", json=json)
    running.show_summary(started, output.stderr())
    process.exit(started.exit_code if accepted and task.status in ("succeeded", "deferred") else 1)


def leave_without_an_item(process: Process, pool: PoolConfig, *, json: bool) -> NoReturn:
    [status] = (status for status in workers.status(process.workspace) if status.queue == pool.queue)
    waiting = f"{status.delayed_item_count:,} delayed, {status.held_item_count:,} held"
    output.result(None, f"No item of {pool.queue} is eligible ({waiting}).", json=json)
    process.exit(3 if status.remaining else 0)
