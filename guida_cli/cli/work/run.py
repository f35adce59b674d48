"""`guida run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from guida_cli.cli import output
from guida_cli.cli.options import (
    Answer,
    Detach,
    DryRun,
    Grace,
    Headed,
    any_workspace,
    duration_option,
    json_input,
    made_up_answer,
)
from guida_cli.cli.work import running
from guida_cli.config.browser import BrowserOptions
from guida_cli.engine.engine import Engine
from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.outcomes import Outcome
from guida_cli.formats import jsontext
from guida_cli.operations import background, sessions
from guida_cli.operations.dispatch import dispatches
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.schedules import run_status
from guida_cli.rules.work.policies import MANUAL_RUN
from guida_cli.store.work import tasks


def run(
    script: Annotated[Path, Argument(help="A .js or .py file, from the workspace or from here.")],
    input: Annotated[
        str, Option(metavar="JSON", help="The script's g.input, and a per-item script's item.")
    ] = "{}",
    timeout: Annotated[float | None, duration_option("By default there is none.")] = None,
    session: Annotated[str | None, Option(metavar="NAME", help="A sign-in that `guida login` saved.")] = None,
    dry_run: DryRun = False,
    answer: Answer = None,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Annotated[bool, Option("--json", help="For --dry-run. The result is always JSON.")] = False,
) -> None:
    """Pools and dispatches that the script starts go on after it ends, and the command stays for them.

    With the input {"_disparo": ID}, it prints that dispatch's status and does not run the script.
    """
    workspace = any_workspace()
    name, given = _name_of(workspace, script), json_input(input)
    if isinstance(given, dict) and "_disparo" in given:
        output.as_json(dispatches.status(workspace.existing(), str(given["_disparo"])))
        raise Exit
    browser = sessions.options_to_use(workspace, session)
    made_up = made_up_answer(answer, dry_run=dry_run)
    if dry_run:
        from guida_cli.cli.work.dry_run import run as run_dry
        from guida_cli.engine.dry_runs import of_script

        run_dry(
            workspace,
            lambda executor: of_script(executor, name, given, timeout, browser, made_up),
            headed=headed,
            json=json,
        )
    caller = background.caller()
    if detach and not caller:
        _relay(running.go_to_background(workspace))
    process = running.new_process(workspace, headed=headed, grace=grace)

    async def work(engine: Engine) -> int:
        exit_code, result = _report(await _run_script(engine, name, given, timeout, browser))
        if caller:
            caller.release(
                background.Ready(exit_code, [result, bool(engine.pools.started) or engine.dispatches.busy])
            )
        elif result is not None:
            output.json_text(result)
        summary = await running.watch_pools(engine)
        running.show_summary(summary, output.stderr())
        return exit_code or summary.exit_code

    process.exit(process.run(work))


async def _run_script(
    engine: Engine, name: str, input: Any, timeout: float | None, options: BrowserOptions
) -> Outcome:
    committer, script = engine.runtime.committer, engine.executor.load(name)
    task_id = await committer.submit(tasks.start, tasks.Start("manual", name, name, engine.runtime.lease.id))
    return await single_run.run(
        engine.executor, committer, script, task_id, "", input, timeout, options=options, policy=MANUAL_RUN
    )


def _name_of(workspace: Workspace, script: Path) -> str:
    """From inside the workspace, a path means what the shell completed. From outside, the workspace's file."""
    inside = Path.cwd().is_relative_to(workspace.root)
    from_here = script.exists() and (inside or not (workspace.root / script).exists())
    return workspace.shown(script.resolve()) if from_here else str(script)


def _report(outcome: Outcome) -> tuple[int, str | None]:
    """Says what went wrong. Returns the exit code, and the result as JSON if there is one."""
    if outcome.task.warning:
        output.note(outcome.task.warning, "yellow")
    if outcome.task.status != "succeeded":
        output.error(str(outcome.setup_error or outcome.task.error))
        return (2 if outcome.setup_error else 1), None
    if dead := run_status.failure_of(None, run_status.dequeued_parts(outcome.dequeued), None):
        output.note(dead.reason, "yellow")
    try:
        return 0, jsontext.dumps(outcome.value)
    except (TypeError, RecursionError) as error:
        output.error(f"the script's result cannot be written as JSON: {error}")
        return 1, None


def _relay(detached: background.Detached) -> None:
    assert detached.ready
    result, goes_on = detached.ready.result
    if result is not None:
        output.json_text(result)
    if goes_on:
        output.note(f"The work goes on in process {detached.pid}, which logs to {detached.log}.")
    raise Exit(detached.exit_code)
