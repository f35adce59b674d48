"""The console: a tab for each kind of thing, each with its own stack of views."""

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
from guida_cli.console.form import FormDialog
from guida_cli.console.table import RowTable
from guida_cli.console.view import Ask, Control, Form, Question, ReplaceView, Step, View
from guida_cli.console.view_state import PAGE, ViewState
from guida_cli.console.views import TABS
from guida_cli.console.views.help import Help
from guida_cli.console.widgets import Confirm, FullScreen, KeyBar, Notice, Prompt, Shortcut
from guida_cli.errors import GuidaError
from guida_cli.formats.terminal import safe
from guida_cli.operations.workspace import Workspace

T = TypeVar("T")

READER = "console reader"
_REFRESH_SECONDS = 1.0
_LOADING_AFTER_SECONDS = 0.3
_REST_FACTOR = 4
"""After a slow read the console rests this many times as long, so that it never competes with the workers."""


class ConsoleApp(FullScreen):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.stacks = [[ViewState(view(workspace))] for view in TABS.values()]
        self.tab = 0
        self.working: set[Hashable] = set()
        """The actions in progress, so that a key pressed twice does not start a second pool."""
        self._tabs, self._breadcrumbs, self._detail = Static(id="heading"), Static(id="crumbs"), Static()
        self._table, self._error, self._keys = RowTable(), Notice("trouble"), KeyBar(id="controls")
        self._pane = VerticalScroll(self._detail, id="detail")
        self._described: object = None

    @property
    def state(self) -> ViewState:
        return self.stacks[self.tab][-1]

    def compose(self) -> ComposeResult:
        yield from (self._tabs, self._breadcrumbs, Container(self._table, self._pane, id="body"))
        yield from (self._error, self.notice, self._keys)

    def on_mount(self) -> None:
        self._show_view()

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_view)

    def on_data_table_row_selected(self) -> None:
        self.press("enter")

    def on_data_table_row_highlighted(self) -> None:
        if self._follow_cursor():
            self._show_keys()
            self._restart("detail", self._describe)

    def action_tab(self, index: int) -> None:
        """Switches tabs. The current tab's own key goes back to its first view."""
        if index == self.tab:
            del self.stacks[index][1:]
        elif isinstance(self.state.view, Help):
            self.stacks[self.tab].pop()
        self.tab = index
        self.notice.say()
        self._show_view()

    def action_back_to(self, depth: int) -> None:
        del self.stacks[self.tab][max(depth, 1) :]
        self._show_view()

    def press(self, key: str) -> None:
        if self.is_asking:
            return
        self._follow_cursor()
        if key.isdecimal() and 1 <= int(key) <= len(TABS):
            self.action_tab(int(key) - 1)
        elif move := next(
            (move for shortcut, move in self._navigation().items() if shortcut.key == key), None
        ):
            self.notice.say()
            move()
        elif control := next((control for control in self.state.controls if control.key == key), None):
            self._perform(control.step, control)

    def _navigation(self) -> dict[Shortcut, Callable[[], object]]:
        state, depth = self.state, len(self.stacks[self.tab])
        moves: dict[Shortcut, Callable[[], object]] = {}
        if state.offset:
            moves[Shortcut("[", "Previous")] = partial(self._turn_to, state.offset - PAGE)
        if state.page and state.page.has_more:
            moves[Shortcut("]", "Next")] = partial(self._turn_to, state.offset + PAGE)
        if depth > 1:
            moves[Shortcut("escape", "Back")] = partial(self.action_back_to, depth - 1)
        if not isinstance(state.view, Help):
            moves[Shortcut("?", "Help")] = partial(self._open, Help(self.workspace))
        return moves | {Shortcut("q", "Quit"): self.exit}

    def _perform(self, step: Step, control: Control) -> None:
        if isinstance(step, str):
            self.notice.say(step)
            self._show_view()
        elif isinstance(step, View):
            self._open(step)
        elif isinstance(step, ReplaceView):
            self.stacks[self.tab].pop()
            self._open(step.view)
        elif isinstance(step, Question):
            self.notice.say()
            self.push_screen(
                Confirm(step.text), lambda yes: self._perform(step.if_yes if yes else "", control)
            )
        elif isinstance(step, Ask):
            self.notice.say()
            self.push_screen(
                Prompt(step.text, step.default),
                lambda answer: self._perform(partial(step.then, answer) if answer else "", control),
            )
        elif isinstance(step, Form):
            self.notice.say()
            self.push_screen(FormDialog(step), lambda then: self._perform(then or "", control))
        elif (action := (self.state.view, self.state.identity, control.key)) not in self.working:
            self.working.add(action)
            self.notice.say(f"{control.label}…")
            self.run_worker(self._work(step, control, self.state, action))

    async def _work(
        self, work: Callable[[], Step], control: Control, state: ViewState, action: Hashable
    ) -> None:
        try:
            step = await asyncio.to_thread(work)
        except GuidaError as error:
            self.notice.say(str(error), bad=True)
            return
        finally:
            self.working.remove(action)
        # A view or a question would come as a surprise to someone who has gone elsewhere meanwhile.
        still_there = state is self.state and not self.is_asking
        self._perform(step if still_there or isinstance(step, str) else "", control)

    def _open(self, view: View[Any]) -> None:
        self.notice.say()
        self.stacks[self.tab].append(ViewState(view))
        self._show_view()

    def _turn_to(self, offset: int) -> None:
        self.state.turn_to(offset)
        self._show_view()

    def _follow_cursor(self) -> bool:
        state, line = self.state, self._table.cursor_row
        moved = bool(state.page and state.line != line < len(state.page.records))
        if moved:
            state.line = line
        return moved

    def _show_view(self) -> None:
        """Draws the current view from what was last read, and starts refreshing it."""
        self.workers.cancel_group(self, "detail")
        self._draw()
        self._restart("refresh", self._refresh_forever)
        self.set_timer(_LOADING_AFTER_SECONDS, partial(self._show_loading, self.state))

    def _show_loading(self, state: ViewState) -> None:
        if state is self.state and not (state.page or state.error):
            self._detail.update(text.words("Reading…", "dim"))

    def _restart(self, group: str, work: Callable[[], Coroutine[None, None, Any]]) -> None:
        self.run_worker(work, group=group, exclusive=True)

    async def _refresh_forever(self) -> None:
        state = self.state
        while True:
            started = time.monotonic()
            try:
                page = await _read(partial(state.read, state.offset))
            except GuidaError as error:
                state.error = str(error)
            else:
                if state.offset and not page.records:
                    return self._turn_to(state.offset - PAGE)
                self._follow_cursor()
                state.update(page)
            if not self.working:
                self.notice.fade()
            self._draw()
            if not self._pane.is_running:
                return None  # The console is closing.
            await self._pane.wait_for_refresh()  # Its size is known only then.
            await self._describe()
            await asyncio.sleep(max(_REFRESH_SECONDS, _REST_FACTOR * (time.monotonic() - started)))

    async def _describe(self) -> None:
        state = self.state
        if (record := state.record) is None:
            return
        subject = (state.view, state.identity)
        room = Size(max(self._pane.content_size.width - 1, 20), self._pane.content_size.height)
        try:
            detail = await _read(partial(state.view.detail, record, room))
        except GuidaError as error:
            detail = text.words(str(error), "red")
        if subject == (self.state.view, self.state.identity):
            self._detail.update(detail)
            if subject != self._described:
                self._pane.scroll_home(animate=False)
            self._described = subject

    def _draw(self) -> None:
        state, page = self.state, self.state.page
        listed = bool(state.view.columns and page and page.records)
        self._tabs.update(_tabs(self.tab, self.size.width))
        self._breadcrumbs.update(_breadcrumbs(self.stacks[self.tab], self.workspace.root.name))
        self._table.display = listed
        self._pane.set_class(listed, "below")
        self._table.show(
            state.view.columns, page.rows if page and listed else (), state.line, self.size.width
        )
        if state.record is None or not isinstance(self._described, tuple) or self._described[0] != state.view:
            self._detail.update(text.words(page.when_empty if page else "", "dim"))
            self._described = None
            self.screen_stack[0].set_focus(self._table if listed else self._pane)
        self._error.say(state.error or "", bad=True)
        self._show_keys()

    def _show_keys(self) -> None:
        self._keys.show([*(Shortcut(one.key, one.label) for one in self.state.controls), *self._navigation()])


async def _read(read: Callable[[], T]) -> T:
    """Runs `read` on a daemon thread, so that quitting does not wait for a slow one."""
    answer: Future[T] = Future()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(read())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, name=READER, daemon=True).start()
    return await asyncio.wrap_future(answer)


def _tabs(current: int, width: int) -> Content:
    gap = " " if width >= sum(len(f" 1 {name} ") for name in TABS) else ""
    return Content("").join(
        Content.assemble((f"{gap}{index + 1} ", "$text-accent"), f"{name} ")
        .stylize_before("bold $text on $primary" if index == current else "")
        .stylize(f"@click=app.tab({index})")
        for index, name in enumerate(TABS)
    )


def _breadcrumbs(stack: list[ViewState], workspace: str) -> Content:
    *before, here = stack
    links = [
        Content.styled(safe(state.view.title), f"@click=app.back_to({depth})")
        for depth, state in list(enumerate(before, 1))[-2:]
    ]
    crumbs = Content(" / ").join(
        [safe(workspace), *links, Content.styled(safe(here.view.title), "bold $text")]
    )
    if (page := here.page) and (here.offset or page.has_more):
        crumbs += f"   {here.offset + 1:,} to {here.offset + len(page.records):,}"
    return crumbs
