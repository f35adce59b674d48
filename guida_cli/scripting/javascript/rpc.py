"""Answering a JavaScript execution's calls on `g`, and putting its errors into words."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

from guida_cli.errors import GuidaError
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import Call, javascript_calls
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Failure, RunnerDied, SetupError, Source, Stopped, in_words
from guida_cli.scripting.javascript.node import Node
from guida_cli.scripting.scripts import OnEnd, ScriptResult

_FRAME = re.compile(r"^\s+at (?:.*? \(|async )?((?:file://)?/.+?):(\d+):\d+\)?$", re.MULTILINE)
_SYNTAX_PLACE = re.compile(r"(/.+):(\d+)\n")
_MISSING_MODULE = ("MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND")


class NodeRpc:
    """One execution's calls from Node. Calls are numbered, so that errors can be traced to them."""

    def __init__(
        self, context: ExecutionContext, source: Source, on_end: OnEnd, on_time: Callable[[float], None]
    ) -> None:
        self.node: Node | None = None
        self._source, self._on_end, self._on_time = source, on_end, on_time
        self._g = G(context)
        self._errors: dict[int, Exception] = {}
        self._refusal: Failure | None = None
        self._pending: set[asyncio.Task[None]] = set()
        self.opening = self._g.worker.get_context() if context.item else None, context.input

    def receive(self, message: list[Any]) -> None:
        if message[0] != "end":
            return self._call(*message)
        _, value, thrown, spoilt, milliseconds = message
        assert self.node
        self._on_time(milliseconds)
        self.node.move_on(spoilt=spoilt)
        failure = self._refusal
        if thrown and not failure:
            failure = failure_of(thrown, self._source, self._errors.get(thrown.get("call", -1)))
        return self._end(ScriptResult(None if failure else value, failure))

    def fail(self, error: GuidaError) -> None:
        subject = f"the Node process that ran {self._source.name} " if isinstance(error, RunnerDied) else ""
        self._end(ScriptResult(failure=Failure(f"{subject}{error}", error=error)))

    def _end(self, ended: ScriptResult) -> None:
        for task in self._pending:
            task.cancel()
        self._on_end(ended)

    def _call(self, kind: str, number: int, name: str, arguments: list[Any], *site: Any) -> None:
        """`site` is the file and line of a call that the script does not wait for."""
        try:
            # Such a call has failed, so the script is as good as ended there.
            if self._refusal and self._refusal.error:
                raise self._refusal.error
            value = javascript_calls()[name](self._g, arguments)
        except Stopped:
            return
        except Exception as error:
            if kind != "tell":
                self._reply(kind, number, None, error)
            elif not self._refusal:
                place = self._source.locate([(_path_of(site[0]), site[1])])
                self._refusal = Failure(f"{place}: {in_words(error)}", error=error)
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
        if self.node and kind == "ask":
            self.node.answer([value, thrown])
        elif self.node:
            self.node.send(["settle", number, value, thrown])


def kinds_of_call() -> dict[str, str]:
    return {name: _kind(call) for name, call in javascript_calls().items()}


def _kind(call: Call) -> str:
    """How runner.js makes a call: whether it waits, and how soon it sends."""
    if call.is_async:
        # A request may be the very thing that the item is for, so it is seen through even if not awaited.
        return "finish" if call.path.startswith("http.") else "start"
    if call.path in ("store.put", "queue.enqueue"):
        return "note"
    return "tell" if call.returns is None and not call.path.startswith("workers.") else "ask"


def failure_of(thrown: dict[str, Any], source: Source, cause: Exception | None = None) -> Failure:
    stack = thrown["stack"]
    places = [(_path_of(file), int(line)) for file, line in _FRAME.findall(stack)]
    what = in_words(cause) if cause else thrown["text"]
    if unparsed := _SYNTAX_PLACE.match(stack):
        places.insert(0, (unparsed[1], int(unparsed[2])))
    if thrown.get("code") in _MISSING_MODULE or (unparsed and what.startswith("SyntaxError")):
        what = what.partition("\n")[0]
        cause = SetupError(what)
    own_lines = (line for line in stack.splitlines() if "runner.js" not in line and "node:" not in line)
    trace = "" if isinstance(cause, GuidaError) else "\n".join(own_lines)
    return Failure(f"{source.locate(places)}: {what}", trace, cause)


def _path_of(file: str) -> str:
    """An ES module goes by its URL."""
    return unquote(file.removeprefix("file://")) if file.startswith("file://") else file
