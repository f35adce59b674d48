"""`g.http`: requests without a browser."""

import asyncio
import re
from base64 import b64decode
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from guida_cli.errors import PermanentError, UsageError
from guida_cli.formats.jsontext import dumps
from guida_cli.masking import excerpt
from guida_cli.network import urls
from guida_cli.network.client import Client
from guida_cli.network.errors import NavigationError
from guida_cli.network.messages import Progress, Request
from guida_cli.network.reply import Reply
from guida_cli.network.response import Response
from guida_cli.scripting.api.arguments import seconds
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does

Headers = dict[str, str | int]
Body = str | list[Any] | dict[str, Any]
Fields = dict[str, Any]

_FORM = "application/x-www-form-urlencoded"
_BYTES_FROM_NODE = "guida:bytes"
_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


class Http:
    """Requests without a browser. Any status is an answer, so check `ok`; only a network failure throws.

    They have the cookies, proxy and trust of the worker's tab.
    """

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.SEND_REQUEST)
    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Headers | None = None,
        query: Fields | None = None,
        body: Body | None = None,
        json: Any = None,
        form: Fields | None = None,
        content_type: str | None = None,
        save_to: str | None = None,
        timeout: float = 30_000,
    ) -> Response:
        """Sends a request and follows redirects.

        `query` is added to the URL. `json` and `form` are bodies of those kinds; a `body` that is not text is sent as
        JSON too, or as a form if that is the `contentType`. The `headers` do not follow a redirect to another origin,
        except from http to https on the same host.

        With `saveTo`, the body of a success goes to that file in the workspace, whatever its size, and the timeout
        is for silence. Other bodies may have up to 64 MiB.
        """
        if sum(given is not None for given in (body, json, form)) > 1:
            raise UsageError("a request takes only one of body, json and form")
        sent = {name.title(): str(value) for name, value in (headers or {}).items()}
        if content_type:
            sent["Content-Type"] = content_type
        if json is not None or form is not None:
            sent.setdefault("Content-Type", "application/json" if form is None else _FORM)
            body = dumps(json) if form is None else _form_encoded(form)
        data = None if body is None else _encode(body, sent)
        request = Request(method.upper(), _with_query(urls.check_url(url), query), sent, data)
        return await self._send(request, save_to, seconds(timeout))

    @does(Does.SEND_REQUEST)
    async def get(
        self,
        url: str,
        *,
        headers: Headers | None = None,
        query: Fields | None = None,
        save_to: str | None = None,
        timeout: float = 30_000,
    ) -> Response:
        """A GET request."""
        return await self.request("GET", url, headers=headers, query=query, save_to=save_to, timeout=timeout)

    @does(Does.SEND_REQUEST)
    async def post(
        self,
        url: str,
        body: Body | None = None,
        *,
        headers: Headers | None = None,
        query: Fields | None = None,
        json: Any = None,
        form: Fields | None = None,
        content_type: str | None = None,
        save_to: str | None = None,
        timeout: float = 30_000,
    ) -> Response:
        """A POST request.

        In JavaScript, `post(url, record, {})` sends any record whole. With no third argument, an object that has the
        key `body` or an option's is read as follows. A record from guida, such as `g.input`, is sent whole if it has
        other keys too. An object that the script made is the options if it has no others. Anything else throws
        before it is sent, and so does a lone `{body: "text"}`. The keys `json`, `form` and `query` are data beside
        other keys or with a plain value, and `query` is also data by itself, as GraphQL has it.
        """
        return await self.request(
            "POST",
            url,
            headers=headers,
            query=query,
            body=body,
            json=json,
            form=form,
            content_type=content_type,
            save_to=save_to,
            timeout=timeout,
        )

    async def _send(self, request: Request, save_to: str | None, timeout: float) -> Response:
        check_request(request)
        if save_to:
            self._context.tab().before_lasting("a file")
        client, path = self._context.tab().client, self._context.path(save_to) if save_to else None
        client.home = client.home or request.url
        await client.obey_robots(request.url)
        attempt = partial(send, client, request, timeout, path)
        return await self._context.requests.send(request, attempt)


async def send(client: Client, request: Request, timeout: float, path: Path | None = None) -> Reply[Response]:
    """Sends a script's request, and says how far it got."""
    progress = Progress()
    try:
        if path:
            answer = await client.save(request, path, timeout, progress, is_script_request=True)
        else:
            async with asyncio.timeout(timeout):
                answer = await client.fetch(request, progress, is_script_request=True)
    except TimeoutError:
        what = "whole answer" if progress.connected else "connection"
        error = urls.unreachable(request.url, f"no {what} within {timeout * 1000:g} ms")
    except NavigationError as failure:
        if isinstance(failure, PermanentError):
            raise
        error = failure
    else:
        return Reply(
            Response.of(answer),
            answer.status,
            answer.retry_after,
            progress.redirected,
            spent_for=answer.spent_for,
        )
    return Reply(error, redirected=progress.redirected, connected=progress.connected)


def check_request(request: Request) -> None:
    """Refuses a request that cannot be sent. Once an attempt has begun, an exception counts as a possible effect."""
    if not _TOKEN.fullmatch(request.method):
        raise UsageError(f"{excerpt(request.method)} is not an HTTP method, such as PUT")
    for name, value in request.headers.items():
        if not _TOKEN.fullmatch(name) or _CONTROL.search(value):
            raise UsageError(
                f"the header {excerpt(name)} holds a line break or another character that it may not"
            )
    if "Authorization" in request.headers and "@" in urlsplit(request.url).netloc:
        raise UsageError("a request takes an Authorization header or a user in its URL, not both")


def _with_query(url: str, query: Fields | None) -> str:
    """What the URL has already stays as it is written, since it may be signed."""
    if not (added := _form_encoded(query or {})):
        return url
    url = url.partition("#")[0]
    return f"{url}{'' if url.endswith(('?', '&')) else '&' if '?' in url else '?'}{added}"


def _form_encoded(fields: Fields) -> str:
    """A list repeats its name, null leaves it out, and what is not text is written as in JSON."""
    pairs = [
        (name, one)
        for name, value in fields.items()
        for one in (value if isinstance(value, list) else [value])
    ]
    return urlencode(
        [(name, one if isinstance(one, str) else dumps(one)) for name, one in pairs if one is not None]
    )


def _encode(body: Body | bytes, headers: dict[str, str]) -> bytes:
    if isinstance(body, dict) and body.keys() == {_BYTES_FROM_NODE}:
        body = b64decode(body[_BYTES_FROM_NODE])
    if isinstance(body, bytes):
        return body
    if isinstance(body, str):
        headers.setdefault("Content-Type", "text/plain; charset=utf-8")
        return body.encode()
    if headers.setdefault("Content-Type", "application/json").startswith(_FORM):
        return urlencode(body, doseq=True).encode()
    return dumps(body).encode()
