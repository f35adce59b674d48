"""Looking at a page again and again, until it shows what a script waits for."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from guida_cli.pages.chromium.windows import WindowKeeper

_PAUSES = (0.01, 0.02, 0.03, 0.05)
_FIRST_LOOK_SECONDS = 1


async def poll(tab: WindowKeeper, look: Callable[[], Awaitable[bool]], timeout: float) -> bool:
    """False at the timeout, which 0 turns off. However short that is, a page that answers gets one look."""
    async with tab.showing(drawn=False):
        pass
    deadline = time.monotonic() + (timeout / 1000 or float("inf"))
    pauses = iter(_PAUSES)
    try:
        async with asyncio.timeout(timeout / 1000 + _FIRST_LOOK_SECONDS if timeout else None):
            while not await look():
                if time.monotonic() >= deadline:
                    return False
                async with tab.showing():  # What it waits for may come only once the page is drawn.
                    await asyncio.sleep(next(pauses, _PAUSES[-1]))
    except TimeoutError:
        return False
    return True
