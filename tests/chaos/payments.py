"""A payment service that keeps its own books and misbehaves at random, behind real nginx.

`/charge` charges for every request. `/keyed` charges once for each Idempotency-Key.
"""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

from tests.harness import REPOSITORY, until

# In a thousand requests: whether it charges, and what it then does.
FAULTS = {
    (True, "crash"): 2,
    (True, "hang up"): 6,
    (False, "hang up"): 6,
    (True, "stall"): 2,
    (False, "stall"): 2,
    (True, 500): 6,
    (False, 500): 6,
    (True, 524): 3,
    (False, 503): 1,  # Each lowers the pace for a minute.
    (False, 409): 12,
}
STALL_SECONDS = 1.5
NGINX = """
    daemon off;
    master_process off;
    pid nginx.pid;
    events {{}}
    http {{
        access_log off;
        {temporary}
        server {{
            listen 127.0.0.1:{front};
            location / {{
                proxy_pass http://127.0.0.1:{back};
                proxy_read_timeout 1s;
            }}
        }}
    }}
"""


class Payments:
    def __init__(self, url, folder):
        self.url, self._folder = url, folder

    def charges(self, path):
        """Each order that the books have for this path, as often as it was charged."""
        return [entry for entry in _read_books(self._folder) if entry["path"] == path]


@contextmanager
def serve(folder, seed):
    folder.mkdir()
    (folder / "books").touch()
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        front, back = one.getsockname()[1], other.getsockname()[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(NGINX.format(front=front, back=back, temporary=temporary))
    commands = {
        back: [sys.executable, "-m", __name__, folder, str(back), str(seed)],
        front: [
            shutil.which("nginx") or "/usr/sbin/nginx",
            "-p",
            folder,
            "-c",
            "nginx.conf",
            "-e",
            "error.log",
        ],
    }
    with ExitStack() as stack:
        for port, command in commands.items():
            process = subprocess.Popen(command, cwd=REPOSITORY, start_new_session=True)
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
            until(lambda port=port: _is_listening(port), f"{command[0]} to listen")
        yield Payments(f"http://127.0.0.1:{front}", folder)


def _is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def _read_books(folder):
    # A line that is still being written has no end yet.
    return [json.loads(line) for line in (folder / "books").read_text().split("\n")[:-1]]


class _Service(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, folder, port, seed):
        self.random, self.lock = random.Random(seed), threading.Lock()
        self.keys = {entry["key"] for entry in _read_books(folder)}
        self.books = os.open(folder / "books", os.O_WRONLY | os.O_APPEND)
        super().__init__(("127.0.0.1", port), _Handler)

    def handle_error(self, *_):
        """nginx hangs up on a stall, and when its client is killed."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200)

    def do_POST(self):
        service, key = self.server, self.headers["Idempotency-Key"]
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if order.get("declined"):
            return self._answer(402)
        with service.lock:
            weights = [*FAULTS.values(), 1000 - sum(FAULTS.values())]
            [(charges, then)] = service.random.choices([*FAULTS, (True, 201)], weights)
            if charges and not (self.path == "/keyed" and key in service.keys):
                service.keys.add(key)
                os.write(service.books, f"{json.dumps(order | {'path': self.path, 'key': key})}\n".encode())
            if then == "crash":
                os._exit(1)
        if then == "stall":
            time.sleep(STALL_SECONDS)
        return self._answer(then) if isinstance(then, int) else None

    def _answer(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    for life in count():
        if not os.fork():
            _Service(Path(sys.argv[1]), int(sys.argv[2]), f"{sys.argv[3]} {life}").serve_forever()
        os.wait()
