"""`guida schedule`."""

from datetime import date, datetime
from typing import Annotated

from msgspec import structs
from typer import Argument, Exit, Option

from guida_cli import masking
from guida_cli.cli import options, output
from guida_cli.cli.options import Detach, Grace, Headed, Json, Limit, Offset, any_workspace, workspace
from guida_cli.cli.schedules import schedule_add
from guida_cli.cli.work.records import Again
from guida_cli.config import queues
from guida_cli.errors import UsageError
from guida_cli.operations.alerts import notifying
from guida_cli.operations.schedules import schedules, scheduling
from guida_cli.operations.workspace import SCHEDULES_FILE, Workspace
from guida_cli.rules.schedules.jobs import jobs_of
from guida_cli.rules.times import span
from guida_cli.store.schedules.schedule_runs import ScheduleRun, Status

app = options.group()
app.command("add")(schedule_add.add)

Name = Annotated[str, Argument(metavar="NAME", help="The task's name in schedules.toml.")]
Strict = Annotated[bool, Option("--strict", help="Exit with 1 if a record of a batch failed.")]
_TIME_HELP = "such as 2027-03-28T02:00, in the task's zone unless it has an offset"


@app.command("list")
def list_tasks(json: Json = False) -> None:
    """Show each task's state, health, and last and next run. Exits with 2 if one is declared wrongly."""
    found = schedules.status(workspace())
    if json:
        output.as_json(found)
    elif found:
        output.table(["Task", "Schedule", "State", "Health", "Last run", "Next run"], map(_task_row, found))
    else:
        output.note("No task is declared; `guida schedule add` declares one.")
    if any(task.health == "overdue" for task in found):
        output.note(
            "No scheduler is serving the overdue tasks: run `guida up`, or `guida schedule tick` from cron."
        )
    problems = [task.error for task in found if task.error]
    for problem in problems:
        output.error(problem)
    raise Exit(2 if problems else 0)


@app.command("next")
def next_times(
    name: Name,
    count: Annotated[int, Option(min=1, max=100_000, metavar="N", help="How many.")] = 5,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help=f"After this time, {_TIME_HELP}.")
    ] = None,
    json: Json = False,
) -> None:
    """Show a task's planned times."""
    times = schedules.upcoming(any_workspace(), name, count, start)
    if json:
        return output.as_json(times)
    for time in times:
        output.say(time)
    return None if times else output.note(f"{name} has no planned time; `guida schedule run {name}` runs it.")


@app.command()
def test(
    name: Name,
    at: Annotated[str | None, Option(metavar="TIME", help=f"As at this time, {_TIME_HELP}.")] = None,
    json: Json = False,
) -> None:
    """Show the input that a run would get, with its expressions resolved. Nothing runs."""
    job, order = schedules.job_named(any_workspace(), name), schedules.trial(any_workspace(), name, at)
    if json:
        return output.as_json(masking.mask_all(order.input))
    return output.fields(
        {
            "Task": name,
            "Runs": masking.mask_command(order.command or ()) or job.work,
            "Source": order.source,
            "Schedule": f"{job.timing} ({job.zone})",
            "Next run": next(iter(schedules.upcoming(any_workspace(), name, 1, at)), None),
            "Input": masking.mask_all(order.input),
        }
    )


