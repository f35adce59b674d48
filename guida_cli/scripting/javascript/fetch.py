"""The calls by which fetch.js reports a request of JavaScript's own `fetch`."""

from base64 import b64decode, b64encode
from typing import Any

from guida_cli.network.messages import Answer, Request
from guida_cli.network.reply import Reply
from guida_cli.scripting.context import ExecutionContext


async def begin(
    context: ExecutionContext, method: str, url: str, headers: dict[str, str], body: str | None = None
) -> dict[str, Any]:
    """Returns a ticket for `finish`, or the answer that a dry run makes up. If it raises, nothing is sent."""
    context.check_open()
    titled = {name.title(): value for name, value in headers.items()}
    begun = await context.effects.begin_request(
        Request(method, url, titled, b64decode(body) if body else None)
    )
    if not isinstance(begun, Answer):
        return {"ticket": begun}
    answer = {
        "url": begun.url,
        "status": begun.status,
        "headers": [(name, value) for name, values in begun.headers.items() for value in values],
        "body": b64encode(begun.body).decode(),
    }
    return {"answer": answer}


def finish(
    context: ExecutionContext,
    ticket: int,
    status: int | None,
    retry_after: str | None,
    redirected: bool,
    connected: bool,
) -> None:
    context.effects.finish(ticket, Reply(None, status, retry_after, redirected, connected))
