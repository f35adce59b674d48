"""Answering a JavaScript execution's calls on `g`."""

import asyncio
import itertools
from collections.abc import Awaitable
from functools import partial
from typing import Any

from guida_cli.errors import GuidaError
from guida_cli.network.response import Response, content_for_node
from guida_cli.scripting import suspend
from guida_cli.scripting.api.root import G
from guida_cli.scripting.catalog import Call, javascript_calls
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import MustStartOver, RunnerDied, ScriptError, Source, Stopped, message_of
from guida_cli.scripting.javascript import fetch
from guida_cli.scripting.javascript.node import Node, line_of
from guida_cli.scripting.javascript.placement import Placement, cannot_be_repeated
from guida_cli.scripting.javascript.thrown import error_of, path_of
from guida_cli.scripting.javascript.transcript import Observation, SentAnswer, Transcript
from guida_cli.scripting.runner import OnEnd, ScriptResult
from guida_cli.scripting.traits import Does

_ids = itertools.count(1)
_GO_ON = line_of([])
_WENT_ANOTHER_WAY = "was moved to another Node process, and made other calls there, so its item starts over"


class NodeRpc:
    """One execution's calls from Node. Calls are numbered, so that errors can be traced to them."""

    node: Node | None = None
    moves = 0
    _has_ended = False
    _unseen_error: ScriptError | None = None
    """The error of a call that the script did not wait for. It fails every later call, and the execution."""

    def __init__(
        self, context: ExecutionContext, source: Source, on_end: OnEnd, placement: Placement, is_shared: bool
    ) -> None:
        self.id = next(_ids)
        self.item_id = context.item.checkout.id if context.item else None
        self._context, self._source, self._on_end, self._placement = context, source, on_end, placement
        self._is_shared = is_shared
        self._transcript = Transcript() if is_shared else None
        self._may_start_over = bool(context.item and context.policy.retries)
        self._g = G(context)
        self._errors: dict[int, Exception] = {}
        self._pending: dict[int, asyncio.Task[None]] = {}
        item_context = self._g.worker.get_context() if context.item else None
        self._given = item_context, context.input, bool(context.own)

    @property
    def is_held_up(self) -> bool:
        """Whether it waits for its process, or is catching up after a move."""
        is_replaying = bool(self._transcript and self._transcript.unplayed)
        return not self.node or self.node.keeps_waiting(self) or is_replaying

    @property
    def is_writing(self) -> bool:
        return self._context.store.writing > 0

    def start_message(self) -> Any:
        if (transcript := self._transcript) and transcript.calls:
            return self.id, *self._given, transcript.calls, transcript.observed
        return self.id, *self._given

    def rewind(self, *, is_shared: bool) -> None:
        assert self._transcript
        self._transcript.rewind()
        self._is_shared = is_shared
        self.moves += 1
        self._context.unfinished = None
        self._context.restarted = True

    def receive(self, message: list[Any]) -> None:
        _, kind, *content = message
        if kind == "end":
            self._finish(*content)
        elif kind == "unfinished":
            self._context.unfinished = self._place_of(*content)
        elif kind == "inexact":
            self._note_inexact()
        else:
            self._receive_call(kind, *content)

    def fail(self, error: GuidaError) -> None:
        subject = f"the Node process that ran {self._source.name} " if isinstance(error, RunnerDied) else ""
        self._end(ScriptResult(error=ScriptError(f"{subject}{error}", exception=error)))

    def abandon(self) -> None:
        if not self._has_ended:
            self.fail(RunnerDied("was ended"))
            self._placement.withdraw(self)

    def _finish(self, value: Any, thrown: dict[str, Any] | None, tainted: bool, milliseconds: float) -> None:
        assert self.node
        self.node.finish(self, tainted=tainted, milliseconds=milliseconds)
        if self._transcript and self._transcript.unplayed:
            return self._start_over()
        if self._is_shared:
            self._placement.note_shared_end()
        failure = self._unseen_error
        if thrown and not failure:
            run_id, number = thrown.get("call", (0, 0))
            failure = error_of(thrown, self._source, self._errors.get(number) if run_id == self.id else None)
        if not failure:
            self._context.unfinished = None
        return self._end(ScriptResult(None if failure else value, failure))

    def _note_inexact(self) -> None:
        """From here on, a replay might take another course. Up to here it would not."""
        assert self._transcript
        if self._may_start_over:
            self._transcript.is_exact = False
        else:
            self._placement.move_to_own(self)

    def _start_over(self) -> None:
        self._placement.note_start_over(self)
        self.fail(MustStartOver(f"{self._source.name} {_WENT_ANOTHER_WAY}"))
        self._placement.withdraw(self)

    def _end(self, ended: ScriptResult) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._transcript = None
            for task in self._pending.values():
                # Behind the task's first step, since a call that `suspend.begin` has started must be unwound.
                task.get_loop().call_soon(task.cancel)
            self._on_end(ended)

    def _receive_call(
        self,
        kind: str,
        number: int,
        name: str,
        arguments: list[Any],
        ends_with_record: bool,
        place: Any,
        observed: list[Observation] | None,
    ) -> None:
        """`place` is the file and line of a call that the script does not wait for."""
        if transcript := self._transcript:
            if transcript.unplayed:
                return self._replay(transcript, kind, name, arguments)
            if not self._is_shared:
                self._transcript = None
            elif self._may_stay_for(transcript, name, arguments):
                transcript.add_call(name, arguments, observed)
            else:
                return self._placement.move_to_own(self)
        if kind == "tell":
            return self._tell(name, arguments, ends_with_record, place)
        if kind == "ask":
            return self._ask(number, name, arguments, ends_with_record)
        return self._answer_later(kind, number, self._start(name, arguments, ends_with_record))

    def _may_stay_for(self, transcript: Transcript, name: str, arguments: list[Any]) -> bool:
        if transcript.is_full:
            return False
        if self._may_start_over and cannot_be_repeated(name, arguments):
            self._may_start_over = False
            return transcript.is_exact
        return True

    def _replay(self, transcript: Transcript, kind: str, name: str, arguments: list[Any]) -> None:
        if not transcript.replay_call(name, arguments):
            self._start_over()
            return
        if kind == "repeat":
            self._deliver(SentAnswer(_GO_ON, is_awaited=True))
        for answer in transcript.replay_answers():
            self._deliver(answer)

    def _tell(self, name: str, arguments: list[Any], ends_with_record: bool, place: Any) -> None:
        try:
            self._invoke(name, arguments, ends_with_record)
        except Stopped:
            pass
        except Exception as error:
            message = f"{self._place_of(*place)}: {message_of(error)}"
            self._unseen_error = self._unseen_error or ScriptError(message, exception=error)

    def _invoke(self, name: str, arguments: list[Any], ends_with_record: bool) -> Any:
        if name == "fetch.finish":
            return fetch.finish(self._context, *arguments)
        if self._unseen_error and self._unseen_error.exception:
            raise self._unseen_error.exception
        if name == "fetch.begin":
            return fetch.begin(self._context, *arguments)
        if name == "idempotencyKey":
            return self._g.idempotency_key
        return javascript_calls()[name](self._g, arguments, ends_with_record)

    def _ask(self, number: int, name: str, arguments: list[Any], ends_with_record: bool) -> None:
        """Answers at once if it can, since the whole process waits."""
        try:
            value, rest = suspend.begin(partial(self._invoke, name, arguments, ends_with_record))
        except Stopped:
            return None
        except Exception as error:
            return self._reply("ask", number, None, error)
        return self._answer_later("ask", number, rest) if rest else self._reply("ask", number, value)

    async def _start(self, name: str, arguments: list[Any], ends_with_record: bool) -> Any:
        return None if self._has_ended else await self._invoke(name, arguments, ends_with_record)

    def _answer_later(self, kind: str, number: int, call: Awaitable[Any]) -> None:
        self._pending[number] = asyncio.Task(self._answer(kind, number, call))

    async def _answer(self, kind: str, number: int, call: Awaitable[Any]) -> None:
        try:
            self._reply(kind, number, await call)
        except Stopped:
            pass
        except Exception as error:
            self._reply(kind, number, None, error)
        finally:
            del self._pending[number]

    def _reply(self, kind: str, number: int, value: Any, error: Exception | None = None) -> None:
        thrown = None
        if error:
            self._errors[number] = error
            thrown = {"message": message_of(error), "status": getattr(error, "status", None)}
        if kind == "ask":
            answer = SentAnswer(line_of([value, thrown]), is_awaited=True)
        else:
            answer = SentAnswer(line_of(["settle", self.id, number, value, thrown, *_contents(value)]), False)
        if self._transcript:
            self._transcript.add_answer(answer)
            if self._transcript.unplayed:
                return
        self._deliver(answer)

    def _deliver(self, answer: SentAnswer) -> None:
        if self.node and not self._has_ended:
            (self.node.answer if answer.is_awaited else self.node.send)(answer.line)

    def _place_of(self, file: str, line: int) -> str:
        return self._source.locate([(path_of(file), line)])


def _contents(value: Any) -> list[str | None]:
    """For each response in a call's result, what http.js needs to give it its `bytes()`."""
    responses = value if isinstance(value, list) else [value]
    return list(map(content_for_node, responses)) if responses and isinstance(responses[0], Response) else []


def kinds_of_call() -> dict[str, str]:
    return {name: _kind(call) for name, call in javascript_calls().items()}


def _kind(call: Call) -> str:
    """How run.js makes a call.

    start:  returns a promise, and is cancelled when the script ends.
    finish: returns a promise, and is completed even if the script does not await it.
    ask:    blocks for the answer.
    tell:   returns nothing, so the script of an item or a record does not wait for an answer.
    buffer: as tell for a queue item, and travels with the next message. Other scripts wait for its write.
    """
    if call.is_async:
        return "finish" if Does.SEND_REQUEST in call.traits else "start"
    if call.returns is not None or Does.WRITE_AT_ONCE in call.traits:
        return "ask"
    return "buffer" if call.traits == Does.WRITE else "tell"
