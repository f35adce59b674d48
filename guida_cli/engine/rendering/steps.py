"""What an item has asked of its pages, kept so that it can be asked again in another kind of tab."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.network.errors import NavigationError
from guida_cli.pages import waiting
from guida_cli.pages.backend import Move, Send, TabBackend
from guida_cli.pages.errors import PageError
from guida_cli.pages.plain.tab import Fetched, NeedsBrowser, PlainTab
from guida_cli.pages.queries import Field, Target
from guida_cli.pages.records import Extracted
from guida_cli.rules.crawls.page_kinds import parts_with_a_value
from guida_cli.rules.work.answers import AnswerKind, classify

_NUMBERS = re.compile(r"\d{2,}")
_SUBJECTS = {
    "links_to_follow": "the links",
    "markdown": "the Markdown",
    "page": "the Markdown",
    "metadata": "the metadata",
}


class Open(Struct, frozen=True):
    url: str
    move: Move


class Read(Struct, frozen=True):
    function: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...] = ()

    @property
    def question(self) -> str:
        """The same for two items that differ only in a number."""
        return _NUMBERS.sub("0", " ".join([self.function.__name__, *map(_worded, self.arguments)]))[:500]

    @property
    def subject(self) -> str:
        target = next((str(one) for one in self.arguments if isinstance(one, Target)), None)
        return repr(target[:80]) if target else _SUBJECTS.get(self.function.__name__, "the URL")

    def values_in(self, answer: Any) -> set[str]:
        if isinstance(answer, Exception):
            return set()
        return {""} if self.function.__module__ == waiting.__name__ else parts_with_a_value(_rows(answer))


class Settle(Struct, frozen=True):
    timeout: float


Step = Open | Read | Settle


class Answers(Struct):
    """An item's steps, as one kind of tab has answered them."""

    answers: list[Any] = []
    """A step that failed has its error."""
    markup: set[str] = set()
    """Of all its pages, with their scripts."""

    def differs_from(self, truth: "Answers", steps: Sequence[Step]) -> str | None:
        """What is not the same, in words."""
        for step, own, true in zip(steps, self.answers, truth.answers, strict=True):
            if isinstance(step, Settle):
                if true is True and own is not True:
                    return "the wait for the page"
            elif _comparable(own) != _comparable(true):
                if field := _differing_field(_rows(own), _rows(true)):
                    return f"the field {field!r}"
                return step.subject if isinstance(step, Read) else "the answer to the request"
        return None


async def replay(
    steps: Sequence[Step], tab: TabBackend, send: Send, first_page: Fetched | None = None
) -> Answers:
    """Raises GuidaError if that cannot be done, as when the host is down."""
    trial = Answers()
    for step in steps:
        try:
            if isinstance(step, Open):
                if first_page and not trial.answers and isinstance(tab, PlainTab):
                    answer: Any = await tab.show(first_page)
                else:
                    answer = await send(step.url, tab, step.move)
                if not tab.runs_scripts and isinstance(tab, PlainTab):
                    trial.markup |= await markup_of(tab)
            elif isinstance(step, Read):
                answer = await tab.read(step.function, *step.arguments)
            else:
                answer = await tab.wait_until_stable(step.timeout)
        except GuidaError as error:
            is_the_pages_own = isinstance(error, PageError) or (
                isinstance(error, NavigationError) and is_lasting(error)
            )
            if not (is_the_pages_own or isinstance(error, NeedsBrowser)):
                raise
            answer = error
        trial.answers.append(answer)
    return trial


async def markup_of(tab: PlainTab) -> set[str]:
    found = await tab.fingerprint()
    return found.markup | {f"scripts {found.scripts}"}


def is_lasting(error: NavigationError) -> bool:
    """Whether another try would meet it too."""
    is_refused = classify(error.status) in (AnswerKind.MISSING, AnswerKind.DENIED)
    return is_refused or error.failure == "net::ERR_INVALID_HTTP_RESPONSE"


def _differing_field(own: Any, true: Any) -> str | None:
    rows = zip(own, true, strict=False) if isinstance(own, list) and isinstance(true, list) else ()
    return next((name for a, b in rows if isinstance(a, dict) for name in a if a[name] != b[name]), None)


def _comparable(answer: Any) -> Any:
    return (type(answer), getattr(answer, "status", None)) if isinstance(answer, Exception) else _rows(answer)


def _rows(answer: Any) -> Any:
    return answer.rows if isinstance(answer, Extracted) else answer


def _worded(argument: Any) -> str:
    if isinstance(argument, Target):
        return " in ".join(one.source for one in (argument.selector, *argument.frames))
    return f"{argument.take} {argument.attribute or ''}" if isinstance(argument, Field) else str(argument)
