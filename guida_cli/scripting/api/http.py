"""`g.http`: requests without a browser."""

from functools import partial
from typing import Any
from urllib.parse import urlencode

from guida_cli.formats.jsontext import dumps
from guida_cli.network.http_client import Response, check_request
from guida_cli.network.urls import check_url
from guida_cli.scripting.api.arguments import seconds
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does

Headers = dict[str, str | int]
Body = str | list[Any] | dict[str, Any]

_FORM = "application/x-www-form-urlencoded"


class Http:
    """Requests without a browser. Any status is an answer, so check `ok`; only a network failure throws."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.SEND_REQUEST)
    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Headers | None = None,
        body: Body | None = None,
        content_type: str | None = None,
        timeout: float = 30_000,
    ) -> Response:
        """Sends a request and follows redirects.

        A `body` that is not text is sent as JSON, or as a form if that is the `contentType`. The `headers` do not
        follow a redirect to another origin, except from http to https on the same host.
        """
        sent = {name.title(): str(value) for name, value in (headers or {}).items()}
        if content_type:
            sent["Content-Type"] = content_type
        data = None if body is None else _encode(body, sent)
        return await self._send(method.upper(), check_url(url), sent, data, seconds(timeout))

    @does(Does.SEND_REQUEST)
    async def get(self, url: str, *, headers: Headers | None = None, timeout: float = 30_000) -> Response:
        """A GET request."""
        return await self.request("GET", url, headers=headers, timeout=timeout)

    @does(Does.SEND_REQUEST)
    async def post(
        self,
        url: str,
        body: Body | None = None,
        *,
        headers: Headers | None = None,
        content_type: str | None = None,
        timeout: float = 30_000,
    ) -> Response:
        """A POST request.

        In JavaScript, `post(url, record, {})` sends any record whole. With no third argument, an object that has the
        key `body` or an option's is read as follows. A record from guida, such as `g.input`, is sent whole if it has
        other keys too. An object that the script made is the options if it has no others. Anything else throws
        before it is sent, and so does a lone `{body: "text"}`.
        """
        return await self.request(
            "POST", url, headers=headers, body=body, content_type=content_type, timeout=timeout
        )

    async def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
    ) -> Response:
        check_request(method, url, headers)
        attempt = partial(self._context.worker.http.request, method, url, headers, body, timeout)
        return await self._context.requests.send(url, attempt, method=method)


def _encode(body: Body | bytes, headers: dict[str, str]) -> bytes:
    if isinstance(body, bytes):
        return body
    if isinstance(body, str):
        headers.setdefault("Content-Type", "text/plain; charset=utf-8")
        return body.encode()
    if headers.setdefault("Content-Type", "application/json").startswith(_FORM):
        return urlencode(body, doseq=True).encode()
    return dumps(body).encode()
