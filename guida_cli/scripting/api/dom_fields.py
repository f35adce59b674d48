"""The calls of `g.dom` that set a form's fields, and check that they keep their values."""

from typing import Any

from guida_cli.config.validation import convert
from guida_cli.errors import UsageError
from guida_cli.masking import excerpt
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium.controls.dates import DateHints
from guida_cli.pages.chromium.controls.setting import FieldValue, Setter
from guida_cli.pages.queries import FrameOption, Target
from guida_cli.rules.forms import values
from guida_cli.rules.forms.dates import Order
from guida_cli.rules.forms.options import Choice
from guida_cli.scripting.api.dom_base import DomBase, checked_answer
from guida_cli.scripting.traits import Does, does

_ACT = Does.HAVE_EFFECT | Does.SET_FIELD | Does.NEED_BROWSER


class DomFields(DomBase):
    @does(_ACT)
    async def fill(
        self,
        selector: str,
        value: str | int | float,
        *,
        verify: bool = True,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Replaces what a field holds, leaves it, and throws unless it has kept the value or only reformatted it.

        Give a date as YYYY-MM-DD. With `verify` false, the field keeps the focus, and is not read back.
        """
        if value is None:
            raise UsageError(f"g.dom.fill was given no value for {excerpt(selector)}")
        setter = self._setter("fill", dialog, browser_tab_id, timeout)
        await setter.set_one(FieldValue(Target.of(selector, frame), value, "fill", verify))

    @does(_ACT)
    async def select(
        self,
        selector: str,
        value: str | int | dict[str, str] | list[str | int | dict[str, str]],
        *,
        verify: bool = True,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> list[str]:
        """Chooses one or several options of a select, a combobox or a group of radio buttons, and returns their values.

        A text names an option by label or by value, and is refused if that could be two options. `{label: …}` or
        `{value: …}` says which is meant. Throws unless the field then shows the choice.
        """
        setter = self._setter("select", dialog, browser_tab_id, timeout)
        return await setter.set_one(
            FieldValue(Target.of(selector, frame), _with_choices(value), "select", verify)
        )

    @does(_ACT)
    async def check(
        self,
        selector: str,
        checked: bool = True,
        *,
        verify: bool = True,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Ticks a checkbox, a switch or a radio button, or with false unticks it. Throws unless it stays so."""
        setter = self._setter("check", dialog, browser_tab_id, timeout)
        await setter.set_one(FieldValue(Target.of(selector, frame), checked, "check", verify))

    @does(_ACT)
    async def fill_form(
        self,
        fields: dict[str, Any],
        *,
        date_order: Order | None = None,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 10_000,
    ) -> None:
        """Sets each selector's field to its value, as its kind needs, and then reads them all back.

        An empty value leaves its field alone. A checkbox takes a yes or a no, and a file input a path in the
        workspace. `dateOrder` says how to read a date such as 03/02/2027. The timeout is for each field.
        """
        hints = DateHints(date_order, is_cell=True)
        await self._setter("fillForm", dialog, browser_tab_id, timeout).set_all(
            [
                FieldValue(Target.of(selector, frame), _with_choices(value), dates=hints)
                for selector, value in fields.items()
                if not values.is_blank(value)
            ]
        )

    def _setter(
        self, name: str, dialog: DialogAnswer | None, browser_tab_id: str | None, timeout: float
    ) -> Setter:
        call = f"g.dom.{name}"
        return Setter(
            self._browser(browser_tab_id, call),
            call,
            timeout,
            self._existing,
            self._context.tab().steps,
            checked_answer(dialog),
        )


def _with_choices(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_with_choices(one) for one in value]
    return convert(value, Choice, "an option") if isinstance(value, dict) else value
