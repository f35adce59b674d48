"""What the engine needs from a script, in either language."""

from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import ScriptError, Source


class ScriptResult(Struct, frozen=True):
    """What a script returned, or what it threw."""

    value: Any = None
    error: ScriptError | None = None


OnEnd = Callable[[ScriptResult], None]


class ScriptRunner(Protocol):
    """Runs one script for one worker, one execution at a time."""

    @property
    def starting(self) -> bool:
        """True while the script waits for a process, or for its turn in one. That is not charged to its timeout."""

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        """Starts an execution, and returns at once. `on_end` is called on the event loop."""

    def abandon(self) -> None:
        """Ends the execution by force. The runner can start another afterwards."""

    def close(self) -> None: ...


class Script(Protocol):
    """A script that has been read and checked."""

    source: Source

    def new_runner(self) -> ScriptRunner: ...
