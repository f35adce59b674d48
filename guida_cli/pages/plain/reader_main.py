"""A reader process: it parses the pages that it is sent, and answers the reads of `reading.py` on them."""

import gc
import pickle
import socket
import struct
from collections.abc import Callable, Coroutine
from typing import Any

from guida_cli.pages.plain import fingerprint
from guida_cli.pages.plain.document import Document, Refresh
from guida_cli.pages.queries import Query

LENGTH = struct.Struct("Q")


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
    with channel.makefile("rb") as messages:
        gc.freeze()
        gc.set_threshold(50_000)
        channel.sendall(framed((None, None)))
        while head := messages.read(LENGTH.size):
            closed, number, source, function, arguments = pickle.loads(messages.read(*LENGTH.unpack(head)))
            for old in closed:
                documents.pop(old, None)
            if source:
                documents[number] = OneDocument(Document(*source))
            channel.sendall(framed(_outcome(function, documents[number], arguments)))


def _outcome(function: Callable[..., Coroutine[Any, Any, Any]], *given: Any) -> tuple[Any, Any]:
    """A result and an error. The error is taken apart, since pickle would call its constructor."""
    document, arguments = given
    try:
        function(document, *arguments).send(None)
    except StopIteration as returned:
        return returned.value, None
    except Exception as error:
        return None, (type(error), error.args, vars(error))
    raise AssertionError("a read has waited for something")
