"""Finding a Chromium on this machine, without starting anything."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from guida_cli.pages.errors import BrowserUnavailable

_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_BROWSERS = (
    "chromium",
    "google-chrome-stable",
    "google-chrome",
    "microsoft-edge-stable",
    "microsoft-edge",
    # Last, because on Ubuntu it may be a stub that only says to install a snap.
    "chromium-browser",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
)
_DOWNLOADED_SHELLS = ("chromium_headless_shell-*/*/*headless[-_]shell",)
_DOWNLOADED_BROWSERS = ("chromium-*/*/chrome", "chromium-*/*/*.app/Contents/MacOS/*")


def find_browser(*, headed: bool = False) -> Path:
    """GUIDA_BROWSER, else Playwright's or an installed browser. The headless shell is the quickest."""
    if chosen := os.environ.get("GUIDA_BROWSER"):
        if found := shutil.which(Path(chosen).expanduser()):
            return Path(found).absolute()
        raise BrowserUnavailable(
            f"GUIDA_BROWSER is {chosen}, which is not a program that can be run. "
            "Point it at Chromium, Chrome or Edge, or unset it."
        )
    shells = [] if headed else [*_downloaded(_DOWNLOADED_SHELLS), *_installed(_SHELLS)]
    if candidates := shells or [*_downloaded(_DOWNLOADED_BROWSERS), *_installed(_BROWSERS)]:
        return candidates[0]
    raise BrowserUnavailable(
        f"no Chromium, Chrome or Edge{' that can show a window' if headed else ''} was found. "
        "Run `guida browser install`, or set GUIDA_BROWSER to a browser's path."
    )


def has_browser() -> bool:
    with suppress(BrowserUnavailable):
        return bool(find_browser())
    return False


def has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _installed(names: tuple[str, ...]) -> Iterator[Path]:
    return (Path(found) for name in names if (found := shutil.which(name)))


def _downloaded(patterns: tuple[str, ...]) -> list[Path]:
    """Playwright's downloads, newest first."""
    found = [path for pattern in patterns for path in _downloads().glob(pattern) if os.access(path, os.X_OK)]
    return sorted(found, key=lambda path: path.stat().st_ctime, reverse=True)


def _downloads() -> Path:
    if folder := os.environ.get("PLAYWRIGHT_BROWSERS_PATH"):
        return Path(folder).absolute()
    if sys.platform == "darwin":
        return Path("~/Library/Caches/ms-playwright").expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "ms-playwright"
