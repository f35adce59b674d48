"""Ending the process on time."""

import os
import sys
import threading

_LAST_THREADS_SECONDS = 3


def limit_exit_wait() -> None:
    """Limits how long Python waits at exit for threads that a script left behind."""
    if threading.active_count() == 1:
        return
    ending = sys.exception()
    code = ending.code if isinstance(ending, SystemExit) and isinstance(ending.code, int) else 1
    timer = threading.Timer(_LAST_THREADS_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()
