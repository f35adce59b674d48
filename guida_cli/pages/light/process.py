"""A Lightpanda process with its one tab. It is asked over a private socket, and never reaches the network itself."""

import asyncio
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

from guida_cli.guarded_process import GuardedProcess, schedule_as_batch_work
from guida_cli.pages.chromium.devtools import DevToolsConnection, DevToolsSession, ProtocolError
from guida_cli.pages.chromium.scratch import Scratch
from guida_cli.pages.chromium.socket_link import SocketLink
from guida_cli.pages.errors import BrowserLost, BrowserUnavailable

_START_SECONDS = 20
_OPTIONS = (
    "--block-cidrs",
    "0.0.0.0/0",
    "--block-cidrs",
    "::/0",
    "--cdp-max-message-size",
    str(256 << 20),
    "--v8-max-heap-mb",
    "1024",
    "--watchdog-ms",
    "0",
    "--log-level",
    "fatal",
    "--disable-metrics",
)
_ADVICE = 'Name a Lightpanda that runs here in GUIDA_LIGHTPANDA, or set "render" to "auto" or "browser"'


def find_program() -> str:
    """Raises BrowserUnavailable."""
    if named := os.environ.get("GUIDA_LIGHTPANDA"):
        if not (found := shutil.which(named)):
            raise BrowserUnavailable(f"GUIDA_LIGHTPANDA names {named}, which is no program")
        return found
    package = find_spec("lightpanda")
    bundled = Path(package.origin).with_name("lightpanda") if package and package.origin else "lightpanda"
    if not (found := shutil.which(bundled)):
        raise BrowserUnavailable(
            """"render": "light" needs Lightpanda. Install guida's extra, as in `pip install '.[lightpanda]'`"""
        )
    return found


class Lightpanda:
    """A process to each tab, so that one whose page spins or crashes can be killed alone."""

    def __init__(self, locale: str | None) -> None:
        program = find_program()
        self._folder = Scratch()
        self._socket = str(self._folder.path / "devtools")
        self._listening: asyncio.Task[None] | None = None
        self._is_killed = False
        options = [*_OPTIONS, *(["--locale", locale] if locale else [])]
        own = {"LIGHTPANDA_DISABLE_TELEMETRY": "true", "XDG_DATA_HOME": str(self._folder.path)}
        try:
            with (self._folder.path / "log").open("wb") as log:
                self._child = GuardedProcess(
                    [program, "serve", "--unix-socket", self._socket, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=os.environ | own,
                )
        except OSError as error:
            self._folder.remove()
            raise BrowserUnavailable(f"Lightpanda cannot start: {error}. {_ADVICE}") from None
        schedule_as_batch_work(self._child.process.pid)

    async def connect(self) -> DevToolsConnection:
        """Raises BrowserUnavailable. The connection's sessions close when the process ends."""
        from websockets import WebSocketException
        from websockets.asyncio.client import unix_connect

        give_up_at = asyncio.get_running_loop().time() + _START_SECONDS
        while True:
            try:
                socket = await unix_connect(
                    self._socket, "ws://localhost/", max_size=None, compression=None, ping_interval=None
                )
                break
            except (OSError, WebSocketException):
                if self._child.process.poll() is not None or asyncio.get_running_loop().time() > give_up_at:
                    said = (self._folder.path / "log").read_text(errors="replace").strip().partition("\n")[0]
                    why = said[-300:] or "it does not answer"
                    raise BrowserUnavailable(f"Lightpanda cannot start: {why}. {_ADVICE}") from None
                await asyncio.sleep(0.005)
        link = SocketLink(socket)
        connection = DevToolsConnection(link.write)

        def close_sessions(_: object) -> None:
            for session in list(connection.sessions.values()):
                session.close()

        self._listening = asyncio.create_task(link.run(connection.receive))
        self._listening.add_done_callback(close_sessions)
        return connection

    async def kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            self._child.kill()
            self._folder.remove()
        if self._listening:
            await asyncio.wait([self._listening])


async def open_tab(connection: DevToolsConnection) -> tuple[DevToolsSession, str]:
    """Returns the tab's session and its frame's id. Raises BrowserUnavailable."""
    send = connection.browser.send
    try:
        context = await send("Target.createBrowserContext")
        target = await send("Target.createTarget", {"url": "about:blank", **context})
        attached = await send("Target.attachToTarget", {**target, "flatten": True})
    except ProtocolError as error:
        if connection.browser.closed:
            raise BrowserLost("Lightpanda died") from None
        raise BrowserUnavailable(f"Lightpanda cannot open a tab: {error}. {_ADVICE}") from None
    return DevToolsSession(connection, attached["sessionId"]), target["targetId"]
