"""`guida workers`."""

import time
from typing import Annotated

from msgspec import structs
from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.live import live
from guida_cli.cli.options import Detach, Grace, Headed, Json, Queue, workspace
from guida_cli.cli.work import pool_view
from guida_cli.config.queues import MAX_CONCURRENCY
from guida_cli.errors import UsageError
from guida_cli.operations.work import queues, workers

app = options.group()

AnyQueue = Annotated[str | None, Argument(metavar="[QUEUE]", help="By default, all.")]


@app.command()
def start(
    names: Annotated[list[str] | None, Argument(metavar="[QUEUE]...", help="By default, every pool.")] = None,
    drain: Annotated[
        bool, Option("--drain", help="End once nothing is eligible, delayed or in flight.")
    ] = False,
    concurrency: Annotated[
        int | None, Option(min=1, max=MAX_CONCURRENCY, metavar="N", help="Workers, in place of the pool's.")
    ] = None,
    throttle: Annotated[
        float | None, Option(min=0, metavar="N", help="Checkouts a minute for each worker. 0 is no limit.")
    ] = None,
    processes: Annotated[
        int,
        Option(
            min=1, max=256, metavar="N", help="Share the workers out, for Python scripts that compute much."
        ),
    ] = 1,
    share: Annotated[int, Option(hidden=True, help="Which of the processes this is.")] = 0,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Work queues with their declared pools, and wait for new items."""
    from guida_cli.cli.work import pool_commands

    here = options.any_workspace()
    overrides = {"concurrency": concurrency, "throttle": throttle}
    changes = {name: value for name, value in overrides.items() if value is not None}
    pools = [structs.replace(pool, **changes) for pool in workers.pools_of(here, names or ())]
    settings = changes | {"processes": processes, "grace": grace}
    again = ["-w", str(here.root), "workers", "start", *(pool.queue for pool in pools)]
    again += (
        [f"--{name}={value}" for name, value in settings.items()]
        + ["--drain"] * drain
        + ["--headed"] * headed
    )
    pool_commands.start(
        here,
        pools,
        drain=drain,
        headed=headed,
        detach=detach,
        grace=grace,
        json=json,
        processes=processes,
        share=share,
        arguments=again,
    )


@app.command("run-one")
def run_one(
    queue: Queue,
    compare: Annotated[
        bool,
        Option("--compare", help="Try it with and without a browser, land nothing, and show what differs."),
    ] = False,
    dry_run: options.DryRun = False,
    answer: options.Answer = None,
    headed: Headed = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Work the next eligible item with its log on screen, even if the pool is paused."""
    from guida_cli.cli.work import compare as comparing
    from guida_cli.cli.work import pool_commands

    here = options.any_workspace()
    pool = workers.pool_of(here, queue)
    made_up = options.made_up_answer(answer, dry_run=dry_run)
    if dry_run and not compare:
        from guida_cli.cli.work.dry_run import run as run_dry
        from guida_cli.engine.dry_runs import of_next_item

        run_dry(here, lambda executor: of_next_item(executor, pool, made_up), headed=headed, json=json)
    work = comparing.run if compare else pool_commands.run_one
    work(here, pool, headed=headed, grace=grace, json=json)


@app.command()
def status(
    queue: AnyQueue = None,
    watch: Annotated[bool, Option("--watch", help="Keep it up to date until Ctrl-C.")] = False,
    json: Json = False,
) -> None:
    """Show each pool, running or not, and what it is waiting for."""
    if queue is not None:
        queues.known(workspace(), queue)

    def read() -> list[workers.PoolStatus]:
        return [pool for pool in workers.status(workspace()) if queue in (None, pool.queue)]

    found = read()
    if watch and not json:
        with live(read, pool_view.renderable, pool_view.plain_lines, output.stdout(), every=1):
            time.sleep(10**9)
    elif json:
        output.as_json(found)
        while watch:
            time.sleep(1)
            output.as_json(read())
    elif found:
        pool_view.show(found)
    else:
        output.note(
            (queue and queues.without_a_pool(workspace(), queue)) or "No pool is declared or running."
        )


@app.command()
def stop(
    queue: AnyQueue = None,
    wait: Annotated[bool, Option("--wait", help="Return only once they have stopped.")] = False,
    json: Json = False,
) -> None:
    """Stop pools, wherever they run. Their running items finish first."""
    stopping = workers.stop(workspace(), workers.steerable(workspace(), queue))
    while wait and any(p.queue in stopping and p.state == "stopping" for p in workers.status(workspace())):
        time.sleep(0.05)
    words = (
        f"{'Stopped' if wait else 'Stopping'} {', '.join(stopping)}." if stopping else "No pool is running."
    )
    output.result({"stopped": stopping}, words, json=json)


@app.command()
def pause(queue: AnyQueue = None, json: Json = False) -> None:
    """Stop checkouts until resumed, also across restarts. Running items finish."""
    paused = _set_paused(queue, True)
    output.result({"paused": paused}, f"Paused {', '.join(paused)}.", json=json)


@app.command()
def resume(queue: AnyQueue = None, json: Json = False) -> None:
    """End a pause."""
    resumed = _set_paused(queue, False)
    running = {pool.queue for pool in workers.status(workspace()) if pool.state != "stopped"}
    going = ", ".join(name for name in resumed if name in running)
    idle = ", ".join(name for name in resumed if name not in running)
    words = [
        going and f"Resumed {going}.",
        idle and f"No pause holds {idle}, but no pool is running there: `guida workers start` starts them.",
    ]
    output.result({"resumed": resumed}, " ".join(filter(None, words)), json=json)


def _set_paused(queue: str | None, paused: bool) -> list[str]:
    if not (concerned := workers.set_paused(workspace(), workers.steerable(workspace(), queue), paused)):
        raise UsageError("no pool works any queue; declare one in queues.json")
    return concerned
