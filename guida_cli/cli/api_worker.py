"""The child process that runs scripts for the Python API. `operations/worker_process.py` is the other end."""

import logging
import os
import signal
import socket
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Raw, json

from guida_cli.cli.exiting import limit_exit_wait
from guida_cli.cli.process import Process
from guida_cli.engine.engine import Engine
from guida_cli.errors import GuidaError, UsageError
from guida_cli.operations.crawls import passes
from guida_cli.operations.work.summary import Summary
from guida_cli.operations.worker_process import (
    SIZE_DIGITS,
    Crawl,
    LogMessage,
    Message,
    Raised,
    Request,
    Returned,
    RunTask,
)
from guida_cli.operations.workspace import Workspace
from guida_cli.rules.text import storable
from guida_cli.store.schedules.schedule_runs import ScheduleRun


class Parent:
    """The program that made the request. It is also the engine's `Reporter`."""

    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._socket.setblocking(True)
        self._sending = threading.RLock()
        size = int(self._socket.recv(SIZE_DIGITS, socket.MSG_WAITALL))
        self.request: Request = json.decode(self._socket.recv(size, socket.MSG_WAITALL), type=Request)
        threading.Thread(target=self._stop_when_told, daemon=True).start()

    def log(self, source: str, text: str) -> None:
        self.send(LogMessage(logging.INFO, storable(f"{source}: {text}" if source else text)))

    def warn(self, text: str) -> None:
        self.send(LogMessage(logging.WARNING, storable(text)))

    def send(self, message: Message) -> None:
        with self._sending, suppress(OSError):
            self._socket.sendall(json.encode(message) + b"\n")

    def _stop_when_told(self) -> None:
        """Each byte asks it to stop, and so does the end of the link."""
        with suppress(OSError):
            while self._socket.recv(1):
                os.kill(os.getpid(), signal.SIGTERM)
        os.kill(os.getpid(), signal.SIGTERM)


async def _work(request: Request, engine: Engine) -> Summary | ScheduleRun:
    if isinstance(request, RunTask):
        return await _run_task(request, engine)
    workspace = engine.runtime.workspace
    if isinstance(request, Crawl):
        await engine.pools.go_on_or_begin(
            passes.declared_crawl(workspace, request.name), passes.CrawlStart(accept=request.accept)
        )
    await engine.pools.start(
        workspace.pools([request.name] if isinstance(request, Crawl) else request.queues), drain=True
    )
    return await engine.finish()


async def _run_task(request: RunTask, engine: Engine) -> ScheduleRun:
    from guida_cli.engine.schedules.task_runner import TaskRunner
    from guida_cli.operations.schedules import schedules

    job = schedules.job_named(engine.runtime.workspace, request.name)
    runner = TaskRunner(engine.runtime, engine.executor, engine.pools, engine.dispatches)
    report = await runner.execute_in_turn(job, await runner.request(job))
    await engine.finish()
    return report.run


def main(link: int) -> None:
    parent = Parent(link)
    process = Process(Workspace(Path(os.environ["GUIDA_WORKSPACE"])), parent)
    try:
        value = process.run(partial(_work, parent.request))
        if process.pool_error:
            raise process.pool_error
        parent.send(Returned(Raw(json.encode(value))))
    except GuidaError as error:
        parent.send(Raised(storable(str(error)), isinstance(error, UsageError)))
    finally:
        limit_exit_wait()
