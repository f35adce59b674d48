"""Fetching a file that a user has named by its URL."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from guida_cli import masking
from guida_cli.errors import GuidaError, UsageError

_SILENCE_SECONDS = 60


def fetch(url: str, file: IO[bytes]) -> None:
    """For a thread with no event loop. Raises UsageError."""
    import asyncio

    masking.add_url(url)
    try:
        asyncio.run(_fetch(url, file))
    except GuidaError as error:
        raise UsageError(masking.mask(str(error))) from None


async def _fetch(url: str, file: IO[bytes]) -> None:
    from guida_cli.config.browser import BrowserOptions
    from guida_cli.network import urls
    from guida_cli.network.client import Client
    from guida_cli.network.identity import Identity
    from guida_cli.network.messages import Request

    identity, url = Identity(BrowserOptions()), urls.check_url(url)
    try:
        with TemporaryDirectory() as folder:
            answer = await Client(identity).save(
                Request("GET", url), saved := Path(folder, "file"), _SILENCE_SECONDS
            )
            if answer.status != 200:
                raise urls.bad_status(answer.url, answer.status)
            with saved.open("rb") as content:
                shutil.copyfileobj(content, file)
    except TimeoutError:
        raise urls.unreachable(url, f"it sent nothing for {_SILENCE_SECONDS} s") from None
    finally:
        await identity.close()
