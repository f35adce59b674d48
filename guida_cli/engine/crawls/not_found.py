"""Learns a site's own "not found" page, which may come with status 200, by asking for a URL that cannot exist."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from guida_cli.engine.crawls.redirects import Redirects
from guida_cli.errors import GuidaError
from guida_cli.pages import survey
from guida_cli.pages.backend import TabBackend, Visit
from guida_cli.pages.plain.tab import LOAD_MILLISECONDS, PlainTab
from guida_cli.rules.crawls import looks
from guida_cli.rules.crawls.actions import ACTIONS
from guida_cli.rules.crawls.gate import Gate
from guida_cli.rules.crawls.links import origin_of
from guida_cli.rules.work.answers import AnswerKind, classify
from guida_cli.scripting.api.nav import send_within
from guida_cli.scripting.context import ExecutionContext

_NO_SUCH_PAGE = "guida-asks-for-no-such-page"
_MOST_KINDS = 20
_CHOOSES_A_VIEW = re.compile(r"(^|&)((paged?|offset|start)=\d+|(tab|sort|order|lang)=[^&]*)$")
"""For a made-up value of these, a site shows its first page or its default, which is a real page."""


class NotFoundPages:
    """The "not found" pages that one pass has learned. It asks for one only when a page gives cause."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._texts: dict[str, str | None] = {}
        self._asking = asyncio.Lock()

    async def is_shown(
        self, context: ExecutionContext, url: str, root: str, start: str, *, says_so: bool
    ) -> bool:
        """Whether the open page is one. If it `says_so`, its folder is asked too, which may have its own."""
        shown = _without_url(await context.tab().shown.read(survey.main_text), url)
        for made_up in _made_up_beside(url, root, in_its_folder=says_so):
            link = self._gate.judge(made_up, root)
            is_allowed = link and link.left_out not in ACTIONS
            if is_allowed and shown and shown == await self._learn(context, made_up, root):
                # During an outage every URL gives one page, so the start must differ from it.
                return await self._learn(context, start, "") not in (None, shown)
        return False

    async def _learn(self, context: ExecutionContext, url: str, root: str) -> str | None:
        """Returns the text at a URL, which is asked for once. With no root, it is a start URL."""
        async with self._asking:
            if url not in self._texts and (len(self._texts) < _MOST_KINDS or not root):
                self._texts[url] = await self._text_at(context, url, root)
        return self._texts.get(url)

    async def _text_at(self, context: ExecutionContext, url: str, root: str) -> str | None:
        tab = PlainTab(context.tab().identity)
        tab.client.gate = Redirects(self._gate, url, root)

        def move(tab: TabBackend) -> Awaitable[Visit]:
            return tab.navigate(url, timeout=LOAD_MILLISECONDS, allow_error_status=True)

        with suppress(GuidaError):
            visit = await tab.open(url, move, partial(send_within, context.requests))
            if classify(visit.status) in (AnswerKind.SERVED, AnswerKind.MISSING):
                return _without_url(await survey.main_text(tab), url)
        return None


def _made_up_beside(url: str, root: str, *, in_its_folder: bool) -> list[str]:
    path, _, query = url.partition("?")
    if _CHOOSES_A_VIEW.search(query):
        return []
    if "=" in query:
        return [f"{path}?{query.rpartition('=')[0]}={_NO_SUCH_PAGE}"]
    folder = path.removesuffix("/").rpartition("/")[0] + "/"
    is_another = in_its_folder and folder != root and folder.startswith(root)
    return [place + _NO_SUCH_PAGE for place in (root, *[folder] * is_another)]


def _without_url(text: str, url: str) -> str:
    """Such a page often repeats what was asked for."""
    place = url.removeprefix(origin_of(url))
    for part in (url, place, re.split("[/=]", place.rstrip("/"))[-1]):
        for spelling in filter(None, {part, unquote(part)}):
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "", text)
    return looks.without_noise(text)
