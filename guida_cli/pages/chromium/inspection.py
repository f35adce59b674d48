"""The fields and buttons of a page, as scripts/inspection.js lists them."""

from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from guida_cli.pages.chromium.controls.handle import FormControl
from guida_cli.pages.chromium.evaluation import read
from guida_cli.pages.chromium.windows import WindowKeeper
from guida_cli.pages.errors import PageError
from guida_cli.pages.queries import FrameOption, Target, frames_of
from guida_cli.rules.forms.matching import PageButton, PageField


class PageForm(Struct, frozen=True):
    title: str
    fields: list[PageField]
    buttons: list[PageButton]
    frames: list[str]
    """The selectors of its iframes, whose fields are not listed."""


async def inspect(tab: WindowKeeper, frame: FrameOption) -> PageForm:
    async with tab.showing() as window:
        page = msgspec.convert(await read(window, "forms.inspect", frames=frames_of(frame)), PageForm)
        fields = []
        for field in page.fields:
            if field.kind == "combobox" and not field.disabled:
                control = FormControl(window, Target.of(field.selector, frame), field.label, as_group=False)
                with suppress(PageError):
                    field = structs.replace(field, options=await _first_options(control))
            fields.append(field)
    return structs.replace(page, fields=fields)


async def _first_options(control: FormControl) -> list[str]:
    """A combobox has its options on the page only while it is open."""
    await control.do("take")
    for way in range(2):
        await control.do("open", way)
        await control.answered(2000, longest_timer=350)
    options = await control.options()
    await control.close_popup()
    return [option.label for option in options]
