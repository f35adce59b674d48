"""The review screen: one item at a time, with a button and a key for each action."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from guida_cli.config.reviews import Action
from guida_cli.console import text
from guida_cli.console.widgets import FullScreen, KeyBar, Prompt, Shortcut
from guida_cli.engine.reviews.decisions import LATER_SECONDS, UndoRecord
from guida_cli.engine.reviews.review import LATER_KEY, OpenItem, Review
from guida_cli.engine.runtime.lifecycle import Lifecycle
from guida_cli.errors import GuidaError
from guida_cli.formats.terminal import safe
from guida_cli.rules.text import count
from guida_cli.rules.times import span
from guida_cli.scripting.python import printing
from guida_cli.scripting.python.runner import make_task

_NOTE_KEY, _RELOAD_KEY = "#", "@"


class ReviewApp(FullScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)"),
        Binding("right", "turn(1)"),
    ]

    def __init__(self, lifecycle: Lifecycle, review: Review) -> None:
        super().__init__()
        self.review = review
        self.busy = False
        """A choice is on its way to the store. Keys pressed meanwhile would decide an item unseen."""
        self.lifecycle = lifecycle
        self._leaving = False
        self._shown: OpenItem | None = None
        self._heading, self._hand, self._body = Static(id="heading"), Static(id="hand"), Static()
        self._pane = VerticalScroll(self._body, id="item")
        self._actions = KeyBar([Shortcut(one.key, one.label) for one in review.config.actions], id="actions")
        self._commands = KeyBar(id="commands")

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._hand, self._pane, self.notice, self._actions, self._commands)

    def on_mount(self) -> None:
        # Textual asks for eager tasks where Python has them. The engine counts on a task starting later.
        asyncio.get_running_loop().set_task_factory(make_task)
        self.review.on_change, self.review.on_key = self._redraw, self._on_page_key
        self._redraw()
        self.run_worker(self._leave_when_stopped())

    def on_unmount(self) -> None:
        self.review.on_change, self.review.on_key = lambda: None, lambda opened, key: None

    def action_turn(self, step: int) -> None:
        if (opened := self.review.current) and not self.busy:
            self.action_select((self.review.open_items.index(opened) + step) % len(self.review.open_items))

    def action_select(self, index: int) -> None:
        for opened in self.review.open_items[index : index + 1]:
            self.review.select(opened)

    async def action_quit(self) -> None:
        if self._leaving:
            self.lifecycle.stop(grace=0)
        elif self.busy:
            self._leaving = True
            self.notice.say("Leaving once this decision has landed. Press q again to cut it off.")
        else:
            self.exit()

    async def _leave_when_stopped(self) -> None:
        await self.lifecycle.stopping.wait()
        self.exit()

    def _on_page_key(self, opened: OpenItem, key: str) -> None:
        """A window in the background may have the keyboard, so a key there only turns to its item."""
        if opened is self.review.current:
            self.call_later(self.press, key)
        else:
            self.review.select(opened)

    def press(self, key: str) -> None:
        if self.is_asking:
            return
        opened = self.review.current
        actions: dict[str, Action | None] = {action.key: action for action in self.review.config.actions}
        if key == "q":
            self.call_later(self.action_quit)
        elif self.busy:
            return
        elif key == "u":
            self._perform(self.review.undo, lambda undone: f"Undid {_named(undone)}.")
        elif opened and key in actions | {LATER_KEY: None}:
            if (action := actions.get(key)) and action.effect == "script":
                self.notice.say(f"Running {action.target}…")
            self._perform(lambda: self._decide(opened, action), _what_happened)
        elif opened and key == _NOTE_KEY:
            question = f"A note to record with the decision on item {opened.item.id}:"
            self.push_screen(Prompt(question, opened.note or ""), lambda note: self._set_note(opened, note))
        elif opened and key == _RELOAD_KEY:
            self.review.reload(opened)

    async def _decide(self, opened: OpenItem, action: Action | None) -> UndoRecord:
        # The screen has taken standard output over, and a script's prints belong in its log.
        with printing.captured() if action and action.effect == "script" else nullcontext():
            return await self.review.decide(opened, action)

    def _perform(self, step: Callable[[], Awaitable[UndoRecord]], words: Callable[[UndoRecord], str]) -> None:
        async def perform() -> None:
            try:
                self.notice.say(words(await step()))
            except GuidaError as error:
                self.notice.say(str(error), bad=True)
            self.busy = False
            self._redraw()
            if self._leaving:
                self.exit()

        self.busy = True
        # The engine's task, and not the screen's: a screen that closes must not cut a decision short.
        self.lifecycle.spawn(perform())

    def _set_note(self, opened: OpenItem, note: str | None) -> None:
        if note is not None:
            opened.note = note or None
            self._redraw()

    def _redraw(self) -> None:
        if not self.is_running:
            return
        review, opened = self.review, self.review.current
        self._heading.update(_heading(review))
        self._hand.update(_hand(review))
        self._body.update(_item(opened, review.pages) if opened else _nothing_left(review))
        if opened is not self._shown:
            self._shown = opened
            self._pane.scroll_home(animate=False)
        self._actions.display = opened is not None
        last = review.undo_records[-1].choice if review.undo_records else None
        offered = {
            Shortcut("u", f"Undo {last.label}" if last else ""): last and last.effect != "script",
            Shortcut(LATER_KEY, "Later"): opened,
            Shortcut(_NOTE_KEY, "Note"): opened,
            Shortcut(_RELOAD_KEY, "Reload page"): opened and opened.url and review.pages,
            Shortcut("q", "Quit"): True,
        }
        self._commands.show([shortcut for shortcut, applies in offered.items() if applies])


def _heading(review: Review) -> Content:
    figures = [f"{len(review.decided):,} decided"]
    if counts := review.counts:
        mine = len(review.open_items)
        figures.append(f"{counts.eligible + mine:,} to go")
        others = {"with others": counts.in_flight - mine, "delayed": counts.delayed, "held": counts.held}
        figures += [f"{number:,} {state}" for state, number in others.items() if number > 0]
    return Content.assemble((f" Review {safe(review.config.queue)}", "bold"), "   ", " · ".join(figures))


def _hand(review: Review) -> Content:
    tabs = [_tab(opened, index, opened is review.current) for index, opened in enumerate(review.open_items)]
    return Content(" ").join([*tabs, " ← → to switch"] if len(tabs) > 1 else tabs)


def _tab(opened: OpenItem, index: int, current: bool) -> Content:
    mark = " …" if opened.viewer.loading else " !" if opened.viewer.trouble else ""
    style = "bold $text on $primary" if current else "$text-muted on $panel"
    return Content.styled(f" #{opened.item.id}{mark} ", style).stylize(f"@click=app.select({index})")


def _item(opened: OpenItem, pages: bool) -> RenderableType:
    item = opened.item
    page = Text.assemble(text.words(opened.url or ""), " (loading)" if opened.viewer.loading else "")
    return text.stack(
        text.payload(text.payload_of(item)),
        text.facts(
            {
                "Note": opened.note and text.words(opened.note, "yellow"),
                "Page": page if opened.url and pages else None,
                "Page failed": text.words(opened.viewer.trouble, "red") if opened.viewer.trouble else None,
                "Key": opened.key,
                "Group": item.group_key,
                "Enqueued": text.clock(item.enqueued_at),
                "Last error": item.last_error and text.words(item.last_error, "red"),
            }
        ),
    )


def _nothing_left(review: Review) -> RenderableType:
    if review.counts is None:
        return ""
    queue, counts = review.config.queue, review.counts
    waiting = f"{count(counts.delayed + counts.held, 'item')} delayed or held will appear when free. "
    return text.stack(
        text.words(f"Nothing to review in {queue} right now.", "bold"),
        text.words(
            f"{waiting if counts.pending else ''}New items appear here as they arrive: `guida enqueue {queue} …`",
            "dim",
        ),
    )


def _named(undo_record: UndoRecord) -> str:
    return f'"{undo_record.choice.label}" on #{undo_record.item.id}'


def _what_happened(undo_record: UndoRecord) -> str:
    choice = undo_record.choice
    became = {"done": "done", "dead": "a dead letter"}.get(undo_record.left.state, "back in the queue")
    effects = {
        "move": f"moved to {choice.target}",
        "later": f"back in {span(LATER_SECONDS)}",
        "script": f"{became}. A script cannot be undone",
    }
    return f"{choice.label}: #{undo_record.item.id} is {effects.get(choice.effect, became)}."
