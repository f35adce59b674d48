"""Sending one request with libcurl, over a pool's connections. It knows no cookies, and follows no redirect."""

import re
from contextlib import suppress
from io import BytesIO
from typing import Any

from curl_cffi import AsyncCurl, Curl, CurlECode, CurlError, CurlInfo, CurlMOpt, CurlOpt
from curl_cffi.curl import CURL_WRITEFUNC_ERROR, CURLINFO_TEXT, DEFAULT_CACERT

from guida_cli.config.browser import BrowserOptions
from guida_cli.network import codings, trust
from guida_cli.network.errors import TransferFailed
from guida_cli.network.messages import SAFE_METHODS, Answer, OpenBody, Progress, Request, Write
from guida_cli.network.proxies import Proxies, without_user

_IDLE_SECONDS = 15
_IDLE_SECONDS_FOR_EFFECTS = 1
"""A POST is lost if the server closes the idle connection just then: gunicorn does at 2 s, uvicorn at 5 s."""
_MOST_IDLE_CONNECTIONS = 256
_SHORT_BODY_DIGITS = 4
_TRIES_IF_NOT_PROCESSED = 20
_STREAM_REFUSED = re.compile(rb"HTTP/2 stream \d+ refused by server|REFUSED_STREAM, retrying")
"""libcurl tells of this only in its log. Should the words change, such a request would count as a possible effect."""
_BLANK_LINES = (b"\r\n", b"\n")
_LOWER_CASE_ESCAPE = re.compile(r"%([a-f].|.[a-f])")

# Other requests may join an HTTP/2 connection, which then counts as reused, unless their TLS options differ.
# This one, CURLSSLOPT_NO_REVOKE, changes nothing else in the TLS library that curl_cffi has.
_ON_ITS_OWN_CONNECTION = {CurlOpt.FRESH_CONNECT: 1, CurlOpt.FORBID_REUSE: 1, CurlOpt.SSL_OPTIONS: 2}

_CHROMIUM_NAMES = {
    CurlECode.COULDNT_RESOLVE_PROXY: "PROXY_CONNECTION_FAILED",
    CurlECode.COULDNT_RESOLVE_HOST: "NAME_NOT_RESOLVED",
    CurlECode.COULDNT_CONNECT: "CONNECTION_REFUSED",
    CurlECode.OPERATION_TIMEDOUT: "CONNECTION_TIMED_OUT",
    CurlECode.PROXY: "SOCKS_CONNECTION_FAILED",
    CurlECode.PEER_FAILED_VERIFICATION: "CERT_INVALID",
    CurlECode.SSL_CONNECT_ERROR: "SSL_PROTOCOL_ERROR",
    CurlECode.SEND_ERROR: "CONNECTION_RESET",
    CurlECode.RECV_ERROR: "CONNECTION_RESET",
    CurlECode.GOT_NOTHING: "EMPTY_RESPONSE",
    CurlECode.SEND_FAIL_REWIND: "EMPTY_RESPONSE",
    CurlECode.PARTIAL_FILE: "CONTENT_LENGTH_MISMATCH",
    CurlECode.UNSUPPORTED_PROTOCOL: "INVALID_HTTP_RESPONSE",
    CurlECode.WEIRD_SERVER_REPLY: "INVALID_HTTP_RESPONSE",
    CurlECode.TOO_LARGE: "RESPONSE_HEADERS_TOO_BIG",
    CurlECode.HTTP2: "HTTP2_PROTOCOL_ERROR",
    CurlECode.HTTP2_STREAM: "HTTP2_PROTOCOL_ERROR",
}


class _NotProcessed(TransferFailed):
    """An HTTP/2 server has said so of the request, as nginx does when it retires a connection."""


