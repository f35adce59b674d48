"""`guida schedule add`."""

import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer import Argument, Option

from guida_cli.cli import output
from guida_cli.cli.options import Json, any_workspace
from guida_cli.config.schedules import TIMING_KEYS, WORK_KEYS, Missed, Overlap
from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.operations.schedules import schedules
from guida_cli.operations.schedules.task_options import QUESTIONS, origin_key, pairs, spelled

_WHAT, _BATCH, _WHEN, _HOW = "What it runs", "Or a batch", "When", "How"


def _option(panel: str, metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def add(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="The new task's name.")] = None,
    process: Annotated[str | None, _option(_WHAT, "SCRIPT", "A .js or .py file, from the workspace.")] = None,
    command: Annotated[
        str | None, _option(_WHAT, "LINE", "A program and its arguments, with no shell.")
    ] = None,
    drain: Annotated[str | None, _option(_WHAT, "QUEUE", "Work this queue until it is empty.")] = None,
    crawl: Annotated[str | None, _option(_WHAT, "NAME", "Make a pass of this crawl.")] = None,
    dispatch: Annotated[str | None, _option(_WHAT, "NAME", "Start this dispatcher.")] = None,
    steps: Annotated[
        str | None,
        _option(_WHAT, "'A, B + C'", "Other tasks, in order. A + joins those that run side by side."),
    ] = None,
    input: Annotated[str | None, _option(_WHAT, "JSON", "Its input, an object. Texts may hold ${…}.")] = None,
    input_file: Annotated[str | None, _option(_WHAT, "FILE", "Its input, as JSON, YAML or XML.")] = None,
    consumer: Annotated[str | None, _option(_BATCH, "SCRIPT", "It runs once for each record.")] = None,
    producer: Annotated[str | None, _option(_BATCH, "SCRIPT", "It returns the records.")] = None,
    source: Annotated[str | None, _option(_BATCH, "FILE", "It holds the records.")] = None,
    records: Annotated[
        str | None, _option(_BATCH, "PATH", "The repeated node, such as orders.order.")
    ] = None,
    map: Annotated[
        list[str] | None, _option(_BATCH, "FIELD=PATH", "A field of the consumer's input.")
    ] = None,
    key: Annotated[
        str | None, _option(_BATCH, "FIELD", "Keep each record's outcome under this field.")
    ] = None,
    workers: Annotated[int | None, _option(_BATCH, "N", "Records at a time.")] = None,
    once: Annotated[str | None, _option(_WHEN, "TIME", "Such as 2027-12-24T18:00.")] = None,
    every: Annotated[str | None, _option(_WHEN, "DURATION", "Such as 15m.")] = None,
    daily: Annotated[str | None, _option(_WHEN, "HH:MM", "Such as 02:30.")] = None,
    weekly: Annotated[str | None, _option(_WHEN, "'DAYS HH:MM'", "Such as 'mon,thu 08:00'.")] = None,
    monthly: Annotated[str | None, _option(_WHEN, "'DAY HH:MM'", "Such as '31 06:00'.")] = None,
    cron: Annotated[str | None, _option(_WHEN, "LINE", "Such as '0 9 * * 1-5'.")] = None,
    timezone: Annotated[str | None, _option(_WHEN, "ZONE", "By default, the machine's.")] = None,
    days_off: Annotated[list[str] | None, _option(_WHEN, "DATE", "A day off.", "--except")] = None,
    overlap: Annotated[Overlap | None, _option(_HOW, "POLICY", "skip (default), queue or allow.")] = None,
    missed: Annotated[Missed | None, _option(_HOW, "POLICY", "once (default), skip or all.")] = None,
    timeout: Annotated[str | None, _option(_HOW, "DURATION", "For one attempt.")] = None,
    retries: Annotated[int | None, _option(_HOW, "N", "Attempts after the first.")] = None,
    retry_wait: Annotated[str | None, _option(_HOW, "DURATION", "Before each retry.")] = None,
    budget: Annotated[str | None, _option(_HOW, "DURATION", "For all attempts and waits.")] = None,
    alerts: Annotated[
        list[str] | None, _option(_HOW, "EVENT", "failure, timeout or success.", "--alert")
    ] = None,
    heartbeat: Annotated[str | None, _option(_HOW, "URL", "To ping at the start and the end.")] = None,
    json: Json = False,
) -> None:
    """Declare a task in schedules.toml. On a terminal, it asks if it is not told what to run."""
    from guida_cli.operations.schedules import declaring

    batch = {"producer": producer, "source": source, "records": records, "consumer": consumer}
    batch = spelled(batch | {"map": map, "key": key, "workers": workers})
    table = spelled(
        {"process": process, "command": command, "drain": drain, "crawl": crawl}
        | {"dispatch": dispatch, "steps": steps, "batch": batch or None}
        | {"once": once, "every": every, "daily": daily, "weekly": weekly, "monthly": monthly, "cron": cron}
        | {"timezone": timezone, "except": days_off, "input": input, "input_file": input_file}
        | {"overlap": overlap, "missed": missed, "timeout": timeout, "retries": retries}
        | {"retry_wait": retry_wait, "budget": budget, "alerts": alerts, "heartbeat": heartbeat}
    )
    if name is None or not table.keys() & WORK_KEYS:
        if not sys.stdin.isatty():
            raise UsageError(
                "there is no terminal to ask on. Give a NAME and one of --process, --command, --drain, "
                "--crawl, --dispatch, --steps or --consumer"
            )
        name = name or _ask("The task's name")
        if not table.keys() & WORK_KEYS:
            table = _interview(name, table)
    here = any_workspace()
    declaring.add_task(here, name, table)
    [task] = (task for task in schedules.status(here) if task.name == name)
    when = (
        f"next at {task.next_run_at}, if `guida up` or a tick is running" if task.next_run_at else "on demand"
    )
    output.result(task, f"Added {name} to {here.root / 'schedules.toml'}. It runs {when}.", json=json)
    for file in filter(
        None, [table.get("process"), *(table.get("batch", {}).get(k) for k in ("producer", "consumer"))]
    ):
        if not (here.root / file).is_file():
            output.note(f"{file} does not exist in {here.root} yet.", "yellow")


