"""A Python script that is imported as part of its run, for scripts that run once."""

from contextvars import copy_context
from pathlib import Path
from typing import Self

from guida_cli.scripting import scripts
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import ScriptError, SetupError, Source, Stopped
from guida_cli.scripting.python.runner import result_of
from guida_cli.scripting.python.running import RUNNING, Running
from guida_cli.scripting.runner import OnEnd, Script, ScriptResult, ScriptRunner


class LateImport:
    """A script and its runner in one. The file's top level runs under the deadline too, and prints to the log."""

    starting = False

    def __init__(self, root: Path, name: str) -> None:
        self.source = Source.of(root, name)
        self._name = name
        self._runner: ScriptRunner | None = None

    def new_runner(self) -> Self:
        return self

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        try:
            self._runner = copy_context().run(self._import, context).new_runner()
        except SetupError as error:
            on_end(ScriptResult(error=ScriptError(str(error), exception=error)))
        except Stopped as stop:
            on_end(result_of(stop, self.source))
        else:
            self._runner.run(context, on_end)

    def abandon(self) -> None:
        if self._runner:
            self._runner.abandon()

    def close(self) -> None:
        if self._runner:
            self._runner.close()

    def _import(self, context: ExecutionContext) -> Script:
        RUNNING.set(Running(context, self.source))
        return scripts.load_source(self.source, self._name)
