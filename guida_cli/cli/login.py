"""`guida login`."""

import asyncio
import os
import threading
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument

from guida_cli.cli import output
from guida_cli.cli.options import Json, any_workspace
from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import UsageError
from guida_cli.network import urls
from guida_cli.network.errors import NavigationError
from guida_cli.operations import sessions
from guida_cli.pages.chromium.locate import has_display
from guida_cli.pages.chromium.login import by_hand
from guida_cli.rules.text import count


def login(
    session: Annotated[str, Argument(metavar="SESSION", help="A name for it, as in browser.session.")],
    url: Annotated[str, Argument(metavar="URL", help="The page to sign in on.")],
    json: Json = False,
) -> None:
    """Sign in, then close the window or press Enter. Ctrl-C saves nothing."""
    workspace = any_workspace()
    place = workspace.shown(sessions.file(workspace, session).path)
    try:
        url = urls.check_url(url)
    except NavigationError as error:
        raise UsageError(str(error)) from None
    if not has_display():
        raise UsageError(
            "there is no display to show a window on. Connect with `ssh -X`, or run this command on a "
            f"machine with a screen and copy its {place} to the same place in this workspace. "
            'Or sign in by script, with "login" in the `browser` table'
        )
    state = asyncio.run(_sign_in(url, sessions.options_for(workspace, session)))
    saved = sessions.save(workspace, session, state)
    lines = [f'Saved the session "{session}", with {count(saved.cookies, "cookie")}, in {saved.path}.']
    lines += [
        f"{queue} is on hold until its pool next starts, or `guida workers resume {queue}`."
        for queue in saved.held_queues
    ]
    output.result(saved, "\n".join(lines), json=json)


async def _sign_in(url: str, options: BrowserOptions) -> dict[str, Any]:
    loop, entered = asyncio.get_running_loop(), asyncio.Event()

    def await_enter() -> None:
        # The end of the input is no answer, and by the time of one the loop may have closed.
        with suppress(OSError, RuntimeError):
            if os.read(0, 1024):
                loop.call_soon_threadsafe(entered.set)

    def ask() -> None:
        output.note("Sign in in the window. Then close it, or press Enter here.", "")
        threading.Thread(target=await_enter, daemon=True).start()

    return await by_hand(url, options, entered, ask)
