"""The site and the till that the stores of format 2 were at work on. Their crawl's URLs hold its address."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADDRESSES = {"sqlite": ("127.41.0.2", 18641), "postgres": ("127.41.0.3", 18641)}
PAGES = 12


class Shop(ThreadingHTTPServer):
    def __init__(self, store):
        super().__init__(ADDRESSES[store], Handler)
        self.url = "http://{}:{}".format(*ADDRESSES[store])
        self.charged, self.fetched, self.alerts = [], [], []
        self.statuses = {}
        """For an order or a path. With None, it stalls."""
        self.stalled, self.closing = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetched.append(self.path)
        number = self.path.removeprefix("/pages/")
        if not number.isdecimal():
            return self.answer(self.path, 404)
        link = f'<a href="/pages/{int(number) + 1}">Next</a>' * (int(number) < PAGES)
        return self.answer(
            self.path, 200, f"<title>Page {number}</title><p>The text of page {number}.</p>{link}"
        )

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/hook":
            self.server.alerts.append(sent)
            return self.answer(self.path, 200)
        self.server.charged.append(sent["order"])
        return self.answer(sent["order"], 201)

    def answer(self, subject, usual, text=""):
        if (status := self.server.statuses.get(subject, usual)) is None:
            self.server.stalled.set()
            self.server.closing.wait()
            return
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
