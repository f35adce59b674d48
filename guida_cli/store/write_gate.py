"""Brings all of this process's writes to a pause, so that it can be suspended with no store locked.

A signal handler calls `close`, perhaps while its own thread is inside a write. So nothing here takes a lock.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident

_POLL_SECONDS = 0.01

_closed = False
_writers: set[int] = set()
"""The threads that are inside a write."""
_when_empty: list[Callable[[], None]] = []


@contextmanager
def writing() -> Iterator[None]:
    """Goes around every write. While the gate is closed, only a thread that is writing already gets in."""
    if get_ident() in _writers:
        yield
        return
    try:
        _enter()
        yield
    finally:
        _leave()


@contextmanager
def holding_nothing() -> Iterator[None]:
    """Goes around a wait, inside a write, during which the process may safely be suspended."""
    was_writing = get_ident() in _writers
    _leave()
    yield
    if was_writing:
        _enter()


def close(when_empty: Callable[[], None]) -> None:
    """`when_empty` is called once: now, or by the thread whose write is the last to end."""
    global _closed
    if not _closed:
        _closed = True
        _when_empty.append(when_empty)
        _tell_if_empty()


def reopen() -> None:
    global _closed
    _closed = False


def _enter() -> None:
    # The thread is counted before it looks, so that `close` cannot miss it.
    _writers.add(get_ident())
    while _closed:
        _leave()
        time.sleep(_POLL_SECONDS)
        _writers.add(get_ident())


def _leave() -> None:
    _writers.discard(get_ident())
    _tell_if_empty()


def _tell_if_empty() -> None:
    if _when_empty and not _writers:
        try:
            tell = _when_empty.pop()
        except IndexError:
            return
        tell()
