"""The site that the chaos run works against. It counts what must happen at most once."""

import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        n = int(self.path.rpartition("/")[2] or 0) if self.path.startswith("/page/") else 0
        # A binary tree, in which each page also links back to its parent.
        links = "".join(
            f'<a href="/page/{to}">{to}</a>'
            for to in (2 * n, 2 * n + 1, n // 2)
            if 0 < to <= self.server.pages
        )
        self.answer(f"<h1>Page {n}</h1>{links}")

    def do_POST(self):
        _, kind, what = self.path.split("/")
        with self.server.lock:
            self.server.posts[kind][unquote(what)] += 1
        self.answer("ok")

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients are killed in mid-request all the time."""


@contextmanager
def serve(pages):
    with Site(("127.0.0.1", 0), Handler) as site:
        site.url = f"http://127.0.0.1:{site.server_port}"
        site.pages, site.lock, site.posts = pages, threading.Lock(), {"charge": Counter(), "tick": Counter()}
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
