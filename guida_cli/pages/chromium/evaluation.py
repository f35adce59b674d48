"""Running JavaScript in a window's page, in one round trip and never on an error page."""

import json
from contextlib import suppress
from typing import Any

from guida_cli.network.urls import bad_status, unreachable
from guida_cli.pages.chromium.window import Window
from guida_cli.pages.errors import PageError

# Evaluates to a list that holds the value, or to what is wrong with the page.
_CALL = """(async () => {
  const { name: url, responseStatus: status } = performance.getEntriesByType("navigation")[0] ?? {};
  if (location.protocol === "chrome-error:" || (status >= 400 && %s)) return { url, status };
  return [await (%s)(...%s)];
})()"""
_DOCUMENT_WENT = ("navigated or closed", "context was destroyed", "Cannot find default execution context")


class DocumentGone(PageError):
    """The page navigated while a script ran in it."""


async def call(window: Window, function: str, *arguments: object) -> Any:
    """Calls a function, given as source text, with JSON arguments."""
    strict = not (window.errors_allowed or window.lent)
    # As JSON.parse reads it, a key named __proto__ stays a key.
    values = f"JSON.parse({json.dumps(json.dumps(arguments))})"
    outcome = await evaluate(window, _CALL % (json.dumps(strict), function, values))
    if isinstance(outcome, list):
        if window.frame.cut_short:
            raise unreachable(window.frame.url, window.frame.cut_short)
        return outcome[0]
    if outcome.get("status", 0) < 400:
        raise unreachable(outcome["url"], "the page failed to load")
    if strict:
        raise bad_status(outcome["url"], outcome["status"])
    # The error came with no body, and what shows is the browser's own page.
    await window.page.goto("about:blank")
    return await call(window, function, *arguments)


async def read(window: Window, function: str, *arguments: object) -> Any:
    """Like `call`, for a function that is safe to call again if the page navigates under it."""
    while True:
        with suppress(DocumentGone):
            return await call(window, function, *arguments)


async def evaluate(window: Window, expression: str) -> Any:
    from playwright.async_api import Error

    request = {"expression": expression, "awaitPromise": True, "returnByValue": True}
    try:
        answer = await window.devtools.send("Runtime.evaluate", request)
    except Error as error:
        if window.usable and any(sign in error.message for sign in _DOCUMENT_WENT):
            raise DocumentGone("the page navigated while the script was running in it") from None
        raise
    if thrown := answer.get("exceptionDetails"):
        exception = thrown.get("exception", {})
        text = exception.get("description") or str(exception.get("value", thrown["text"]))
        raise PageError(text.partition("\n")[0])
    return answer["result"].get("value")
