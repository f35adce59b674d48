"""Child processes that cannot outlive guida, and that a Ctrl-C meant for guida does not reach."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

# Its input ends when guida does, however that comes about. It then kills its process group.
_GUARD = ("/bin/sh", "-c", "trap '' TERM HUP INT; read _; kill -9 0")


def schedule_as_batch_work(pid: int) -> None:
    """When it is woken, the process then lets the running one finish first. Its share of the processor is the same."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(pid, os.SCHED_BATCH, os.sched_param(0))


class GuardedProcess:
    """A child process in its own process group, which a guard process kills if guida dies."""

    def __init__(self, argv: Sequence[str], **options: Any) -> None:
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self.process: subprocess.Popen[bytes] = subprocess.Popen(
                argv, process_group=self._guard.pid, **options
            )
        except BaseException:
            self._guard.communicate()
            raise

    def kill(self) -> int:
        """Returns the process's exit status, which is its own if it had ended already."""
        if self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
        self.process.kill()
        return self.process.wait()
