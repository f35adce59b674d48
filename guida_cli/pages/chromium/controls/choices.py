"""Setting the controls that offer options: selects, groups of ticks, and comboboxes."""

from collections.abc import Awaitable, Callable, Collection, Sequence

import msgspec

from guida_cli.masking import excerpt
from guida_cli.pages.chromium.controls.handle import ControlState, Expected, FormControl
from guida_cli.pages.errors import PageError, ValueNotTaken
from guida_cli.rules.forms import options as rules
from guida_cli.rules.forms import values
from guida_cli.rules.forms.options import Choice, Option, UnclearOption

Wanted = Sequence[str | Choice]
Settle = Callable[[], Awaitable[object]]

_MOST_PAGES = 300
_MOST_CHIPS = 100
_USUAL_DEBOUNCE = 300
"""Milliseconds. A longer timer is awaited only if the option has not come."""


class NoSuchOption(ValueNotTaken):
    pass


async def set_tick(control: FormControl, value: object) -> Expected:
    if (ticked := values.as_tick(value)) is None:
        raise control.refusal(
            f"{excerpt(value)} is neither a yes nor a no. Write yes, no, true, false, 1 or 0"
        )
    wanted = values.as_text(ticked)
    if control.state.text != wanted:
        if control.state.kind == "radio" and not ticked:
            raise control.refusal("a radio button is unticked by choosing another of its group")
        await control.do("tick", ticked)
        await control.do("leave", False)
    return Expected(wanted, lambda state: state.text == wanted)


async def set_listed(control: FormControl, wanted: Wanted, settle: Settle, timeout: float) -> Expected:
    """For a control whose options are all on the page. `settle` waits for options that may be on their way."""
    try:
        offered, places = await _places(control, wanted)
    except NoSuchOption:
        if control.state.has_widget:
            # The widget may fetch its options as one types.
            return await _set_through_widget(control, wanted, timeout)
        await settle()
        try:
            offered, places = await _places(control, wanted)
        except NoSuchOption:
            await _check_search(control)
            raise
    if len(places) > 1 and not control.state.multiple:
        raise control.refusal(f"it takes one option, and was given {len(places)}")
    await control.do("choose", places)
    await control.do("leave", False)
    return _listed([offered[place] for place in places])


async def set_combobox(control: FormControl, wanted: Wanted, timeout: float) -> Expected:
    before = control.state.shown
    try:
        box = _Combobox(control, timeout)
        chosen = await box.choose_all(wanted)
        names = {name for option in chosen for name in (option.label, option.heading)}
        if left_over := box.chosen_among([text for text in before if text not in names]):
            await box.remove_chips()
            chosen = await box.choose_all(wanted)
    finally:
        await control.close_popup()

    def holds(state: ControlState) -> bool:
        shown = {*state.shown, *(piece for text in state.shown for piece in values.pieces_of(text))}
        return _are_shown(chosen, shown) and not shown & left_over

    return Expected(_labels(chosen), holds, [option.value or option.label for option in chosen])


def _are_shown(chosen: list[Option], shown: Collection[str]) -> bool:
    return all(one.label in shown or one.heading in shown for one in chosen)


def _listed(chosen: list[Option]) -> Expected:
    labels = sorted(option.label for option in chosen)
    sent = [option.label if option.value is None else option.value for option in chosen]
    return Expected(_labels(chosen), lambda state: sorted(state.shown) == labels, sent)


def _labels(chosen: list[Option]) -> str:
    return ", ".join(option.label for option in chosen)


async def _set_through_widget(control: FormControl, wanted: Wanted, timeout: float) -> Expected:
    """The hidden select is what the form sends, so that is what is read back."""
    widget = control.widget()
    await widget.do("state")
    if control.state.multiple and control.state.shown:
        await control.options()
        await control.do("choose", [])
    try:
        chosen = await _Combobox(widget, timeout, control.state.multiple).choose_all(wanted)
    finally:
        await widget.close_popup()
    held = await control.do("state")
    if all(held.shown) or not all(held.values):
        return Expected(_labels(chosen), _listed(chosen).holds, held.values)

    # A widget that draws its own options may give the select's no text. It is not always told when the value changes.
    def holds(state: ControlState) -> bool:
        is_unchanged = state.values == held.values and len(held.values) == len(chosen)
        return is_unchanged and _are_shown(chosen, state.shown_by_widget)

    return Expected(_labels(chosen), holds, held.values)


async def _places(control: FormControl, wanted: Wanted) -> tuple[list[Option], list[int]]:
    offered = await control.options()
    if control.state.multiple and len(wanted) == 1 and _place(control, wanted[0], offered) is None:
        wanted = _pieces(wanted[0])
    places = []
    for one in wanted:
        if (place := _place(control, one, offered)) is None:
            raise NoSuchOption(f"{control.name}: {rules.missing(one, offered)}")
        places.append(place)
    return offered, sorted(set(places))


async def _check_search(control: FormControl) -> None:
    """A list that could not be fetched, as when the session has expired, does not show that an option is missing."""
    if trouble := await control.ask("searchTrouble"):
        raise PageError(f"{control.name}: the page's request for its options {trouble}")


