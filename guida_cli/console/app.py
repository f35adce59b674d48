"""The console: a tab for each kind of thing, each with its own trail of views."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Hashable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widgets import Static

from guida_cli.console import text
from guida_cli.console.place import PAGE, Place
from guida_cli.console.table import Table
from guida_cli.console.view import Ask, Control, Instead, Question, Step, View
from guida_cli.console.views import TABS
from guida_cli.console.views.help import Help
from guida_cli.console.widgets import Confirm, FullScreen, KeyBar, Notice, Prompt, Shortcut
from guida_cli.errors import GuidaError
from guida_cli.formats.terminal import safe
from guida_cli.operations.workspace import Workspace

T = TypeVar("T")

READER = "console reader"
_REFRESH_SECONDS = 1.0
_PATIENCE_SECONDS = 0.3
_REST_FACTOR = 4
"""After a slow read the console rests this many times as long, so that it never competes with the workers."""


class ConsoleApp(FullScreen):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.trails = [[Place(view(workspace))] for view in TABS.values()]
        self.tab = 0
        self.working: set[Hashable] = set()
        """The controls under way. A key that is pressed twice must not start a second pool."""
        self._tabs, self._crumbs, self._detail = Static(id="heading"), Static(id="crumbs"), Static()
        self._table, self._trouble, self._keys = Table(), Notice("trouble"), KeyBar(id="controls")
        self._pane = VerticalScroll(self._detail, id="detail")
        self._described: object = None

    @property
    def place(self) -> Place:
        return self.trails[self.tab][-1]

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self._crumbs, Container(self._table, self._pane, id="body"))
        yield from (self._trouble, self.notice, self._keys)

    def on_mount(self) -> None:
        self._arrive()

    def on_resize(self) -> None:
        self.call_after_refresh(self._arrive)

    def on_data_table_row_selected(self) -> None:
        self.press("enter")

    def on_data_table_row_highlighted(self) -> None:
        if self._follow_cursor():
            self._show_keys()
            self._restart("detail", self._describe)

    def action_tab(self, index: int) -> None:
        """The current tab's own key leads back to its start."""
        if index == self.tab:
            del self.trails[index][1:]
        elif isinstance(self.place.view, Help):
            self.trails[self.tab].pop()
        self.tab = index
        self.notice.say()
        self._arrive()

    def action_back_to(self, depth: int) -> None:
        del self.trails[self.tab][max(depth, 1) :]
        self._arrive()

    def press(self, key: str) -> None:
        if self.is_asking:
            return
        self._follow_cursor()
        if key.isdecimal() and 1 <= int(key) <= len(TABS):
            self.action_tab(int(key) - 1)
        elif move := next((move for shortcut, move in self._moves().items() if shortcut.key == key), None):
            self.notice.say()
            move()
        elif control := next((control for control in self.place.controls if control.key == key), None):
            self._take(control.step, control)

    def _moves(self) -> dict[Shortcut, Callable[[], object]]:
        place, depth = self.place, len(self.trails[self.tab])
        moves: dict[Shortcut, Callable[[], object]] = {}
        if place.offset:
            moves[Shortcut("[", "Previous")] = partial(self._turn_to, place.offset - PAGE)
        if place.sheet and place.sheet.has_more:
            moves[Shortcut("]", "Next")] = partial(self._turn_to, place.offset + PAGE)
        if depth > 1:
            moves[Shortcut("escape", "Back")] = partial(self.action_back_to, depth - 1)
        if not isinstance(place.view, Help):
            moves[Shortcut("?", "Help")] = partial(self._open, Help(self.workspace))
        return moves | {Shortcut("q", "Quit"): self.exit}

    def _take(self, step: Step, control: Control) -> None:
        if isinstance(step, str):
            self.notice.say(step)
            self._arrive()
        elif isinstance(step, View):
            self._open(step)
        elif isinstance(step, Instead):
            self.trails[self.tab].pop()
            self._open(step.view)
        elif isinstance(step, Question):
            self.notice.say()
            self.push_screen(Confirm(step.text), lambda yes: self._take(step.if_yes if yes else "", control))
        elif isinstance(step, Ask):
            self.notice.say()
            self.push_screen(
                Prompt(step.text, step.default),
                lambda answer: self._take(partial(step.then, answer) if answer else "", control),
            )
        elif (errand := (self.place.view, self.place.identity, control.key)) not in self.working:
            self.working.add(errand)
            self.notice.say(f"{control.label}…")
            self.run_worker(self._work(step, control, self.place, errand))

    async def _work(self, work: Callable[[], Step], control: Control, place: Place, errand: Hashable) -> None:
        try:
            step = await asyncio.to_thread(work)
        except GuidaError as error:
            self.notice.say(str(error), bad=True)
            return
        finally:
            self.working.remove(errand)
        # A view or a question would come as a surprise to someone who has gone elsewhere meanwhile.
        still_there = place is self.place and not self.is_asking
        self._take(step if still_there or isinstance(step, str) else "", control)

    def _open(self, view: View[Any]) -> None:
        self.notice.say()
        self.trails[self.tab].append(Place(view))
        self._arrive()

    def _turn_to(self, offset: int) -> None:
        self.place.turn_to(offset)
        self._arrive()

    def _follow_cursor(self) -> bool:
        place, line = self.place, self._table.cursor_row
        moved = bool(place.sheet and place.line != line < len(place.sheet.records))
        if moved:
            place.line = line
        return moved

    def _arrive(self) -> None:
        """Shows what is known of the place at once, and starts to keep it fresh."""
        self.workers.cancel_group(self, "detail")
        self._draw()
        self._restart("refresh", self._keep_fresh)
        self.set_timer(_PATIENCE_SECONDS, partial(self._admit_delay, self.place))

    def _admit_delay(self, place: Place) -> None:
        if place is self.place and not (place.sheet or place.trouble):
            self._detail.update(text.words("Reading…", "dim"))

    def _restart(self, group: str, work: Callable[[], Coroutine[None, None, Any]]) -> None:
        self.run_worker(work, group=group, exclusive=True)

    async def _keep_fresh(self) -> None:
        place = self.place
        while True:
            started = time.monotonic()
            try:
                sheet = await _read(partial(place.read, place.offset))
            except GuidaError as error:
                place.trouble = str(error)
            else:
                if place.offset and not sheet.records:
                    return self._turn_to(place.offset - PAGE)
                self._follow_cursor()
                place.take(sheet)
            if not self.working:
                self.notice.fade()
            self._draw()
            if not self._pane.is_running:
                return None  # The console is closing.
            await self._pane.wait_for_refresh()  # Its size is known only then.
            await self._describe()
            await asyncio.sleep(max(_REFRESH_SECONDS, _REST_FACTOR * (time.monotonic() - started)))

    async def _describe(self) -> None:
        place = self.place
        if (record := place.record) is None:
            return
        subject = (place.view, place.identity)
        room = Size(max(self._pane.content_size.width - 1, 20), self._pane.content_size.height)
        try:
            detail = await _read(partial(place.view.detail, record, room))
        except GuidaError as error:
            detail = text.words(str(error), "red")
        if subject == (self.place.view, self.place.identity):
            self._detail.update(detail)
            if subject != self._described:
                self._pane.scroll_home(animate=False)
            self._described = subject

    def _draw(self) -> None:
        place, sheet = self.place, self.place.sheet
        listed = bool(place.view.columns and sheet and sheet.records)
        self._tabs.update(_tabs(self.tab))
        self._crumbs.update(_crumbs(self.trails[self.tab], self.workspace.root.name))
        self._table.display = listed
        self._pane.set_class(listed, "below")
        self._table.show(
            place.view.columns, sheet.rows if sheet and listed else (), place.line, self.size.width
        )
        if place.record is None or not isinstance(self._described, tuple) or self._described[0] != place.view:
            self._detail.update(text.words(sheet.when_empty if sheet else "", "dim"))
            self._described = None
            self.screen_stack[0].set_focus(self._table if listed else self._pane)
        self._trouble.say(place.trouble or "", bad=True)
        self._show_keys()

    def _show_keys(self) -> None:
        self._keys.show([*(Shortcut(one.key, one.label) for one in self.place.controls), *self._moves()])


async def _read(read: Callable[[], T]) -> T:
    """On a thread that quitting does not wait for, since reconciling a large run takes seconds."""
    answer: Future[T] = Future()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(read())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, name=READER, daemon=True).start()
    return await asyncio.wrap_future(answer)


def _tabs(current: int) -> Content:
    return Content("").join(
        Content.assemble((f" {index + 1} ", "$text-accent"), f"{name} ")
        .stylize_before("bold $text on $primary" if index == current else "")
        .stylize(f"@click=app.tab({index})")
        for index, name in enumerate(TABS)
    )


def _crumbs(trail: list[Place], workspace: str) -> Content:
    *before, here = trail
    links = [
        Content.styled(safe(place.view.title), f"@click=app.back_to({depth})")
        for depth, place in list(enumerate(before, 1))[-2:]
    ]
    crumbs = Content(" / ").join(
        [safe(workspace), *links, Content.styled(safe(here.view.title), "bold $text")]
    )
    if (sheet := here.sheet) and (here.offset or sheet.has_more):
        crumbs += f"   {here.offset + 1:,} to {here.offset + len(sheet.records):,}"
    return crumbs
