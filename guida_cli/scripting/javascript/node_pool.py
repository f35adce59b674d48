"""The Node processes of one script. Each runs one execution at a time, so any can be killed alone.

Quick executions queue up in the backlogs of a few busy ("hot") processes, which is several times faster than
spreading them over many. As soon as a backlog stops moving, each execution in it gets a process of its own.
"""

import asyncio
from collections.abc import Callable, Sequence

from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.javascript.node import Node, NodeJob, OnFree

_HOT = 2
_QUICK_MILLISECONDS = 1.0
_STALL_SECONDS = 0.01
_IDLE_SECONDS = 5


class NodePool:
    def __init__(self, start: Callable[[OnFree], Node]) -> None:
        self._start = start
        self._idle: list[Node] = []
        self._hot: dict[Node, int] = {}
        """The processes that have a backlog, with how many executions each had ended at the last check."""
        self._waiting: list[NodeJob] = []
        self._usual_milliseconds = 0.0
        self._will_serve = self._will_check = False
        self._unused = 0
        """How many processes have been idle ever since the last sweep."""
        self._sweep: asyncio.TimerHandle | None = None

    def submit(self, job: NodeJob) -> None:
        self._waiting.append(job)
        self._serve_soon()

    def withdraw(self, job: NodeJob) -> None:
        """Cancels an execution. If it has begun, its process is killed."""
        if node := job.node:
            self._waiting += node.recall()
            self._serve_soon()
        if job in self._waiting:
            self._waiting.remove(job)
        elif node:
            node.kill()

    def note_time(self, milliseconds: float) -> None:
        """Updates the average length of an execution. Node measures it, so time in a backlog is left out."""
        self._usual_milliseconds += (
            min(milliseconds, 4 * _QUICK_MILLISECONDS) - self._usual_milliseconds
        ) / 16

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        self._sweep = None
        while self._idle:
            self._idle.pop().kill()

    def _on_free(self, node: Node, unstarted: Sequence[NodeJob]) -> None:
        self._waiting += unstarted
        self._hot.pop(node, None)
        if node.is_alive:
            self._idle.append(node)
            self._sweep_later()
        self._serve_soon()

    def _sweep_later(self) -> None:
        if len(self._idle) > _HOT and not self._sweep:
            self._unused = len(self._idle)
            self._sweep = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._end_unused)

    def _end_unused(self) -> None:
        """Gives their memory back. The latest stay, so that a trickle of items finds them warm."""
        for _ in range(min(self._unused, len(self._idle) - _HOT)):
            self._idle.pop(0).kill()
        self._sweep = None
        self._sweep_later()

    def _serve_soon(self) -> None:
        """Assigns the waiting executions at the loop's next turn, so that those that come together share a backlog."""
        if self._waiting and not self._will_serve:
            self._will_serve = True
            asyncio.get_running_loop().call_soon(self._serve)

    def _serve(self) -> None:
        self._will_serve = False
        if self._usual_milliseconds >= _QUICK_MILLISECONDS:
            self._spread(self._take_waiting())
        elif self._waiting and len(self._hot) < _HOT and (node := self._assign(self._take_waiting())):
            self._hot[node] = -1
        if self._hot and not self._will_check:
            self._will_check = True
            asyncio.get_running_loop().call_later(_STALL_SECONDS, self._check)

    def _check(self) -> None:
        self._will_check = False
        for node, ended_before in list(self._hot.items()):
            if node.ended == ended_before:
                del self._hot[node]
                self._spread(node.recall())
            elif not node.starting:
                self._hot[node] = node.ended
        self._serve()

    def _take_waiting(self) -> list[NodeJob]:
        waiting, self._waiting = self._waiting, []
        return waiting

    def _spread(self, jobs: Sequence[NodeJob]) -> None:
        for job in jobs:
            self._assign([job])

    def _assign(self, jobs: Sequence[NodeJob]) -> Node | None:
        while self._idle and not self._idle[-1].is_alive:
            self._idle.pop()
        try:
            node = self._idle.pop() if self._idle else self._start(self._on_free)
        except SetupError as error:
            for job in jobs:
                job.fail(error)
            return None
        self._unused = min(self._unused, len(self._idle))
        node.assign(jobs)
        return node
