"""Pressing a form's button, and learning from the page whether it has saved or refused what it was given."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.masking import excerpt
from guida_cli.pages import messages
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium import actions
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.polling import poll
from guida_cli.pages.chromium.settle import wait_until_stable
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.errors import NoSuchFrame
from guida_cli.pages.queries import Target
from guida_cli.pages.selectors import Selector

_BUTTON_MILLISECONDS = 10_000
_PATIENCE_WHEN_DISABLED = 1.0
_PATIENCE_AT_REST = 3.0
"""Seconds. A page that has come to rest may still be told of the result by its server."""


class Signs(Struct, frozen=True, rename="camel"):
    saved: bool = False
    complaints: list[str] = []
    """The words of each match of `rejected`."""
    complains_anew: bool = False
    """One of those was not there before the button was pressed."""
    invalid: list[str] = []
    """What the browser's own validation has said."""
    failed_requests: list[int] = []
    """The status of each of the page's requests that got a server's error, or 0 for no answer."""


class Verdict(Struct, frozen=True):
    kind: Literal["saved", "rejected", "unclear"]
    words: str = ""


class Submission(Struct, frozen=True):
    tab: WindowKeeper
    button: Target
    saved: Selector
    rejected: Selector | None
    dialog: DialogAnswer | None = None

    async def prepare(self) -> Verdict | None:
        """Waits until the button can be pressed. A page that disables it and complains has refused the row."""
        began = time.monotonic()
        while why := await self._ask("takeButton", self.button.selector, self.saved, self.rejected):
            waited = time.monotonic() - began
            stays_disabled = why == "it is disabled" and waited > _PATIENCE_WHEN_DISABLED
            if stays_disabled and (complaints := (await self._signs()).complaints):
                return _rejection(complaints)
            if waited * 1000 > _BUTTON_MILLISECONDS:
                raise messages.not_in_time(
                    str(self.button), "could not be clicked", _BUTTON_MILLISECONDS, why
                )
            await asyncio.sleep(0.03)
        return None

    async def press(self) -> None:
        async with actions.acting(self.tab, "the form's submit", self.dialog) as window:
            # A page may give its complaints with a status such as 422.
            window.errors_allowed = True
            await read(window, "forms.pressButton", frames=self.button.frames)

    async def verdict(self, timeout: float, has_sent: Callable[[], bool]) -> Verdict:
        """`has_sent` says whether the page has sent anything that it may be waiting for the answer to."""
        give_up_at, signs = time.monotonic() + timeout / 1000, Signs()

        async def has_news() -> bool:
            nonlocal signs
            signs = await self._signs()
            return bool(signs.saved or signs.complains_anew or signs.invalid)

        def left() -> float:
            return max(1, (give_up_at - time.monotonic()) * 1000)

        if not (await poll(self.tab, has_news, min(left(), 500)) and signs.saved):
            # A complaint counts only once the page has finished, since it may yet save.
            resting = asyncio.ensure_future(wait_until_stable(self.tab, left()))
            try:
                while not (resting.done() or signs.saved):
                    await asyncio.wait([resting], timeout=0.05)
                    await has_news()
            finally:
                resting.cancel()
                await asyncio.wait([resting])
            if not (signs.saved or resting.result()):
                return Verdict("unclear", f"the page was still busy {timeout / 1000:g} s after the submit")
            if signs.complaints and not (signs.saved or has_sent()):
                return _rejection(signs.complaints)
            await poll(self.tab, has_news, min(left(), _PATIENCE_AT_REST * 1000))
        return await self._judge(signs)

    @property
    def status(self) -> int:
        """That of the page that is showing."""
        answer = self.tab.held.front.frame.answer if self.tab.held else None
        return answer.status if answer else 200

    async def _judge(self, signs: Signs) -> Verdict:
        complains = signs.complains_anew
        if signs.saved and complains:
            return Verdict(
                "unclear", f"the page says that it has saved, but also {_quoted(signs.complaints)}"
            )
        if signs.saved and self.status < 400:
            return Verdict("saved")
        errors = [status for status in (self.status, *signs.failed_requests) if not 0 < status < 500]
        if (complains or signs.invalid) and not errors:
            return _rejection(signs.complaints if complains else signs.invalid)
        if errors or self.status >= 400:
            status = errors[0] if errors else self.status
            why = f"the server answered {status}" if status else "a request got no answer"
        else:
            why = f"the page shows neither {self.saved.source!r} nor " + (
                repr(self.rejected.source) if self.rejected else 'a complaint that "rejected" names'
            )
        return Verdict("unclear", f"after the submit, {why}{await self._notices()}")

    async def _notices(self) -> str:
        """What the page says instead, with selectors for it."""
        with suppress(GuidaError):
            if found := await self._ask("notices"):
                return ". It says " + " and ".join(
                    f"{excerpt(text, 200)} in {css}" for css, text in found[:3]
                )
        return ""

    async def _signs(self) -> Signs:
        signs = Signs()
        with suppress(NoSuchFrame):
            signs = msgspec.convert(await self._ask("signs", self.saved, self.rejected), Signs)
        return signs

    async def _ask(self, name: str, *arguments: object) -> Any:
        async with self.tab.showing() as window:
            return await read(window, f"forms.{name}", *arguments, frames=self.button.frames)


def _rejection(complaints: list[str]) -> Verdict:
    said = [words for words in complaints if words]
    joined = (
        " ".join(words if words[-1] in ".!?" else f"{words}." for words in said)
        if len(said) > 1
        else "".join(said)
    )
    return Verdict("rejected", joined or "the form refused it, and did not say why")


def _quoted(complaints: list[str]) -> str:
    return excerpt(" ".join(complaints), 200)
