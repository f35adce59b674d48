"""Answering a request that a browser has paused, in place of the server."""

from base64 import b64encode

from msgspec import Raw, json

from guida_cli.network.messages import Answer
from guida_cli.pages.chromium.devtools import DevToolsSession, Event

_DESCRIBE_THE_TRANSFER = ("content-encoding", "content-length", "transfer-encoding")


def as_reply(answer: Answer, *, without: str = "") -> Event:
    """`without` names a header to leave out."""
    headers = [
        {"name": name, "value": value.encode(errors="replace").decode()}
        for name, values in answer.headers.items()
        if name and name not in (*_DESCRIBE_THE_TRANSFER, without)
        for value in values
    ]
    return {
        "responseCode": answer.status,
        # Chromium refuses a status that it does not know, unless it has a phrase.
        "responsePhrase": answer.reason if answer.reason.isascii() and answer.reason else "Answer",
        "responseHeaders": Raw(json.encode(headers)),
        "body": Raw(b'"%s"' % b64encode(answer.body)),
    }


def reply_to(session: DevToolsSession, event: Event, reply: Event | None) -> None:
    """None fails the request."""
    method = "Fetch.fulfillRequest" if reply else "Fetch.failRequest"
    session.send(method, {"requestId": event["requestId"], **(reply or {"errorReason": "Failed"})})