@app.command()
def run(
    name: Name,
    at: Annotated[
        str | None, Option(metavar="TIME", help=f"As if planned for this time, {_TIME_HELP}.")
    ] = None,
    input: Annotated[
        str | None, Option(metavar="JSON", help="An object, whose fields replace the task's.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on with the last run, from where it failed.")
    ] = False,
    again: Again = False,
    strict: Strict = False,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Run a task now, whatever its schedule. Exits with 3 if its overlap setting skips the run."""
    from guida_cli.cli.schedules import schedule_commands
    from guida_cli.operations.schedules import orders

    job = schedules.job_named(any_workspace(), name)
    fields = None if input is None else options.json_input(input)
    if input is not None and not isinstance(fields, dict):
        raise UsageError("""--input is an object, such as '{"day": "2027-12-24"}'""")
    order = structs.replace(
        orders.for_run(any_workspace(), job, at=at, input=fields, resume=resume), again=again
    )
    report = (lambda run: run) if json else None
    schedule_commands.run_now(
        any_workspace(), job, report, strict=strict, headed=headed, detach=detach, grace=grace, order=order
    )


@app.command()
def backfill(
    name: Name,
    first: Annotated[str, Option("--from", metavar="DAY", help="Such as 2027-03-28, in the task's zone.")],
    last: Annotated[
        str | None, Option("--to", metavar="DAY", help="The last day. By default, today.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the times that would run.")] = False,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Run those days' planned times that have not succeeded, in order. It stops at one that fails."""
    from guida_cli.cli.schedules import schedule_commands
    from guida_cli.operations.schedules import orders

    here = any_workspace()
    job = schedules.job_named(here, name)
    times = orders.times_between(here, job, first, last)
    if dry_run:
        owed = orders.owed(here, job, times)
        output.result(owed, "\n".join(owed) or "No planned time of those days is left to run.", json=json)
    else:
        schedule_commands.backfill(here, job, times, headed=headed, detach=detach, grace=grace, json=json)


@app.command()
def enable(name: Name, json: Json = False) -> None:
    """Put a disabled task back on its schedule. The times that passed meanwhile are not made up for."""
    schedules.enable(any_workspace(), name)
    output.result({"name": name, "enabled": True}, f"Enabled {name}.", json=json)


@app.command()
def disable(name: Name, json: Json = False) -> None:
    """Take a task off its schedule, also across restarts. A run that is going on finishes."""
    schedules.disable(any_workspace(), name)
    output.result({"name": name, "enabled": False}, f"Disabled {name}.", json=json)


@app.command()
def history(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="By default, every task.")] = None,
    status: Annotated[
        Status | None, Option(metavar="STATUS", help="Only these, such as failed or missed.")
    ] = None,
    limit: Limit = 50,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List runs, and planned times that were skipped or missed, the newest first."""
    runs = schedules.history(workspace(), name, limit, offset, status=status)
    if json:
        output.as_json(runs)
    elif runs:
        output.table(["Run", "Task", "Status", "Time", "Took", "Log", "Detail"], map(_run_row, runs))
        output.note("`guida tasks show LOG` shows a run's log.")
    else:
        output.note("No runs match.")


@app.command()
def start(headed: Headed = False, detach: Detach = False, grace: Grace = 30, json: Json = False) -> None:
    """Run tasks as their times come, until stopped. Edits of schedules.toml apply at once."""
    from guida_cli.cli.schedules import schedule_commands

    jobs, problems = jobs_of(any_workspace().declared_schedules())
    if problems and not jobs:
        raise UsageError("\n".join(problems.values()))
    schedule_commands.serve(
        any_workspace(), everything=False, headed=headed, detach=detach, grace=grace, json=json
    )


@app.command()
def tick(strict: Strict = False, grace: Grace = 30, json: Json = False) -> None:
    """For cron: run what has come due since the last tick, and exit when that ends. Silent if nothing is due."""
    here = any_workspace()
    _read_config_or_alert(here)
    jobs, problems = jobs_of(here.declared_schedules())
    for problem in problems.values():
        output.error(problem)
    if scheduling.prepare_tick(here, jobs) | notifying.prepare_tick(here, problems):
        from guida_cli.cli.schedules import schedule_commands

        schedule_commands.tick(here, jobs, broken=bool(problems), strict=strict, grace=grace, json=json)
    if json:
        output.as_json([])
    raise Exit(2 if problems else 0)


def _read_config_or_alert(here: Workspace) -> None:
    """Nobody reads what a tick prints, and with a broken file it can run nothing."""
    for file, config in {SCHEDULES_FILE: "schedules", queues.FILE_NAME: "config"}.items():
        try:
            getattr(here, config)
        except UsageError as error:
            from guida_cli.cli.schedules import schedule_commands

            if notifying.prepare_tick(here, {file: str(error)}):
                schedule_commands.send_alerts(here)
            raise


def _task_row(task: schedules.TaskStatus) -> tuple[str | None, ...]:
    state = f"{task.state}, {task.queued} queued" if task.queued else task.state
    health = None if task.health == "unknown" else task.health
    last = _when(task.last_run.started_at) if task.last_run else None
    return task.name, task.schedule, state, health, last, _when(task.next_run_at)


def _when(instant: str | None) -> str | None:
    """Briefly on a terminal, where the table must fit."""
    if instant is None or not output.stdout().isatty():
        return output.local_time(instant)
    moment, today = datetime.fromisoformat(instant).astimezone(), date.today()
    if moment.date() == today:
        return f"{moment:%H:%M:%S}"
    return f"{moment:%d %b %H:%M}" if abs(moment.date() - today).days < 180 else f"{moment:%Y-%m-%d}"


def _run_row(run: ScheduleRun) -> tuple[str | None, ...]:
    details = [
        f"a step of run {run.parent_id}" if run.parent_id else None,
        f"goes on with run {run.resumes_id}" if run.resumes_id else None,
        f"{run.attempts} attempts" if run.attempts > 1 else None,
        None if run.total is None else f"{run.succeeded:,} of {run.total:,} succeeded, {run.results}",
        run.reason,
    ]
    return (
        str(run.id),
        run.name,
        run.status,
        _when(run.planned_at or run.started_at or run.finished_at),
        None if run.seconds is None else span(run.seconds),
        str(run.task_id) if run.task_id else None,
        "; ".join(filter(None, details)) or None,
    )
