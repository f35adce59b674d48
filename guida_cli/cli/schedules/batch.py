"""`guida batch`."""

from itertools import islice
from typing import Annotated, Any

from msgspec import structs
from typer import Option

from guida_cli.cli import options, output
from guida_cli.cli.options import MAX_ID, Detach, Grace, Headed, Json, Limit, Offset, any_workspace, workspace
from guida_cli.cli.schedules.schedule import Name, Strict
from guida_cli.config.schedules import BatchConfig
from guida_cli.errors import UsageError
from guida_cli.operations.schedules import schedules
from guida_cli.rules import fields
from guida_cli.rules.schedules.jobs import Job
from guida_cli.rules.text import count
from guida_cli.store.schedules.schedule_runs import ScheduleRun

app = options.group()


@app.command()
def run(
    name: Name,
    strict: Strict = False,
    dry_run: options.DryRun = False,
    answer: options.Answer = None,
    limit: options.Tried = 100,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Run a batch now. Exits with 1 if its producer fails, and with 3 if it is skipped or its budget is spent."""
    from guida_cli.cli.schedules import schedule_commands

    job, config = _batch_named(name)
    made_up = options.made_up_answer(answer, dry_run=dry_run)
    if dry_run:
        from guida_cli.cli.work.dry_run import run as run_dry
        from guida_cli.engine.dry_runs import of_list

        given = schedules.trial(any_workspace(), name)
        feed = structs.replace(config, source=given.source)
        run_dry(
            any_workspace(),
            lambda executor: of_list(executor, name, feed, limit, None, given.input, made_up),
            headed=headed,
            json=json,
        )
    report = _counts if json else None
    schedule_commands.run_now(
        any_workspace(), job, report, strict=strict, headed=headed, detach=detach, grace=grace
    )


@app.command()
def sample(
    name: Name,
    number: Annotated[int, Option("--record", min=1, max=MAX_ID, metavar="N", help="Which record.")] = 1,
    unmapped: Annotated[
        bool, Option("--unmapped", help="Leave the mapping out, as when it is wrong.")
    ] = False,
    headed: Headed = False,
    json: Json = False,
) -> None:
    """Show one real record, before and after mapping. The producer runs, and the consumer does not."""
    from guida_cli.cli.work import running
    from guida_cli.engine.engine import Engine
    from guida_cli.engine.schedules.batch import read_list

    _, config = _batch_named(name)
    given = schedules.trial(any_workspace(), name)
    process = running.new_process(any_workspace(), headed=headed, grace=0)

    async def fetch(engine: Engine) -> tuple[int, list[Any]]:
        async with read_list(engine.runtime, engine.executor, name, config, given) as records:
            return records.total, list(islice(records.unmapped(), number - 1, number))

    total, found = process.run(fetch)
    if total and not found:
        raise UsageError(f"there is no record {number:,}: the list has {count(total, 'record')}")
    if not found:
        return output.result({"total": 0, "record": None, "mapped": None}, "The list is empty.", json=json)
    if not json:
        _show(f"Record {number:,} of {total:,}:", found[0])
    try:
        mapped = fields.mapped(found[0], None if unmapped else config.map)
    except UsageError as error:
        raise UsageError(f"schedules.toml: tasks.{name}.batch.map: in record {number:,}, {error}") from None
    if json:
        return output.as_json({"total": total, "record": found[0], "mapped": mapped})
    return _show(f"What {config.consumer} gets as g.input:", mapped)


@app.command()
def failures(
    name: Name,
    run_id: Annotated[
        int | None, Option("--run", min=1, max=MAX_ID, metavar="ID", help="By default, the latest run.")
    ] = None,
    limit: Limit = 1000,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List the records that failed in a run, each with its error and its task."""
    run = (
        schedules.last_run(workspace(), name)
        if run_id is None
        else schedules.run_with_id(workspace(), run_id)
    )
    if run.name != name:
        raise UsageError(
            f'run {run.id} is a run of "{run.name}"; `guida schedule history {name}` lists the others'
        )
    found = schedules.failed_records(workspace(), run, limit, offset)
    if json:
        output.as_json(found)
    elif found:
        rows = [(one.number, str(one.task_id), one.error, one.record) for one in found]
        output.table(["Record", "Task", "Error", "Data"], rows)
        output.note(f"{len(found):,} of {run.failed:,} in run {run.id}. `guida tasks show TASK` shows a log.")
    else:
        output.note(f"{count(run.failed or 0, 'record')} failed in run {run.id}.")
    left = (run.total or 0) - (run.succeeded or 0) - (run.failed or 0)
    if run.finished_at and (left or run.total is None):
        missing = f"{count(left, 'record')} have no outcome" if left else "Its list was never read"
        output.note(f"{missing}, since {run.summary}", "yellow")


def _batch_named(name: str) -> tuple[Job, BatchConfig]:
    job = schedules.job_named(any_workspace(), name)
    if job.task.batch is None:
        raise UsageError(f'the task "{name}" is not a batch; `guida schedule run {name}` runs it')
    return job, job.task.batch


def _counts(run: ScheduleRun) -> dict[str, int | str | None]:
    counts = {"total": run.total or 0, "succeeded": run.succeeded or 0, "failed": run.failed or 0}
    return {**counts, **({} if run.status == "succeeded" else {"status": run.status, "error": run.reason})}


def _show(title: str, value: Any) -> None:
    import json

    output.say(title, "bold")
    for line in json.dumps(value, indent=2, ensure_ascii=False).split("\n"):
        output.say(line)
