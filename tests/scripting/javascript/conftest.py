import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class _Handler(BaseHTTPRequestHandler):
    """Notes each request. `/status/404` answers so, `/hang-up` does not answer, and `/to?URL` redirects."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append((self.command, self.path, body))
        if self.path == "/hang-up":
            return
        if self.path.startswith("/to?"):
            self.send_response(303)
            self.send_header("Location", self.path.removeprefix("/to?"))
        else:
            self.send_response(int(self.path[8:11]) if self.path.startswith("/status/") else 200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@pytest.fixture
def target():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
