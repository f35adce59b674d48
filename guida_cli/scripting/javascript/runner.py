"""JavaScript scripts: each execution runs in a Node process, whose `g` calls the one in Python."""

import re
import subprocess

from guida_cli.formats.jsontext import dumps, loads
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import SetupError, Source
from guida_cli.scripting.javascript import node
from guida_cli.scripting.javascript.placement import Placement
from guida_cli.scripting.javascript.rpc import NodeRpc, kinds_of_call
from guida_cli.scripting.javascript.thrown import error_of
from guida_cli.scripting.runner import OnEnd, ScriptRunner

_MODULE_SYNTAX = re.compile("import statement|'export'|import.meta")


class JavaScript:
    def __init__(self, source: Source, code: bytes) -> None:
        self.source = source
        try:
            self._setup = {"path": str(source.path), "code": code.decode("utf-8-sig")}
        except UnicodeDecodeError as error:
            line = code.count(b"\n", 0, error.start) + 1
            raise SetupError(f"{source.name}:{line}: not UTF-8 text; save the script as UTF-8") from None
        self._check()
        self.placement = Placement(source.root, {**self._setup, "calls": kinds_of_call()})
        self.runners: set[ScriptRunner] = set()

    def new_runner(self) -> ScriptRunner:
        return NodeRunner(self)

    def _check(self) -> None:
        checked = subprocess.run(
            node.command("check"), input=dumps(self._setup).encode(), capture_output=True
        )
        if checked.returncode:
            raise SetupError(f"Node failed on {self.source.name}: {checked.stderr.decode(errors='replace')}")
        if checked.stdout:
            problem = error_of(loads(checked.stdout), self.source).message
            hint = "; a script loads files with require() or await import()"
            raise SetupError(problem + (hint if _MODULE_SYNTAX.search(problem) else ""))


class NodeRunner:
    def __init__(self, script: JavaScript) -> None:
        script.runners.add(self)
        self._script = script
        self._latest: NodeRpc | None = None

    @property
    def starting(self) -> bool:
        return not self._latest or self._latest.is_held_up

    def run(self, context: ExecutionContext, on_end: OnEnd) -> None:
        script, placement = self._script, self._script.placement
        is_shared = len(script.runners) > 1 and placement.may_share(context)
        self._latest = NodeRpc(context, script.source, on_end, placement, is_shared)
        placement.submit(self._latest, is_shared=is_shared)

    def abandon(self) -> None:
        if self._latest:
            self._latest.abandon()

    def close(self) -> None:
        self.abandon()
        self._script.runners.discard(self)
        if not self._script.runners:
            self._script.placement.close()
