"""`guida dispatch`."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from guida_cli.cli import options, output
from guida_cli.cli.dispatch import dispatch_profile, dispatch_view
from guida_cli.cli.dispatch.dispatch_profile import Name
from guida_cli.cli.live import live
from guida_cli.cli.options import Detach, Grace, Headed, Json, Limit, Offset, Yes, duration_option, workspace
from guida_cli.cli.work import records
from guida_cli.config.dispatch import Rules
from guida_cli.operations.dispatch import dispatch_control, dispatch_profiles, dispatches
from guida_cli.operations.dispatch.dispatches import DispatchStatus
from guida_cli.rules.dispatch.regulator import FASTEST, SLOWEST
from guida_cli.rules.text import count

app = options.group()

_RUN, _WATCH, _STEER = "Run", "Watch", "Steer"
_ID_HELP = "A dispatch's id, or a dispatcher's name for its latest."

Id = Annotated[str, Argument(metavar="ID", help=_ID_HELP)]
File = Annotated[
    Path | None, Option("--file", "-f", metavar="FILE", help="Records, in place of the producer or source.")
]
RulesOption = Annotated[Rules | None, Option("--rules", help="`manual` turns the regulator off.")]
To = Annotated[int | None, Option(min=SLOWEST, max=FASTEST, metavar="PERCENT", help="In place of one step.")]


@app.command(rich_help_panel=_RUN)
def start(
    name: Name,
    file: File = None,
    rules: RulesOption = None,
    again: records.Again = False,
    dry_run: options.DryRun = False,
    answer: options.Answer = None,
    limit: options.Tried = 100,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Print a new dispatch's id, and launch its children."""
    from guida_cli.cli.dispatch.dispatch_commands import DispatchCommand

    path = file and file.absolute()
    made_up = options.made_up_answer(answer, dry_run=dry_run)
    if dry_run:
        from guida_cli.cli.work.dry_run import run as run_dry
        from guida_cli.engine.dry_runs import of_list

        feed = dispatches.declared(workspace(), name)
        run_dry(
            workspace(),
            lambda executor: of_list(executor, name, feed, limit, path, None, made_up),
            headed=headed,
            json=json,
        )
    DispatchCommand(workspace(), headed, detach, grace, json).run(
        lambda engine, announce: engine.dispatches.start(
            name, file=path, rules=rules, again=again, announce=announce
        )
    )


@app.command(rich_help_panel=_RUN)
def preview(
    name: Name,
    file: File = None,
    total: Annotated[
        int | None, Option(min=0, max=10**12, metavar="N", help="Assume this many records, and read no list.")
    ] = None,
    rules: RulesOption = None,
    json: Json = False,
) -> None:
    """Forecast the pace, the duration and the load on each server. No child runs."""
    if total is None:
        from guida_cli.cli.dispatch.dispatch_commands import count_records

        total = count_records(workspace(), name, file and file.absolute())
    forecast = dispatch_profiles.preview(workspace(), name, total, rules)
    output.as_json(forecast) if json else dispatch_view.show_forecast(forecast)