def _interview(name: str, given: dict[str, Any]) -> dict[str, Any]:
    """Asks for what the options left open, and asks again after a wrong answer."""
    from guida_cli.operations.schedules import declaring

    table = dict(given)

    def settle(ask: Callable[[], dict[str, Any]]) -> None:
        while True:
            try:
                answers = spelled(ask())
                declaring.check_task(any_workspace(), name, table | answers)
            except UsageError as error:
                output.error(str(error))
            else:
                return table.update(answers)

    declaring.check_task(any_workspace(), name, {"process": "any.py"} | table)
    kind = _choose("It runs a", WORK_KEYS)
    settle(lambda: {"batch": _ask_for_batch()} if kind == "batch" else {kind: _ask(QUESTIONS[kind])})
    if (
        not table.keys() & TIMING_KEYS
        and (timing := _choose("When", ("on-demand", *TIMING_KEYS))) != "on-demand"
    ):
        settle(lambda: {timing: _ask(QUESTIONS[timing])})
    if table.keys() & TIMING_KEYS and "timezone" not in table:
        settle(lambda: {"timezone": _ask("Time zone (empty for the machine's)", optional=True) or None})
    if kind not in ("drain", "crawl") and not table.keys() & {"input", "input_file"}:
        settle(lambda: {"input": _ask_for_input()})
    return table


def _ask_for_batch() -> dict[str, Any]:
    origin = _ask("The producer script, or the file of records")
    return spelled(
        {
            origin_key(origin): origin,
            "records": _ask("Path to the repeated node (empty for a plain list)", optional=True) or None,
            "consumer": _ask("The consumer script"),
            "map": _ask_for_lines("A mapped field, as field=path") or None,
            "workers": typer.prompt("Records at a time", 1, err=True),
        }
    )


def _ask_for_input() -> str | None:
    fields = pairs(_ask_for_lines("An input field, as day=${today()}"))
    return jsontext.dumps(fields) if fields else None


def _ask(question: str, *, optional: bool = False) -> str:
    return str(typer.prompt(question, "" if optional else None, show_default=False, err=True)).strip()


def _ask_for_lines(question: str) -> list[str]:
    return list(iter(lambda: _ask(f"{question} (empty to go on)", optional=True), ""))


def _choose(question: str, choices: tuple[str, ...]) -> str:
    while (answer := typer.prompt(f"{question} ({', '.join(choices)})", choices[0], err=True)) not in choices:
        output.error(f'"{answer}" is not one of them')
    return str(answer)
