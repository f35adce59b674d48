"""Keeps some `guida up` processes running, as a service manager would, and sends them signals at random."""

import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.harness import is_alive, until

PROCESSES = 2
SIGNALS = (signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM)
_PATIENCE = 150


class Fleet:
    """The seed fixes the signals and their targets, but not timing."""

    def __init__(self, project, seed, *, kinds, lease, progress):
        """`progress` gives a value that changes as the work gets on. A freeze may outlast the `lease`."""
        self.sent = Counter()
        self.commands = []
        """An operator's commands, which get signals too."""
        self._project, self._random = project, random.Random(seed)
        self._kinds, self._longest_stop, self._progress = kinds, 1.7 * lease, progress
        self._guidas, self._seen, self._frozen = [], set(), {}
        project.env["GUIDA_LEASE"] = str(lease)

    def keep_going_until(self, condition):
        """Gives up only when nothing has moved for a while."""
        progress, moved_at = None, time.monotonic()
        while not condition():
            self._thaw(time.monotonic())
            for guida in self._guidas:
                assert guida.poll() in (None, 130, -signal.SIGKILL, -signal.SIGTERM), guida.output()
            for command in self.commands:
                assert command.poll() is None or "Traceback" not in command.output(), command.output()
            self.commands = [command for command in self.commands if command.returncode is None]
            self._guidas = [guida for guida in self._guidas if guida.returncode is None]
            self._guidas += [self._project.start("up") for _ in range(PROCESSES - len(self._guidas))]
            if progress != (progress := self._progress()):
                moved_at = time.monotonic()
            assert time.monotonic() < moved_at + _PATIENCE, f"stuck at {progress}"
            time.sleep(0.05)

    def send_signal(self):
        kind, number = self._random.choice(self._kinds), self._random.choice(SIGNALS)
        pick, pause = self._random.random(), self._random.uniform(0, self._longest_stop)
        patience = time.monotonic() + 2

        def fire():
            family = [one for guida in self._guidas + self.commands for one in self.note_family(guida)]
            wanted = kind if time.monotonic() < patience else "guida"
            if not (targets := [process for process in family if _kind_of(process) == wanted]):
                return False
            target = targets[int(pick * len(targets))]
            with suppress(psutil.NoSuchProcess):
                target.send_signal(number)
                self.sent[wanted, number.name] += 1
                if number == signal.SIGSTOP:
                    self._frozen[target] = time.monotonic() + pause
                return True
            return False

        self.keep_going_until(fire)

    def note_family(self, guida):
        with suppress(psutil.NoSuchProcess):
            head = psutil.Process(guida.pid)
            family = [head, *head.children(recursive=True)]
            self._seen.update(family)
            return family
        return []

    def close(self):
        """Stops guida, and checks that it leaves no process behind."""
        self._thaw(float("inf"))
        for guida in self._guidas + self.commands:
            guida.terminate()
        for guida in self._guidas + self.commands:
            guida.wait()
        until(lambda: not any(map(is_alive, self._seen)), "every process to end")

    def _thaw(self, now):
        for process in [process for process, until_then in self._frozen.items() if until_then <= now]:
            del self._frozen[process]
            with suppress(psutil.NoSuchProcess):
                process.resume()


def _kind_of(process):
    with suppress(psutil.Error):
        words = " ".join(process.cmdline())
        program = Path(words.partition(" ")[0]).name.lower()
        return (
            "guida"
            if "-m guida_cli" in words
            else "Node"
            if program == "node"
            else "Chromium" * ("chrom" in program)
        )
    return None
