"""Notes what a script sends with Playwright's `page.request`, which passes neither the page nor guida's client."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, Any

from guida_cli.network.messages import SAFE_METHODS, Request
from guida_cli.network.reply import Reply
from guida_cli.pages.errors import PageError
from guida_cli.pages.watch import PageWatch

if TYPE_CHECKING:
    from playwright.async_api import APIResponse, Page

_Send = Callable[..., Awaitable["APIResponse"]]

_watch: ContextVar[PageWatch] = ContextVar("watch")
"""The tabs of a pool share one `request`, so only the calling task tells whose request it is."""


def watch_requests(page: "Page", watch: PageWatch) -> None:
    """Covers the calling task, and those that it starts afterwards."""
    _watch.set(watch)
    client = page.request
    if "fetch" not in vars(client):
        for name in ("fetch", "post", "put", "patch", "delete"):
            setattr(client, name, _noted(getattr(client, name), name.upper()))


def _noted(send: _Send, name: str) -> _Send:
    @wraps(send)
    async def call(*values: Any, **options: Any) -> "APIResponse":
        target = values[0] if values else options.get("url") or options.get("url_or_request")
        method = (
            name if name != "FETCH" else (options.get("method") or getattr(target, "method", "GET")).upper()
        )
        if method in SAFE_METHODS or not (watch := _watch.get(None)):
            return await send(*values, **options)
        url = str(getattr(target, "url", target))
        headers = {key: str(value) for key, value in (options.get("headers") or {}).items()}
        body = repr([options.get(part) for part in ("params", "data", "form")]).encode()
        if not isinstance(ticket := await watch.begin(Request(method, url, headers, body)), int):
            raise watch.error or PageError("the request was not sent, since its script has ended")
        reply = None
        try:
            answer = await send(*values, **options)
            is_redirected = answer.url.partition("?")[0] != url.partition("?")[0]
            reply = Reply(None, answer.status, answer.headers.get("retry-after"), is_redirected)
            return answer
        finally:
            watch.effects.finish(ticket, reply)

    return call
