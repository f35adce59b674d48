"""Pressing a form's button, and learning from the page whether it has saved or refused what it was given."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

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
from guida_cli.rules.forms import answers
from guida_cli.rules.forms.answers import ShownPage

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
    answer: ShownPage = ShownPage()


class SubmitVerdict(Struct, frozen=True):
    kind: Literal["saved", "rejected", "unclear"]
    words: str = ""


class Submission:
    """One press. Where `saved` or `rejected` is None, `rules/forms/answers.py` reads the page."""

    def __init__(
        self,
        tab: WindowKeeper,
        button: Target,
        *,
        saved: Selector | None,
        rejected: Selector | None,
        dialog: DialogAnswer | None,
        typed: Sequence[str],
    ) -> None:
        """`typed` are the row's texts, as the fields show them."""
        self.tab = tab
        self._button = button
        self._saved = saved
        self._rejected = rejected
        self._dialog = dialog
        self._typed = typed
        self._before = ShownPage()

    async def prepare(self) -> SubmitVerdict | None:
        """Waits until the button can be pressed. A page that disables it and complains has refused the row."""
        began = time.monotonic()
        while True:
            why, page = await self._ask("takeButton", self._button.selector, self._saved, self._rejected)
            self._before = msgspec.convert(page, ShownPage)
            if not why:
                return None
            waited = time.monotonic() - began
            stays_disabled = why == "it is disabled" and waited > _PATIENCE_WHEN_DISABLED
            if stays_disabled and (complaints := (await self._signs()).complaints):
                return _rejection(complaints)
            if waited * 1000 > _BUTTON_MILLISECONDS:
                raise messages.not_in_time(
                    str(self._button), "could not be clicked", _BUTTON_MILLISECONDS, why
                )
            await asyncio.sleep(0.03)

    async def press(self) -> None:
        async with actions.acting(self.tab, "the form's submit", self._dialog) as window:
            # A page may give its complaints with a status such as 422.
            window.errors_allowed = True
            await read(window, "forms.pressButton", frames=self._button.frames)

    async def verdict(self, timeout: float, has_sent: Callable[[], bool]) -> SubmitVerdict:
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
                return SubmitVerdict(
                    "unclear", f"the page was still busy {timeout / 1000:g} s after the submit"
                )
            if not signs.saved:
                await has_news()
            if signs.complaints and not (signs.saved or has_sent() or signs.answer.was_redirected):
                return _rejection(signs.complaints)
            if not (has_sent() and self._shows_record(signs)):
                await poll(self.tab, has_news, min(left(), _PATIENCE_AT_REST * 1000))
            if has_sent() and self._shows_record(signs):
                signs = structs.replace(signs, saved=True)
        return self._judge(signs)

    @property
    def status(self) -> int:
        """That of the page that is showing."""
        answer = self.tab.held.front.frame.answer if self.tab.held else None
        return answer.status if answer else 200

    def _judge(self, signs: Signs) -> SubmitVerdict:
        complains = signs.complains_anew
        if signs.saved and complains:
            return SubmitVerdict(
                "unclear", f"the page says that it has saved, but also {_quoted(signs.complaints)}"
            )
        if signs.saved and self.status < 400:
            return SubmitVerdict("saved")
        errors = [status for status in (self.status, *signs.failed_requests) if not 0 < status < 500]
        if (complains or signs.invalid) and not errors:
            return _rejection(signs.complaints if complains else signs.invalid)
        if errors or self.status >= 400:
            status = errors[0] if errors else self.status
            why = f"the server answered {status}" if status else "a request got no answer"
        elif self._saved:
            complaint = repr(self._rejected.source) if self._rejected else "a complaint"
            why = f"the page shows neither {self._saved.source!r} nor {complaint}"
        else:
            why = 'the page does not clearly say that it has saved, so the form needs its "saved" named'
        return SubmitVerdict("unclear", f"after the submit, {why}{self._what_it_shows(signs.answer)}")

    def _shows_record(self, signs: Signs) -> bool:
        is_quiet = not (self._saved or signs.complains_anew or signs.failed_requests)
        return is_quiet and answers.shows_record(self._before, signs.answer, self._typed)

    def _what_it_shows(self, answer: ShownPage) -> str:
        """With selectors, from which a person can take `saved` or `rejected`."""
        said = {
            f"{excerpt(one.words, 200)} in {one.selector}": None for one in answers.news(self._before, answer)
        }
        if said:
            return ". It says " + " and ".join(list(said)[:3])
        heading = f", under the heading {excerpt(answer.heading)}" if answer.heading else ""
        return f". It is at {answer.url}{heading}" if answer.url else ""

    async def _signs(self) -> Signs:
        text = self._typed[0] if self._typed else ""
        try:
            found = await self._ask("signs", self._saved, self._rejected, self._button.selector, text)
        except NoSuchFrame:
            return Signs()
        signs = msgspec.convert(found, Signs)
        if not self._saved:
            signs = structs.replace(signs, saved=answers.says_saved(self._before, signs.answer, self._typed))
        if not self._rejected:
            fresh = answers.complaints(self._before, signs.answer, self._typed)
            is_untouched = signs.answer.holds_text and not signs.answer.is_new_page
            standing = answers.field_errors(signs.answer) if is_untouched else []
            signs = structs.replace(signs, complaints=fresh or standing, complains_anew=bool(fresh))
        return signs

    async def _ask(self, name: str, *arguments: object) -> Any:
        async with self.tab.showing() as window:
            return await read(window, f"forms.{name}", *arguments, frames=self._button.frames)


def _rejection(complaints: list[str]) -> SubmitVerdict:
    said = [words for words in dict.fromkeys(complaints) if words]
    joined = (
        " ".join(words if words[-1] in ".!?" else f"{words}." for words in said)
        if len(said) > 1
        else "".join(said)
    )
    return SubmitVerdict("rejected", joined or "the form refused it, and did not say why")


def _quoted(complaints: list[str]) -> str:
    return excerpt(" ".join(complaints), 200)
