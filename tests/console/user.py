"""Someone at a screen, who reads it, presses keys and clicks, and a terminal for the real command."""

import asyncio
import fcntl
import os
import signal
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

from tests.harness import GUIDA, PATIENCE, until


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        """The screen as one line, so that a test depends on neither column widths nor wrapping."""
        return " ".join(" ".join(self.lines).split())

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting at this screen:\n" + "\n".join(self.lines)
            await asyncio.sleep(0.02)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.text for text in texts))

    async def press(self, key, *then_sees):
        await self.pilot.press(key)
        await self.sees(*then_sees)

    async def type(self, text, *then_sees):
        await self.until(lambda: self.app.is_asking and self.app.focused)
        self.app.focused.value = text
        await self.press("enter", *then_sees)

    async def fill(self, **answers):
        """A form's fields, by their names."""
        for name, value in answers.items():

            def field(name=name):
                return next((one for one in self.app.screen.query("Input, Select") if one.name == name), None)

            await self.until(lambda field=field: field() and field().is_mounted)
            field().value = value
            await self.pilot.pause()

    async def click(self, label, *then_sees):
        """On the last place where the screen shows that text."""
        await self.until(lambda: any(label in line for line in self.lines))
        await self.pilot.pause()
        y, line = [(y, line) for y, line in enumerate(self.lines) if label in line][-1]
        await self.pilot.click(offset=(line.index(label), y))
        await self.sees(*then_sees)


class Terminal:
    """A guida command on a terminal."""

    def __init__(self, project, *arguments, rows=24, columns=80):
        self._ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        # pytest's workers inherit a size from readline, which would stand in for the terminal's.
        env = project.env | {"TERM": "xterm-256color", "LINES": "", "COLUMNS": ""}
        self.process = subprocess.Popen(
            [*GUIDA, *arguments], cwd=project.root, env=env, start_new_session=True, **streams
        )
        os.close(theirs)
        self.written = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def sees(self, text):
        until(lambda: text.encode() in self.written, f'"{text}" on the terminal')

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def ends(self):
        code = self.process.wait(PATIENCE)
        self._reader.join(PATIENCE)
        assert b"Traceback" not in self.written, self.written.decode()
        return code

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._reader.join(PATIENCE)
        os.close(self._ours)

    def _read(self):
        with suppress(OSError):
            while chunk := os.read(self._ours, 65536):
                self.written += chunk
