"""Calling into a window's page or one of its iframes, and never on an error page."""

import asyncio
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from guida_cli.formats.jsontext import dumps, loads
from guida_cli.network.urls import bad_status, unreachable
from guida_cli.pages import messages
from guida_cli.pages.chromium.devtools import ProtocolError
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.world import DocumentGone, World, evaluate
from guida_cli.pages.errors import PageError
from guida_cli.pages.selectors import Selector

FRAME_SECONDS = 30

# The source is spliced in, since a page's content security policy may forbid eval.
_OWN_SOURCE = """(async (JSON) => {
  const argument = JSON.parse(%s);
  const source = (%s\n);
  const result = await (typeof source === "function" ? source(argument) : source);
  return JSON.stringify(%s) ?? "null";
})(this.__guidaJSON ?? JSON)"""


async def read(window: Window, name: str, *arguments: object, frames: Sequence[Selector] = ()) -> Any:
    """Calls a function of guida's library, and again if the page navigates under it."""
    give_up_at = time.monotonic() + FRAME_SECONDS
    while True:
        with suppress(DocumentGone):
            if not frames:
                return await call(window, window.frame.world, name, *arguments)
            if world := await _frame_world(window, frames):
                return await call(window, world, name, *arguments)
        if time.monotonic() > give_up_at:
            what = f"the iframe {frames[-1].source!r}" if frames else "the page"
            raise PageError(f"{what} did not load within {FRAME_SECONDS} s")
        await asyncio.sleep(0.02 if frames else 0.001)


async def call(window: Window, world: World, name: str, *arguments: object) -> Any:
    try:
        outcome = await world.call(name, *arguments)
    except PageError as error:
        invalid = str(error).partition("guida cannot match: ")[2]
        raise (messages.bad_selector(loads(invalid)) if invalid else error) from None
    except ProtocolError:
        if world.session.closed and window.usable:
            raise DocumentGone from None  # The iframe has moved to another process.
        raise
    if outcome["isStale"]:
        raise DocumentGone
    url, status, is_main = outcome["url"], outcome["status"], world is window.frame.world
    if status >= 400 and not window.errors_allowed:
        raise bad_status(url, status)
    if outcome["failed"] and status >= 400 and is_main:
        # The error came with no body, and what shows is the browser's own page.
        await window.frame.go("Page.navigate", {"url": "about:blank"})
        raise DocumentGone
    if outcome["failed"]:
        raise (is_main and window.frame.refusal) or unreachable(url, "the page failed to load")
    if is_main and window.frame.cut_short:
        raise unreachable(window.frame.url, window.frame.cut_short)
    return outcome.get("value")


async def run_source(window: Window, source: str, argument: object, *, only_if_true: bool = False) -> Any:
    """Runs a script's own JavaScript in the page's world. `only_if_true` gives null for a falsy result."""
    await read(window, "count")
    result = "result || null" if only_if_true else "result"
    expression = _OWN_SOURCE % (json.dumps(dumps(argument)), source.strip().rstrip(";"), result)
    return loads((await evaluate(window.devtools, expression))["value"])


async def _frame_world(window: Window, frames: Sequence[Selector]) -> World | None:
    """None while one of the iframes has yet to show its page."""
    world = window.frame.world
    for selector in frames:
        await call(window, world, "query", selector, [], True)
        found = await world.handle("frameElement", selector)
        if "objectId" not in found:
            raise messages.no_frame(selector.source)
        try:
            node = (await world.session.send("DOM.describeNode", {"objectId": found["objectId"]}))["node"]
            world = World(window.realms.frames.get(node["frameId"], world.session), node["frameId"])
            state = await world.call("count")
        except (ProtocolError, KeyError):
            if not window.usable:
                raise
            return None
        attributes = dict(zip(node["attributes"][::2], node["attributes"][1::2], strict=True))
        has_source = "srcdoc" in attributes or not attributes.get("src", "about:").startswith(
            ("about:", "javascript:")
        )
        is_blank = state["url"] in ("about:blank", "") and has_source and attributes.get("src") != ""
        if (state["loading"] and has_source) or is_blank or node["frameId"] in window.realms.navigating:
            return None
    return world
