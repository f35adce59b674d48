"""A window in which a person signs in."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from guida_cli.config.browser import BrowserOptions
from guida_cli.network import urls
from guida_cli.network.client import Client
from guida_cli.network.identity import Identity
from guida_cli.pages.chromium.devtools import ProtocolError
from guida_cli.pages.chromium.profile import Profile
from guida_cli.pages.chromium.supervisor import Supervisor
from guida_cli.pages.errors import BrowserUnavailable, reason

_LOOK_SECONDS = 0.2


async def by_hand(
    url: str, options: BrowserOptions, done: asyncio.Event, on_open: Callable[[], None]
) -> dict[str, Any]:
    """The cookies and storage, once `done` is set or the last window has closed."""
    supervisor, identity = Supervisor(headed=True), Identity(options)
    client = Client(identity, url)
    try:
        profile = await Profile.open(supervisor, identity, client.jar)
        try:
            window = await profile.new_window()
            window.requests.client, window.lent = client, True
            opened = await window.devtools.send("Page.navigate", {"url": url})
        except ProtocolError as error:
            raise BrowserUnavailable(f"the browser could not open a window: {reason(error)}") from None
        if failure := opened.get("errorText"):
            raise urls.failed(url, failure)
        on_open()
        # A browser that has been quit cannot be asked, so the cookies are copied all along.
        while profile.windows and not done.is_set():
            await profile.cookies.exchange()
            await profile.note_session_storage()
            await asyncio.sleep(_LOOK_SECONDS)
        await profile.cookies.exchange()
        origins = []
        with suppress(Exception):
            origins = await profile.storage() if profile.usable else []
        return {"cookies": client.jar.all(), "origins": origins}
    finally:
        await supervisor.close()
        await identity.close()
