"""`guida dead-letter`."""

from typing import Annotated

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import MAX_ID, Json, Offset, Queue, Yes, confirm, workspace
from guida_cli.cli.work import records
from guida_cli.cli.work.queue import Ids
from guida_cli.cli.work.tasks import show_page
from guida_cli.errors import UsageError
from guida_cli.operations.work import dead_letters, forgetting
from guida_cli.operations.work.dead_letters import EVERY, DeadLetterFilter, queue_of
from guida_cli.rules.text import count
from guida_cli.rules.work import edits
from guida_cli.rules.work.transitions import Fate
from guida_cli.store.work.items import Item

app = options.group()

Match = Annotated[str | None, Option(metavar="TEXT", help="Those whose error or its cause holds this text.")]
Cause = Annotated[
    str | None, Option(metavar="TEXT", help="Those with exactly this cause, as `list --causes` shows it.")
]
Superseded = Annotated[bool, Option("--superseded", help="Only those whose key has been enqueued again.")]
Unknown = Annotated[bool, Option("--unknown", help="Those that may have had their effect.")]
Rejected = Annotated[bool, Option("--rejected", help="Those that their target has refused.")]

_SHOWN = 20


@app.command("list")
def list_dead_letters(
    queue: Queue,
    match: Match = None,
    cause: Cause = None,
    superseded: Superseded = False,
    unknown: Unknown = False,
    rejected: Rejected = False,
    causes: Annotated[bool, Option("--causes", help="Only the count for each cause.")] = False,
    limit: Annotated[
        int | None, Option(min=0, max=MAX_ID, metavar="N", help=f"By default {_SHOWN}, or all with --json.")
    ] = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List a queue's dead letters, and count them by cause."""
    queue, wanted = (
        queue_of(queue),
        DeadLetterFilter(match, cause, superseded, _fates(unknown=unknown, rejected=rejected)),
    )
    if json and not causes:
        return output.as_json(dead_letters.page(workspace(), queue, wanted, limit, offset))
    found = dead_letters.causes(workspace(), queue, wanted)
    total, replaced = sum(one.count for one in found), sum(one.superseded for one in found)
    if json:
        return output.as_json(found)
    if not found:
        return output.note("No dead letters match." if wanted != EVERY else "No dead letters.")
    if causes or total > 1:
        shown = found if causes else found[:_SHOWN]
        kinds = [
            kind for kind in ("superseded", "rejected", "unknown") if any(getattr(c, kind) for c in found)
        ]
        output.table(
            ["Count", *map(str.title, kinds), "Example", "Cause"],
            [(c.count, *(getattr(c, kind) for kind in kinds), str(c.example_id), c.cause) for c in shown],
        )
    if not causes:
        items = dead_letters.page(workspace(), queue, wanted, _SHOWN if limit is None else limit, offset)
        if total > 1:
            output.say()
        _show_items(items)
        if len(items) < total:
            output.note(f"{len(items):,} of {total:,} shown; see --limit, --offset and --match.")
    if replaced:
        output.note("A superseded dead letter's key has been enqueued again, so no retry runs it.")
    if any(one.unknown for one in found):
        output.note(
            f"An unknown one may have had its effect. Check, then `guida dead-letter resolve {queue}`."
        )
    return None


@app.command()
def show(id: Annotated[int, Argument(min=0, max=MAX_ID, help="The item's id.")], json: Json = False) -> None:
    """Show an item with all its errors, and save the page that it last failed on."""
    item = dead_letters.history(workspace(), id)
    if json:
        return output.as_json(item)
    output.fields(
        {
            "Item": str(item.id),
            "Queue": item.queue,
            "State": _state(item),
            "It had sent": item.sent,
            "Superseded by": item.superseded_by and f"item {item.superseded_by}",
            "Key": item.key,
            "Group": item.group_key,
            "Attempts": item.attempts,
            "Enqueued": output.local_time(item.enqueued_at),
            "Died": output.local_time(item.dead_lettered_at),
            "Ledger item": item.ledger_item_id,
            "Data": item.data,
            **{f"Before edit {number}": edit.before for number, edit in enumerate(item.edits, 1)},
            "Error": item.last_error,
        }
    )
    if item.errors:
        output.say()
        rows = [
            (str(task.id), output.local_time(task.started_at), task.status, task.error)
            for task in item.errors
        ]
        output.table(["Task", "Started", "Status", "Error"], rows)
    return show_page(item.snapshot)


@app.command()
def retry(
    queue: Queue,
    ids: Ids = None,
    all: Annotated[
        bool, Option("--all", help="Every dead letter of the queue that has simply failed.")
    ] = False,
    unknown: Annotated[
        bool, Option("--unknown", help="Those that may have had their effect, which is then repeated.")
    ] = False,
    rejected: Rejected = False,
    match: Match = None,
    cause: Cause = None,
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="FIELD=VALUE",
            help="Mend a field first. The old data stays in the item's history.",
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Put dead letters back in their queue, with a fresh count of attempts. Unknown and superseded ones stay."""
    is_chosen = bool(ids or all or match or cause is not None)
    if not (is_chosen or unknown or rejected):
        raise UsageError("say which dead letters: their ids, --cause TEXT, --match TEXT or --all")
    changes = edits.parsed(assignments or ())
    wanted = DeadLetterFilter(
        match, cause, fates=() if is_chosen else _fates(unknown=unknown, rejected=rejected)
    )
    done = dead_letters.retry_named(
        workspace(), queue_of(queue), ids or (), wanted, changes, unknown=unknown, rejected=rejected
    )
    output.result(done, done.words(queue_of(queue)), json=json)
    if changes and ids and not json:
        output.say(f"Item {ids[0]} is now {output.text_of(dead_letters.history(workspace(), ids[0]).data)}")


@app.command()
def resolve(
    queue: Queue,
    result: records.As,
    ids: Ids = None,
    keys: records.Keys = None,
    all: Annotated[
        bool, Option("--all", help="Every unknown item of the queue, as when none is named.")
    ] = False,
    json: Json = False,
) -> None:
    """Record what you found out about unknown items: whether they had their effect."""
    if all and (ids or keys):
        raise UsageError("name items or say --all, but not both")
    resolved = dead_letters.resolve(workspace(), queue_of(queue), ids or (), keys or (), result)
    advice = f" `guida dead-letter retry {queue_of(queue)} --all` runs the failed ones." * (
        result == "failed"
    )
    output.result({"resolved": resolved}, f"Marked {count(resolved, 'item')} as {result}.{advice}", json=json)


@app.command()
def purge(
    queue: Queue,
    ids: Ids = None,
    match: Match = None,
    cause: Cause = None,
    superseded: Superseded = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete dead letters, which frees their keys. With no ids and no filter, all of the queue's."""
    if match == "":
        raise UsageError("--match is empty, which would take every dead letter; leave it out to mean that")
    if chosen := dead_letters.select(
        workspace(), queue_of(queue), ids or (), DeadLetterFilter(match, cause, superseded)
    ):
        question = f"Delete {count(len(chosen), 'dead letter')} of {queue_of(queue)}?"
        confirm(question + forgetting.warning(workspace(), chosen), yes)
    purged = dead_letters.purge(workspace(), chosen)
    output.result({"purged": purged}, f"Deleted {count(purged, 'dead letter')}.", json=json)


def _fates(*, unknown: bool, rejected: bool) -> tuple[Fate, ...]:
    wanted: dict[Fate, bool] = {"unknown": unknown, "rejected": rejected}
    return tuple(fate for fate in wanted if wanted[fate])


def _state(item: Item) -> str:
    return item.fate if item.state == "dead" and item.fate and item.fate != "failed" else item.state


def _show_items(items: list[Item]) -> None:
    columns: dict[str, list[object]] = {
        "Id": [str(one.id) for one in items],
        "State": [_state(one) for one in items],
        "Attempts": [one.attempts for one in items],
        "Data": [one.data for one in items],
        "Sent": [one.sent for one in items],
        "Error": [one.last_error for one in items],
    }
    if set(columns["State"]) <= {"dead"}:
        del columns["State"]
    if not any(columns["Sent"]):
        del columns["Sent"]
    output.table(list(columns), zip(*columns.values(), strict=True))
