"""Runs `python -m guida_cli` in forks of a process that has imported its libraries, but nothing of guida's.

Importing those anew for each short command would be a third of the tests' time.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

LIBRARIES = """asyncio concurrent.futures email.utils importlib.metadata sqlite3 tempfile tomllib zoneinfo
ada_url curl_cffi greenlet msgspec psycopg turbohtml typer uvloop"""
_READ_AT_THE_START = ("PYTHON", "LANG", "LC_", "LD_", "TMP", "SSL_", "CURL_", "PATH")


class ForkServer:
    def __init__(self):
        self._lock = threading.Lock()
        self._ours, theirs = socket.socketpair()
        self._start_up = _start_up(os.environ)
        with theirs:
            command = [sys.executable, "-P", __file__, str(theirs.fileno())]
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self._answers = self._ours.makefile()
        atexit.register(self._close)

    def run(self, arguments, input, cwd, env, timeout):
        """As subprocess.run would, or None if this needs a process of its own."""
        if _start_up(env) != self._start_up or not self._lock.acquire(blocking=False):
            return None
        try:
            return self._run(arguments, input, cwd, env, timeout)
        finally:
            self._lock.release()

    def _run(self, arguments, input, cwd, env, timeout):
        (stdin, feed), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        socket.send_fds(self._ours, [b"!"], [stdin, stdout, stderr])
        self._ours.sendall(json.dumps([arguments, str(cwd), env]).encode() + b"\n")
        for theirs in (stdin, stdout, stderr):
            os.close(theirs)
        pid = int(self._answers.readline())
        with ThreadPoolExecutor(4) as threads:
            threads.submit(_write, feed, input)
            waits = [
                threads.submit(self._answers.readline),
                threads.submit(_read, out),
                threads.submit(_read, err),
            ]
            try:
                code, printed, logged = (one.result(timeout) for one in waits)
            finally:
                if not waits[0].done():
                    os.kill(pid, signal.SIGKILL)
        return subprocess.CompletedProcess(arguments, int(code), printed, logged)

    def _close(self):
        self._answers.close()
        self._ours.close()
        self._process.wait()


def _start_up(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_THE_START)}


def _write(descriptor, text):
    with open(descriptor, "w") as pipe:  # noqa: PTH123
        pipe.write(text)


def _read(descriptor):
    with open(descriptor) as pipe:  # noqa: PTH123
        return pipe.read()


def _serve(requests):
    """Returns in each fork, with what it is to run."""
    while streams := socket.recv_fds(requests, 1, 3)[1]:
        with requests.makefile() as lines:
            request = json.loads(lines.readline())
        if not (pid := os.fork()):
            requests.close()
            return streams, *request
        for stream in streams:
            os.close(stream)
        requests.sendall(b"%d\n" % pid)
        requests.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


def _main():
    for name in LIBRARIES.split():
        importlib.import_module(name)
    # typer loads more when it first parses an option.
    warm_up = sys.modules["typer"].Typer()
    warm_up.command()(lambda number=1: None)
    warm_up(["--number", "2"], standalone_mode=False)
    gc.freeze()

    streams, arguments, cwd, env = _serve(socket.socket(fileno=int(sys.argv[1])))
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        text = open(number, "w" if number else "r", 1 if number == 2 else -1, closefd=False)  # noqa: SIM115
        setattr(sys, name, text)
        setattr(sys, f"__{name}__", text)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv[1:], sys.path[:0] = arguments, [cwd]
    runpy.run_module("guida_cli", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
