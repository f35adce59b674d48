"""Saving the page as a picture or as a PDF."""

from base64 import b64decode
from pathlib import Path
from typing import Literal

from guida_cli.pages.chromium.actions import located
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.settle import wait_until_stable
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.queries import Target

Paper = Literal["A4", "A3", "Letter", "Legal"]

_LOOKS_MILLISECONDS = 3000
_INCHES = {"A4": (8.27, 11.69), "A3": (11.69, 16.54), "Letter": (8.5, 11), "Legal": (8.5, 14)}


async def screenshot(
    tab: WindowKeeper, path: Path, target: Target | None, full_page: bool, timeout: float
) -> None:
    await _draw(tab, timeout)
    async with tab.showing() as window:
        if target:
            async with located(tab, window, target, "was not visible", timeout) as element:
                await element.screenshot(path=path, timeout=timeout)
        else:
            await (await tab.playwright_page(window)).screenshot(
                path=path, full_page=full_page, timeout=timeout
            )


async def pdf(tab: WindowKeeper, path: Path, paper: Paper, landscape: bool, timeout: float) -> None:
    await _draw(tab, timeout)
    width, height = _INCHES[paper]
    settings = {"paperWidth": width, "paperHeight": height, "landscape": landscape, "printBackground": True}
    async with tab.showing() as window:
        await read(window, "count")
        printed = await window.devtools.send("Page.printToPDF", settings | {"preferCSSPageSize": True})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b64decode(printed["data"]))


async def _draw(tab: WindowKeeper, timeout: float) -> None:
    """Lazy images, backgrounds and fonts start to load only when the page is drawn."""
    if tab.held and not tab.held.has_acted:
        async with tab.showing() as window:
            await read(window, "nextFrame")
        await wait_until_stable(tab, min(timeout, _LOOKS_MILLISECONDS), looks=True)
