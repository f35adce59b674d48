"""Laying workers' windows out on the screen."""

import math
from typing import NamedTuple

from msgspec import convert

from guida_cli.config.browser import Layout
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.world import evaluate


class Area(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def tile(screen: Area, layout: Layout, index: int, count: int) -> Area:
    """Side by side, one above another, or in quarters. Windows past the last place start over."""
    columns, rows = {"horizontal": (count, 1), "vertical": (1, count), "quad": (2, 2)}[layout]
    row, column = divmod(index % (columns * rows), columns)
    width, height = math.floor(screen.width / columns), math.floor(screen.height / rows)
    return Area(screen.left + column * width, screen.top + row * height, width, height)


async def place(window: Window, layout: Layout, index: int, count: int) -> None:
    sides = await evaluate(
        window.devtools, "[screen.availLeft, screen.availTop, screen.availWidth, screen.availHeight]"
    )
    bounds = tile(convert(sides["value"], Area), layout, index, count)._asdict()
    found = await window.devtools.send("Browser.getWindowForTarget")
    await window.devtools.send("Browser.setWindowBounds", {"windowId": found["windowId"], "bounds": bounds})
