"""A site on loopback whose pages a test edits. It counts requests, and answers conditional ones."""

import threading
import time
from collections import Counter
from contextlib import suppress
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def page(title, *links, body=""):
    anchors = " ".join(f'<a href="{link}">link</a>' for link in links)
    return f"<!doctype html><title>{title}</title><main><h1>{title}</h1>{body}</main><nav>{anchors}</nav>"


def product(name, price, *links):
    return page(name, *links, body=f'<p class="price">{price}</p>' if price else "")


def redirect(to):
    return 302, "", {"Location": to}


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}
        """By path: HTML, a status, or a status with a body and headers."""
        self.otherwise = lambda path: 404
        self.log = []
        """The time, the path and the status of each request."""
        self.headers = {}
        """Of the latest request for each path."""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def hits(self, *statuses):
        """Of pages, since the last call."""
        log, self.log = self.log, []
        return Counter(
            path
            for _, path, status in log
            if path not in ("/robots.txt", "/favicon.ico") and (not statuses or status in statuses)
        )

    def paths(self, urls):
        return sorted(url.removeprefix(self.url) for url in urls)

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients are killed in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        site, arrived = self.server, time.monotonic()
        found = site.pages[self.path] if self.path in site.pages else site.otherwise(self.path)
        status, body, headers = (
            (200, found, {})
            if isinstance(found, str)
            else (found, "", {})
            if isinstance(found, int)
            else found
        )
        body = body.encode() if isinstance(body, str) else body
        tag = f'"{md5(body).hexdigest()}"'
        if status == 200 and self.headers["If-None-Match"] == tag:
            status, body = 304, b""
        site.log.append((arrived, self.path, status))
        site.headers[self.path] = self.headers
        self.send_response(status)
        for name, value in ({"Content-Type": "text/html; charset=utf-8", "ETag": tag} | headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.do_GET()

    do_OPTIONS = do_POST

    def log_message(self, *_):
        pass
