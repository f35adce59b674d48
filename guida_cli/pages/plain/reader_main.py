"""A reader process: it parses the pages that it is sent, and answers the reads of `reading.py` on them."""

import gc
import pickle
import signal
import socket
import struct
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from guida_cli.pages import messages
from guida_cli.pages.plain import fingerprint
from guida_cli.pages.plain.document import Document, Refresh
from guida_cli.pages.queries import Query

LENGTH = struct.Struct("Q")
MOST_SECONDS = 30
"""Of the processor, for one read of one page."""


class ReadCall(NamedTuple):
    function: Callable[..., Coroutine[Any, Any, Any]]
    arguments: tuple[Any, ...]


class ReadResult(NamedTuple):
    value: Any
    error: tuple[type[Exception], tuple[Any, ...], dict[str, Any]] | None
    """Taken apart, since pickle would call its constructor."""


class NeedsFrames(Exception):
    """Only the tab can fetch an iframe."""


class OneDocument:
    def __init__(self, document: Document) -> None:
        self.document = document

    async def query(self, query: Query) -> list[list[Any]]:
        if query.target.frames:
            raise NeedsFrames
        return self.document.query(query)


async def parse(page: OneDocument) -> Refresh | None:
    page.document.parse()
    return page.document.refresh


async def take_fingerprint(page: OneDocument) -> fingerprint.Fingerprint:
    return fingerprint.of(page.document)


def framed(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


def serve(channel: socket.socket) -> None:
    documents: dict[int, OneDocument] = {}
    with channel.makefile("rb") as incoming:
        gc.freeze()
        gc.set_threshold(50_000)
        channel.sendall(framed([]))
        while head := incoming.read(LENGTH.size):
            closed, number, source, calls = pickle.loads(incoming.read(*LENGTH.unpack(head)))
            for old in closed:
                documents.pop(old, None)
            if source:
                documents[number] = OneDocument(Document(*source))
            channel.sendall(framed(_outcomes(documents[number], calls)))


def _outcomes(document: OneDocument, calls: list[ReadCall]) -> list[ReadResult]:
    """Those after the first are only guesses at what will be asked, and are not worth trying if it fails."""
    first = _outcome(document, calls[0])
    return [first] if first.error else [first, *(_outcome(document, call) for call in calls[1:])]


def _outcome(document: OneDocument, call: ReadCall) -> ReadResult:
    def give_up(*_: object) -> None:
        raise messages.past_limit(document.document.url, f"{MOST_SECONDS} s of work to read")

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        call.function(document, *call.arguments).send(None)
    except StopIteration as returned:
        return ReadResult(returned.value, None)
    except Exception as error:
        return ReadResult(None, (type(error), error.args, vars(error)))
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    raise AssertionError("a read has waited for something")
