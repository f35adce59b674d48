"""JavaScript scripts: each worker has a Node process, whose `g` calls the one in Python."""

import asyncio
import re
import subprocess
from collections.abc import Awaitable
from typing import Any
from urllib.parse import unquote

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import dumps, loads
from guida_cli.scripting import node
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import Call, javascript_calls
from guida_cli.scripting.errors import Failure, HostDied, SetupError, Source, Stopped, in_words
from guida_cli.scripting.hosts import Ended, Host, OnEnd
from guida_cli.scripting.scope import Scope

_FRAME = re.compile(r"^\s+at (?:.*? \(|async )?(?:file://)?(/.+?):(\d+):\d+\)?$", re.MULTILINE)
_SYNTAX_PLACE = re.compile(r"(/.+):(\d+)\n")
_MISSING_MODULE = ("MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND")
_MODULE_SYNTAX = re.compile("import statement|'export'|import.meta")


class JavaScript:
    def __init__(self, source: Source, code: bytes) -> None:
        self.source = source
        try:
            self.setup = {"path": str(source.path), "code": code.decode("utf-8-sig")}
        except UnicodeDecodeError as error:
            line = code.count(b"\n", 0, error.start) + 1
            raise SetupError(f"{source.name}:{line}: not UTF-8 text; save the script as UTF-8") from None
        self._check()

    def new_host(self) -> Host:
        return NodeHost(self)

    def _check(self) -> None:
        checked = subprocess.run(node.command("check"), input=dumps(self.setup).encode(), capture_output=True)
        if checked.returncode:
            raise SetupError(f"Node failed on {self.source.name}: {checked.stderr.decode(errors='replace')}")
        if checked.stdout:
            problem = _failure(loads(checked.stdout), self.source).message
            hint = "; a script loads files with require() or await import()"
            raise SetupError(problem + (hint if _MODULE_SYNTAX.search(problem) else ""))


class NodeHost:
    def __init__(self, script: JavaScript) -> None:
        self.starting = False
        self._script = script
        self._node: node.Node | None = None
        self._run: _Run | None = None

    def run(self, scope: Scope, on_end: OnEnd) -> None:
        try:
            self._node = self._node or self._start()
        except SetupError as error:
            return on_end(Ended(failure=Failure(str(error), error=error)))
        self._run = _Run(self._node, scope, self._script.source, on_end)
        return None

    def abandon(self) -> None:
        if self._run:
            self._run.cancel_calls()
        if self._node:
            self._node.kill()
        self._node = self._run = None

    close = abandon

    def _start(self) -> node.Node:
        started = node.Node(self._script.source.root, self._receive, self._died)
        kinds = {name: _kind(call) for name, call in javascript_calls().items()}
        started.send(["setup", {**self._script.setup, "calls": kinds}])
        self.starting = True
        return started

    def _receive(self, message: list[Any]) -> None:
        if message[0] == "ready":
            self.starting = False
        elif self._run:
            self._run.receive(*message)
            if self._run.left_running:
                self.abandon()

    def _died(self, status: int) -> None:
        run, self._node = self._run, None
        self.abandon()
        if run:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            error = HostDied(f"the Node process that ran {self._script.source.name} {how}")
            run.end(Ended(failure=Failure(str(error), error=error)))


class _Run:
    """One execution's side of the conversation. Calls are numbered, so that errors can be traced to them."""

    def __init__(self, process: node.Node, scope: Scope, source: Source, on_end: OnEnd) -> None:
        self.left_running = False
        """The script ended by an error elsewhere than in its main, which may still be going."""
        self._node, self._source, self._on_end = process, source, on_end
        self._g = G(scope)
        self._errors: dict[int, Exception] = {}
        self._refused: int | None = None
        self._pending: set[asyncio.Task[None]] = set()
        self._stray = False
        context = self._g.worker.get_context() if scope.item else None
        process.send(["run", {"context": context, "input": scope.input}])

    def receive(self, kind: str, *content: Any) -> None:
        match kind, content:
            case "end", (value, thrown, stray):
                self._stray = stray
                self._finish(value, thrown)
            case "site", (stack,):
                assert self._refused is not None
                self._fail({"stack": stack, "call": self._refused})
            case _, (number, name, arguments):
                self._call(kind, number, javascript_calls()[name], arguments)

    def end(self, ended: Ended) -> None:
        self.cancel_calls()
        self.left_running = self._stray
        self._on_end(ended)

    def cancel_calls(self) -> None:
        for task in self._pending:
            task.cancel()

    def _call(self, kind: str, number: int, call: Call, arguments: list[Any]) -> None:
        try:
            # A call that the script did not wait for has failed, so the script is as good as ended there.
            if self._refused is not None:
                raise self._errors[self._refused]
            value = call(self._g, arguments)
        except Stopped:
            return
        except Exception as error:
            if kind == "tell":
                self._errors.setdefault(number, error)
                self._refused = number if self._refused is None else self._refused
            else:
                self._reply(kind, number, None, error)
            return
        if kind == "start":
            task = asyncio.create_task(self._settle(number, value))
            self._pending.add(task)
            task.add_done_callback(self._pending.discard)
        elif kind == "ask":
            self._reply(kind, number, value)

    async def _settle(self, number: int, work: Awaitable[Any]) -> None:
        try:
            self._reply("start", number, await work)
        except Stopped:
            pass
        except Exception as error:
            self._reply("start", number, None, error)

    def _reply(self, kind: str, number: int, value: Any, error: Exception | None = None) -> None:
        thrown = None
        if error:
            self._errors[number] = error
            thrown = {"message": in_words(error), "status": getattr(error, "status", None)}
        if kind == "ask":
            self._node.answer([value, thrown])
        else:
            self._node.send(["settle", number, value, thrown])

    def _finish(self, value: Any, thrown: dict[str, Any] | None) -> None:
        if self._refused is not None:
            self._node.send(["locate", self._refused])
        elif thrown:
            self._fail(thrown)
        else:
            self.end(Ended(value))

    def _fail(self, thrown: dict[str, Any]) -> None:
        self.end(Ended(failure=_failure(thrown, self._source, self._errors.get(thrown.get("call", -1)))))


def _kind(call: Call) -> str:
    """How host.js makes a call: whether it waits, and how soon it sends."""
    if call.is_async:
        # A request may be the very thing that the item is for, so it is seen through even if not awaited.
        return "finish" if call.path.startswith("http.") else "start"
    if call.path in ("store.put", "queue.enqueue"):
        return "note"
    return "tell" if call.returns is None and not call.path.startswith("workers.") else "ask"


def _failure(thrown: dict[str, Any], source: Source, cause: Exception | None = None) -> Failure:
    stack = thrown["stack"]
    places = [
        (unquote(f) if "%" in f and "file://" in stack else f, int(n)) for f, n in _FRAME.findall(stack)
    ]
    what = in_words(cause) if cause else thrown["text"]
    if unparsed := _SYNTAX_PLACE.match(stack):
        places.insert(0, (unparsed[1], int(unparsed[2])))
    if thrown.get("code") in _MISSING_MODULE or (unparsed and what.startswith("SyntaxError")):
        what = what.partition("\n")[0]
        cause = SetupError(what)
    own_lines = (line for line in stack.splitlines() if "host.js" not in line and "node:" not in line)
    trace = "" if isinstance(cause, GuidaError) else "\n".join(own_lines)
    return Failure(f"{source.locate(places)}: {what}", trace, cause)
