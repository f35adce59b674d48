"""A webhook receiver and an SMTP server, on loopback."""

import json
import socket
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

TOKEN = "t0ken-of-the-hook"
OPS = """[notify.ops]\nwebhook = "${env('HOOK')}"\n"""


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/{TOKEN}"
        self.answer = lambda: 200
        """It may block."""
        self.said_to_pings = b"OK"
        self.messages, self.pings, self.tries = [], [], 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def take(self):
        """The kind and the name of each message since the last call. The last one stays at hand."""
        messages, self.messages = self.messages, []
        self.last = messages[-1] if messages else None
        return [(one["kind"], one["name"]) for one in messages]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Senders are killed in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.pings.append(self.path.removeprefix(f"/{TOKEN}"))
        self._send(200, self.server.said_to_pings)

    def do_POST(self):
        message, answer = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.answer
        self.server.tries += 1
        self.server.latest = message
        if (status := answer()) == 200:
            self.server.messages.append(message)
        self._send(status)

    def _send(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.mails = []
        self._controller = None
        self.open()

    def url(self, to):
        return f"mailto://127.0.0.1:{self.port}?from=guida@shop.example&to={to}"

    def take(self, to):
        taken = [mail for mail in self.mails if to in mail["To"]]
        self.mails = [mail for mail in self.mails if to not in mail["To"]]
        return taken

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def open(self):
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost")
        self._controller.start()

    def close(self):
        if self._controller:
            self._controller.stop()
        self._controller = None


def text_of(mail):
    return mail.get_body(["plain"]).get_content()
