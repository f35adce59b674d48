"""Answering a page's dialogs. A question that an action raises is never answered for the script in silence."""

from guida_cli.masking import excerpt
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.errors import PageError


class Dialogs:
    def __init__(self, devtools: DevToolsSession) -> None:
        self.are_for_others = False
        """Whether Playwright or a person answers those that no action has an answer for."""
        self.unanswered: PageError | None = None
        self._devtools = devtools
        self._action: str | None = None
        self._answer: DialogAnswer | None = None
        self._question: str | None = None
        devtools.on("Page.javascriptDialogOpening", self._on_open)
        devtools.on("Page.javascriptDialogClosed", self._on_close)

    @property
    def are_left_alone(self) -> bool:
        return self.are_for_others and not self._answer

    def expect(self, action: str | None, answer: DialogAnswer | None = None) -> None:
        """It holds until the next action or navigation, since a page may ask after a delay."""
        self._action, self._answer = action, answer

    def check(self) -> None:
        if error := self.unanswered:
            self.unanswered = None
            raise error

    def _on_open(self, event: Event) -> None:
        is_question = event["type"] in ("confirm", "prompt")
        self._question = event["message"] if is_question and self._action and not self._answer else None
        if not self.are_left_alone:
            accepts = event["type"] == "beforeunload" or self._answer == "accept"
            answer = {"accept": accepts, "promptText": event.get("defaultPrompt", "")}
            self._devtools.send("Page.handleJavaScriptDialog", answer)

    def _on_close(self, event: Event) -> None:
        if self._question is not None and not event["result"]:
            self.unanswered = PageError(
                f"after {self._action}, the page asked {excerpt(self._question, 200)}, and that was dismissed. "
                'Give the action dialog: "accept" or "dismiss"'
            )
        self._question = None
