"""Node processes that many executions share.

When one execution spins or crashes the process, that one goes on in a process of its own, and its neighbours in a
new shared one. placement.py decides who may come, and transcript.py lets them go on where they were.
"""

import asyncio
import os
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from guida_cli.scripting.errors import SetupError
from guida_cli.scripting.javascript.node import Node, NodeJob, line_of

_LOOK_SECONDS = 0.05
_LOOKS_AT_A_WAIT = 3
_LOOKS_AT_A_WRITE = 40
_SPIN_SECONDS = 0.3
_LOOKS_AT_A_FREEZE = 60
_BUSY_ENOUGH = 0.8
_IDLE_SECONDS = 5
_MOST_FOR_WRITES = 8
_LINES_TO_A_WRITE = 8
_TURN = struct.Struct("dd")
_DROPPED = line_of(None)
"""The answer to a blocking call from an execution that is no longer here."""

OnEvicted = Callable[[NodeJob, bool], None]
"""Is given an execution that has lost its place, and whether that was its own doing."""


class Turn(NamedTuple):
    """What a process is doing. shared.js writes it to a file, where it can be read after a spin or a crash too."""

    number: float = 0
    job_id: float = 0
    """0 between turns."""


class SharedNode(Node):
    def __init__(self, cwd: Path, setup: Any, on_evicted: OnEvicted) -> None:
        self.jobs: dict[int, NodeJob] = {}
        self.load = 0.0
        """The share of recent looks that found it in a turn."""
        self._on_evicted = on_evicted
        self._turn = Turn()
        self._looks_at_turn = 0
        self._spin_began = 0.0
        self._owes_a_turn = False
        self._asking: NodeJob | None = None
        """The execution whose synchronous call blocks the process."""
        self._unsent: list[bytes] = []
        self._turn_file = _new_file()
        os.write(self._turn_file, _TURN.pack(*self._turn))
        super().__init__("shared", self._turn_file, cwd, setup)

    def assign(self, job: NodeJob) -> None:
        job.node = self
        self.jobs[job.id] = job
        self.send(line_of(["run", job.start_message()]))

    def keeps_waiting(self, job: NodeJob) -> bool:
        return self.starting or self._turn.job_id not in (0, job.id) or self._is_frozen

    def finish(self, job: NodeJob, *, tainted: bool = False, milliseconds: float = 0) -> None:
        del self.jobs[job.id]
        job.node = None

    def withdraw(self, job: NodeJob) -> None:
        self.finish(job)
        self.send(line_of(["drop", job.id]))
        if job is self._asking:
            self.answer(_DROPPED)

    def answer(self, line: bytes) -> None:
        self._asking = None
        super().answer(line)

    def send(self, line: bytes) -> None:
        """Several lines go in one write. Node works on those while the loop makes the next."""
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(line)
        if len(self._unsent) >= _LINES_TO_A_WRITE:
            self._flush()

    def look(self) -> None:
        """Frees the others from an execution that holds the process up."""
        before, self._turn = self._turn, self._read_turn()
        self.load += (bool(self._turn.job_id) - self.load) / 8
        if self._turn != before or self.starting:
            self._looks_at_turn, self._owes_a_turn = 0, False
        elif self._turn.job_id or self._owes_a_turn:
            self._looks_at_turn += 1
            if self._looks_at_turn == 1:
                self._spin_began = self._processor_seconds()
        job = self._asking
        # It may be waiting for a key that a neighbour has locked. A write that is only slow gets more time.
        if job and self._looks_at_turn >= (_LOOKS_AT_A_WRITE if job.is_writing else _LOOKS_AT_A_WAIT):
            self._looks_at_turn = 0
            self.withdraw(job)
            self._on_evicted(job, True)
        elif self._looks_at_turn >= _LOOKS_AT_A_FREEZE or self._is_spinning:
            self.kill()

    @property
    def is_blocked(self) -> bool:
        """Whether it waits for a synchronous call, such as a write that must reach the disk."""
        return self._asking is not None

    @property
    def is_at_rest(self) -> bool:
        """An execution that has been withdrawn may still be spinning."""
        return not (self.jobs or self._turn.job_id)

    @property
    def _is_frozen(self) -> bool:
        return self._looks_at_turn > 0 and not self._turn.job_id

    @property
    def _is_spinning(self) -> bool:
        """It goes by processor time too, since a busy machine can make any turn last."""
        has_lasted = bool(self._turn.job_id) and self._looks_at_turn * _LOOK_SECONDS > _SPIN_SECONDS
        return has_lasted and self._processor_seconds() - self._spin_began >= _SPIN_SECONDS

    def _processor_seconds(self) -> float:
        """What its main thread has used. Where the system does not say, it is taken to run all the time."""
        try:
            return int(Path(f"/proc/{self._child.process.pid}/schedstat").read_text().split()[0]) / 1e9
        except OSError:
            return self._loop.time()

    def _read_turn(self) -> Turn:
        return Turn(*_TURN.unpack(os.pread(self._turn_file, _TURN.size, 0)))

    def _flush(self) -> None:
        if self._unsent:
            lines, self._unsent = self._unsent, []
            self._owes_a_turn = True
            super().send(b"".join(lines))

    def _on_message(self, message: list[Any]) -> None:
        job, kind = self.jobs.get(message[0]), message[1]
        if kind in ("ask", "repeat"):
            self._asking = job
            if not job:
                self.answer(_DROPPED)
        if job and kind == "leave":
            self.finish(job)
            self._on_evicted(job, True)
        elif job:
            job.receive(message)

    def _on_death(self, how: str) -> None:
        culprit = self._read_turn().job_id
        self._close()
        for job in list(self.jobs.values()):
            self.finish(job)
            self._on_evicted(job, job.id == culprit)

    def _close(self) -> None:
        super()._close()
        os.close(self._turn_file)


