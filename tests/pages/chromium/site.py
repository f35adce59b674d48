"""A site on loopback whose pages each test writes for itself."""

import itertools
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        self.close_connection = True
        self.server.routes.get(urlsplit(self.path).path, lambda request: request.answer("", 404))(self)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def begin(self, status=200, kind="text/html; charset=utf-8", headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Connection": "close", **dict(headers)}.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()

    def write(self, text):
        self.wfile.write(text if isinstance(text, bytes) else text.encode())

    def answer(self, text, status=200, kind="text/html; charset=utf-8", headers=()):
        body = text if isinstance(text, bytes) else text.encode()
        self.begin(status, kind, {"Content-Length": len(body), **dict(headers)})
        self.write(body)

    def pause(self, seconds=None):
        """Is a slow server, for so long or until the test ends."""
        self.server.closing.wait(seconds)

    def drop(self):
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.routes = {}
        self.requests = []
        self.closing = threading.Event()
        self._numbers = itertools.count()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def route(self, handler, path=None):
        path = path or f"/{next(self._numbers)}"
        self.routes[path] = handler
        return self.url + path

    def page(self, text, *, path=None, delay=0, **answer):
        def handler(request):
            request.pause(delay)
            request.answer(text, **answer)

        return self.route(handler, path)

    def asked_for(self, url):
        return [request for request in self.requests if urlsplit(request.path).path == urlsplit(url).path]

    def handle_error(self, *_):
        """Browsers hang up when they like."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
