"""Setting the controls that are typed in: text, numbers and rich text."""

from guida_cli.masking import excerpt
from guida_cli.pages.chromium.controls.handle import Expected, FormControl
from guida_cli.rules.forms import numbers, values

_MOST_KEYS = 200
"""A longer text is in no mask."""


async def set_text(control: FormControl, text: str) -> Expected:
    expected = Expected(text, lambda state: values.is_kept(text, state.text))
    spellings = [text]
    if len(meant := numbers.meant(text)) == 1 and not text.isdecimal():
        # A mask for amounts knows only one sign for decimals, and may count on there being two of them.
        plain = numbers.plain(number := next(iter(meant)))
        padded = f"{number:.2f}" if number == round(number, 2) else plain
        spellings += [plain, plain.replace(".", ","), padded, padded.replace(".", ",")]
    return await type_until_kept(control, spellings, expected)


async def set_number(control: FormControl, text: str) -> Expected:
    meant = numbers.meant(text)
    if len(meant) > 1:
        low, high = map(numbers.plain, sorted(meant))
        raise control.refusal(f"{excerpt(text)} could be {low} or {high}. Write it as one of those")
    if not meant:
        return await set_text(control, text)
    [number] = meant
    plain = text.strip() if numbers.PLAIN.fullmatch(text.strip()) else numbers.plain(number)
    expected = Expected(text, lambda state: state.text == plain or numbers.is_shown(number, state.text))
    spellings = [plain] if control.state.is_native else [plain, plain.replace(".", ",")]
    return await type_until_kept(control, spellings, expected)


async def set_at_once(control: FormControl, text: str) -> Expected:
    """For an input that takes no typing, such as a colour or a slider."""
    await control.do("assign", text)
    await control.do("leave", False)
    return Expected(text, lambda state: values.is_kept(text.lower(), state.text.lower()))


async def type_until_kept(control: FormControl, spellings: list[str], expected: Expected) -> Expected:
    """Tries the first spelling in one piece, and then each key by key. Raises if none stays."""
    by_keys = [(text, True) for text in dict.fromkeys(spellings) if len(text) <= _MOST_KEYS]
    first = None
    for text, keys in [(spellings[0], False), *by_keys]:
        await control.replace_text(text, by_keys=keys)
        state = await control.do("leave", control.state.looks_like_date)
        if expected.holds(state):
            return expected
        first = first or state
    control.state = first or control.state
    raise control.mismatch(expected.given)
