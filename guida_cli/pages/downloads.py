"""Saving a URL to a file, which both kinds of tab do with the HTTP client."""

import re
from collections.abc import Callable
from pathlib import Path

from guida_cli.network.client import Client
from guida_cli.network.messages import Answer, Request
from guida_cli.network.urls import bad_status, check_url, unreachable


def names_a_url(source: str) -> bool:
    """No selector starts with a slash, so that is a path on the page's site."""
    return bool(re.match(r"\s*([a-z]+:/)?/", source, re.IGNORECASE))


async def save_url(
    client: Client,
    url: str,
    path: Path,
    timeout: float,
    check: Callable[[Answer], None] = lambda _: None,
    headers: dict[str, str] | None = None,
) -> Answer:
    """The timeout is for silence, so that a large file may take as long as it needs."""

    def check_head(head: Answer) -> None:
        if head.status >= 300:
            raise bad_status(head.url, head.status, head.retry_after)
        check(head)

    try:
        request = Request("GET", check_url(url), headers or {})
        return await client.save(request, path, timeout / 1000, check=check_head, is_script_request=True)
    except TimeoutError:
        raise unreachable(url, f"nothing came for {timeout:g} ms") from None
