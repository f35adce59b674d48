"""Answering a JavaScript execution's calls on `g`, and describing its errors."""

import asyncio
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from guida_cli.errors import GuidaError
from guida_cli.network.response import Response, content_for_node
from guida_cli.scripting import suspend
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import Call, javascript_calls
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import RunnerDied, ScriptError, SetupError, Source, Stopped, message_of
from guida_cli.scripting.javascript.node import Node
from guida_cli.scripting.runner import OnEnd, ScriptResult
from guida_cli.scripting.traits import Does

_FRAME = re.compile(r"^\s+at (?:.*? \(|async )?((?:file://)?/.+?):(\d+):\d+\)?$", re.MULTILINE)
_SYNTAX_PLACE = re.compile(r"(/.+):(\d+)\n")
_FOLDER = str(Path(__file__).parent)
_MISSING_MODULE = ("MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND")


class NodeRpc:
    """One execution's calls from Node. Calls are numbered, so that errors can be traced to them."""

    def __init__(
        self, context: ExecutionContext, source: Source, on_end: OnEnd, on_time: Callable[[float], None]
    ) -> None:
        self.node: Node | None = None
        self._source, self._on_end, self._on_time = source, on_end, on_time
        self._context = context
        self._g = G(context)
        self._errors: dict[int, Exception] = {}
        self._unseen_error: ScriptError | None = None
        """The error of a call that the script did not wait for. It fails every later call, and the execution."""
        self._pending: set[asyncio.Task[None]] = set()
        self.start_message = self._g.worker.get_context() if context.item else None, context.input

    def receive(self, message: list[Any]) -> None:
        if message[0] == "unfinished":
            self._context.unfinished = self._source.locate([(_path_of(message[1]), message[2])])
            return None
        if message[0] != "end":
            return self._call(*message)
        _, value, thrown, tainted, milliseconds = message
        assert self.node
        self._on_time(milliseconds)
        self.node.finish_first(tainted=tainted)
        failure = self._unseen_error
        if thrown and not failure:
            failure = error_of(thrown, self._source, self._errors.get(thrown.get("call", -1)))
        if not failure:
            self._context.unfinished = None
        return self._end(ScriptResult(None if failure else value, failure))

    def fail(self, error: GuidaError) -> None:
        subject = f"the Node process that ran {self._source.name} " if isinstance(error, RunnerDied) else ""
        self._end(ScriptResult(error=ScriptError(f"{subject}{error}", exception=error)))

    def _end(self, ended: ScriptResult) -> None:
        for task in self._pending:
            task.cancel()
        self._on_end(ended)

    def _call(
        self, kind: str, number: int, name: str, arguments: list[Any], ends_with_record: bool, *site: Any
    ) -> None:
        """Makes one call on `g`. `site` is the file and line of a call that the script does not wait for."""
        call = partial(self._invoke, name, arguments, ends_with_record)
        if kind != "tell":
            task = asyncio.Task(self._answer(kind, number, call))
            self._pending.add(task)
            task.add_done_callback(self._pending.discard)
            return
        try:
            call()
        except Stopped:
            pass
        except Exception as error:
            place = self._source.locate([(_path_of(site[0]), site[1])])
            self._unseen_error = self._unseen_error or ScriptError(
                f"{place}: {message_of(error)}", exception=error
            )

    def _invoke(self, name: str, arguments: list[Any], ends_with_record: bool) -> Any:
        if self._unseen_error and self._unseen_error.exception:
            raise self._unseen_error.exception
        if name == "idempotencyKey":
            return self._g.idempotency_key
        return javascript_calls()[name](self._g, arguments, ends_with_record)

    async def _answer(self, kind: str, number: int, call: Callable[[], Any]) -> None:
        try:
            self._reply(kind, number, await (call() if kind == "start" else suspend.call(call)))
        except Stopped:
            pass
        except Exception as error:
            self._reply(kind, number, None, error)

    def _reply(self, kind: str, number: int, value: Any, error: Exception | None = None) -> None:
        thrown = None
        if error:
            self._errors[number] = error
            thrown = {"message": message_of(error), "status": getattr(error, "status", None)}
        if self.node and kind == "ask":
            self.node.answer([value, thrown])
        elif self.node:
            self.node.send(["settle", number, value, thrown, *_contents(value)])


def _contents(value: Any) -> list[str | None]:
    """For each response in a call's result, what runner.js needs to give it its `bytes()`."""
    responses = value if isinstance(value, list) else [value]
    return list(map(content_for_node, responses)) if responses and isinstance(responses[0], Response) else []


def kinds_of_call() -> dict[str, str]:
    return {name: _kind(call) for name, call in javascript_calls().items()}


def _kind(call: Call) -> str:
    """How runner.js makes a call.

    start:  returns a promise, and is cancelled when the script ends.
    finish: returns a promise, and is completed even if the script does not await it.
    ask:    blocks for the answer.
    tell:   returns nothing, so a per-item script does not wait for an answer.
    buffer: as tell, and travels with the next message.
    """
    if call.is_async:
        return "finish" if Does.SEND_REQUEST in call.traits else "start"
    if call.returns is not None or Does.WRITE_AT_ONCE in call.traits:
        return "ask"
    return "buffer" if call.traits == Does.WRITE else "tell"


def error_of(thrown: dict[str, Any], source: Source, cause: Exception | None = None) -> ScriptError:
    stack = thrown["stack"]
    places = [(_path_of(file), int(line)) for file, line in _FRAME.findall(stack)]
    what = message_of(cause) if cause else thrown["text"]
    if unparsed := _SYNTAX_PLACE.match(stack):
        places.insert(0, (unparsed[1], int(unparsed[2])))
    if thrown.get("code") in _MISSING_MODULE or (unparsed and what.startswith("SyntaxError")):
        what = what.partition("\n")[0]
        cause = SetupError(what)
    own_lines = (line for line in stack.splitlines() if _FOLDER not in line and "node:" not in line)
    trace = "" if isinstance(cause, GuidaError) else "\n".join(own_lines)
    return ScriptError(f"{source.locate(places)}: {what}", trace, cause)


def _path_of(file: str) -> str:
    """An ES module goes by its URL."""
    return unquote(file.removeprefix("file://")) if file.startswith("file://") else file
