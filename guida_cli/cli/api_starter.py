"""Loads guida once, and forks a worker for each call of the Python API. See `operations/worker_starter.py`."""

import gc
import os
import socket
import sys
from contextlib import suppress
from importlib import import_module

from guida_cli.cli import api_worker

# Elsewhere, the system's libraries do not survive a fork. There the starter becomes the worker, and serves only once.
_CAN_FORK = sys.platform == "linux"
_OFTEN_NEEDED = (
    "store.sqlite.sqlite",
    "scripting.javascript.runner",
    "network.transport",
    "pages.plain.group",
)
"""Modules that each worker would otherwise import on first use."""


def _next_link(caller: socket.socket) -> int | None:
    """Returns in each worker, with its link to the caller. In the starter it returns None, once the caller has gone."""
    with suppress(ConnectionError):
        while links := socket.recv_fds(caller, 1, 1)[1]:
            if not (_CAN_FORK and (worker := os.fork())):
                return links[0]
            os.close(links[0])
            caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
            # Only now, so that the first call does not wait for what it may not need.
            for name in _OFTEN_NEEDED:
                import_module(f"guida_cli.{name}")
            gc.freeze()
    return None


def main(descriptor: str) -> None:
    gc.freeze()  # Or each worker's collections would copy all that it shares with this process.
    with socket.socket(fileno=int(descriptor)) as caller:
        link = _next_link(caller)
    if link is not None:
        api_worker.main(link)


if __name__ == "__main__":
    main(*sys.argv[1:])
