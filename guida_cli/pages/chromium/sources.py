"""The JavaScript that guida runs in pages, put together from the files in `scripts/`."""

import json
import re
from functools import cache
from pathlib import Path

from guida_cli.pages import roles, text

FOLDER = Path(__file__).with_name("scripts")

_FINDING = ("dom", "text", "names", "find", "prefer")
_EXPORTS = (
    "call, query, count, source, frameElement, obstacle, scroll, scrollToBottom, hasGrown, nextFrame, settle, "
    "cover, untilXhr"
)


@cache
def library() -> str:
    """For guida's isolated world, where nothing that a page defines can be seen."""
    parts = _joined(*_FINDING, "read", "scroll", "busy", "ask", "settle", "cover")
    body = f"{_tables()}{parts}return {{{_EXPORTS}}}"
    # Most iframes are never read, so it is built on first use.
    lazily = f"let built; Object.defineProperty(globalThis, 'guida', {{get: () => built ??= (() => {{{body}}})()}})"
    return f"(() => {{{_joined('fresh')}if (Object.hasOwn(globalThis, 'guida')) return; {lazily}}})()"


@cache
def form_library() -> str:
    """Adds `guida.forms` to the library. Only a page whose fields are set or listed has to parse it."""
    setting = ("ask", "controls", "options", "calendar")
    parts = _joined(*_FINDING, *setting, "notices", "submission", "inspection", "forms")
    return f"void (guida.forms ??= (() => {{{_tables()}{parts}}})())"


@cache
def selector_engine() -> str:
    """For Playwright, so that an action finds what a read does."""
    return f"""(() => {{{_tables()}{_joined(*_FINDING)}
const queryAll = (root, plan) => preferred(...JSON.parse(decodeURIComponent(plan)), root);
return {{ queryAll, query: (root, plan) => queryAll(root, plan)[0] }};
}})()"""


@cache
def watcher(*, suppressed: bool = False) -> str:
    """For the page's own world and for workers, before their scripts run."""
    parts = _joined(
        "watch_work", "watch_requests", "watch_channels", "watch_promises", "watch_page", "watch_wait"
    )
    return f"(() => {{{parts}{_joined('render_suppressor') if suppressed else ''}}})()"


@cache
def asker() -> str:
    """A function that waits for a worker, as `settle` in the library does for a frame."""
    return f"(() => {{{_joined('ask')}return ask}})()"


def _tables() -> str:
    tables = {
        "MARKS": text.MARKS,
        "UNREAD": text.UNREAD,
        "SOURCES": text.SOURCES,
        "PRE": [text.PRE, text.PRE_END],
    }
    tables |= {"PREFORMATTED": text.PREFORMATTED, "RESERVED": text.RESERVED.pattern}
    names = ("CONTROLS", "TICKS", "LABELLED", "BUTTON_INPUTS", "CAPTION_LEVELS", "CAPTION_LENGTH")
    constants = {"TEXT": tables} | {name: getattr(roles, name) for name in names}
    return "".join(f"const {name} = {json.dumps(value)};\n" for name, value in constants.items())


def _joined(*names: str) -> str:
    """Without comment lines and indentation, since every page has to parse it."""
    source = "".join((FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in names)
    return re.sub(r"(?m)^\s*(//.*\n\s*)*", "", source)
