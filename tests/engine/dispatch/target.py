"""A server on loopback that records its calls, and struggles as a test tells it to."""

import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

DROP = object()
"""In place of an answer, the connection is closed."""


class Target:
    def __init__(self):
        self.answer = lambda path: 200
        """Gives a status, a status and a Retry-After, or DROP. It may block."""
        self.calls = []
        """The time, the path and the status of each request but those for the front page."""
        self.busy = self.most_busy = 0
        self.port = 0
        self._lock = threading.Lock()
        self._server = None
        self.open()
        self.url = f"http://127.0.0.1:{self.port}"

    def open(self):
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.target, self.port = self, self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        """Connections are then refused."""
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def takes(self, seconds):
        self.answer = lambda path: time.sleep(seconds) or 200

    def holds(self):
        """Answers only once the event that it returns is set."""
        release = threading.Event()
        self.answer = lambda path: release.wait(120) and 200
        return release

    def paths(self, status=200):
        return sorted(path for _, path, answered in self.calls if answered == status)

    def serve(self, path):
        with self._lock:
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        arrived, answer = time.monotonic(), self.answer(path)
        status, retry_after = answer if isinstance(answer, tuple) else (answer, None)
        with self._lock:
            self.busy -= 1
            if path != "/":
                self.calls.append((arrived, path, status))
        return status, retry_after


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = socket.SOMAXCONN


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith("/redirect"):
            self.server.target.calls.append((time.monotonic(), self.path, 303))
            return self._send(303, {"Location": self.path.removeprefix("/redirect")})
        status, retry_after = self.server.target.serve(self.path)
        if status is not DROP:
            self._send(status, {"Retry-After": retry_after} if retry_after else {})
        return None

    do_POST = do_PUT = do_DELETE = do_GET

    def _send(self, status, headers):
        body = f"<h1>{self.path}</h1>".encode()
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def every_path(number):
    return sorted(f"/{n}" for n in range(number))
