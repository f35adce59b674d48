"""`guida tasks` and `guida prune`."""

from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import MAX_ID, Json, Limit, Offset, Yes, confirm, duration_option, workspace
from guida_cli.operations.work import tasks
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.store.work.tasks import Channel, Status, TaskFilter

app = options.group()

Id = Annotated[int, Argument(min=0, max=MAX_ID, help="The task's id.")]


@app.command("list")
def list_tasks(
    status: Annotated[Status | None, Option(help="Only those with this status.")] = None,
    channel: Annotated[Channel | None, Option(help="Only those started this way.")] = None,
    name: Annotated[str | None, Option("--name", "--queue", help="Only those of this queue or name.")] = None,
    item: Annotated[int | None, Option(min=0, max=MAX_ID, metavar="ID", help="Only this item's.")] = None,
    correlation: Annotated[
        str | None, Option(metavar="ID", help="Only those with this id, such as a run's.")
    ] = None,
    since: Annotated[float | None, duration_option("Only those started no longer ago than this.")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List executions, the newest first."""
    found = tasks.latest(
        workspace(), TaskFilter(channel, name, status, item, correlation, since), limit, offset
    )
    if json:
        output.as_json(found)
    elif found:
        output.table(
            ["Id", "Channel", "For", "Status", "Started", "Took", "Error"],
            [
                (
                    str(task.id),
                    task.channel,
                    task.name if task.item_id is None else f"{task.name} #{task.item_id}",
                    task.status,
                    output.local_time(task.started_at),
                    span(task.seconds),
                    task.error or task.warning,
                )
                for task in found
            ],
        )
    else:
        output.note("No tasks match.")


@app.command()
def show(id: Id, json: Json = False) -> None:
    """Show a task with its log, and save the page that it failed on."""
    task = tasks.detail(workspace(), id)
    if json:
        return output.as_json(task)
    output.fields(
        {
            "Task": str(task.id),
            "Channel": task.channel,
            "For": task.name,
            "Item": task.item_id and str(task.item_id),
            "Script": task.script,
            "Status": task.status,
            "Correlation": task.correlation_id,
            "Started": output.local_time(task.started_at),
            "Took": span(task.seconds),
            "Error": task.error,
            "Warning": task.warning,
        }
    )
    if task.log:
        output.say()
    for line in task.log:
        output.say(f"{output.local_time(line.at)}  {line.text}")
    return show_page(task.snapshot)


@app.command()
def cancel(id: Id, json: Json = False) -> None:
    """Stop a running task. Its item becomes a dead letter, so that it can be retried."""
    tasks.cancel(workspace(), id)
    output.result({"cancelled": id}, f"Cancelling task {id}.", json=json)


def prune(
    older_than: Annotated[float | None, duration_option("By default, the retention in queues.json.")] = None,
    failed: Annotated[bool, Option("--failed", help="Failed tasks too, with their snapshots.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Old records of batches and dispatches go too. Sent keys, results, dead letters and the ledger all stay."""
    if ids := tasks.expired(workspace(), older_than, failures_too=failed):
        confirm(f"Delete {count(len(ids), 'task')} with their logs?", yes)
    pruned = tasks.prune_and_shrink(workspace(), ids)
    # Only a person who was asked has agreed to an age of their own.
    while tasks.prune_records(workspace(), older_than if ids or yes else None):
        pass
    output.result({"pruned": pruned}, f"Deleted {count(pruned, 'task')}.", json=json)


def show_page(page: tasks.SavedPage | None) -> None:
    if page and page.steps:
        output.say()
        rows = [(f"{one.call}({one.arguments})", span(one.seconds), one.url) for one in page.steps]
        output.table(["Step", "Took", "Then at"], rows)
    if page:
        output.say()
        output.fields({"Page": page.url, "Screenshot": page.screenshot, "HTML": page.html})
