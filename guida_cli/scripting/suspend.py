"""Lets a synchronous call wait for a future without blocking the event loop.

`g.store.put` is not awaited, but in some scripts it must not return until the write is on disk. So scripts run in
a greenlet, and `wait` suspends that greenlet and its task while the loop goes on with other work.
"""

import asyncio
import threading
import types
from collections.abc import Awaitable, Callable, Generator
from typing import Any, TypeVar

from greenlet import GreenletExit, getcurrent, greenlet
from msgspec import Struct

T = TypeVar("T")


class _Finished(Struct):
    value: Any
    error: BaseException | None


class _Greenlet(greenlet):
    """Runs one function after another, since starting a greenlet costs far more than switching to one."""

    def run(self, function: Callable[[], object]) -> None:
        while True:
            # In one expression, so that an idle greenlet keeps no result alive.
            function = _to_task(_result_of(function))


class _Idle(threading.local):
    def __init__(self) -> None:
        self.greenlets: list[_Greenlet] = []


_idle = _Idle()


@types.coroutine
def call(function: Callable[[], T]) -> Generator[Any, Any, T]:
    """Runs a function that may use `wait`. Await the result."""
    running = _idle.greenlets.pop() if _idle.greenlets else _Greenlet()
    running.gr_context = getcurrent().gr_context
    message: Any = function
    while True:
        running.parent = getcurrent()
        message = running.switch(message)
        if type(message) is _Finished:
            break
        try:
            message = _Finished((yield message), None)
        except GeneratorExit:
            raise
        except BaseException as error:
            message = _Finished(None, error)
    running.gr_context = None
    _idle.greenlets.append(running)
    if message.error:
        raise message.error
    value: T = message.value
    return value


def begin(function: Callable[[], T]) -> tuple[T | None, Awaitable[T] | None]:
    """Runs a function that may use `wait`, at once. Returns its result, or else what a task must await to finish it."""
    steps = call(function)
    try:
        return None, _resume(steps, steps.send(None))
    except StopIteration as stop:
        return stop.value, None


@types.coroutine
def _resume(steps: Generator[Any, Any, T], waiting_for: Any) -> Generator[Any, Any, T]:
    try:
        while True:
            try:
                yield waiting_for
            except GeneratorExit:
                raise
            except BaseException as error:
                waiting_for = steps.throw(error)
            else:
                waiting_for = steps.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result


def is_possible() -> bool:
    """Whether the caller runs under `call`. A thread of its own, or a plain callback of the loop, does not."""
    return type(getcurrent()) is _Greenlet


def await_(awaitable: Awaitable[T]) -> T:
    """Does what `await` does, in a function that runs under `call`."""
    steps = awaitable.__await__()
    try:
        waiting_for = steps.send(None)
        while True:
            woken = _to_task(waiting_for)
            waiting_for = steps.throw(woken.error) if woken.error else steps.send(woken.value)
    except StopIteration as stop:
        result: T = stop.value
        return result


def wait(future: asyncio.Future[T]) -> T:
    """Returns the future's result. As in any synchronous call, a cancellation takes effect at the next `await`."""
    cancelled = False
    while not future.done():
        try:
            await_(asyncio.wait([future]))
        except asyncio.CancelledError:
            cancelled = True
    if cancelled and (task := asyncio.current_task()):
        task.uncancel()
        task.cancel()
    return future.result()


def _to_task(message: object) -> Any:
    parent = getcurrent().parent
    assert parent is not None
    return parent.switch(message)


def _result_of(function: Callable[[], object]) -> _Finished:
    try:
        return _Finished(function(), None)
    except GreenletExit:
        raise
    except BaseException as error:
        return _Finished(None, error)
