"""What the commands with `--dry-run` print."""

from collections.abc import Awaitable, Callable
from typing import NoReturn

from guida_cli.cli import output
from guida_cli.cli.work import running
from guida_cli.engine.dry_runs import DryRuns, HeldCall
from guida_cli.engine.execution.executor import Executor
from guida_cli.formats.jsontext import dumps
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import count

_LONGEST_LINE = 1000


def run(
    workspace: Workspace, work: Callable[[Executor], Awaitable[DryRuns | None]], *, headed: bool, json: bool
) -> NoReturn:
    process = running.new_process(workspace, headed=headed, grace=0)
    found = process.run(lambda engine: work(engine.executor)) or DryRuns([])
    if json:
        output.as_json(found)
    else:
        _show(found)
    process.exit(found.exit_code)


def _show(found: DryRuns) -> None:
    for one in found.runs:
        style = {"succeeded": "green", "stopped": "green", "cut short": "yellow", "deferred": "yellow"}.get(
            one.status, "red"
        )
        status = "stopped at its first request" if one.status == "stopped" else one.status
        output.say(f"{one.subject}: {status}" + (f": {one.error}" if one.error else ""), style)
        for line in [*map(_in_words, one.would), *[f"returned {dumps(one.value)}"] * (one.value is not None)]:
            output.say(f"  {line[:_LONGEST_LINE]}{'…' * (len(line) > _LONGEST_LINE)}")
    tried = sum(one.subject.startswith("record ") for one in found.runs)
    if found.total is not None:
        output.say(
            f"Tried {tried:,} of {count(found.total, 'record')}{'; see --limit' * (tried < found.total)}."
        )
    elif not found.runs:
        output.say("No item is eligible.")
    with_requests = [one for one in found.runs if any(call.call == "g.http.request" for call in one.would)]
    if any(one.status == "stopped" for one in with_requests):
        output.say("To go on past a request, make its answer up: --answer '{\"id\": 1}'.")
    elif any(one.status != "cut short" for one in with_requests):
        output.say("Each of those requests got the made-up answer.")
    output.say(
        "guida saved nothing, and sent only requests that read. "
        "It cannot see what a script does by other means, such as its own database driver."
    )


def _in_words(call: HeldCall) -> str:
    if call.call == "g.http.request":
        body = call.values["body"]
        return f"would send {call.values['method']} {call.values['url']} {dumps(body) if body != '' else ''}".rstrip()
    verb = "called" if call.call.startswith("g.dom.") and "path" not in call.values else "would call"
    return f"{verb} {call.call} {dumps(call.values) if call.values else ''}".rstrip()
