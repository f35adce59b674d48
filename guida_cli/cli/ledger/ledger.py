"""`guida ledger`."""

from collections.abc import Sequence
from typing import Annotated, TextIO

from typer import Argument, Exit, Option

from guida_cli.cli import options, output
from guida_cli.cli.options import Json, Limit, Offset, workspace
from guida_cli.operations.ledger import ledger
from guida_cli.operations.work.queues import DEFAULT_HOLD_REASON
from guida_cli.rules.text import count
from guida_cli.store.ledger.ledger import LedgerFilter, State
from guida_cli.store.ledger.ledger_runs import Run, Status

app = options.group()

Workflow = Annotated[str | None, Option(metavar="NAME", help="Only this workflow's.")]
OfRun = Annotated[str | None, Option("--run", metavar="ID", help="Only this run's.")]
RunId = Annotated[str, Argument(metavar="RUN", help="The run's id.")]

_DIFFERENCES_SHOWN = 200


@app.command()
def runs(
    workflow: Workflow = None,
    status: Annotated[Status | None, Option(help="Only those with this status.")] = None,
    limit: Limit = 20,
    json: Json = False,
) -> None:
    """List runs, the newest first, each with its items by state."""
    found = ledger.runs(workspace(), workflow, status, limit)
    if json:
        output.as_json(found)
    elif found:
        show_runs(found)
    else:
        output.note("No runs match; `guida enqueue --workflow NAME --key FIELD` starts one.")


@app.command()
def items(
    workflow: Workflow = None,
    run: OfRun = None,
    stage: Annotated[str | None, Option(help="Only those at this stage.")] = None,
    state: Annotated[State | None, Option(help="Only those in this state.")] = None,
    key: Annotated[str | None, Option(help="Only those with this key.")] = None,
    limit: Annotated[
        int | None, Option(min=0, max=options.MAX_ID, metavar="N", help="By default 50, or all with --json.")
    ] = None,
    offset: Offset = 0,
    json: Json = False,
) -> None:
    """List ledger items, the oldest first."""
    limit = 50 if limit is None and not json else limit
    found = ledger.items(workspace(), LedgerFilter(workflow, run, stage, state, key), limit, offset)
    if json:
        return output.as_json(found)
    if not found:
        return output.note("No ledger items match.")
    rows = [(i.workflow_name, i.item_key, i.stage, i.state, i.attempts, i.last_error) for i in found]
    output.table(["Workflow", "Key", "Stage", "State", "Attempts", "Last error"], rows)
    return output.note(f"These are {limit:,}; see --limit and --offset.") if len(found) == limit else None


@app.command()
def show(
    name: Annotated[str, Argument(metavar="ID|WORKFLOW", help="An item's or a run's id, or a workflow.")],
    key: Annotated[str | None, Argument(help="After a workflow, the item's key.")] = None,
    json: Json = False,
) -> None:
    """Show an item with its events and artifacts, or a run."""
    if key is None and name.startswith("run_"):
        run = ledger.run(workspace(), name)
        return output.as_json(run) if json else show_runs([run])
    item = ledger.history(workspace(), name, key)
    if json:
        return output.as_json(item)
    output.fields(
        {
            "Item": item.id,
            "Workflow": item.workflow_name,
            "Key": item.item_key,
            "Run": item.run_id,
            "Stage": item.stage,
            "State": item.state,
            "Attempts": item.attempts,
            "Queue item": item.queue_item_id and str(item.queue_item_id),
            "Metadata": item.metadata,
            "Last error": item.last_error,
        }
    )
    output.say()
    output.table(
        ["At", "Event", "Message"],
        [(output.local_time(e.created_at), e.event_type, e.message) for e in item.events],
    )
    if item.earlier_runs:
        output.say()
        output.table(
            ["Earlier run", "Stage", "State", "Attempts", "Last error"],
            [(i.run_id, i.stage, i.state, i.attempts, i.last_error) for i in item.earlier_runs],
        )
    if item.artifacts:
        output.say()
        output.table(["Artifact", "Ref"], [(artifact.kind, artifact.ref) for artifact in item.artifacts])
    return None


@app.command()
def hold(
    run: RunId,
    reason: Annotated[str, Option(help="Shown as the pools' reason for waiting.")] = DEFAULT_HOLD_REASON,
    json: Json = False,
) -> None:
    """Keep a run's items back, in every queue, until it is released."""
    held = ledger.set_hold(workspace(), run, reason)
    output.result({"held": held}, f"Holding {run}, which has {count(held, 'waiting item')}.", json=json)


@app.command()
def release(run: RunId, json: Json = False) -> None:
    """Lift the hold on a run."""
    released = ledger.set_hold(workspace(), run, None)
    output.result(
        {"released": released}, f"Released {run}, which has {count(released, 'waiting item')}.", json=json
    )


@app.command()
def reconcile(
    workflow: Workflow = None,
    run: OfRun = None,
    fix: Annotated[bool, Option("--fix", help="Repair those that have one safe repair.")] = False,
    json: Json = False,
) -> None:
    """List where the ledger and the queues disagree. Exits with 1 if any difference is left."""
    found = ledger.reconcile(workspace(), workflow, run, fix=fix)
    if json:
        output.as_json(found)
    elif found.differences:
        output.table(
            ["Workflow", "Key", "Queue item", "Problem", "Repaired by" if fix else "--fix would"],
            [
                (
                    d.workflow_name,
                    d.item_key or d.item_id,
                    d.queue and f"{d.queue} #{d.queue_item_id}",
                    d.problem,
                    d.repair if d.fixed or not fix else None,
                )
                for d in found.differences[:_DIFFERENCES_SHOWN]
            ],
        )
        more = "; --json lists them all" if len(found.differences) > _DIFFERENCES_SHOWN else ""
        output.say(f"{count(len(found.differences), 'difference')}, {found.fixed:,} fixed{more}.")
    else:
        output.say("The ledger and the queues agree.", "green")
    raise Exit(1 if found.remaining else 0)


def show_runs(found: Sequence[Run], to: TextIO | None = None) -> None:
    rows = [
        (
            run.id,
            run.workflow_name,
            "held" if run.held else run.status,
            run.total,
            ", ".join(f"{number:,} {state}" for state, number in run.counts.items()) or None,
        )
        for run in found
    ]
    output.table(["Run", "Workflow", "Status", "Items", "By state"], rows, to=to)
