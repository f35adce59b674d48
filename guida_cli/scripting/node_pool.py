"""The Node processes of one script. Each runs one execution at a time, so any can be killed alone.

Quick executions queue for the few processes that are hot, which is several times faster than spreading them
over many. As soon as that queue stops moving, each execution in it gets a process of its own.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Protocol

from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.node import Node

_HOT = 2
_QUICK_MILLISECONDS = 1.0
_PATIENCE_SECONDS = 0.003


class Borrower(Protocol):
    def begin(self, node: Node) -> None: ...
    def refuse(self, error: SetupError) -> None: ...


class NodePool:
    def __init__(self, start: Callable[[], Node]) -> None:
        self._start = start
        self._idle: list[Node] = []
        self._busy: set[Node] = set()
        self._line: deque[Borrower] = deque()
        self._served = 0
        self._usual_milliseconds = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def borrow(self, borrower: Borrower) -> None:
        self._line.append(borrower)
        self._serve(self._places)

    def withdraw(self, borrower: Borrower) -> None:
        if borrower in self._line:
            self._line.remove(borrower)

    def give_back(self, node: Node, milliseconds: float = 0.0) -> None:
        """`milliseconds` is how long the execution took by Node's clock, which leaves queueing out."""
        self._busy.discard(node)
        if node.is_alive:
            self._idle.append(node)
        self._usual_milliseconds += (
            min(milliseconds, 4 * _QUICK_MILLISECONDS) - self._usual_milliseconds
        ) / 16
        self._serve(self._places)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()

    @property
    def _places(self) -> float:
        return _HOT if self._usual_milliseconds < _QUICK_MILLISECONDS else float("inf")

    def _serve(self, most_busy: float) -> None:
        while self._line and len(self._busy) < most_busy:
            self._served += 1
            self._lend(self._line.popleft())
        if self._line and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self._check, self._served)

    def _lend(self, borrower: Borrower) -> None:
        while self._idle and not self._idle[-1].is_alive:
            self._idle.pop()
        try:
            node = self._idle.pop() if self._idle else self._start()
        except SetupError as error:
            return borrower.refuse(error)
        self._busy.add(node)
        return borrower.begin(node)

    def _check(self, served_before: int) -> None:
        self._timer = None
        moving = self._served > served_before or any(node.starting for node in self._busy)
        self._serve(self._places if moving else float("inf"))