def _place(control: FormControl, wanted: str | Choice, offered: list[Option]) -> int | None:
    try:
        return rules.place_of(wanted, offered)
    except UnclearOption as error:
        raise control.refusal(str(error)) from None


def _pieces(wanted: str | Choice) -> Wanted:
    pieces = values.pieces_of(rules.text_of(wanted)) or [""]
    if isinstance(wanted, str):
        return pieces
    return [Choice(value=piece) if wanted.label is None else Choice(label=piece) for piece in pieces]


class _Combobox:
    """A list that opens, and may show only a part of its options until it is searched or scrolled."""

    def __init__(self, control: FormControl, timeout: float, takes_several: bool = False) -> None:
        self._control = control
        self._timeout = timeout or float(10**9)
        self._takes_several = takes_several
        self._seen: dict[str, Option] = {}

    async def choose_all(self, wanted: Wanted) -> list[Option]:
        pieces = _pieces(wanted[0]) if len(wanted) == 1 else []
        if len(pieces) > 1:
            await self._open()
            if (
                rules.text_of(wanted[0]) not in self._seen
                and {*map(rules.text_of, pieces)} <= self._seen.keys()
            ):
                wanted = pieces
        try:
            return [await self._choose(one) for one in wanted]
        except NoSuchOption:
            if len(pieces) < 2 or not (self._takes_several or rules.text_of(pieces[0]) in self._seen):
                raise
        return [await self._choose(one) for one in pieces]

    def chosen_among(self, earlier: list[str]) -> set[str]:
        """Those of the texts that it showed earlier which are options, and are chosen still."""
        kept = set(earlier) & set(self._control.state.shown)
        return kept if self._takes_several else kept & self._seen.keys()

    async def remove_chips(self) -> None:
        control = self._control
        await self._open()
        for place, option in enumerate(await control.options()):
            if option.selected and option.label in control.state.shown:
                await control.do("choose", [place])
                return await self.remove_chips() if option.label not in control.state.shown else None
        for _ in range(_MOST_CHIPS):
            before = control.state.shown
            if not await control.ask("focusSearch"):
                break
            await control.press("Backspace")
            if (await control.do("state")).shown == before:
                break
        return None

    async def _choose(self, wanted: str | Choice) -> Option:
        control, shown = self._control, self._control.state.shown
        await self._open()
        found = await self._search(wanted) or await self._scroll_to(wanted)
        if not found:
            if rules.text_of(wanted) in shown and self._takes_several:
                return Option(rules.text_of(wanted))  # Some lists leave out what is chosen.
            await _check_search(control)
            raise NoSuchOption(f"{control.name}: {rules.missing(wanted, list(self._seen.values()))}")
        place, option = found
        is_chosen = (
            option.selected and option.label in shown and option.label in (await control.do("state")).shown
        )
        # In a list that takes several, a second press would take it off.
        if not is_chosen or (not self._takes_several and len(shown) == 1 and not control.state.read_only):
            await control.do("choose", [place])
            await control.answered(300, longest_timer=20)
            await control.do("state")
        return option

    async def _open(self) -> None:
        control = self._control
        for way in range(2):
            await control.do("open", way)
            if not (opened := await control.ask("list")):
                await control.answered(500, longest_timer=250)
            if opened := opened or await control.ask("list"):
                self._takes_several |= opened["takesSeveral"]
                self._seen |= {one.label: one for one in msgspec.convert(opened["options"], list[Option])}
                return

    async def _look(self, wanted: str | Choice) -> tuple[int, Option] | None:
        offered = await self._control.options()
        self._seen |= {option.label: option for option in offered}
        place = _place(self._control, wanted, offered)
        return None if place is None else (place, offered[place])

    async def _look_until_answered(self, wanted: str | Choice) -> tuple[int, Option] | None:
        """Only a whole answer can show that two options have the same label."""
        await self._control.answered(self._timeout, longest_timer=_USUAL_DEBOUNCE)
        if found := await self._look(wanted):
            return found
        await self._control.answered(self._timeout)
        return await self._look(wanted)

    async def _search(self, wanted: str | Choice) -> tuple[int, Option] | None:
        control = self._control
        if not await control.ask("focusSearch"):
            return None
        text = rules.text_of(wanted)
        await control.type(text[:-1])
        await control.type(text[-1:], by_keys=True)
        if found := await self._look_until_answered(wanted):
            return found
        # It may search by something other than its labels. The first letters also find the nearest options.
        for start in (text[: max(3, len(text) // 2)], ""):
            if not await control.ask("focusSearch"):
                # That says nothing of the value, so the row may be tried again.
                raise PageError(f"{control.name} has closed its list")
            await (control.type(start) if start else control.press("Delete"))
            if found := await self._look_until_answered(wanted):
                return found
        await self._open()
        return None

    async def _scroll_to(self, wanted: str | Choice) -> tuple[int, Option] | None:
        if found := await self._look(wanted) or await self._look_until_answered(wanted):
            return found
        await self._control.ask("scrollList", True)
        for _ in range(_MOST_PAGES):
            if found := await self._look(wanted):
                return found
            if not await self._control.ask("scrollList", False):
                break
        return await self._look_until_answered(wanted)
