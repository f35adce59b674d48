"""A Chromium that runs elsewhere, and is not guida's to end."""

import re
from base64 import b64encode
from typing import TYPE_CHECKING
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from guida_cli.pages.errors import BrowserUnavailable, reason

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession, Playwright

CONNECT_SECONDS = 20
_SECRET_NAME = re.compile("token|key|secret|pass|auth", re.IGNORECASE)
_LIKE_A_TOKEN = 16


class Endpoint:
    def __init__(self, url: str) -> None:
        self._parts = urlsplit(url)
        self._credentials, _, self._host = self._parts.netloc.rpartition("@")

    def __str__(self) -> str:
        return f"{self._parts.scheme}://{self._host}"

    @property
    def secrets(self) -> set[str]:
        """Not every value: masking that of `headless=true` would garble the log."""
        parts = self._parts
        found = {parts.password or parts.username or ""}
        found |= {step for step in parts.path.split("/") if len(step) >= _LIKE_A_TOKEN}
        for name, _, value in (pair.partition("=") for pair in parts.query.split("&")):
            if _SECRET_NAME.search(name) or len(value) >= _LIKE_A_TOKEN:
                found.add(value)
        return (found | set(map(unquote, found))) - {""}

    async def connect(self, playwright: "Playwright") -> "Browser":
        headers = {}
        if self._credentials:
            pair = self._credentials if ":" in self._credentials else f"{self._credentials}:"
            headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(pair)).decode()}"
        browser = await playwright.chromium.connect_over_cdp(
            self._parts._replace(netloc=self._host).geturl(),
            headers=headers,
            no_defaults=True,
            timeout=CONNECT_SECONDS * 1000,
        )
        # Playwright answers any dialog that nobody listens for, even in other people's tabs.
        browser.contexts[0].on("dialog", lambda _: None)
        return browser

    def unavailable(self, error: Exception) -> BrowserUnavailable:
        why = re.sub(r"\b(http|ws)s?://\S+", "it", reason(error)).rstrip(". ")
        return BrowserUnavailable(
            f"cannot connect to the browser at {self}: {why}. Check that it runs, and check browser.endpoint."
        )


async def close_existing_tabs(devtools: "CDPSession") -> None:
    """Only in the browser's own profile: the others belong to pools, perhaps on other machines."""
    targets = (await devtools.send("Target.getTargets"))["targetInfos"]
    blank = (await devtools.send("Target.createTarget", {"url": "about:blank"}))["targetId"]
    # That tab stays, since a browser may end with its last one.
    own = (await devtools.send("Target.getTargetInfo", {"targetId": blank}))["targetInfo"]["browserContextId"]
    for target in targets:
        if target["type"] == "page" and target["browserContextId"] == own:
            await devtools.send("Target.closeTarget", {"targetId": target["targetId"]})
