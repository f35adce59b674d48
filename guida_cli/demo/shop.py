"""A small shop on loopback, with the troubles of a real one: late content, a flaky page and a broken one.

It also has a back office, and a payment endpoint that refuses requests when overloaded.
"""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl

from guida_cli.demo import office, shop_pages
from guida_cli.demo.payments import Payments
from guida_cli.demo.products import PRODUCTS, Behaviour, Product
from guida_cli.errors import UsageError

__all__ = ["PRODUCTS", "Behaviour", "Product", "serve_shop"]

HOST = "127.0.0.1"
STOP_POLL_SECONDS = 0.02


@contextmanager
def serve_shop(port: int = 0) -> Iterator[str]:
    """Serve the shop from a background thread, and yield its URL. Port 0 takes a free one."""
    try:
        server = _Server(port)
    except (OSError, OverflowError) as error:
        raise UsageError(
            f"The demo shop cannot listen on {HOST}:{port}: {error}. Choose another port."
        ) from error
    with server:
        threading.Thread(target=server.serve_forever, args=[STOP_POLL_SECONDS], daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_address[1]}"
        finally:
            server.shutdown()


@dataclass(frozen=True)
class _Reply:
    text: str
    status: HTTPStatus = HTTPStatus.OK
    media_type: str = "text/html"
    cookie: str | None = None


_NOT_FOUND = _Reply(shop_pages.error_page("There is no such page"), HTTPStatus.NOT_FOUND)
_FAILURE = _Reply(shop_pages.error_page("Something went wrong"), HTTPStatus.INTERNAL_SERVER_ERROR)
_OVERLOADED = _Reply(shop_pages.error_page("Every clerk is busy"), HTTPStatus.TOO_MANY_REQUESTS)


class _Shop:
    def __init__(self) -> None:
        stylesheet = files("guida_cli.demo").joinpath("shop.css").read_text(encoding="utf-8")
        self._replies = {"/shop.css": _Reply(stylesheet, media_type="text/css")}
        self._first_replies: dict[str, _Reply] = {}
        self._products: dict[str, Product] = {}
        self._lock = threading.Lock()
        self.update(*PRODUCTS)

    def update(self, *products: Product) -> None:
        with self._lock:
            for product in products:
                self._stock(product)
            for number in range(1, len(shop_pages.SHELVES) + 1):
                self._replies[f"/page/{number}"] = _Reply(shop_pages.catalogue_page(number, self._products))
            self._replies["/"] = self._replies["/page/1"]

    def answer(self, path: str) -> _Reply:
        # One `pop` is atomic, so only one of several simultaneous requests is the first.
        return self._first_replies.pop(path, self._replies.get(path, _NOT_FOUND))

    def _stock(self, product: Product) -> None:
        self._products[product.slug] = product
        path = f"/product/{product.slug}"
        self._replies[path] = _Reply(shop_pages.product_page(product))
        match product.behaviour:
            case Behaviour.SCRIPTED:
                self._replies[path] = _Reply(shop_pages.scripted_product_page(product))
                self._replies[f"/details/{product.slug}"] = _Reply(shop_pages.details(product))
            case Behaviour.FLAKY:
                self._first_replies[path] = _FAILURE
            case Behaviour.BROKEN:
                self._replies[path] = _FAILURE


class _Server(ThreadingTCPServer):
    """A threaded server. `HTTPServer` would look up its own name in DNS, which can take seconds."""

    allow_reuse_address = True
    daemon_threads = True  # A browser's idle connection must not hold up the stop.
    request_queue_size = socket.SOMAXCONN

    def __init__(self, port: int) -> None:
        self.shop = _Shop()
        self.office = office.Office(self.shop.update)
        self.payments = Payments()
        super().__init__((HOST, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        self._send(self._from_office("") if path == office.PATH else self.server.shop.answer(path))

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        body = self.rfile.read(int(length) if length.isdecimal() else 0)
        if self.path == office.PATH:
            self._send(self._from_office(body.decode(errors="replace")))
        elif self.path != "/till/charge":
            self._send(_NOT_FOUND)
        elif receipt := self.server.payments.charge():
            self._send(_Reply(f'{{"receipt": {receipt}}}', media_type="application/json"))
        else:
            self._send(_OVERLOADED)

    def _from_office(self, form: str) -> _Reply:
        page, cookie = self.server.office.answer(self.headers.get("Cookie", ""), dict(parse_qsl(form)))
        return _Reply(page, cookie=cookie)

    def _send(self, reply: _Reply) -> None:
        body = reply.text.encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", f"{reply.media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        if reply.cookie:
            self.send_header("Set-Cookie", reply.cookie)
        if reply is _OVERLOADED:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Stay silent: the terminal belongs to the live table."""
