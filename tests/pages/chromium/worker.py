"""As much of a worker as the browser layer needs: a tab, and the context that `g.nav` and `g.dom` see."""

import asyncio
import subprocess

from guida_cli.scripting.api.dom import Dom
from guida_cli.scripting.api.http import Http
from guida_cli.scripting.api.nav import Nav


class NoLimits:
    async def send(self, url, attempt, **_):
        result = (await attempt()).result
        if isinstance(result, Exception):
            raise result
        return result


class Worker:
    requests = NoLimits()
    opened = None

    def __init__(self, tab, folder=None):
        self.own_tab = tab
        self.folder = folder
        self.unstable = []
        self.nav = Nav(self)
        self.dom = Dom(self)
        self.http = Http(self)

    def tab(self, browser_tab_id=None):
        return self.own_tab

    def path(self, relative):
        return self.folder / relative

    async def begin_effect(self, call, *, in_a_frame=False):
        pass

    async def title(self, url=None):
        if url:
            await self.nav.navigate_to_url(url)
        assert (await self.dom.wait_for_dom_stable()).stable
        return await self.dom.extract_content("h1")

    async def next_item(self, *, discard=False):
        await self.own_tab.finish(discard=discard)

    async def item(self, url):
        try:
            return await self.title(url)
        finally:
            await self.next_item()


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def living():
    """The parent of each process that has not ended."""
    table = subprocess.run(["ps", "-axo", "pid=,ppid=,stat="], capture_output=True, text=True, check=True)
    rows = [line.split() for line in table.stdout.splitlines()]
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(pid):
    parents, found = living(), {pid}
    while children := {child for child, parent in parents.items() if parent in found} - found:
        found |= children
    return found - {pid}
