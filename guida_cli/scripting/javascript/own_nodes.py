"""Node processes that run one execution at a time, so that any can be killed alone.

Quick executions queue up in the backlogs of a few busy ("hot") processes, which is several times faster than
spreading them over many. As soon as a backlog stops moving, each execution in it gets a process of its own.
"""

import asyncio
import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from guida_cli.scripting.errors import RunnerDied, SetupError
from guida_cli.scripting.javascript.node import Node, NodeJob, line_of

_HOT = 2
_QUICK_MILLISECONDS = 1.0
_STALL_SECONDS = 0.01
_IDLE_SECONDS = 5


class OwnNode(Node):
    """It works through a backlog of executions by itself. Before each but the first it takes a ticket, which is one
    byte from a pipe. So guida can take back those that have not begun, by reading their tickets itself.
    """

    def __init__(self, pool: "OwnNodes", cwd: Path, setup: Any) -> None:
        self.ended = 0
        self._pool = pool
        self._backlog: deque[NodeJob] = deque()
        self._tickets, self._ticket_slot = os.pipe()
        os.set_blocking(self._tickets, False)
        super().__init__("alone", self._tickets, cwd, setup)

    def assign(self, jobs: Sequence[NodeJob]) -> None:
        for job in jobs:
            job.node = self
        self._backlog += jobs
        if len(jobs) > 1:
            os.write(self._ticket_slot, bytes(len(jobs) - 1))
        self.send(line_of(["run", *[job.start_message() for job in jobs]]))

    def recall(self) -> list[NodeJob]:
        """Takes back the executions that have not begun."""
        try:
            unused = len(os.read(self._tickets, len(self._backlog)))
        except BlockingIOError:
            return []
        recalled = [self._backlog.pop() for _ in range(unused)][::-1]
        for job in recalled:
            job.node = None
        return recalled

    def keeps_waiting(self, job: NodeJob) -> bool:
        return self.starting or self._backlog[0] is not job

    def finish(self, job: NodeJob, *, tainted: bool, milliseconds: float) -> None:
        self._pool.note_time(milliseconds)
        self._backlog.popleft().node = None
        self.ended += 1
        if tainted:
            self.kill()
        elif not self._backlog:
            self._pool.on_free(self)

    def withdraw(self, job: NodeJob) -> None:
        self._pool.submit(*[other for other in self.recall() if other is not job])
        if job.node:
            self.kill()

    def _on_message(self, message: list[Any]) -> None:
        if self._backlog and self._backlog[0].id == message[0]:
            self._backlog[0].receive(message)

    def _on_death(self, how: str) -> None:
        unstarted = self.recall()
        self._close()
        while self._backlog:
            job = self._backlog.popleft()
            job.node = None
            job.fail(RunnerDied(how))
        self._pool.submit(*unstarted)
        self._pool.on_free(self)

    def _close(self) -> None:
        super()._close()
        os.close(self._tickets)
        os.close(self._ticket_slot)


class OwnNodes:
    """Those of one script."""

    def __init__(self, cwd: Path, setup: Any) -> None:
        self._cwd, self._setup = cwd, setup
        self._idle: list[OwnNode] = []
        self._hot: dict[OwnNode, int] = {}
        """The processes that have a backlog, with how many executions each had ended at the last check."""
        self._waiting: list[NodeJob] = []
        self._usual_milliseconds = 0.0
        self._will_serve = self._will_check = False
        self._unused = 0
        """How many processes have been idle ever since the last sweep."""
        self._sweep: asyncio.TimerHandle | None = None

    def submit(self, *jobs: NodeJob) -> None:
        self._waiting += jobs
        self._serve_soon()

    def forget(self, job: NodeJob) -> None:
        """Cancels an execution that has no process yet."""
        if job in self._waiting:
            self._waiting.remove(job)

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

    def on_free(self, node: OwnNode) -> None:
        """Called when a process has finished its backlog, or has died."""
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

    def _assign(self, jobs: Sequence[NodeJob]) -> OwnNode | None:
        while self._idle and not self._idle[-1].is_alive:
            self._idle.pop()
        try:
            node = self._idle.pop() if self._idle else OwnNode(self, self._cwd, self._setup)
        except SetupError as error:
            for job in jobs:
                job.fail(error)
            return None
        self._unused = min(self._unused, len(self._idle))
        node.assign(jobs)
        return node
