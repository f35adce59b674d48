"""An answer as scripts get it."""

import builtins
import re
from base64 import b64encode
from http import HTTPStatus
from typing import Any, Self

from msgspec import Struct

from guida_cli.errors import GuidaError
from guida_cli.formats.jsontext import loads
from guida_cli.network import charsets, urls
from guida_cli.network.messages import Answer

_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_MAY_DECLARE_ENCODING = re.compile(r"charset|html|xml", re.IGNORECASE)


class Response(Struct, frozen=True, rename="camel", dict=True):
    """A server's answer. Header names are in lower case, and `body` is the body as text."""

    status: int
    status_text: str
    ok: bool
    url: str
    headers: dict[str, str]
    body: str

    @classmethod
    def of(cls, answer: Answer) -> Self:
        kind = answer.content_type
        if kind and not _MAY_DECLARE_ENCODING.search(kind):
            kind = "text/plain; charset=utf-8"
        response = cls(
            answer.status,
            _readable(answer.reason) or _PHRASES.get(answer.status, ""),
            200 <= answer.status < 300,
            answer.url.partition("#")[0],
            {_readable(name): _readable(", ".join(values)) for name, values in answer.headers.items()},
            _text(kind, answer.body),
        )
        vars(response)["_content"] = answer.body
        return response

    def json(self) -> Any:
        """The body, parsed. Throws if it is not JSON."""
        try:
            return loads(self.body)
        except ValueError:
            raise GuidaError(f"{urls.shown(self.url)} answered {self.status} with no JSON") from None

    def bytes(self) -> builtins.bytes:
        """The body as it came."""
        content: builtins.bytes = vars(self)["_content"]
        return content


def content_for_node(response: Response) -> str | None:
    """The body's bytes in Base64, or None if they are its text in UTF-8."""
    content = response.bytes()
    return None if content == response.body.encode() else b64encode(content).decode()


def _text(content_type: str | None, body: bytes) -> str:
    return charsets.decoded(content_type, body)[1]


def _readable(text: str) -> str:
    return text if text.isascii() else text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
