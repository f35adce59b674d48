"""A till that keeps its own books. It fails before and after charging, and kills guida at either moment."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

STALL_SECONDS = 2.5
FORM = '<form method="post" action="/form"><input name="order"><input name="pid"><button>Save</button></form>'
# Whether it charges, and what it then does. "garbage" is a 201 on which the script trips.
FAULTS = [
    *[(False, then) for then in (402, 402, "declined", 429, "busy", 500, 503, "hang up", "kill")],
    *[(True, then) for then in ("garbage", "garbage", 500, 502, 503, "hang up", "stall", "kill", "kill")],
]


class Till(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, seed):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.books = Counter()
        self.faults = Counter()
        self.fault_rate = 0.35
        self.busy = 0
        self.lock = threading.Lock()
        self._seed, self._asked = seed, Counter()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def requests(self):
        with self.lock:
            return self._asked.total()

    def decide(self, order):
        """By the order and its number of requests, so that a seed means the same however they interleave."""
        with self.lock:
            self._asked[order] += 1
            chance = random.Random(f"{self._seed} {order} {self._asked[order]}")
            charges, then = chance.choice(FAULTS) if chance.random() < self.fault_rate else (True, 201)
            self.books[order] += charges
            self.faults[charges, then] += then != 201
            return then

    def handle_error(self, *_):
        """A client that is killed hangs up."""

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    # With reused connections, on which Chromium would send a form again.
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.answer(200, FORM)

    def do_POST(self):
        with self.server.lock:
            self.server.busy += 1
        try:
            text = self.rfile.read(int(self.headers["Content-Length"])).decode()
            self.charge(dict(parse_qsl(text)) if self.path == "/form" else json.loads(text))
        finally:
            with self.server.lock:
                self.server.busy -= 1

    def charge(self, sent):
        then = self.server.decide(sent["order"])
        if then == "kill":
            with suppress(ProcessLookupError):
                os.kill(int(sent["pid"]), signal.SIGKILL)
        if then == "stall":
            time.sleep(STALL_SECONDS)
        if then in ("kill", "stall", "hang up"):
            self.close_connection = True
        elif then in ("busy", 429):
            self.answer(503 if then == "busy" else 429, "<p>later</p>", {"Retry-After": "0"})
        elif then in ("declined", "garbage"):
            self.answer(200, f"<p>{then}</p>")
        else:
            self.answer(then, "<p>saved</p>" if then == 201 else "<p>error</p>")

    def answer(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {
            "Content-Type": "text/html",
            "Content-Length": len(text),
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