@app.command(rich_help_panel=_RUN)
def redo(
    id: Id,
    unknown: Annotated[
        bool, Option("--unknown", help="Also the unknown ones, which may have had their effect.")
    ] = False,
    rejected: Annotated[bool, Option("--rejected", help="Also those that the target has rejected.")] = False,
    if_sent_since: Annotated[
        dispatch_control.IfSentSince | None,
        Option(
            "--if-sent-since",
            help="For records whose key a later dispatch has sent. By default, nothing is redone.",
        ),
    ] = None,
    rules: RulesOption = None,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """Start a new dispatch from another's failed records."""
    from guida_cli.cli.dispatch.dispatch_commands import DispatchCommand

    DispatchCommand(workspace(), headed, detach, grace, json).run(
        lambda engine, _: engine.dispatches.redo(
            id, unknown=unknown, rejected=rejected, if_sent_since=if_sent_since, rules=rules
        )
    )


@app.command(rich_help_panel=_WATCH)
def status(
    id: Annotated[str | None, Argument(metavar="[ID]", help=_ID_HELP)] = None,
    watch: Annotated[bool, Option("--watch", help="Keep it up to date, until it ends or Ctrl-C.")] = False,
    json: Json = False,
) -> None:
    """Show the dispatchers and their latest dispatches, or one dispatch."""
    if id is None:
        return _follow(
            lambda: dispatches.overview(workspace()), dispatch_view.OVERVIEW, lambda _: watch, json=json
        )
    chosen = dispatches.status(workspace(), id).id
    return _follow(
        lambda: dispatches.status(workspace(), chosen),
        dispatch_view.ONE,
        lambda now: watch and now.is_live,
        json=json,
    )


@app.command(rich_help_panel=_WATCH)
def monitor(
    id: Id,
    once: Annotated[bool, Option("--once", help="Draw it once. That is the default off a terminal.")] = False,
    json: Json = False,
) -> None:
    """Plot a dispatch, list the regulator's decisions, and name the bottleneck."""
    from guida_cli.cli.dispatch.dispatch_monitor import MONITOR

    chosen = dispatches.status(workspace(), id).id
    follows = output.stdout().isatty() and not (once or json)
    _follow(
        lambda: dispatches.monitor(workspace(), chosen),
        MONITOR,
        lambda m: follows and m.status.is_live,
        json=json,
    )


@app.command(rich_help_panel=_WATCH)
def failures(id: Id, limit: Limit = 50, offset: Offset = 0, json: Json = False) -> None:
    """List the records that did not succeed, unless redone. A name gives those of all its dispatches."""
    found = dispatches.failed_records(workspace(), id, limit, offset)
    if json:
        output.as_json(found)
    elif found:
        rows = [
            (
                one.dispatch_id,
                str(one.number),
                one.state,
                one.task_id and str(one.task_id),
                one.data,
                f"{one.error} (sent: {one.sent})" if one.sent else one.error,
            )
            for one in found
        ]
        output.table(["Dispatch", "Record", "State", "Task", "Input", "Error"], rows)
    else:
        name = dispatches.status(workspace(), id).dispatcher
        others = name != id and dispatches.failed_records(workspace(), name, 1)
        advice = f" Other dispatches have some: `guida dispatch failures {name}`" if others else ""
        output.note(f"{id} has no {'more ' if offset else ''}failed, rejected or unknown records.{advice}")


@app.command(rich_help_panel=_WATCH)
def skipped(id: Id, limit: Limit = 50, offset: Offset = 0, json: Json = False) -> None:
    """List the records that were left out, since their keys had been sent or are unknown."""
    records.show_skipped(dispatches.skipped_records(workspace(), id, limit, offset), json=json)


@app.command(rich_help_panel=_RUN)
def resolve(
    id: Annotated[
        str, Argument(metavar="ID", help="A dispatch's id, or a dispatcher's name for all its dispatches.")
    ],
    result: records.As,
    numbers: records.Numbers = None,
    keys: records.Keys = None,
    json: Json = False,
) -> None:
    """Record what you found out about unknown records: whether they had their effect."""
    resolved = dispatch_control.resolve(workspace(), id, numbers or (), result, keys or ())
    lines = [
        f"{one.dispatch_id}: marked {count(one.records, 'record')} as {result}."
        + (f" `guida dispatch redo {one.dispatch_id}` runs its failed ones." if result == "failed" else "")
        for one in resolved
    ]
    output.result(resolved, "\n".join(lines) or "They are failed already.", json=json)


@app.command(rich_help_panel=_STEER)
def pause(id: Id, json: Json = False) -> None:
    """Launch no more children until resumed. A pause that times out stops the dispatch."""
    _show(dispatch_control.pause(workspace(), id), json)


@app.command(rich_help_panel=_STEER)
def extend(
    id: Id,
    by: Annotated[float | None, duration_option("By default, the pause timeout.")] = None,
    json: Json = False,
) -> None:
    """Put off the end of a pause."""
    _show(dispatch_control.extend(workspace(), id, by), json)


@app.command(rich_help_panel=_STEER)
def resume(
    id: Id, headed: Headed = False, detach: Detach = False, grace: Grace = 30, json: Json = False
) -> None:
    """End a pause, or pick up a stopped dispatch. If no process is running it, this one does."""
    from guida_cli.cli.dispatch.dispatch_commands import DispatchCommand

    DispatchCommand(workspace(), headed, detach, grace, json).resume(id, lambda resumed: _show(resumed, json))


@app.command(rich_help_panel=_STEER)
def stop(id: Id, json: Json = False) -> None:
    """Launch no more children. The rest of the list waits for `resume` or `discard`."""
    _show(dispatch_control.stop(workspace(), id), json)


@app.command(rich_help_panel=_STEER)
def discard(id: Id, yes: Yes = False, json: Json = False) -> None:
    """Drop what a stopped dispatch has not launched, which frees its dispatcher."""
    now = dispatches.status(workspace(), id)
    if not now.finished_at and not now.is_live:
        options.confirm(f"Drop the {count(now.left, 'record')} that {now.id} has left?", yes)
    _show(dispatch_control.discard(workspace(), now.id), json)


@app.command(rich_help_panel=_STEER)
def slower(id: Id, to: To = None, json: Json = False) -> None:
    """Lower the pace. The regulator stays under it until `faster`."""
    _show(dispatch_control.change_pace(workspace(), id, faster=False, to=to), json)


@app.command(rich_help_panel=_STEER)
def faster(id: Id, to: To = None, json: Json = False) -> None:
    """Raise the pace."""
    _show(dispatch_control.change_pace(workspace(), id, faster=True, to=to), json)


@app.command("suspend-all", rich_help_panel=_STEER)
def suspend_all(json: Json = False) -> None:
    """The emergency brake: no new child starts anywhere, across restarts, until `resume-all`."""
    dispatch_control.set_suspended(workspace(), True)
    output.result(
        {"suspended": True}, "Suspended. No child starts until `guida dispatch resume-all`.", json=json
    )


@app.command("resume-all", rich_help_panel=_STEER)
def resume_all(json: Json = False) -> None:
    """Lift the emergency brake."""
    dispatch_control.set_suspended(workspace(), False)
    output.result({"suspended": False}, "The brake is off. Paused and stopped dispatches stay so.", json=json)


app.add_typer(
    dispatch_profile.app, name="profile", help="What a dispatcher has learned.", rich_help_panel=_STEER
)


def _show(status: DispatchStatus, json: bool) -> None:
    output.result(status, dispatch_view.line(status), json=json)


def _follow(
    read: Callable[[], Any],
    view: dispatch_view.DispatchDisplay[Any],
    goes_on: Callable[[Any], bool],
    *,
    json: bool,
) -> None:
    """Shows it for as long as it `goes_on`, and then as it has ended."""
    if json:
        while goes_on(now := read()):
            output.as_json(now)
            time.sleep(1)
        return output.as_json(now)
    if goes_on(read()):
        with live(read, view.renderable, view.lines, output.stdout(), every=1):
            while goes_on(read()):
                time.sleep(0.25)
    return view.show(read())
