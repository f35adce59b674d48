"""Setting dates: the browser's own inputs, dates that are typed in parts, and pickers."""

from datetime import date, time
from urllib.parse import urlsplit

from msgspec import Struct

from guida_cli.masking import excerpt
from guida_cli.pages.chromium.controls.handle import ControlState, Expected, FormControl
from guida_cli.pages.chromium.controls.texts import set_text
from guida_cli.rules.forms import dates
from guida_cli.rules.forms.dates import DateFormat, Moment, Order

_ORDERS: dict[str, Order] = {"day": "dmy", "month": "mdy"}
_found_formats: dict[tuple[tuple[str, ...], str], DateFormat] = {}
"""By page and selector. Finding one takes a second or two."""


class DateHints(Struct, frozen=True):
    order: Order | None = None
    """Whether the day or the month comes first in the value."""
    format: DateFormat | None = None
    """What the field wants, if the page does not say."""
    is_cell: bool = False
    """The value comes from a list, and was not written with this field in mind."""

    def order_for(self, text: str, of_field: Order | None, separator: str) -> Order | None:
        """A script that writes a date as its field does means it as the field does. A list may be from anywhere."""
        return self.order or (of_field if separator in text and not self.is_cell else None)


async def set_native(control: FormControl, text: str, hints: DateHints) -> Expected:
    kind = control.state.kind
    if not text:
        wanted = ""
    elif kind == "time":
        if (at := dates.time_in(text)) is None:
            raise control.refusal(f"{excerpt(text)} is not a time of day, such as 14:30")
        wanted = dates.clock(at)
    else:
        moment = _meant(control, text, hints.order)
        if kind == "date" and moment.at != time():
            raise control.refusal(f"{excerpt(text)} has a time of day, and the field takes only a date")
        wanted = str(moment.day) if kind == "date" else f"{moment.day}T{dates.clock(moment.at)}"
    await control.do("assign", wanted)
    await control.do("leave", False)
    return Expected(text, lambda state: state.text == wanted)


async def set_parts(control: FormControl, text: str, hints: DateHints) -> Expected:
    units = control.state.parts
    if "day" in units:
        moment = _meant(control, text, hints.order_for(text, _ORDERS.get(units[0]), "/"))
    elif (at := dates.time_in(text)) is not None:
        moment = Moment(date.min, at)
    else:
        raise control.refusal(f"{excerpt(text)} is not a time of day, such as 14:30")
    day, at = moment.day, moment.at
    if (at != time() and "hour" not in units) or (at.second and "second" not in units):
        raise control.refusal(f"the field has no place for the whole time of day in {excerpt(text)}")
    hour = (at.hour % 12 or 12) if "meridiem" in units else at.hour
    parts = {"year": f"{day.year:04}", "month": f"{day.month:02}", "day": f"{day.day:02}"}
    parts |= {"hour": f"{hour:02}", "minute": f"{at.minute:02}", "second": f"{at.second:02}"}
    parts["meridiem"] = "PM" if at.hour >= 12 else "AM"
    if not set(units) <= parts.keys():
        raise control.refusal("guida cannot tell which of its parts is the day, the month and the year")
    for place, unit in enumerate(units):
        if await control.ask("focusPart", place):
            await control.type(parts[unit][0] if unit == "meridiem" else parts[unit], by_keys=True)
    await control.do("leave", False)
    wanted = [parts[unit].lstrip("0") for unit in units]
    return Expected(text, lambda state: [part.upper().lstrip("0") for part in state.shown] == wanted)


async def set_typed(control: FormControl, text: str, hints: DateHints) -> Expected:
    """For a text input that is given a date. Its format is declared, or else found by trying."""
    declared = hints.format or next(filter(None, map(DateFormat.in_text, control.state.formats)), None)
    order = hints.order_for(text, declared.order, declared.separator) if declared else hints.order
    is_for_dates = declared or control.state.looks_like_date or control.state.read_only
    if not declared and not (hints.is_cell and is_for_dates) and not control.state.read_only:
        # It may be any text, or may have been written for this field.
        await control.replace_text(text)
        if (
            await control.do("leave", bool(is_for_dates))
        ).text == text and not control.state.is_backing_empty:
            return Expected(text, lambda state: state.text == text)
        if len(dates.readings(text, order)) != 1 and not control.state.read_only:
            return await set_text(control, text)
    moment = _meant(control, text, order)
    if control.state.read_only:
        return await _pick(control, text, moment)
    field = (urlsplit(control.window.frame.url)[:3], str(control.target))
    expected = await _type(control, text, moment, declared or _found_formats.get(field, dates.ISO))
    if not expected and not declared and (found := await _format_by_trying(control, moment)):
        _found_formats[field] = found
        expected = await _type(control, text, moment, found)
    return expected or await _pick(control, text, moment)


def _meant(control: FormControl, text: str, order: Order | None) -> Moment:
    found = sorted(dates.readings(text, order), key=lambda moment: moment.day)
    if len(found) > 1:
        raise control.refusal(
            f"{excerpt(text)} could be {found[0].day} or {found[1].day}. "
            'Write it as one of those, or give "dateOrder" as "dmy" or "mdy"'
        )
    if not found:
        first = {"dmy": " with the day first", "mdy": " with the month first"}.get(order or "", "")
        raise control.refusal(f"{excerpt(text)} is not a whole date{first}. Write it as YYYY-MM-DD")
    return found[0]


def _showing(text: str, moment: Moment, order: Order | None) -> Expected:
    def holds(state: ControlState) -> bool:
        return moment in dates.readings(state.text, order) and not state.is_backing_empty

    return Expected(text, holds)


async def _type(control: FormControl, text: str, moment: Moment, format: DateFormat) -> Expected | None:
    expected = _showing(text, moment, format.order)
    for by_keys, confirms in ((False, False), (True, True)):
        await control.replace_text(format.write(moment), by_keys=by_keys)
        if confirms:
            await control.do("enter")
        await control.do("leave", True)
        # A picker may erase what it could not read only a moment after it is left.
        await control.answered(500, longest_timer=250)
        if expected.holds(await control.do("state")):
            return expected
    return None


async def _format_by_trying(control: FormControl, moment: Moment) -> DateFormat | None:
    """Types a day near the wanted one that no field can take for a month, in each common format."""
    trial = Moment(moment.day.replace(day=max(moment.day.day, 13)))
    kept = []
    for format in dates.COMMON_FORMATS:
        await control.replace_text(format.write(trial), by_keys=True)
        await control.do("leave", True)
        await control.answered(500, longest_timer=250)
        if (await control.do("state")).text == format.write(trial):
            kept.append(format)
    if len({format.order for format in kept}) > 1:
        raise control.refusal(
            "it keeps a date with the day first, and one with the month first, so guida cannot tell what it means "
            'by them. Give the field a "format", such as DD/MM/YYYY'
        )
    return kept[0] if kept else None


async def _pick(control: FormControl, text: str, moment: Moment) -> Expected:
    day, typed = moment.day, control.state
    trouble = await control.ask("pickDay", day.year, day.month, day.day, moment.at.hour, moment.at.minute)
    await control.do("leave", True)
    if trouble == "no calendar" and not typed.read_only:
        control.state = typed
        raise control.mismatch(text)
    if trouble:
        why = "it is read-only, and opens no calendar" if trouble == "no calendar" else trouble
        raise control.refusal(f"it was given {excerpt(text)}, but {why}")
    return _showing(text, moment, None)
