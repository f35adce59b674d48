"""Waiting for a page to finish. The scripts named `watch_` see each frame and worker from inside; this joins them."""

import asyncio
import itertools
import json
from collections.abc import Iterator
from contextlib import suppress

from guida_cli.pages.chromium import sources
from guida_cli.pages.chromium.devtools import DevToolsSession, Event, ProtocolError
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.chromium.world import World, evaluate
from guida_cli.pages.errors import PageError

_PAUSE_SECONDS = 0.03

_waits = itertools.count(1)


async def wait_until_stable(
    tab: WindowKeeper, timeout: float, *, looks: bool = False, for_feed: bool = False
) -> bool:
    """With `looks`, it also waits for what matters only to the eye: late images and fonts.

    With `for_feed` it also waits for longer timers that a scroll may have started.
    """
    async with tab.showing(drawn=looks) as window:
        pass
    kinds = ("Script", "Stylesheet", "Image", "Font") if looks else ("Script",)
    try:
        async with asyncio.timeout(timeout / 1000):
            settled = None
            # Meanwhile the page may open a tab, or close itself.
            while True:
                async with tab.showing(drawn=False) as window:
                    if window is settled:
                        return True
                    await _Wait(window, kinds, for_feed).run()
                    if not (tab.held and tab.held.has_acted):
                        return True
                    settled = window
    except TimeoutError:
        return False


class _Wait:
    def __init__(self, window: Window, kinds: tuple[str, ...], for_feed: bool) -> None:
        self._for_feed = for_feed
        self._window = window
        self._kinds = kinds
        self._number = next(_waits)
        self._loading: dict[str, list[str]] = {}
        self._worlds: dict[tuple[DevToolsSession, str], World] = {}

    async def run(self) -> None:
        """One part's work may give another more, so it ends with a round in which no part had any."""
        window, before = self._window, None
        while True:
            navigations = window.frame.navigations + window.realms.navigations
            try:
                parts = await self._round()
            except ProtocolError:
                if window.opener and window.devtools.closed:
                    return
                raise
            if not parts or navigations != window.frame.navigations + window.realms.navigations:
                before = None
            elif len(parts) == 1 or parts == before:
                return
            else:
                before = parts

    async def _round(self) -> dict[str, int] | None:
        """How much each part has done so far, or None if one of them is not at rest."""
        window = self._window
        main = await read(window, "settle", self._question(window.frame.id))
        if main["state"] != "quiet":
            await self._pause(main)
            return None
        # A page cannot see an import() in flight, but DevTools can. It also holds this
        # answer back while the page is navigating, which is how a redirect is noticed.
        frames = await frames_in(window)
        answers = {window.frame.id: main}
        inner = {id: self._ask_frame(session, id) for id, (session, _) in frames.items() if id not in answers}
        inner |= {worker.id: self._ask_worker(worker) for worker in window.realms.workers}
        answers |= zip(inner, await asyncio.gather(*inner.values()), strict=True)
        if unsettled := next((answer for answer in answers.values() if answer["state"] != "quiet"), None):
            await self._pause(unsettled)
            return None
        # An iframe whose parent has gone has gone too, unannounced.
        window.realms.navigating &= frames.keys()
        made = sum(answer.get("workers", 0) for answer in answers.values())
        if window.realms.navigating or made > window.realms.workers_started:
            await self._pause({"state": "busy"})
            return None
        self._loading = {id: self._still_loading(tree, answers[id]) for id, (_, tree) in frames.items()}
        return None if any(self._loading.values()) else {id: answer["done"] for id, answer in answers.items()}

    async def _pause(self, answer: Event) -> None:
        if answer["state"] == "unwatched":
            self._window.devtools.send("Runtime.evaluate", {"expression": "0"})
        if self._window.suppressor.down:
            await self._window.suppressor.lift()
        elif answer["state"] != "again":
            await asyncio.sleep(_PAUSE_SECONDS)

    def _question(self, id: str) -> Event:
        window = self._window
        return {
            "number": self._number,
            "forFeed": self._for_feed,
            "loading": self._loading.get(id, []),
            "drawn": not window.suppressor.down,
            "refresh": window.frame.refresh if id == window.frame.id else None,
            "images": window.profile.identity.options.images,
        }

    async def _ask_frame(self, session: DevToolsSession, id: str) -> Event:
        """An iframe that has failed to load is at rest. One that has gone is not in the next round."""
        world = self._worlds.setdefault((session, id), World(session, id))
        try:
            outcome = await world.call("settle", self._question(id))
        except (PageError, ProtocolError):
            return {"state": "busy"}
        answer: Event = outcome["value"]
        return {"state": "busy"} if outcome["isStale"] else answer

    async def _ask_worker(self, worker: DevToolsSession) -> Event:
        if not self._window.realms.workers.get(worker):
            return {"state": "busy"}
        try:
            asked = await evaluate(worker, f"{sources.asker()}({json.dumps(self._question(worker.id))})")
        except (PageError, ProtocolError):
            return {"state": "busy"}
        answer: Event = asked.get("value") or {"state": "quiet", "done": 0}
        return answer

    def _still_loading(self, tree: Event, answer: Event) -> list[str]:
        if answer["loaded"] is None:
            return []
        loaded = set(answer["loaded"].split("\n"))
        return [
            resource["url"]
            for resource in tree["resources"]
            if resource["type"] in self._kinds
            and resource["url"].startswith("http")
            and resource["url"] not in loaded
            and not (resource.get("failed") or resource.get("canceled"))
        ]


async def frames_in(window: Window) -> dict[str, tuple[DevToolsSession, Event]]:
    """Each frame's session and resources, by its id."""
    trees = [(window.devtools, (await window.devtools.send("Page.getResourceTree"))["frameTree"])]
    for session in list(window.realms.frames.values()):
        with suppress(ProtocolError):
            trees.append((session, (await session.send("Page.getResourceTree"))["frameTree"]))
    return {tree["frame"]["id"]: (session, tree) for session, top in trees for tree in _flattened(top)}


def _flattened(tree: Event) -> Iterator[Event]:
    yield tree
    for child in tree.get("childFrames", ()):
        yield from _flattened(child)