class Transport:
    def __init__(self, options: BrowserOptions, proxies: Proxies) -> None:
        self._proxies = proxies
        self._bundle = trust.bundle(DEFAULT_CACERT, options.ca) if options.ca else None
        self._settings: dict[CurlOpt, Any] = {
            CurlOpt.ACCEPT_ENCODING: codings.ACCEPTED,
            CurlOpt.HTTP_CONTENT_DECODING: 0,
            CurlOpt.PATH_AS_IS: 1,
            CurlOpt.SUPPRESS_CONNECT_HEADERS: 1,
            CurlOpt.NOSIGNAL: 1,
            CurlOpt.BUFFERSIZE: 256 * 1024,
            CurlOpt.MAXAGE_CONN: _IDLE_SECONDS,
            CurlOpt.PROXY: "",
            CurlOpt.NOPROXY: "",
        }
        if options.insecure:
            checks = CurlOpt.SSL_VERIFYPEER, CurlOpt.SSL_VERIFYHOST
            self._settings |= dict.fromkeys(
                [*checks, CurlOpt.PROXY_SSL_VERIFYPEER, CurlOpt.PROXY_SSL_VERIFYHOST], 0
            )
        self._multi = AsyncCurl()
        self._multi.setopt(CurlMOpt.MAXCONNECTS, _MOST_IDLE_CONNECTIONS)
        self._spare: dict[tuple[str, bool], list[Curl]] = {}
        """Idle handles, by their method and whether they send a body, so that few options need setting."""
        self._closed = False

    async def send(self, request: Request, open_body: OpenBody, progress: Progress) -> Answer:
        """Raises TransferFailed, or what `open_body` or its writer raised."""
        once: dict[CurlOpt, Any] = {}
        if _LOWER_CASE_ESCAPE.search(request.url.partition("?")[0]):
            once[CurlOpt.REQUEST_TARGET] = self._target_of(request.url)
        was_connected = progress.connected
        for _ in range(_TRIES_IF_NOT_PROCESSED):
            try:
                return await self._perform(request, open_body, progress, once)
            except _NotProcessed:
                progress.connected = was_connected
        raise TransferFailed("net::ERR_HTTP2_SERVER_REFUSED_STREAM")

    async def _perform(
        self, request: Request, open_body: OpenBody, progress: Progress, once: dict[CurlOpt, Any]
    ) -> Answer:
        if self._closed:
            raise TransferFailed("net::ERR_ABORTED")
        spare = [] if once else self._spare.setdefault((request.method, bool(request.body)), [])
        curl = spare.pop() if spare else self._new_handle(request, once)
        transfer = _Transfer(request, open_body, progress)
        try:
            transfer.attach(curl)
            if self._proxies.urls:
                curl.setopt(CurlOpt.PROXY, self._proxies.for_curl(request.url))
            await self._multi.add_handle(curl)
        except CurlError as error:
            if transfer.was_refused and error.code == CurlECode.SEND_FAIL_REWIND:
                raise _NotProcessed from None
            if not transfer.is_over:
                raise TransferFailed(_name_of(error, curl, transfer.answer)) from None
        finally:
            if not self._closed:
                self._multi.remove_handle(curl)
                progress.connected = progress.connected or _has_sent(curl)
                transfer.detach(curl)
                spare.append(curl)
        if self._closed:
            progress.connected = True
            raise TransferFailed("net::ERR_ABORTED")
        if transfer.error:
            raise transfer.error
        if not transfer.answer.status:
            raise TransferFailed("net::ERR_RESPONSE_HEADERS_TRUNCATED")
        for decoder in transfer.decoders:
            decoder.finish()
        return transfer.answer

    def _target_of(self, url: str) -> str:
        """The request line's URL, as it is written. libcurl would put `%2f` in upper case, and so break a signature."""
        origin, target = re.split(r"(?<=[^:/])(?=/)", url.partition("#")[0], maxsplit=1)
        is_for_a_proxy = url.startswith("http:") and self._proxies.for_curl(url).startswith("http")
        return without_user(origin) + target if is_for_a_proxy else target

    async def close(self) -> None:
        self._closed = True
        await self._multi.close()
        if self._bundle:
            self._bundle.close()

    def _new_handle(self, request: Request, once: dict[CurlOpt, Any]) -> Curl:
        curl = Curl(cacert=self._bundle.name if self._bundle else "")
        settings = self._settings | once | {CurlOpt.CUSTOMREQUEST: request.method}
        if request.method == "HEAD":
            settings[CurlOpt.NOBODY] = 1
        elif request.body or request.method in ("POST", "PUT", "PATCH"):
            settings[CurlOpt.POST] = 1
        if request.method not in SAFE_METHODS:
            # libcurl sends a request again when a reused connection closes unanswered, unless it has a body that
            # it cannot rewind. So a body is read through a callback, and a request with none gets a new connection.
            settings[CurlOpt.MAXAGE_CONN] = _IDLE_SECONDS_FOR_EFFECTS
            settings |= {} if request.body else _ON_ITS_OWN_CONNECTION
        for option, value in settings.items():
            curl.setopt(option, value)
        return curl


