"""Getting a browser: Playwright's download, or else the system's package."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from guida_cli.pages.chromium.browser import Chromium
from guida_cli.pages.chromium.locate import find_browser
from guida_cli.pages.errors import BrowserUnavailable

Report = Callable[[str], None]

_PLAYWRIGHT = [sys.executable, "-m", "playwright"]
# Each manager's commands, in order, until there is a browser. Ubuntu has only the last of apt's.
_PACKAGES = {
    "apt-get": [
        "update",
        "install -y --no-install-recommends "
        "chromium chromium-headless-shell chromium-sandbox fonts-liberation",
        "install -y chromium",
        "install -y chromium-browser",
    ],
    "dnf": ["install -y chromium"],
    "pacman": ["-S --noconfirm --needed chromium"],
    "zypper": ["--non-interactive install chromium"],
}


def install_browser(report: Report) -> Path:
    """Does nothing if a browser is found and starts. Raises BrowserUnavailable if every way fails."""
    problem = _problem()
    if problem and os.environ.get("GUIDA_BROWSER"):
        # It would be chosen over anything that was installed.
        raise problem
    commands = _commands(report)
    while problem:
        if not (command := next(commands, None)):
            raise BrowserUnavailable(
                "no working browser could be installed. Install Chromium, Chrome or Edge yourself. "
                f"As things stand, {str(problem).partition('. Run `guida')[0]}."
            )
        if _run(command, report):
            problem = _problem()
    return find_browser()


def _commands(report: Report) -> Iterator[list[str]]:
    """What to try next, for as long as no browser starts."""
    report("Downloading Chromium with Playwright")
    yield [*_PLAYWRIGHT, "install", "--no-remove", "chromium"]
    if sys.platform == "darwin":
        if shutil.which("brew"):
            report("Installing Chrome with Homebrew")
            yield ["brew", "install", "--cask", "google-chrome"]
        return
    manager = next(filter(shutil.which, _PACKAGES), None)
    if not manager:
        return
    if (root := _as_root()) is None:
        report(f"Cannot use {manager}: it needs root, and sudo is missing or cannot ask for a password")
        return
    if manager == "apt-get" and _is_found():
        report("Installing the libraries that Chromium needs")
        yield [*root, *_PLAYWRIGHT, "install-deps", "chromium"]
    report(f"Installing Chromium with {manager}")
    for arguments in _PACKAGES[manager]:
        yield [*root, manager, *arguments.split()]


def _as_root() -> list[str] | None:
    unattended = ["env", "DEBIAN_FRONTEND=noninteractive"]
    if os.geteuid() == 0:
        return unattended
    ask = ["sudo", "true"] if sys.stdin.isatty() else ["sudo", "-n", "true"]
    if shutil.which("sudo") and subprocess.run(ask, stderr=subprocess.DEVNULL).returncode == 0:
        return ["sudo", *unattended]
    return None


def _run(command: list[str], report: Report) -> bool:
    # Playwright tries five times, and would wait half a minute for each on a network that drops packets.
    environment = {"PLAYWRIGHT_DOWNLOAD_CONNECTION_TIMEOUT": "8000", **os.environ}
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        lines = (done.stdout + done.stderr).splitlines() or [f"exit code {done.returncode}"]
        complaint = next((line for line in lines if line.startswith(("Error:", "E:"))), lines[-1])
        report(f"That failed: {complaint.strip()}")
    return done.returncode == 0


def _is_found() -> bool:
    try:
        find_browser()
    except BrowserUnavailable:
        return False
    return True


def _problem() -> BrowserUnavailable | None:
    async def start() -> None:
        chromium = Chromium()
        try:
            await chromium.version()
        finally:
            await chromium.close()

    try:
        asyncio.run(start())
    except BrowserUnavailable as error:
        return error
    return None
