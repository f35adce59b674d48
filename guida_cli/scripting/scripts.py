"""What the runner needs from a script, in either language."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Failure, SetupError, Source


class ScriptResult(Struct, frozen=True):
    value: Any = None
    failure: Failure | None = None


OnEnd = Callable[[ScriptResult], None]


class ScriptRunner(Protocol):
    """Runs one script for one worker, one execution at a time."""

    @property
    def starting(self) -> bool:
        """True while the time spent is not yet the script's own."""

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        """Returns at once. `on_end` is called on the event loop."""

    def abandon(self) -> None:
        """Ends the execution by force. The host can run another afterwards."""

    def close(self) -> None: ...


class Script(Protocol):
    source: Source

    def new_runner(self) -> ScriptRunner: ...


def load(root: Path, name: str) -> Script:
    """Reads and checks a script once, so that an edit cannot change a pool in mid-run."""
    source = Source((root / name).resolve(), root)
    suffix = source.path.suffix.lower()
    if suffix not in (".py", ".js"):
        raise SetupError(f"the script {name} is neither a .js nor a .py file")
    try:
        code = source.path.read_bytes()
    except FileNotFoundError:
        raise SetupError(f"the script {name} does not exist in {root}") from None
    except OSError as error:
        raise SetupError(f"cannot read the script {name}: {error.strerror}") from None
    if suffix == ".py":
        from guida_cli.scripting.python.runner import PythonScript

        return PythonScript(source, code)
    from guida_cli.scripting.javascript.runner import JavaScript

    return JavaScript(source, code)