class SharedNodes:
    """Those of one script. There is one at first, and up to one for each core if they are kept busy.

    A list's records wait for each write to reach the disk. They get a few more, so that writes share a transaction.
    """

    def __init__(self, cwd: Path, setup: Any, on_evicted: OnEvicted) -> None:
        self._cwd, self._setup, self._on_evicted = cwd, setup, on_evicted
        self._nodes: list[SharedNode] = []
        self._wants_another = False
        self._looking: asyncio.TimerHandle | None = None
        self._sweep: asyncio.TimerHandle | None = None

    def submit(self, job: NodeJob) -> None:
        """Raises SetupError if Node cannot be started."""
        alive = [node for node in self._nodes if node.is_alive]
        if self._wants_another or not alive:
            self._wants_another = False
            try:
                self._nodes = alive = [*alive, SharedNode(self._cwd, self._setup, self._on_evicted)]
            except SetupError:
                if not alive:
                    raise
        (alive[0] if len(alive) == 1 else min(alive, key=lambda node: len(node.jobs))).assign(job)
        if not self._looking:
            self._looking = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._look)

    def close(self) -> None:
        for timer in (self._looking, self._sweep):
            if timer:
                timer.cancel()
        self._looking = self._sweep = None
        while self._nodes:
            self._nodes.pop().kill()

    def _look(self) -> None:
        for node in list(self._nodes):
            if node.is_alive:
                node.look()
        nodes = self._nodes = [node for node in self._nodes if node.is_alive]
        are_busy = bool(nodes) and all(node.load > _BUSY_ENOUGH for node in nodes)
        are_blocked = bool(nodes) and all(node.is_blocked for node in nodes)
        self._wants_another = (are_busy and len(nodes) < (os.cpu_count() or 1)) or (
            are_blocked and len(nodes) < _MOST_FOR_WRITES
        )
        loop = asyncio.get_running_loop()
        is_over = all(node.is_at_rest for node in nodes)
        self._looking = None if is_over else loop.call_later(_LOOK_SECONDS, self._look)
        if len(nodes) > 1 and not self._sweep:
            self._sweep = loop.call_later(_IDLE_SECONDS, self._end_unused)

    def _end_unused(self) -> None:
        """Gives their memory back. The first stays, so that a trickle of items finds it warm."""
        self._sweep = None
        if not self._looking:
            while len(self._nodes) > 1:
                self._nodes.pop().kill()


def _new_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("turn")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
