"""The dispatch commands that run scripts, kept apart so that the others need not load the engine."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import NoReturn

from msgspec import Struct, structs
from typer import Exit

from guida_cli.cli import output
from guida_cli.cli.dispatch import dispatch_view
from guida_cli.cli.work import running
from guida_cli.engine import feeds
from guida_cli.engine.engine import Engine
from guida_cli.operations import background
from guida_cli.operations.dispatch import dispatch_control, dispatches
from guida_cli.operations.dispatch.dispatches import DispatchStatus
from guida_cli.operations.workspace import Workspace

Begin = Callable[[Engine, Callable[[str], None]], Awaitable[str]]
"""Gets a dispatch under way and returns its id. It may announce the id sooner."""


class DispatchCommand(Struct, frozen=True):
    """Runs one dispatch to its end, in this process or in one in the background."""

    workspace: Workspace
    headed: bool
    detach: bool
    grace: float
    json: bool

    def run(self, begin: Begin) -> None:
        self._run(begin, background.caller())

    def resume(self, id: str, tell: Callable[[DispatchStatus], None]) -> None:
        caller = background.caller()
        resumed = dispatch_control.resume(self.workspace, id)

        async def begin(*_: object) -> str:
            return resumed.id

        if resumed.state == "interrupted":
            self._run(begin, caller)
        elif caller:
            caller.release(background.Ready(result=resumed.id))
        else:
            tell(resumed)

    def _run(self, begin: Begin, caller: background.Caller | None) -> None:
        if self.detach and not caller:
            self._leave_to_background()
        process = running.new_process(self.workspace, headed=self.headed, grace=self.grace)
        announced: set[str] = set()

        def announce(id: str) -> None:
            if id not in announced and not caller:
                output.say(id, "bold", to=output.stderr() if self.json else None)
            announced.add(id)

        async def work(engine: Engine) -> tuple[DispatchStatus, int]:
            announce(id := await begin(engine, announce))
            await engine.dispatches.adopt(id)
            if caller:
                caller.release(background.Ready(result=id))
            with running.showing(engine):
                status = await engine.dispatches.wait(id)
            summary = await running.watch_pools(engine)
            others = [one for one in summary.dispatches if one.id != id]
            running.show_summary(structs.replace(summary, dispatches=others), output.stderr())
            return status, summary.exit_code

        status, exit_code = process.run(work)
        output.as_json(status) if self.json else dispatch_view.show_account(status)
        process.exit(exit_code)

    def _leave_to_background(self) -> NoReturn:
        detached = running.go_to_background(self.workspace)
        assert detached.ready
        status = dispatches.status(self.workspace, detached.ready.result)
        output.result(status, status.id, json=self.json)
        output.note(f"It goes on in process {detached.pid}, which logs to {detached.log}.")
        raise Exit


def count_records(workspace: Workspace, name: str, file: Path | None) -> int:
    """Runs the producer, if there is one, and checks that every record can be mapped."""
    config = dispatches.declared(workspace, name)
    process = running.new_process(workspace, headed=False, grace=0)
    if file or config.source:
        return feeds.count_source(config, file, workspace, partial(process.reporter.log, name))

    async def work(engine: Engine) -> int:
        async with feeds.read_list(engine.runtime, engine.executor, config, name, "dispatch") as records:
            return sum(1 for _ in records)

    return process.run(work)
