"""`guida batch`."""

from itertools import islice
from typing import Annotated, Any

from msgspec import structs
from typer import Option

from guida_cli.cli import options, output
from guida_cli.cli.options import MAX_ID, Detach, Grace, Headed, Json, Limit, Offset, any_workspace, workspace
from guida_cli.cli.schedules.schedule import Name, Strict
from guida_cli.cli.work import records
from guida_cli.config.schedules import BatchConfig
from guida_cli.errors import UsageError
from guida_cli.operations.schedules import schedules
from guida_cli.rules import fields
from guida_cli.rules.schedules.jobs import Job, Order
from guida_cli.rules.text import count
from guida_cli.store.schedules.schedule_runs import ScheduleRun

app = options.group()

RunId = Annotated[
    int | None, Option("--run", min=1, max=MAX_ID, metavar="ID", help="By default, the latest run.")
]


@app.command()
def run(
    name: Name,
    again: records.Again = False,
    strict: Strict = False,
    dry_run: options.DryRun = False,
    answer: options.Answer = None,
    limit: options.Tried = 100,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Run a batch now. Exits with 1 if it fails or a record is unknown, and with 3 if it is skipped or stops early."""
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
        any_workspace(),
        job,
        report,
        strict=strict,
        headed=headed,
        detach=detach,
        grace=grace,
        order=Order(again=again),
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
        async with read_list(engine.runtime, engine.executor, name, config, given) as spool:
            return spool.total, list(islice(spool.unmapped(), number - 1, number))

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
    run_id: RunId = None,
    unknown: Annotated[bool, Option("--unknown", help="The unknown records of all its runs.")] = False,
    limit: Limit = 1000,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List a run's failed, rejected and unknown records, each with its error and its task."""
    run = _run_of(name, run_id)
    if unknown:
        found = schedules.unknown_records(workspace(), name, limit, offset)
    else:
        found = schedules.failed_records(workspace(), run, limit, offset)
    if json:
        output.as_json(found)
    elif found:
        _show_failures(found)
        if not unknown:
            output.note(
                f"{len(found):,} of {run.unsuccessful:,} in run {run.id}. `guida tasks show TASK` shows a log."
            )
    else:
        output.note(
            "No record is unknown."
            if unknown
            else f"{count(run.failed or 0, 'record')} failed in run {run.id}."
        )
    if unknown:
        return
    if any(one.run_id != run.id for one in schedules.unknown_records(workspace(), name, None)):
        output.note(f"Other runs have unknown records: `guida batch failures {name} --unknown`", "yellow")
    if run.finished_at and (run.left or run.total is None):
        missing = f"{count(run.left, 'record')} have no outcome" if run.left else "Its list was never read"
        output.note(f"{missing}, since {run.summary}", "yellow")


@app.command()
def skipped(
    name: Name, run_id: RunId = None, limit: Limit = 1000, offset: Offset = 0, json: Json = False
) -> None:
    """List the records that a run left out, since their keys had been sent or are unknown."""
    records.show_skipped(
        schedules.skipped_records(workspace(), _run_of(name, run_id), limit, offset), json=json
    )


@app.command()
def resolve(
    name: Name,
    result: records.As,
    numbers: records.Numbers = None,
    keys: records.Keys = None,
    run_id: Annotated[
        int | None, Option("--run", min=1, max=MAX_ID, metavar="ID", help="Only this run's records.")
    ] = None,
    json: Json = False,
) -> None:
    """Record what you found out about unknown records: whether they had their effect."""
    run = _run_of(name, run_id)
    resolved = schedules.resolve(
        workspace(), name, numbers or (), result, keys or (), run if run_id else None
    )
    output.result({"resolved": resolved}, f"Marked {count(resolved, 'record')} as {result}.", json=json)


def _run_of(name: str, run_id: int | None) -> ScheduleRun:
    run = (
        schedules.last_run(workspace(), name)
        if run_id is None
        else schedules.run_with_id(workspace(), run_id)
    )
    if run.name != name:
        raise UsageError(
            f'run {run.id} is a run of "{run.name}"; `guida schedule history {name}` lists the others'
        )
    return run


def _show_failures(found: list[schedules.BatchFailure]) -> None:
    columns: dict[str, list[Any]] = {
        "Run": [str(one.run_id) for one in found],
        "Record": [one.number for one in found],
        "State": [one.state for one in found],
        "Task": [str(one.task_id) for one in found],
        "Error": [f"{one.error} (sent: {one.sent})" if one.sent else one.error for one in found],
        "Data": [one.record for one in found],
    }
    if len(set(columns["Run"])) == 1:
        del columns["Run"]
    if set(columns["State"]) == {"failed"}:
        del columns["State"]
    output.table(list(columns), zip(*columns.values(), strict=True))


def _batch_named(name: str) -> tuple[Job, BatchConfig]:
    job = schedules.job_named(any_workspace(), name)
    if job.task.batch is None:
        raise UsageError(f'the task "{name}" is not a batch; `guida schedule run {name}` runs it')
    return job, job.task.batch


def _counts(run: ScheduleRun) -> dict[str, int | str | None]:
    counts = {"total": run.total or 0, "succeeded": run.succeeded or 0, "failed": run.failed or 0}
    others = {"rejected": run.rejected, "unknown": run.unknown, "skipped": run.skipped}
    counts |= {name: number for name, number in others.items() if number}
    return {**counts, **({} if run.status == "succeeded" else {"status": run.status, "error": run.reason})}


def _show(title: str, value: Any) -> None:
    import json

    output.say(title, "bold")
    for line in json.dumps(value, indent=2, ensure_ascii=False).split("\n"):
        output.say(line)