class _Transfer:
    """libcurl's callbacks for one request."""

    def __init__(self, request: Request, open_body: OpenBody, progress: Progress) -> None:
        self.answer = Answer(request.url)
        self.error: Exception | None = None
        self.is_over = False
        """Nothing more is wanted, so that a failure from here on is none."""
        self.was_refused = False
        self.decoders: list[codings.Decoder] = []
        self._request = request
        # Only a request with a body needs it, since libcurl sends any other again by itself.
        self._reads_log = bool(request.body) and request.url.startswith("https:")
        self._open_body = open_body
        self._progress = progress
        self._write: Write | None = None
        self._has_head = False
        self._lines: list[bytes] = []
        self._unsent = BytesIO(request.body or b"")

    def attach(self, curl: Curl) -> None:
        request = self._request
        curl.setopt(CurlOpt.URL, request.url)
        lines = [f"{name}: {value}" if value else f"{name};" for name, value in request.headers.items()]
        if request.body or request.method != "GET":
            # A name with no value keeps libcurl from adding its own.
            lines += [f"{name}:" for name in ("Expect", "Content-Type") if name not in request.headers]
            curl.setopt(CurlOpt.POSTFIELDSIZE_LARGE, len(request.body or b""))
            curl.setopt(CurlOpt.READFUNCTION, self._read)
        curl.setopt(CurlOpt.HTTPHEADER, [line.encode("utf-8", "surrogateescape") for line in lines])
        curl.setopt(CurlOpt.HEADERFUNCTION, self._on_header)
        curl.setopt(CurlOpt.WRITEFUNCTION, self._on_body)
        if self._reads_log:
            curl.setopt(CurlOpt.DEBUGFUNCTION, self._on_log)
            curl.setopt(CurlOpt.VERBOSE, 1)

    def detach(self, curl: Curl) -> None:
        if self._reads_log:
            curl.setopt(CurlOpt.VERBOSE, 0)
        curl.clean_handles_and_buffers()

    def _on_log(self, kind: int, text: bytes) -> None:
        if kind == CURLINFO_TEXT and _STREAM_REFUSED.match(text):
            self.was_refused = not self._lines and not self._has_head

    def _read(self, size: int) -> bytes:
        self._progress.connected, self.was_refused = True, False
        return self._unsent.read(size)

    def _on_header(self, line: bytes) -> int:
        if line not in _BLANK_LINES:
            self._lines.append(line)
        elif not self._has_head:  # Or it ends the trailers.
            self._progress.connected = True
            answer, self._lines = _parsed_head(self._request.url, self._lines), []
            if answer.status >= 200:
                self.answer = answer
                return len(line) if self._on_head() else CURL_WRITEFUNC_ERROR
        return len(line)

    def _on_head(self) -> bool:
        """Returns whether to read on. A short body that nobody wants is read, which keeps the connection."""
        self._has_head = True
        try:
            write = self._open_body(self.answer)
            if write and "content-encoding" in self.answer.headers:
                self.decoders = codings.decoders_for(self.answer, write)
            self._write = self.decoders[0].write if self.decoders else write
        except Exception as error:
            self.error = error
        self.is_over = not self._write
        return not self.is_over or 0 < len(self.answer.header("content-length") or "") <= _SHORT_BODY_DIGITS

    def _on_body(self, data: bytes) -> int:
        try:
            if self._write:
                self._write(data)
        except Exception as error:
            self.error, self.is_over = error, True
            return CURL_WRITEFUNC_ERROR
        return len(data)


def _parsed_head(url: str, lines: list[bytes]) -> Answer:
    first, *rest, _ = b"".join(lines).decode("utf-8", "surrogateescape").split("\n")
    _, status, reason, *_ = *first.rstrip().split(None, 2), ""
    headers: dict[str, list[str]] = {}
    for line in rest:
        name, _, value = line.partition(":")
        headers.setdefault(name.strip().lower(), []).append(value.strip(" \t\r"))
    return Answer(url, int(status[:3]), reason, headers)


def _has_sent(curl: Curl) -> bool:
    if curl.getinfo(CurlInfo.HTTP_CONNECTCODE) not in (0, 200):
        return False
    return bool(curl.getinfo(CurlInfo.REQUEST_SIZE))


def _name_of(error: CurlError, curl: Curl, answer: Answer) -> str:
    name = None
    with suppress(ValueError):
        name = _CHROMIUM_NAMES.get(CurlECode(error.code))
    if curl.getinfo(CurlInfo.HTTP_CONNECTCODE) not in (0, 200):
        name = "TUNNEL_CONNECTION_FAILED"
    elif error.code == CurlECode.COULDNT_CONNECT and curl.getinfo(CurlInfo.USED_PROXY):
        name = "PROXY_CONNECTION_FAILED"
    elif error.code == CurlECode.PARTIAL_FILE and answer.header("transfer-encoding"):
        name = "INCOMPLETE_CHUNKED_ENCODING"
    return f"net::ERR_{name}" if name else f"net::ERR_FAILED (libcurl's error {error.code})"
