"""Answering a JavaScript execution's calls on `g`, and putting its errors into words."""

import asyncio
import re
from collections.abc import Awaitable
from typing import Any
from urllib.parse import unquote

from guida_cli.errors import GuidaError
from guida_cli.scripting import node
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import Call, javascript_calls
from guida_cli.scripting.errors import Failure, SetupError, Source, Stopped, in_words
from guida_cli.scripting.hosts import Ended
from guida_cli.scripting.scope import Scope

_FRAME = re.compile(r"^\s+at (?:.*? \(|async )?(?:file://)?(/.+?):(\d+):\d+\)?$", re.MULTILINE)
_SYNTAX_PLACE = re.compile(r"(/.+):(\d+)\n")
_MISSING_MODULE = ("MODULE_NOT_FOUND", "ERR_MODULE_NOT_FOUND")


class Conversation:
    """One execution's calls from Node. Calls are numbered, so that errors can be traced to them."""

    def __init__(self, process: node.Node, scope: Scope, source: Source) -> None:
        self.left_running = False
        """The script ended by an error elsewhere than in its main, which may still be going."""
        self.milliseconds = 0.0
        self._node, self._source = process, source
        self._g = G(scope)
        self._errors: dict[int, Exception] = {}
        self._refused: int | None = None
        self._pending: set[asyncio.Task[None]] = set()
        context = self._g.worker.get_context() if scope.item else None
        process.send(["run", {"context": context, "input": scope.input}])

    def receive(self, kind: str, *content: Any) -> Ended | None:
        if kind == "site":
            return self._failed({"stack": content[0], "call": self._refused})
        if kind != "end":
            number, name, arguments = content
            self._call(kind, number, javascript_calls()[name], arguments)
            return None
        value, thrown, self.left_running, self.milliseconds = content
        if self._refused is not None:
            self._node.send(["locate", self._refused])
            return None
        return self._failed(thrown) if thrown else Ended(value)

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

    def _failed(self, thrown: dict[str, Any]) -> Ended:
        return Ended(failure=failure_of(thrown, self._source, self._errors.get(thrown.get("call", -1))))


def kinds_of_call() -> dict[str, str]:
    return {name: _kind(call) for name, call in javascript_calls().items()}


def _kind(call: Call) -> str:
    """How host.js makes a call: whether it waits, and how soon it sends."""
    if call.is_async:
        # A request may be the very thing that the item is for, so it is seen through even if not awaited.
        return "finish" if call.path.startswith("http.") else "start"
    if call.path in ("store.put", "queue.enqueue"):
        return "note"
    return "tell" if call.returns is None and not call.path.startswith("workers.") else "ask"


def failure_of(thrown: dict[str, Any], source: Source, cause: Exception | None = None) -> Failure:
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
